"""Ranks the ways to a better model by what they should gain for a budget."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensitune.core.estimates import as_array
from sensitune.core.summary import Action, ActionKind, CurveSummary, Estimate, Finding, Summary, TargetChance
from sensitune.core.types import Array
from sensitune.data.wording import warning
from sensitune.labelling.gains import (
    MULTIPLES,
    LabelsForecast,
    central,
    has_forecast,
    outcomes,
    worth_of_choosing,
)
from sensitune.labelling.noise import gain_of_one_correction
from sensitune.labelling.refit import can_refit
from sensitune.labelling.replay import ChoosingDecision, judge_choosing
from sensitune.labelling.review import training_suspects
from sensitune.models.family import Progress
from sensitune.models.registry import CUSTOM, default_families
from sensitune.stats.growth.chosen import mixed_worth
from sensitune.stats.intervals import enclosing, normal_scores, scaled
from sensitune.storage.snapshot import Snapshot
from sensitune.study.splits import TEST_SHARE
from sensitune.tasks.evaluation import StudyScoring

# Spending the whole budget must bring the worthwhile gain, and even a free step this share of it.
LEAST_HURDLE = 0.25
# How far, as a logarithm, the gain of a real correction may be from that of an added mistake.
CORRECTION_DRIFT = 0.5
# Searching on is expected to bring this share of what the search's last stretch did.
LATER_SEARCH = 0.5
# A model that is not seen to beat guessing may yet do so if its interval spans this many worthwhile gains.
VAGUE_SCORE = 20
# The chance of a target is given at these multiples of the budget.
BUDGET_MULTIPLES = (0, 0.25, 0.5, 1, 2, 4)
_AT_RANDOM = np.ones(1)


def add_plan(
    summary: Summary,
    run: Snapshot,
    scoring: StudyScoring,
    *,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Add `actions` and `plan`, or else the finding "no_plan". The run folder keeps the fits."""
    curve = summary.get("dataset")
    if not has_forecast(curve):
        summary["findings"].append(_why_no_plan(curve))
        return
    planner = _Planner(summary, curve, run, scoring, jobs, progress)
    levers = [
        planner.switch_model(),
        planner.tune(),
        planner.review_labels(),
        planner.more_labels("random_labels", _AT_RANDOM),
        planner.more_labels("select_labels", planner.batch_worths),
        planner.action("nothing", enclosing(0)),
        planner.label_test_set(),
    ]
    summary["actions"] = sorted(filter(None, levers), key=planner.merit, reverse=True)
    tried = {family["name"] for family in summary["families"]}
    summary["plan"] = {
        "budget": scoring.questions.budget,
        "labels": planner.affordable,
        "chooses": planner.choosing.chooses,
        "replayed": planner.choosing.replay is not None,
        "worth": central(float(np.median(planner.worths)), planner.worths, planner.confidence),
        "untried": [
            kind.name for kind in default_families(run.data.task, run.data.train) if kind.name not in tried
        ],
        "chances": planner.target_chances(),
    }


def _why_no_plan(curve: CurveSummary | None) -> Finding:
    if curve is None:
        cause = "it has no learning curve"
        remedy = "Draw one with `sensitune run` and the same --out, which reuses the fits that are there."
    else:
        cause = "its learning curve has no scores at both the full size and about half of it"
        remedy = "Add labels, or choose a model and a metric that work on fewer rows."
    return warning("no_plan", f"This run has no forecast, which a plan needs: {cause}.", remedy)


