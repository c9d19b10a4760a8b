"""Reads a batch once, in windows of a bounded size."""

from collections.abc import Callable
from typing import Any

from bloomx._errors import at_index, index_of
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column

_WINDOW_KEYS = 1 << 20


def read_in_windows(keys: Any, take: Callable[[Column, int], int]) -> None:
    """``take`` gets some keys with their position, and says how many of them it took."""
    position = 0
    try:
        for column in open_batch(keys):
            start = position
            while (done := position - start) < column.length:
                position += take(column.window(done, _WINDOW_KEYS), position)
    except BaseException as error:
        at_index(error, position + (index_of(error) or 0))
        raise
