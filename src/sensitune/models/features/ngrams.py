"""Hashes the n-grams of texts to 64-bit keys: tokens and token pairs, or runs of characters.

A token is a lower-cased word, an emoji, or one character of a script that is written without spaces between
its units of meaning. A text with no such token is read by the character.
"""

from collections.abc import Sequence

import numpy as np

from sensitune.core.characters import ALONE, KINDS, LETTER, SPACE, code_points
from sensitune.core.jit import kernel
from sensitune.core.types import Array

_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LONGEST_RUN, _BLANK = 5, ord(" ")


def ngram_keys(texts: Sequence[str], shortest_word: int = 1) -> tuple[Array, Array]:
    """Return the keys of all tokens and token pairs in one array, and where each text's keys end."""
    codes, ends = code_points(texts)
    keys, key_ends = np.empty(2 * len(codes), np.uint64), np.empty(len(texts), np.int64)
    return keys[: _hash_texts(codes, ends, KINDS, shortest_word, keys, key_ends)], key_ends


def character_keys(texts: Sequence[str]) -> tuple[Array, Array]:
    """Like `ngram_keys`, for the runs of 2 to 5 characters in each word with a space on either side."""
    codes, ends = code_points([f" {'  '.join(text.split())} " for text in texts])
    keys = np.empty((_LONGEST_RUN - 1) * len(codes), np.uint64)
    key_ends = np.empty(len(texts), np.int64)
    return keys[: _hash_characters(codes, ends, keys, key_ends)], key_ends


@kernel(inline="always")
def _scramble(key: np.uint64) -> np.uint64:
    key = (key ^ (key >> np.uint64(32))) * _GOLDEN
    return key ^ (key >> np.uint64(29))


@kernel()
def _hash_texts(codes: Array, ends: Array, kinds: Array, shortest: int, keys: Array, key_ends: Array) -> int:
    written, start = 0, 0
    for text in range(len(ends)):
        first, end = written, ends[text]
        for by_character in range(2):
            position, previous = start, np.uint64(0)
            while position < end:
                kind = kinds[codes[position]]
                token_start = position
                key = (_FNV_START ^ np.uint64(codes[position])) * _FNV_PRIME
                position += 1
                while kind == LETTER and position < end and kinds[codes[position]] == LETTER:
                    key = (key ^ np.uint64(codes[position])) * _FNV_PRIME
                    position += 1
                is_word = kind == LETTER and position - token_start >= shortest
                if kind == ALONE or is_word or (by_character and kind != SPACE):
                    key = _scramble(key)
                    if written > first:
                        keys[written] = _scramble(previous * _FNV_PRIME + key)
                        written += 1
                    keys[written] = key
                    written += 1
                    previous = key
            if written > first:
                break
        key_ends[text], start = written, end
    return written


@kernel()
def _hash_characters(codes: Array, ends: Array, keys: Array, key_ends: Array) -> int:
    """Hash the runs that have no two spaces in a row, which is how words are kept apart."""
    written, start = 0, 0
    for text in range(len(ends)):
        for first in range(start, ends[text]):
            key = (_FNV_START ^ np.uint64(codes[first])) * _FNV_PRIME
            for last in range(first + 1, min(first + _LONGEST_RUN, ends[text])):
                if codes[last] == _BLANK and codes[last - 1] == _BLANK:
                    break
                key = (key ^ np.uint64(codes[last])) * _FNV_PRIME
                keys[written] = _scramble(key)
                written += 1
        key_ends[text], start = written, ends[text]
    return written
