"""Turns resampled scores into confidence intervals."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from sensitune.core.estimates import as_array
from sensitune.core.summary import Estimate
from sensitune.core.types import Array
from sensitune.stats.bootstrap import Bootstrap, ResampledScore
from sensitune.stats.metrics.base import divide

# The standard error of a correction for bias, as a share of the correction.
BIAS_ERROR = 0.3


def finite(number: float | None) -> float | None:
    # Adding zero turns -0.0 into 0.0.
    return float(number) + 0.0 if number is not None and math.isfinite(number) else None


def enclosing(value: float, *ends: float) -> Estimate:
    """Return the value with the smallest interval that holds both it and the ends."""
    if any(map(math.isnan, (value, *ends))):
        return {"value": finite(value), "low": None, "high": None}
    return {"value": finite(value), "low": finite(min((value, *ends))), "high": finite(max((value, *ends)))}


def scaled(estimate: Estimate, factor: float) -> Estimate:
    """Multiply an estimate. A negative factor swaps its ends."""
    return enclosing(*factor * as_array(estimate))


@cache
def normal_scores(count: int) -> Array:
    """Return evenly spaced quantiles of the standard normal distribution."""
    return np.array([NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(count)])


def student_quantile(probability: float, freedom: float) -> float:
    """Approximate a quantile of Student's t by Fisher's expansion, to avoid importing SciPy.

    At 95% it is within 1% from two degrees of freedom up.
    """
    z, freedom = NormalDist().inv_cdf(probability), max(freedom, 1)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))


def critical_value(bootstrap: Bootstrap, probability: float | None = None) -> float:
    """Return how many bootstrap standard deviations reach a quantile, by default the interval's top."""
    units = max(bootstrap.resamples.unit_count, 2)
    probability = (1 + bootstrap.scoring.confidence) / 2 if probability is None else probability
    return student_quantile(probability, units - 1) * math.sqrt(units / (units - 1))


def score_estimate(bootstrap: Bootstrap, draws: ResampledScore) -> Estimate:
    """Return the score, with a confidence interval for its value on the whole population."""
    scale, confidence = bootstrap.scale, bootstrap.scoring.confidence
    if math.isnan(draws.value):
        return enclosing(math.nan)
    if scale.is_share:
        return enclosing(draws.value, *_share_ends(bootstrap, draws))
    if bootstrap.resamples.unit_count < 2:
        return enclosing(draws.value, math.nan)
    if scale.is_loss:
        return enclosing(draws.value, *_loss_ends(bootstrap, draws))
    reach = critical_value(bootstrap) * draws.samples.std()
    return enclosing(
        draws.value, *central_range(draws.samples, confidence), draws.centre - reach, draws.centre + reach
    )


def difference_estimate(
    bootstrap: Bootstrap, draws: ResampledScore, base: ResampledScore, variance: float = 0.0
) -> Estimate:
    """Estimate one score less another on the same resamples.

    `variance` is added for what resampling the test set cannot see, such as the choice of training set.
    """
    value = draws.value - base.value
    if draws is base:
        return enclosing(value)
    reach = critical_value(bootstrap) * difference_error(bootstrap, draws, base, variance)
    return enclosing(
        value, *np.clip([value - reach, value + reach], -bootstrap.scale.span, bootstrap.scale.span)
    )


def difference_error(
    bootstrap: Bootstrap, draws: ResampledScore, base: ResampledScore, variance: float = 0.0
) -> float:
    return math.sqrt((draws.samples - base.samples).var() + variance + resolution(bootstrap, base) ** 2)


def resolution(bootstrap: Bootstrap, draws: ResampledScore) -> float:
    """Return how far one more disagreement would move a share. Models that agree may differ by that."""
    scale = bootstrap.scale
    return scale.span / max(effective_size(bootstrap, draws), 1) if scale.is_share else 0.0


