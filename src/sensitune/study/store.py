"""A run's fits on disk, by key."""

from pathlib import Path

from sensitune.core.types import State
from sensitune.storage.files import DamagedFile, read_state, write_state
from sensitune.storage.run_dir import inside
from sensitune.study.outcomes import Outcome
from sensitune.study.plan import Keep


class FitStore:
    """Holds predictions in memory too, with class scores only where the metric reads them."""

    def __init__(self, run: Path, *, with_scores: bool) -> None:
        self.folder = run / "fits"
        self.with_scores = with_scores
        self.damaged = 0
        self._outcomes: dict[str, Outcome] = {}

    def path(self, key: str, part: str) -> Path:
        return inside(self.folder, f"{key}.{part}.safetensors")

    def __getitem__(self, key: str) -> Outcome:
        if key not in self._outcomes:
            path = self.path(key, "predictions")
            if not path.exists():
                raise DamagedFile(f"{path} is missing. Repeat the command that made the run.")
            self._remember(key, Outcome.from_state(read_state(path)))
        return self._outcomes[key]

    def holds(self, key: str, keep: Keep) -> bool:
        """Whether the fit's predictions, and its model if that is wanted, are there and whole."""
        if key not in self._outcomes and (state := self.read(key, "predictions")) is not None:
            self._remember(key, Outcome.from_state(state))
        return key in self._outcomes and (keep == "nothing" or self.read(key, keep) is not None)

    def read(self, key: str, part: str) -> State | None:
        try:
            return read_state(self.path(key, part))
        except FileNotFoundError:
            return None
        except DamagedFile:
            self.damaged += 1
            return None

    def put(self, key: str, outcome: Outcome, keep: Keep, model: State | None) -> None:
        if model is not None:
            write_state(self.path(key, keep), model)
        write_state(self.path(key, "predictions"), outcome.state())
        self._remember(key, outcome)

    def _remember(self, key: str, outcome: Outcome) -> None:
        self._outcomes[key] = outcome if self.with_scores else outcome.without_scores()
