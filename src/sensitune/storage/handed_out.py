"""Notes in a run folder which rows `select` handed out, since labelled files often lose their marks."""

from collections.abc import Sequence
from contextlib import suppress

from sensitune.core.errors import SensituneError
from sensitune.core.types import Array
from sensitune.data.merging import HandedOut
from sensitune.storage.fit_cache import FitCache, RunWorkspace, digest

_PREFIX = "selected-"


def note_handed_out(fits: FitCache, keys: Array, selected_by: Sequence[str], split: Sequence[str]) -> None:
    """Store a batch's marks by the keys of its rows. A read-only folder is left without them."""
    marks = list(map(list, zip(selected_by, split, strict=True)))
    with suppress(SensituneError):
        RunWorkspace(fits, None).write(_PREFIX + digest(keys.tolist(), marks), {"keys": keys, "marks": marks})


def read_handed_out(fits: FitCache) -> HandedOut:
    """Return the marks of every batch. A row that any batch chose counts as chosen."""
    workspace, found = RunWorkspace(fits, None), dict[int, tuple[str, str]]()
    for batch in filter(None, map(workspace.read, workspace.names(_PREFIX))):
        for key, (selected_by, split) in zip(batch["keys"].tolist(), batch["marks"], strict=True):
            if key not in found or selected_by == "model":
                found[key] = selected_by, split
    return found
