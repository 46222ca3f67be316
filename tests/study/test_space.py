import pytest
from scipy import stats

from sensitune import InputError, multiplied_range
from sensitune.data.arrays import corpus_from_arrays
from sensitune.models.family import ModelOptions
from sensitune.models.linear.family import LinearFamily
from sensitune.study.config import Config
from sensitune.study.notation import parse_param
from sensitune.study.space import Space
from sensitune.study.strategies import strategy_class
from sensitune.tasks import CLASSIFICATION

FAMILY = LinearFamily(CLASSIFICATION, corpus_from_arrays(["a b", "c d"], ["x", "y"]), ModelOptions())


def candidates(space=None, n_iter=None, seed=0):
    config = Config.from_layers({"n_iter": n_iter, "seed": seed})
    searched = Space.to_search(FAMILY, space)
    strategy = strategy_class(config, searched)(searched, config, None)
    return [proposal.candidate.params for proposal in strategy.ask()]


def test_multiplied_range_includes_both_ends():
    assert multiplied_range(2**-3, 2**5, 2) == [0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32]
    assert multiplied_range(0.001, 1000, 10) == [0.001, 0.01, 0.1, 1, 10, 100, 1000]
    assert multiplied_range(1, 10, 3) == [1, 3, 9, 10]
    assert multiplied_range(2, 2, 3) == [2]


@pytest.mark.parametrize("arguments", [(0, 1, 2), (2, 1, 2), (1, 2, 1), (1, 1e9, 1 + 1e-9)])
def test_impossible_multiplied_ranges(arguments):
    with pytest.raises(InputError, match="factor"):
        multiplied_range(*arguments)


def test_the_default_grid():
    solvers = ["L2R_L2LOSS_SVC", "L1R_L2LOSS_SVC"]
    assert candidates() == [{"cost": 2.0**p, "solver": solver} for p in range(-3, 6) for solver in solvers]


def test_one_value_fixes_a_setting_and_several_replace_the_grid():
    assert candidates({"solver": "L2R_LR"}) == [{"cost": 2.0**p, "solver": "L2R_LR"} for p in range(-3, 6)]
    assert candidates({"cost": [1, 2, 2.0]}) == [{"cost": 1.0}, {"cost": 2.0}]
    assert candidates([{"cost": [1]}, {"bias": [0, 1]}]) == [{"cost": 1.0}, {"bias": 0.0}, {"bias": 1.0}]


@pytest.mark.parametrize(
    ("option", "values"),
    [
        ("a=False,true,None", [False, True, None]),
        ("a=1, 0.5,1e-3,rbf,'7'", [1, 0.5, 0.001, "rbf", "7"]),
        ("a=(1,1),(1,2)", [(1, 1), (1, 2)]),
        ("a=[0.1, inf, rbf]", [0.1, float("inf"), "rbf"]),
        ("a=[[4,4],[8]]", [[4, 4], [8]]),
        ("a=[4,4],[8]", [[4, 4], [8]]),
        ("a=[a-z]", ["[a-z]"]),
        ("a=multiplied_range(1,8,2)", [1, 2, 4, 8]),
        ("a=multiplied_range:1:8:2", [1, 2, 4, 8]),
    ],
)
def test_values_are_typed(option, values):
    assert repr(parse_param(option)) == repr(("a", values))


@pytest.mark.parametrize(
    "option", ["cost", "cost=", "a=uniform(2,1)", "a=loguniform:0:1", "a=int(0.5,2)", "a=logspace(-2,2,5)"]
)
def test_bad_params(option):
    with pytest.raises(InputError, match=r"as in|Write"):
        parse_param(option)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"cots": [1]}, "no setting"),
        ({"cost": [1, -1]}, "cost must be"),
        ({"cost": ["high"]}, "cost must be"),
        ({"solver": ["SVC"]}, "L2R_L2LOSS_SVC"),
        ({"cost": []}, "no values"),
        ({"cost": "uniform(1,2)"}, "--n-iter"),
        (
            {"cost": range(1, 10**5), "max_iterations": range(1, 10**5)},
            r"9,999,800,001 candidates.*\n?.*--n-iter",
        ),
    ],
)
def test_bad_spaces(space, message):
    with pytest.raises(InputError, match=message):
        candidates(space)


def test_random_search_repeats_nothing_and_a_longer_one_extends_it():
    space = {"cost": range(1, 17), "max_iterations": "int(1,16)"}
    drawn = candidates(space, 100)
    assert len({tuple(params.values()) for params in drawn}) == 100
    assert candidates(space, 255)[:100] == drawn != candidates(space, 100, seed=1)


@pytest.mark.parametrize("values", [[1, 2, 3], "int(1,3)", stats.randint(1, 4)])
def test_random_search_stops_when_the_space_is_exhausted(values):
    assert sorted(params["max_iterations"] for params in candidates({"max_iterations": values}, 50)) == [
        1,
        2,
        3,
    ]


@pytest.mark.parametrize(
    ("values", "law"),
    [("uniform(2,5)", stats.uniform(2, 3)), ("loguniform:0.01:100", stats.loguniform(0.01, 100))],
)
def test_ranges_follow_their_distributions(values, law):
    assert (
        stats.kstest([params["cost"] for params in candidates({"cost": values}, 500)], law.cdf).pvalue > 0.01
    )
