import pytest

from sensitune.synthetic import tickets
from tests.commands import sensitune, write_csv


@pytest.fixture(scope="session")
def tickets_run(tmp_path_factory):
    """A run on 600 synthetic tickets, beside its training file."""
    folder = tmp_path_factory.mktemp("tickets")
    texts, labels = tickets(600)
    sensitune("try", write_csv(folder / "train.csv", text=texts, label=labels), "--out", folder / "run")
    return folder / "run"
