"""A data set made ready for a race: sensitune reads it as stored, and the peers get the same split."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import SENSITUNE, Measured, corpora_folder, measure

TEXTS = {
    "banking77": ("banking77/train.csv", "banking77/test.csv"),
    "bbc_news": ("bbc_news", None),
    "sms_spam": ("sms_spam/SMSSpamCollection", None),
    "waimai": ("waimai/waimai_10k.csv", None),
}
OTHERS = {
    "adult": ("adult/adult.data", "adult/adult.test"),
    "bank_marketing": ("bank_marketing/bank-additional.csv", None),
    "california_housing": ("california_housing/housing.csv", None, "--label", "median_house_value"),
    "wine_quality": ("wine_quality/winequality-white.csv", None, "--label", "quality"),
    "abalone": ("abalone/abalone.csv", None, "--label", "column_9", "--task", "regression"),
    "goemotions": ("goemotions/train.jsonl", "goemotions/test.jsonl"),
    "tweet_irony": ("tweet_irony/train.csv", "tweet_irony/test.csv"),
}


@dataclass(frozen=True)
class Case:
    folder: Path
    arguments: tuple[object, ...]

    @classmethod
    def of(cls, folder: Path, *arguments: object) -> Case:
        """The short run that makes the split also compiles whatever is not compiled yet."""
        case = cls(folder, arguments)
        case.run("run", "--family", "linear", "--folds", 2, "--experiments", 1, "--steps", 1)
        measure(*SENSITUNE, "export", case.out, folder / "train.jsonl")
        measure(*SENSITUNE, "export", case.out, folder / "test.jsonl", "--test")
        return case

    @classmethod
    def public(cls, folder: Path, name: str) -> Case:
        train, test, *options = (TEXTS | OTHERS)[name]
        tested = ["--test", corpora_folder() / test] if test else []
        return cls.of(folder, corpora_folder() / train, *tested, *options)

    @property
    def out(self) -> Path:
        return self.folder / "run"

    @property
    def split(self) -> tuple[Path, Path]:
        return self.folder / "train.jsonl", self.folder / "test.jsonl"

    def run(self, command: str, *options: object) -> Measured:
        """Always in a new run folder, so that no fit is reused."""
        shutil.rmtree(self.out, ignore_errors=True)
        return measure(*SENSITUNE, command, *self.arguments, *options, "--out", self.out, "--json")


def score_of(measured: Measured) -> float:
    """The test score that a peer printed, or that sensitune's summary holds."""
    printed = json.loads(measured.output)
    return printed if isinstance(printed, float) else printed["test"][printed["metric"]]["value"]
