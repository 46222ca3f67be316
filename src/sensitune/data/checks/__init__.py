"""Finds the faults of a data set before they distort an answer."""

from sensitune.core.errors import InputError
from sensitune.core.summary import Finding
from sensitune.data import limits
from sensitune.data.checks.copies import check_copies
from sensitune.data.checks.documents import check_documents
from sensitune.data.checks.labels import check_classes, check_giveaway
from sensitune.data.corpus import Corpus
from sensitune.data.labels import each_label
from sensitune.data.units import Copies
from sensitune.data.wording import counted, quoted

__all__ = ["check", "require_trainable", "too_few_rows"]

_CHECKS = (check_giveaway, check_classes, check_documents)


def check(train: Corpus, test: Corpus | None, copies: Copies | None = None) -> list[Finding]:
    """Run every check and return the findings, warnings first. Reading's own are in `Corpus.findings`."""
    findings = [finding for one in _CHECKS for finding in one(train, test)]
    findings += check_copies(copies or Copies(train, test))
    return sorted(findings, key=lambda finding: finding["severity"] == "info")


def too_few_rows(corpus: Corpus) -> Finding:
    return {
        "code": "too_few_rows",
        "severity": "error",
        "message": f"{corpus.source or 'The training data'} has {counted(len(corpus), 'labelled row')}, "
        f"and a study needs at least {limits.FEWEST_ROWS}.",
        "remedy": "Label more: 30 give a first answer.",
    }


def require_trainable(corpus: Corpus) -> None:
    name = corpus.source or "The training data"
    if len(corpus) < limits.FEWEST_ROWS:
        raise InputError("{message} {remedy}".format_map(too_few_rows(corpus)))
    _require_labels(corpus, name)
    if corpus.layout.form == "text" and not any(isinstance(t, str) and t.strip() for t in corpus.inputs):
        raise InputError(f"Every text in {name} is empty. Choose another column with --text.")
    if corpus.layout.width == 0:
        raise InputError(f"{name} has no features. Give each row some values to learn from.")


def _require_labels(corpus: Corpus, name: str) -> None:
    labels = set(each_label(corpus))
    if len(labels) > limits.CLASSES:
        raise InputError(
            f"{name} has {len(labels):,} distinct labels, past the limit of {limits.CLASSES:,}. "
            "Check that --label names the right column, or merge rare labels."
        )
    if corpus.task == "regression":
        if corpus.targets.min() == corpus.targets.max():
            raise InputError(f"Every target in {name} is {corpus.targets[0]:g}. Add rows with other values.")
    elif not labels:
        raise InputError(f"Nothing in {name} has a label. Label some, or name another column with --label.")
    elif corpus.task == "classification" and len(labels) == 1:
        raise InputError(
            f"{name} has a single class, {quoted(labels.pop())}, and a classifier needs at least two. "
            "Add documents of another class, or choose another column with --label."
        )
    elif corpus.task == "classification" and len(labels) == len(corpus):
        raise InputError(
            f"Every row of {name} has a label of its own, so no class can be both learned and tested. "
            "Choose another column with --label."
        )
