import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sensitune.core.errors import InputError
from sensitune.linear.estimators import LinearClassifier
from sensitune.models.linear.family import DEFAULT_SPACE
from tests.estimator.helpers import family, learner

MODEL = family(Pipeline([("words", TfidfVectorizer()), ("last", RandomForestClassifier())]))


@pytest.mark.parametrize(
    ("name", "given", "typed"),
    [
        ("last__bootstrap", "False", False),
        ("last__bootstrap", 0, False),
        ("last__n_estimators", 1e2, 100),
        ("last__max_depth", 8.0, 8),
        ("last__max_samples", 1.0, 1.0),
        ("last__max_features", 1.0, 1.0),
        ("last__min_samples_split", 1.0, 1.0),
        ("words__min_df", 0.0, 0.0),
        ("last__max_depth", "none", None),
        ("last__class_weight", {"1": 5, "no": 1}, {1: 5, "no": 1}),
        ("last__criterion", "no such", "no such"),
        ("words__max_df", 5, 5),
        ("words__ngram_range", [1, 2], (1, 2)),
    ],
)
def test_values_are_typed_against_the_default(name, given, typed):
    value = MODEL.check_params({name: given})[name]
    assert (value, type(value)) == (typed, type(typed))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_depth": 3}, "Did you mean last__max_depth"),
        ({"last__max_dept": 3}, "Did you mean last__max_depth"),
        ({"last__n_estimators": "10 100"}, "takes a number"),
        ({"last__bootstrap": "no"}, "true or false"),
        ({"last__max_depth": 3, "last": SVC()}, 'no hyperparameter "last__max_depth"'),
    ],
)
def test_mistakes_are_refused_before_any_fit(params, message):
    with pytest.raises(InputError, match=message):
        MODEL.check_params(params)


def test_a_replaced_stage_brings_its_own_names():
    assert MODEL.check_params({"last__C": 2, "last": SVC()})["last__C"] == 2
    assert MODEL.gives_probabilities({})
    assert not MODEL.gives_probabilities({"last": SVC()})


def test_only_linear_estimators_inherit_the_default_grid():
    assert family(LinearClassifier()).default_space() == DEFAULT_SPACE
    space = family(make_pipeline(StandardScaler(), LinearClassifier())).default_space()
    assert space["linearclassifier__cost"] == DEFAULT_SPACE["cost"]
    assert "last__cost" not in MODEL.default_space()


def test_a_regressor_is_refused_for_classes():
    with pytest.raises(InputError, match="Ridge does not do classification"):
        learner(Ridge(), [[0], [1]], ["a", "b"])


@pytest.mark.parametrize(("model", "message"), [(SVC, r"Give SVC\(\)"), (StandardScaler(), "no predict")])
def test_what_is_no_model_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        family(model)