def central_range(samples: Array, confidence: float) -> list[float]:
    """Return the percentile interval of the samples."""
    ordered = np.sort(samples)
    tail = int((len(ordered) - 1) * (1 - confidence) / 2 + 0.5)
    return [float(ordered[tail]), float(ordered[-1 - tail])]


def batch_range(bootstrap: Bootstrap, batches: Array) -> list[float] | None:
    """Return the central range of the batches' scores, among those that have one."""
    scored = batches[~np.isnan(batches)]
    return central_range(scored, bootstrap.scoring.confidence) if len(scored) else None


def effective_size(bootstrap: Bootstrap, draws: ResampledScore) -> float:
    """Return how many Bernoulli trials would give a share the variance that this one has."""
    scale, units = bootstrap.scale, bootstrap.resamples.unit_count
    group_size = len(bootstrap.truth) / max(units, 1)
    # A unit may be right or wrong as a whole, until its mistakes show otherwise.
    fewest = min(draws.max_size / max(group_size, 1), units)
    plain, centre, resampled = scale.shortfall(scale.clip([draws.value, draws.centre, draws.samples.mean()]))
    variance = draws.samples.var() / scale.span**2
    if not (variance > 1e-20 and 0 < plain < 1):
        return fewest
    mistakes = min(plain, 1 - plain) ** 2 / variance
    variance += min(group_size, 4) * (BIAS_ERROR * (centre - plain)) ** 2
    seen = min(resampled * (1 - resampled) / variance, draws.max_size)
    if not seen:
        return fewest
    size = seen * min(fewest / seen, 1) ** (1 / (1 + mistakes))
    return float(min(size, _size_near_an_end(bootstrap, min(centre, 1 - centre), fewest)))


def _size_near_an_end(bootstrap: Bootstrap, distance: float, fewest: float) -> float:
    """Return the largest sample size at which a few mistakes give no better bound than none would.

    Units that fail as a whole may be missing from the test set, whether or not it shows some small mistakes.
    """
    z = _wilson_z(bootstrap)
    unseen = z * z / (fewest + z * z)
    bound = math.sqrt(1 - (1 - distance**2) * (1 - unseen**2))
    return float(divide(z * z * bound * (1 - bound), (bound - distance) ** 2, math.inf))


def _wilson_z(bootstrap: Bootstrap) -> float:
    # Single documents' variance follows from their mean, as Wilson assumes. That of groups is estimated.
    if len(bootstrap.truth) == bootstrap.resamples.unit_count:
        return NormalDist().inv_cdf((1 + bootstrap.scoring.confidence) / 2)
    return critical_value(bootstrap)


def _share_ends(bootstrap: Bootstrap, draws: ResampledScore) -> Array:
    """Return Wilson's interval about the bias-corrected score, at the effective sample size."""
    scale, size = bootstrap.scale, effective_size(bootstrap, draws)
    centre, z = scale.shortfall(scale.clip(draws.centre)), _wilson_z(bootstrap)
    middle = (centre * size + z * z / 2) / (size + z * z)
    reach = z * math.sqrt(centre * (1 - centre) * size + z * z / 4) / (size + z * z)
    return scale.from_shortfall(np.array([middle - reach, middle + reach]))


def _loss_ends(bootstrap: Bootstrap, draws: ResampledScore) -> Array:
    """Return a symmetric bootstrap-t interval, computed on the logarithm of the loss."""
    scale = bootstrap.scale
    loss, losses = scale.shortfall(draws.value), scale.shortfall(draws.samples)
    if loss == 0:
        return np.array([draws.value])
    moves = np.abs(np.log(np.maximum(losses / loss, 0.01)))
    # A resample that lacks the one large loss has almost no standard error, and would allow any value.
    reach = np.quantile(moves / np.fmax(draws.relative_errors, 0.5), bootstrap.scoring.confidence)
    return scale.from_shortfall(loss * np.exp([-reach, reach]))
