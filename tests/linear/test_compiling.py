import os
import subprocess
import sys

CALLEE = "from sensitune.core.jit import kernel\n@kernel()\ndef inner():\n    return {}\n"
CALLER = """
from sensitune.core.jit import kernel
from package.callee import inner
@kernel()
def outer():
    return inner()
print(outer(), len(outer.stats.cache_hits))
"""


def run(folder, value, **environment):
    """The kernel's result, and whether it came from the disk."""
    (folder / "package").mkdir(exist_ok=True)
    (folder / "package" / "callee.py").write_text(CALLEE.format(value))
    if not (caller := folder / "package" / "caller.py").exists():
        caller.write_text(CALLER)
    inherited = {name: text for name, text in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-W", "error", "-c", "import package.caller"]
    return subprocess.check_output(command, cwd=folder, env=inherited | environment, text=True).split()


def test_the_cache_lasts_until_a_called_kernel_changes(tmp_path):
    assert [run(tmp_path, value) for value in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_a_cached_kernel_loads_without_the_compiler(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package" / "caller.py").write_text(
        f"{CALLER}import sys\nprint('numba.np.arraymath' in sys.modules)\n"
    )
    assert [run(tmp_path, 1) for _ in range(2)] == [["1", "0", "True"], ["1", "1", "False"]]


def test_kernels_run_where_no_cache_folder_is_writable(tmp_path):
    # Not even the superuser can make a folder where a file is.
    blocked = tmp_path / "package" / "__pycache__"
    blocked.parent.mkdir()
    blocked.touch()
    assert run(tmp_path, 1, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ["1", "0"]
    assert not list(tmp_path.rglob("*.nbi"))
