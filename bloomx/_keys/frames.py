"""Finds the reader for a dataframe library's column or table."""

from bloomx._keys.columns import Reader


def open_frame(keys: object) -> Reader | None:
    """A reader for ``keys``, or None if they are to be read as a plain iterable."""
    return None