@dataclass
class _Planner:
    """Measures each lever for one budget. A lever that cannot be measured is None."""

    summary: Summary
    curve: CurveSummary
    run: Snapshot
    scoring: StudyScoring
    jobs: int | None
    progress: Progress | None

    def __post_init__(self) -> None:
        self.sign, self.confidence = self.scoring.metric.scale.sign, self.scoring.curve.confidence
        self.forecast = LabelsForecast(self.curve, self.scoring.metric.scale, self.confidence)
        questions, self.worthwhile = self.scoring.questions, self.curve["worthwhile"] or 0.0
        self.affordable = questions.affordable or questions.add or self.forecast.owned
        self.labels = min(self.affordable, self.forecast.most_labels)

    @cached_property
    def choosing(self) -> ChoosingDecision:
        return judge_choosing(self.run, MULTIPLES, jobs=self.jobs, progress=self.progress)

    @cached_property
    def worths(self) -> Array:
        return worth_of_choosing(self.choosing, self.run.manifest["config"]["confidence"])

    @property
    def batch_worths(self) -> Array:
        """The worth of a label in a batch from `select`, which draws some rows at random for testing."""
        return mixed_worth(self.worths, 1 - TEST_SHARE * (self.run.data.source.times is None))

    def action(self, kind: ActionKind, gain: Estimate, labels: int = 0) -> Action:
        return {"kind": kind, "gain": gain, "labels": labels, "price": self._price(labels)}

    def merit(self, action: Action) -> tuple[bool, float]:
        """Return whether a lever must come first, and its gain less the hurdle that its price sets."""
        kind, gain = action["kind"], self.sign * (action["gain"]["value"] or 0)
        if kind == "nothing":
            return self._target_is_met(), 0.0
        hurdle = LEAST_HURDLE + (1 - LEAST_HURDLE) * action["labels"] / self.labels
        net = gain - self.worthwhile * hurdle
        if kind == "label_test_set":
            return self._needs_larger_test_set(), net
        # The other gains are measured on the better model, so the user's own must give way first.
        gives_way = kind == "switch_model" and self._own_model_lost() and net > 0
        return gives_way or (not action["labels"] and self._is_clear(action["gain"])), net

    def switch_model(self) -> Action | None:
        """Compare the winner with the user's own model if that lost, and otherwise with the runner-up."""
        others = [one for one in self.summary["families"] if not one["chosen"]]
        gains = {
            one["name"]: gain for one in others if (gain := one["difference"]) and gain["low"] is not None
        }
        if self._own_model_lost():
            return self.action("switch_model", scaled(gains[CUSTOM], -1)) | {
                "family": self.run.chosen["name"]
            }
        switches: list[Action] = [
            self.action("switch_model", gain) | {"family": name} for name, gain in gains.items()
        ]
        return max(switches, key=self.merit, default=None)

    def tune(self) -> Action | None:
        """Judge a longer or wider search by what its last stretch, or its last step to an edge, brought."""
        search = self.summary.get("hyperparameters")
        if not search or len(search["candidates"]) < 2:
            return None
        steps = [0.0]
        if (adaptive := search.get("adaptive")) and adaptive["longer_pays"] and adaptive["recent_gain"]:
            steps.append(self.sign * (adaptive["recent_gain"]["value"] or 0))
        for edge in search["edges"]:
            scores = [effect["score"]["value"] or 0 for effect in search["effects"].get(edge["setting"], [])]
            ends = scores[:2] if edge["side"] == "low" else scores[:-3:-1]
            steps += [self.sign * (ends[0] - ends[1])] if len(ends) == 2 else []
        # Smaller differences than the luck of the search may have gone unseen.
        winner = next(one for one in search["candidates"] if one["params"] == search["best"]["params"])
        luck = abs((winner["score"]["value"] or 0) - (search["best"]["corrected"]["value"] or 0))
        gain = enclosing(LATER_SEARCH * max(steps), -luck, max(steps) / LATER_SEARCH + luck)
        return self.action("tune", self._within_range(scaled(gain, self.sign)))

    def review_labels(self) -> Action | None:
        """Check the suspects, as far down their list as a check gains more than its price asks."""
        if not can_refit(self.run):
            return None
        judged, suspects = training_suspects(self.run, self.jobs, self.progress)
        # By the median of their total: its mean is mostly the prior's where the data cannot show it.
        multiples = suspects.mistakes.multiples
        typical, expected = float(np.median(multiples)), suspects.chances[suspects.ranking()][: self.labels]
        chances = np.minimum(typical * expected, 1)
        if chances.sum() < 1:
            return self.action("review_labels", enclosing(0)) | {"wrong": 0.0}
        each = gain_of_one_correction(
            self.run, judged, suspects, self.scoring.search, jobs=self.jobs, progress=self.progress
        )
        if each["value"] is None or each["low"] is None:
            return None
        pays = chances * self.sign * each["value"] > self.worthwhile * (1 - LEAST_HURDLE) / self.labels
        count = int(np.count_nonzero(pays)) or min(math.ceil(typical * suspects.total), self.labels)
        wrong, draws = float(chances[:count].sum()), outcomes(each, self.confidence)
        found = np.minimum(multiples * expected[:count].sum(), count)
        draws = np.outer(np.outer(draws, found), np.exp(CORRECTION_DRIFT * normal_scores(len(found))))
        gain = central(wrong * self.sign * max(self.sign * each["value"], 0), draws, self.confidence)
        if not suspects.show_clearly:
            gain = enclosing(gain["value"] or 0, 0, gain["low"] or 0, gain["high"] or 0)
        gain = self._if_learnable(self._within_range(gain))
        # The number that `review` gives for the same list.
        return self.action("review_labels", gain, count) | {"wrong": float(expected[:count].sum())}

    def more_labels(self, kind: ActionKind, worths: Array) -> Action:
        gain = self.forecast.at(self.labels, worths)["gain"]
        return self.action(kind, self._if_learnable(gain), self.labels)

    def label_test_set(self) -> Action:
        """Label enough to halve the test score's interval. That improves no model."""
        tested = self.summary["data"]["test"]
        labels = min(3 * tested, self.labels)
        return self.action("label_test_set", enclosing(0), labels) | {
            "narrowing": math.sqrt(tested / (tested + labels))
        }

    def target_chances(self) -> list[TargetChance]:
        target = self.scoring.questions.target
        if target is None or not self.curve["beats_chance"]:
            return []
        counts = sorted(
            {min(round(times * self.labels), self.forecast.most_labels) for times in BUDGET_MULTIPLES}
        )
        # More labels are not expected to do harm, though the forecast widens.
        at_random, selected = (
            np.maximum.accumulate([self.forecast.chance(count, worths, target) for count in counts]).tolist()
            for worths in (_AT_RANDOM, self.batch_worths)
        )
        return [
            {"labels": count, "price": self._price(count), "random": plain, "selected": chosen}
            for count, plain, chosen in zip(counts, at_random, selected, strict=True)
        ]

    def _price(self, labels: int) -> float | None:
        cost = self.scoring.questions.label_cost
        return None if cost is None else labels * cost

    def _if_learnable(self, gain: Estimate) -> Estimate:
        """Expect nothing of work on labels until something shows that they can be learned."""
        return gain if self.curve["beats_chance"] else enclosing(0, gain["low"] or 0, gain["high"] or 0)

    def _within_range(self, gain: Estimate) -> Estimate:
        today = self.curve["today"]["score"]["value"] or 0
        return enclosing(*self.scoring.metric.scale.clip_change(today, as_array(gain)))

    def _is_clear(self, gain: Estimate) -> bool:
        return self.sign * (gain["low" if self.sign > 0 else "high"] or 0) > 0

    def _own_model_lost(self) -> bool:
        own = (one for one in self.summary["families"] if one["name"] == CUSTOM and not one["chosen"])
        return any(one["difference"] and one["difference"]["low"] is not None for one in own)

    def _target_is_met(self) -> bool:
        target = self.curve["target"]
        return bool(target and target["labels"] and target["labels"]["high"] == 0)

    def _needs_larger_test_set(self) -> bool:
        """Return whether the target may be met already, or the model may be learning, and neither shows."""
        target, score = self.curve["target"], self.curve["today"]["score"]
        if not self.curve["beats_chance"]:
            return (score["high"] or 0) - (score["low"] or 0) > VAGUE_SCORE * self.worthwhile
        return bool(target and target["status"] == "reached") and not self._target_is_met()
