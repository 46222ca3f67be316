"""The `sensitune` command. Commands import their work when they run, so that `--help` is quick."""

import atexit
import errno
import gc
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Annotated

import typer

from sensitune.cli import analyses, files, labelling, stored_runs
from sensitune.cli.output import fail
from sensitune.core.errors import InputError, SensituneError
from sensitune.core.version import __version__
from sensitune.parallel.interrupts import exit_on_ctrl_c

app = typer.Typer(
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, purpose in analyses.PURPOSES.items():
    app.command(name, help=purpose)(analyses.analyse)
for command in (
    stored_runs.predict,
    stored_runs.report,
    stored_runs.compare,
    stored_runs.export,
    labelling.plan,
    labelling.select,
    labelling.review,
    stored_runs.finalize,
    stored_runs.gate,
    files.check,
    files.curve,
    analyses.demo,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"sensitune {__version__}")
        raise typer.Exit


@app.callback()
def _introduce(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Would more labelled data help, which hyperparameters are best, and how sure is each number?"""


@cache
def _command() -> Callable[..., object]:
    """Build the parser once. Calling `app` would build it for each command that a process runs."""
    return typer.main.get_command(app)


def execute(arguments: list[str]) -> int:
    """Run one command, and give its exit code."""
    try:
        _command()(arguments, prog_name="sensitune")
    except SensituneError as error:
        fail(str(error))
        return 2 if isinstance(error, InputError) else 1
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        fail("There is no space left for the output. Free some, and repeat the command.")
        return 1
    except SystemExit as end:
        return int(end.code or 0)
    return 0


def main() -> None:
    resumes = not {*analyses.PURPOSES, "demo"}.isdisjoint(sys.argv[1:2])
    advice = " Finished fits are kept: repeat the same command to continue." if resumes else ""
    exit_on_ctrl_c(f"Interrupted.{advice}")
    # Imports make most of a short run's objects, and collecting among them, or at exit, is wasted time.
    gc.set_threshold(1_000_000)
    code = 1
    if resumes:
        # Registered first, so it runs after all other handlers. An analysis fits users' models elsewhere.
        atexit.register(lambda: _exit_without_teardown(code))
    code = execute(sys.argv[1:])
    gc.freeze()
    sys.exit(code)


def _exit_without_teardown(code: int) -> None:
    """Exit at once. Unloading numba and the other modules would take a twentieth of a small study's time."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
