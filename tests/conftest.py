import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("SENSITUNE_CORPORA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set SENSITUNE_CORPORA to the folder of public corpora")
    return Path(folder)


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of test ids: they may hold a timestamp, and xdist's workers must agree on the ids."""
    return argname if isinstance(val, bytes) else None
