"""Answers go to standard output; progress, notes and errors to standard error."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

    from sensitune.core.summary import Summary
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")


def console() -> Console:
    from rich.console import Console

    return Console(highlight=False)


def note(message: str) -> None:
    from sensitune.report.wording import plain

    print("\n".join(map(plain, message.splitlines())), file=sys.stderr)


def fail(message: str) -> None:
    note(f"Error: {message}")


def emit(text: str) -> None:
    """Print JSON or CSV in UTF-8, escaping the characters that a terminal would obey."""
    text = _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def show(summary: Summary, folder: Path, *, as_json: bool) -> None:
    from sensitune.api.publishing import summary_text
    from sensitune.report.terminal import print_summary
    from sensitune.storage.run_dir import REPORT_FILE

    if as_json:
        emit(summary_text(summary))
    else:
        print_summary(summary, console())
    note(f"Report: {folder / REPORT_FILE}")
