"""What each character is to the word rule, and what a leak check takes it for.

Stored hashes depend on both, so neither follows the Unicode version of the Python that runs.
"""

import functools
import re
import unicodedata
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bloomx.similarity._unicode_ranges import FOLDED, IGNORED, SEPARATORS, SINGLES

_POINTS = 0x110000
_SEPARATOR, _SINGLE = 1, 2  # as in src/words.h
# The capital of a dotless i is I, and the second is an apostrophe that Unicode takes for a letter.
_ALSO_FOLDED = {0x131: "i", 0x2BC: "'"}


@functools.cache
def classes() -> NDArray[np.uint8]:
    """For each code point."""
    table = np.zeros(_POINTS, np.uint8)
    for ranges, kind in (SEPARATORS, _SEPARATOR), (SINGLES, _SINGLE):
        for first, last in _bounds(ranges):
            table[first : last + 1] = kind
    return table


@functools.cache
def word_pattern() -> re.Pattern[str]:
    """For callers that need the words themselves, and not their hashes."""
    separators, singles = (
        "".join(rf"\U{first:08x}-\U{last:08x}" for first, last in _bounds(ranges))
        for ranges in (SEPARATORS, SINGLES)
    )
    return re.compile(f"[^{separators}{singles}]+|[{singles}]")


@functools.cache
def foldings() -> tuple[NDArray[np.uint16], NDArray[np.uint32]]:
    """For each code point 0, or the place in the second array of what it becomes, which ends in 0.

    FOLDED has only characters of Unicode 14, which every supported Python knows. Unicode has
    promised never to change their decompositions, combining classes or case folding.
    """
    places, pool = np.zeros(_POINTS, np.uint16), ["\0", "\0"]
    for first, last in _bounds(IGNORED):
        places[first : last + 1] = 1
    points = [point for first, last in _bounds(FOLDED) for point in range(first, last + 1)]
    points += _ALSO_FOLDED
    pool += (_folded(chr(point)) + "\0" for point in points)
    places[points] = np.cumsum(list(map(len, pool)))[1:-1]
    return places, np.frombuffer("".join(pool).encode("utf-32-le"), np.uint32)


def _folded(character: str) -> str:
    """Without its marks, whose order and composition would otherwise need normalising."""
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return "".join(part for part in parts if not unicodedata.combining(part)).translate(
        _ALSO_FOLDED
    )


def _bounds(ranges: str) -> Iterator[tuple[int, int]]:
    for span in ranges.split():
        first, _, last = span.partition("-")
        yield int(first, 16), int(last or first, 16)
