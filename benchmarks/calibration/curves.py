"""Learning curves whose true shape is set by construction."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.calibration.cells import Rate, holds, print_table
from sensitune.core.predictions import Predictions, Truth
from sensitune.core.summary import CurveSummary
from sensitune.stats.curve import summarise_curve
from sensitune.stats.inputs import Curve, Measurement, Questions, Scoring
from sensitune.tasks import TASKS


def rising(share: float) -> float:
    return 0.95 - 0.12 * share**-0.4


def slow(share: float) -> float:
    """Twice the data adds just over a point, so a plateau would be a wrong verdict."""
    return 0.95 - 0.06 * share**-0.3


def level(share: float) -> float:
    return 0.85


def learned(share: float) -> float:
    return 1 - 0.0005 / share


def curve(
    rng: np.random.Generator, accuracy: Callable[[float], float], size: int, experiments: int = 5
) -> CurveSummary:
    """A model shares the luck of more documents with the full set's, the more training data they share.

    One experiment stands for a model trained elsewhere, at three sizes.
    """
    gold, shared = rng.integers(2, size=size), rng.random(size)

    def measured(share: float) -> list[Measurement]:
        models = []
        for experiment in range(experiments if share < 1 else 1):
            luck = np.where(rng.random(size) < 0.25 * np.sqrt(1 - share), rng.random(size), shared)
            said = Predictions(np.where(luck < accuracy(share), gold, 1 - gold))
            models.append(Measurement(experiment, round(4000 * share), said))
        return models

    steps = [measured(share) for share in ((1, 0.95, 0.9) if experiments > 1 else (1,))]
    ladder = [measured(share) for share in ((0.7, 0.5, 0.25, 0.125) if experiments > 1 else (0.5, 0.25))]
    truth = Truth(TASKS["classification"], (0, 1), gold)
    return summarise_curve(
        truth,
        Curve(steps, ladder),
        Scoring("accuracy"),
        Questions(),
    )


def curve_rates(draws: int, size: int, experiments: int = 5) -> Iterator[tuple[str, Rate]]:
    rng = np.random.default_rng([4, size, experiments])
    runs = {
        shape: [curve(rng, shape, size, experiments) for _ in range(draws)]
        for shape in (rising, slow, level, learned)
    }

    def verdicts(shape: Callable[[float], float], verdict: str, wanted: tuple[float, float]) -> Rate:
        return Rate.of((run["verdict"] == verdict for run in runs[shape]), wanted)

    yield "level curve: more data helps", verdicts(level, "more_data_helps", (0, 0.05))
    yield (
        "rising 3.8 points a doubling: more data helps",
        verdicts(rising, "more_data_helps", (0.9 * (size >= 1000), 1)),
    )
    yield "1.1 points to gain: plateau", verdicts(slow, "plateau", (0, 0.05))
    yield "already learned: plateau", verdicts(learned, "plateau", (0.9 * (size >= 1000), 1))
    smallest = runs[rising][0]["ladder"][-1]["size"] / 4000
    # With two even classes, each one's F1 is the accuracy.
    for name, pick, truth in [
        ("the 4x score", lambda run: run["forecast"][1]["score"], rising(4)),
        ("the 4x gain", lambda run: run["forecast"][1]["gain"], rising(4) - rising(1)),
        ("the last doubling", lambda run: run["last_doubling"], rising(1) - rising(0.5)),
        ("a rung's change", lambda run: run["ladder"][-1]["change"], rising(smallest) - rising(1)),
        ("the first class's gain", lambda run: run["classes"][0]["gain"], rising(2) - rising(1)),
    ]:
        yield (
            f"interval holds {name}",
            Rate.of((holds(pick(run), truth) for run in runs[rising]), (0.91, 1.0)),
        )


def report(draws: int) -> None:
    cases = [(200, 5), (2000, 5), (500, 1), (2000, 1)]
    columns = [dict(curve_rates(draws, *case)) for case in cases]
    header = (f"{size:,} test documents, {experiments} a size" for size, experiments in cases)
    print_table(
        itertools.chain(["curve"], header),
        ([name, *(column[name] for column in columns)] for name in columns[0]),
    )
