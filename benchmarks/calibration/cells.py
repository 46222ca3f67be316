"""One simulated rate, and the range in which it should lie."""

from collections.abc import Iterable
from dataclasses import dataclass

from scipy.stats import binom

from sensitune.core.summary import Estimate

COVERAGE = (0.91, 0.99)


@dataclass(frozen=True)
class Rate:
    hits: int
    draws: int
    wanted: tuple[float, float]

    @classmethod
    def of(cls, outcomes: Iterable[bool], wanted: tuple[float, float] = COVERAGE) -> Rate:
        outcomes = list(outcomes)
        return cls(sum(outcomes), len(outcomes), wanted)

    @property
    def plausible(self) -> bool:
        """False if a true rate inside the wanted range would give such a count under once in a thousand."""
        low, high = self.wanted
        return min(binom.cdf(self.hits, self.draws, low), binom.sf(self.hits - 1, self.draws, high)) > 0.001

    def __str__(self) -> str:
        share = self.hits / self.draws
        return f"{share:.1%}" + ("" if self.wanted[0] <= share <= self.wanted[1] else " !")


def holds(estimate: Estimate, truth: float) -> bool:
    low, high = estimate["low"], estimate["high"]
    return low is not None and high is not None and low - 1e-9 <= truth <= high + 1e-9


def print_table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    header = list(header)
    print()
    for row in (header, ["---"] * len(header)):
        print("| " + " | ".join(map(str, row)) + " |")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
