"""Turns texts into arrays of code points, with the kind of each, for kernels that cut them into words."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from sensitune.core.scripts import UNSPACED
from sensitune.core.types import Array

UNSEEN, SPACE, PUNCTUATION, LETTER, ALONE = range(5)


def character_kind(character: str) -> int:
    category = unicodedata.category(character)
    is_accent = category[0] == "M" and not "\ufe00" <= character <= "\ufe0f"
    if character.isalnum() or character == "_" or is_accent:
        return ALONE if UNSPACED.match(character) else LETTER
    if category == "So" and character != "\ufffd":
        return ALONE
    return SPACE if category[0] in "ZCM" else PUNCTUATION


# Filled as characters are met: classing all of Unicode would take longer than a small study.
KINDS = np.zeros(0x110000, np.uint8)
KINDS[:128] = [character_kind(chr(code)) for code in range(128)]


def normalise(text: str) -> str:
    # This is NFKC, which on Chinese takes ten times as long in one step.
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text)).lower()


def code_points(texts: Sequence[str]) -> tuple[Array, Array]:
    """Return the normalised texts' code points in one array, and where each text ends. Fills `KINDS`."""
    texts = [text.lower() if text.isascii() else normalise(text) for text in texts]
    joined = "".join(texts)
    codes = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
    if not joined.isascii():
        wide = codes[codes >= 128]
        for code in set(wide[KINDS[wide] == UNSEEN].tolist()):
            KINDS[code] = character_kind(chr(code))
    return codes, np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)))
