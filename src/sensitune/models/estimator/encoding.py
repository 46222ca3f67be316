"""Puts an encoding in front of an estimator that cannot take texts, categories or missing cells.

An estimator that takes the data as it is gets it as it is. Where that cannot be read from its classes, it is
offered the data first, and gets the encoding only if it fails.

What only tables need is imported on first use, since that takes longer than a small study.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.utils import InputTags, get_tags

from sensitune.core.errors import InputError
from sensitune.core.scripts import UNSPACED
from sensitune.core.types import Rows
from sensitune.data.columns.kinds import content_of
from sensitune.data.corpus import Corpus, is_frame
from sensitune.models.estimator.pipelines import flat_steps, inner_estimators

# Histogram boosting takes no more categories than this.
_MOST_CATEGORIES = 255
_MOST_DENSE_TERMS = 1000
_ROWS_TO_JUDGE = 1000


@dataclass(frozen=True)
class Contents:
    """What the inputs hold besides plain numbers. The lists name a table's columns."""

    is_text: bool = False
    # The first row with a missing cell, if there is one.
    gap_rows: Rows = field(default_factory=lambda: np.zeros(0, np.intp))
    numbers: list[Any] = field(default_factory=list)
    categories: list[Any] = field(default_factory=list)
    texts: list[Any] = field(default_factory=list)
    # True for a user's own data frame whose cells scikit-learn would all convert to numbers.
    converts: bool = False
    from_file: bool = False

    @classmethod
    def of(cls, train: Corpus) -> Self:
        table, from_file = train.inputs, not train.layout.raw
        if train.layout.form == "text":
            return cls(is_text=True)
        if not is_frame(table):
            floats = isinstance(table, np.ndarray) and table.ndim == 2 and table.dtype.kind == "f"
            return cls(gap_rows=np.flatnonzero(np.isnan(table).any(axis=1))[:1]) if floats else cls()
        from pandas.api.types import is_numeric_dtype

        numbers = [name for name, dtype in table.dtypes.items() if is_numeric_dtype(dtype)]
        others = table.columns.difference(numbers, sort=False)
        texts = [name for name in others if _is_text(name, train)]
        categories = [name for name in others if name not in texts]
        converts = not from_file and _converts(table[others])
        gap_rows = np.flatnonzero(table.isna().any(axis=1))[:1]
        return cls(False, gap_rows, numbers, categories, texts, converts, from_file)

    @property
    def is_plain(self) -> bool:
        """True for a matrix of numbers with none missing, which is never encoded."""
        return not (self.is_text or len(self.gap_rows) or self.numbers or self.categories or self.texts)


@dataclass(frozen=True)
class Encoding:
    transformer: Any
    description: str
    # Equal for equal transformers of one study's data. Candidates may need different ones.
    key: str
    only_if_refused: bool = False


def encoding_for(estimator: Any, contents: Contents) -> Encoding | None:
    numbers, categories, texts = contents.numbers, contents.categories, contents.texts
    steps = flat_steps(estimator)
    if steps and (numbers or categories or texts) and _reads_plain_texts(steps[0]):
        return _sole_text(contents)
    if not steps or not (contents.is_text or len(contents.gap_rows) or categories or texts):
        return None
    readers = _first_readers(steps[0])
    if any(map(_reads_raw_data, readers)):
        return None
    inner = [part for step in steps for part in inner_estimators(step)]
    # Only of scikit-learn's own classes is it known that they take nothing but numbers.
    unsure = not all(type(part).__module__.startswith("sklearn.") for part in steps + inner)
    unsure |= any(map(_reads_raw_data, steps + inner))
    sparse = all(_accepts(step).sparse for step in steps)
    if contents.is_text:
        return Encoding(_terms(sparse), "texts as TF-IDF of words and word pairs", f"terms {sparse}", unsure)
    if categories and not texts and all(map(_takes_categories, readers)):
        return Encoding(_CategoryTypes(categories), "categories as such", "types", not contents.from_file)
    fill = [] if _takes_missing_cells(steps) else [_imputer()]
    if not (categories or texts) or (contents.converts and not unsure):
        if not (fill and len(contents.gap_rows)):
            return None
        # A wrapper's tags often deny what its inner estimator takes.
        return Encoding(fill[0], "missing numbers as their column's median", "fill", unsure or bool(inner))
    from sklearn.compose import ColumnTransformer

    positive = any(_accepts(step).positive_only for step in steps)
    scale = MinMaxScaler(clip=True) if positive else StandardScaler()
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=None if sparse else _MOST_CATEGORIES)
    transformers = [
        ("numbers", make_pipeline(*fill, scale), numbers),
        ("categories", make_pipeline(FunctionTransformer(_as_strings), one_hot), categories),
        *(
            (f"text{place}", make_pipeline(FunctionTransformer(_as_strings), _terms(sparse)), name)
            for place, name in enumerate(texts)
        ),
    ]
    table = ColumnTransformer(transformers, sparse_threshold=0.3 if sparse else 0)
    key = f"table {sparse} {positive} {bool(fill)}"
    return Encoding(table, "numbers scaled, categories one-hot and texts as TF-IDF", key, unsure)


