import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from sensitune.models.registry import default_families
from sensitune.stats.resamples import Resamples
from sensitune.study import families

# No verdict may depend on chance, or on how busy the machine is.
settings.register_profile(
    "steady", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("steady")


def pytest_configure():
    # Containers often forbid bytecode, and each of some hundred subprocesses would compile the package anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    # Idle OpenMP and BLAS threads must sleep, not spin on the core of another of xdist's workers.
    os.environ.update(OMP_WAIT_POLICY="PASSIVE", OPENBLAS_THREAD_TIMEOUT="4")


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("SENSITUNE_CORPORA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set SENSITUNE_CORPORA to the folder of public corpora")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def cheapest_family_only():
    """Most tests are about something other than the comparison, which would take them minutes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(families, "default_families", lambda *about: default_families(*about)[:1])
        yield


@pytest.fixture
def every_family(monkeypatch):
    """Restores the default: every family that suits the data is compared."""
    monkeypatch.setattr(families, "default_families", default_families)


@pytest.fixture
def few_resamples(monkeypatch):
    """For tests that read no interval: scikit-learn's metrics take a millisecond for each resample."""
    made = Resamples.__init__
    monkeypatch.setattr(Resamples, "__init__", lambda self, truth, _, seed: made(self, truth, 20, seed))


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of test ids: they may hold a timestamp, and xdist's workers must agree on the ids."""
    return argname if isinstance(val, bytes) else None
