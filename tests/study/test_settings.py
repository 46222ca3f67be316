import pytest

from sensitune import InputError
from sensitune.study.config import Config, read_config


def test_defaults():
    settings = Config.from_layers()
    dataset, search = settings.dataset, settings.hyperparameters
    assert (dataset.experiments, dataset.steps, dataset.analysis_ratio, search.folds) == (5, 10, 0.1, 5)
    assert {(part.bootstrap_iterations, part.bootstrap_ratio) for part in (dataset, search)} == {(1000, 0.1)}
    assert (settings.confidence, settings.balance_weights, settings.seed) == (0.95, False, 0)


def test_each_analysis_has_its_own_bootstrap_and_later_layers_win():
    toml = {
        "bootstrap_iterations": 2000,
        "steps": 3,
        "dataset": {"bootstrap_iterations": 3000, "experiments": 2},
    }
    settings = Config.from_layers(toml, {"experiments": 4, "steps": None})
    assert (settings.dataset.bootstrap_iterations, settings.hyperparameters.bootstrap_iterations) == (
        3000,
        2000,
    )
    assert (settings.dataset.experiments, settings.dataset.steps) == (4, 3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("experiments", 0),
        ("experiments", True),
        ("steps", 0),
        ("steps", 1.5),
        ("analysis_ratio", 0),
        ("analysis_ratio", 1),
        ("bootstrap_iterations", 999),
        ("bootstrap_ratio", 0.09),
        ("bootstrap_ratio", 1.01),
        ("folds", 1),
        ("confidence", 1),
        ("confidence", float("nan")),
        ("jobs", 0),
        ("task", "clustering"),
        ("keep_models", "some"),
    ],
)
def test_rules(name, value):
    with pytest.raises(InputError, match=f"^{name} .* cannot be {value!r}. Choose "):
        Config.from_layers({name: value})


def test_misplaced_settings():
    with pytest.raises(InputError, match='Did you mean "experiments"'):
        Config.from_layers({"experimets": 2})
    with pytest.raises(InputError, match=r"does not belong in \[dataset\]"):
        Config.from_layers({"dataset": {"folds": 2}})


def test_config_files(tmp_path):
    path = tmp_path / "study.toml"
    with pytest.raises(InputError, match="cannot be read"):
        read_config(path)
    path.write_bytes(b"\xef\xbb\xbfsteps = 2\r\n")
    assert read_config(path) == {"steps": 2}
    path.write_text("steps =\n")
    with pytest.raises(InputError, match="line 1"):
        read_config(path)
