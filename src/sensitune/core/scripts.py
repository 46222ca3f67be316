"""The scripts that put no spaces between words, for every part that cuts or joins text."""

import re

# Thai, Lao, Tibetan, Myanmar, Khmer, kana, Bopomofo, Han and Yi, as ranges of a regular expression.
_UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u312f\u31f0-\ua4cf\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U0003ffff"
)
_HANGUL = "\u3131-\u318e\uac00-\ud7a3"
_WIDE_PUNCTUATION = "\u3001-\u303f\uff01-\uff65"

# Each of these characters is a token. Korean has spaces, but joins particles to its words.
UNSPACED = re.compile(f"[{_UNSPACED}{_HANGUL}]")
# No space is written between two of these.
JOINED_WITHOUT_SPACES = re.compile(f"[{_UNSPACED}{_WIDE_PUNCTUATION}]")
