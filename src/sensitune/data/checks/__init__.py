"""Finds the faults of a data set before they distort an answer."""

from sensitune.core.summary import Finding
from sensitune.data.checks.classes import check_classes
from sensitune.data.checks.copies import check_copies
from sensitune.data.checks.documents import check_documents
from sensitune.data.checks.giveaway import check_giveaway
from sensitune.data.checks.trainable import require_trainable, too_few_rows
from sensitune.data.corpus import Corpus

__all__ = ["check", "require_trainable", "too_few_rows"]

_CHECKS = (check_giveaway, check_copies, check_classes, check_documents)


def check(train: Corpus, test: Corpus | None) -> list[Finding]:
    """Run every check and return the findings, warnings first. Reading's own are in `Corpus.findings`."""
    findings = [finding for one in _CHECKS for finding in one(train, test)]
    return sorted(findings, key=lambda finding: finding["severity"] == "info")