def _reads_plain_texts(step: Any) -> bool:
    """Given a table, a vectorizer would take the names of its columns for the documents."""
    accepts = _accepts(step)
    return accepts.string and not accepts.two_d_array


def _sole_text(contents: Contents) -> Encoding:
    choices = contents.texts or contents.categories
    if len(choices) != 1:
        names = ", ".join(f'"{name}"' for name in choices or contents.numbers)
        raise InputError(
            f"The model reads one column of text, and the data is a table with the columns {names}. "
            "Choose one with --text, or from Python give that column as X."
        )
    select = FunctionTransformer(_column_of_strings, kw_args={"name": choices[0]})
    return Encoding(select, f'the column "{choices[0]}" alone', "sole text")


def _column_of_strings(table: Any, name: Any) -> Any:
    return _as_strings(table[name])


def _converts(columns: Any) -> bool:
    try:
        columns.astype(np.float64)
    except TypeError, ValueError:
        return False
    return True


def _imputer() -> Any:
    from sklearn.impute import SimpleImputer

    return SimpleImputer(strategy="median", keep_empty_features=True)


def _accepts(step: Any) -> InputTags:
    return get_tags(step).input_tags if isinstance(step, BaseEstimator) else InputTags()


def _takes_missing_cells(steps: list[Any]) -> bool:
    """Scalers accept missing cells only to pass them on. An imputer has `missing_values`."""
    deciding = (step for step in steps if hasattr(step, "missing_values") or not _accepts(step).allow_nan)
    return _accepts(next(deciding, steps[-1])).allow_nan


def _first_readers(estimator: Any) -> list[Any]:
    """Return the innermost estimators that see the data first: of each pipeline, only its first step."""
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    held = [value for name, value in params.items() if "__" not in name and hasattr(value, "fit")]
    if not held or _reads_raw_data(estimator):
        return [estimator]
    return [reader for value in held for step in flat_steps(value)[:1] for reader in _first_readers(step)]


def _reads_raw_data(part: Any) -> bool:
    if any(kind.__name__ in ("ColumnTransformer", "FunctionTransformer") for kind in type(part).__mro__):
        return True
    accepts = _accepts(part)
    return hasattr(part, "transform") and (accepts.string or accepts.categorical or accepts.dict)


def _takes_categories(estimator: Any) -> bool:
    params = vars(estimator)
    return (
        params.get("categorical_features") is not None
        or params.get("enable_categorical") is True
        or type(estimator).__module__.startswith("lightgbm")
    )


def _is_text(name: Any, train: Corpus) -> bool:
    """The columns of a user's own data frame have not been looked at yet."""
    if not train.layout.raw:
        return train.layout.columns.get(name) == "text"
    column = train.inputs[name].iloc[:: len(train) // _ROWS_TO_JUDGE + 1].dropna()
    return column.dtype != "category" and content_of(str(name), list(map(str, column))) == "text"


def _terms(sparse: bool) -> Any:
    token = rf"{UNSPACED.pattern}|(?:(?!{UNSPACED.pattern})\w)+"
    terms = TfidfVectorizer(token_pattern=token, ngram_range=(1, 2), sublinear_tf=True)
    if sparse:
        return terms
    return make_pipeline(terms.set_params(max_features=_MOST_DENSE_TERMS), FunctionTransformer(_as_dense))


def _as_dense(matrix: Any) -> Any:
    return matrix.astype(np.float32).toarray()


def _as_strings(cells: Any) -> Any:
    return cells.astype(object).where(cells.notna(), "").astype(str)


class _CategoryTypes(TransformerMixin, BaseEstimator):
    """Types columns by the commonest categories of the training rows. Any other counts as missing."""

    def __init__(self, columns: list[Any]) -> None:
        self.columns = columns

    def fit(self, table: Any, targets: Any = None) -> Self:
        import pandas as pd

        counts = {name: table[name].value_counts() for name in self.columns}
        self.categories_ = {
            name: pd.Index(sorted(count[count > 0].index[:_MOST_CATEGORIES], key=str))
            for name, count in counts.items()
        }
        return self

    def transform(self, table: Any) -> Any:
        import pandas as pd

        table = table.copy(deep=False)
        for name, categories in self.categories_.items():
            table[name] = pd.Categorical.from_codes(categories.get_indexer(table[name]), categories)
        return table
