"""Answers go to standard output; progress, notes and errors to standard error."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

    from sensitune.core.summary import Summary


def console() -> "Console":
    from rich.console import Console

    return Console(highlight=False)


def note(message: str) -> None:
    from sensitune.report.wording import plain

    print("\n".join(map(plain, message.splitlines())), file=sys.stderr)


def fail(message: str) -> None:
    note(f"Error: {message}")


def emit(text: str) -> None:
    """JSON is UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def show(summary: "Summary", folder: Path, *, as_json: bool) -> None:
    from sensitune.api.publishing import summary_text
    from sensitune.report.terminal import print_summary
    from sensitune.storage.run_dir import REPORT_FILE

    if as_json:
        emit(summary_text(summary))
    else:
        print_summary(summary, console())
    note(f"Report: {folder / REPORT_FILE}")
