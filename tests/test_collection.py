"""`pytest -n` needs every process to collect the same test ids."""

import os
import subprocess
import sys


def test_another_process_collects_the_same_ids(request):
    here = {item.nodeid for item in request.session.items}
    files = sorted({name.partition("::")[0] for name in here})
    listing = subprocess.run(
        [sys.executable, "-m", "pytest", "--collect-only", "-q", "-p", "no:cacheprovider", *files],
        cwd=request.config.rootpath,
        env=os.environ | {"PYTHONHASHSEED": "random", "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
        timeout=300,
        check=True,
    )
    assert here - set(listing.stdout.splitlines()) == set()
