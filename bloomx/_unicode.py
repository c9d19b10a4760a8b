"""Unicode normalisation in linear time."""

import itertools
import re
import unicodedata
from typing import Literal

# It covers every character that decomposes to a combining mark.
_LONG_RUN_OF_MARKS = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){64,}")
_SHORT = 256


def normalize(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """As in ``unicodedata``, whose insertion sort is quadratic in a run of marks out of order."""
    if len(text) > _SHORT and not text.isascii():
        parts: Literal["NFD", "NFKD"] = "NFD" if form == "NFC" else "NFKD"
        text = _LONG_RUN_OF_MARKS.sub(lambda run: _in_order(parts, run[0]), text)
    return unicodedata.normalize(form, text)


def _in_order(form: Literal["NFD", "NFKD"], run: str) -> str:
    decomposed = "".join(unicodedata.normalize(form, character) for character in run)
    groups = itertools.groupby(decomposed, lambda character: not unicodedata.combining(character))
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)
