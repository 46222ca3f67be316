"""Shows a progress bar with the time remaining, on standard error."""

from typing import Self

from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from sensitune.report.wording import counted

COMPILING = "numba:compile"


class ProgressBar(event.Listener):
    """Shows the fits of each stage, and says when numba compiles. Without a terminal, a stage is one line."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False)
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[unit]}s,"),
            TimeRemainingColumn(compact=True),
            TextColumn("left"),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            disable=not (self._console.is_terminal or self._console.is_jupyter),
        )
        self._stage: TaskID | None = None
        self._told_of_compiling = False

    def begin(self, title: str, steps: int, unit: str = "fit") -> None:
        if self._stage is not None:
            self._bar.remove_task(self._stage)
        self._stage = self._bar.add_task(title, total=steps, unit=unit)
        if self._bar.disable:
            self.note(f"{title}: {counted(steps, unit)}")

    def advance(self) -> None:
        assert self._stage is not None
        self._bar.advance(self._stage)

    def note(self, line: str) -> None:
        self._console.print(line, markup=False, soft_wrap=True)

    def on_start(self, compiling: event.Event) -> None:
        if not self._told_of_compiling:
            self._told_of_compiling = True
            when = "the first time."
            if compiling.data["dispatcher"].stats.cache_path is None:
                when = (
                    "on every run, since no cache can be written. Set NUMBA_CACHE_DIR to a writable folder."
                )
            self.note(f"Compiling for this machine, which takes some seconds {when}")

    def on_end(self, compiling: event.Event) -> None:
        pass

    def __enter__(self) -> Self:
        event.register(COMPILING, self)
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        event.unregister(COMPILING, self)
        if not self._bar.disable:
            self._bar.stop()
