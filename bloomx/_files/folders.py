"""A folder as the parts of one table, as Spark, Polars and DuckDB write them."""

import errno
import itertools
import os
import stat
from collections.abc import Iterator
from urllib.parse import unquote

_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_hidden(name: str) -> bool:
    """Such as _SUCCESS, _metadata and checksums."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def partition_values(folders: list[str]) -> dict[str, str | None]:
    """The columns that a part has in its path, as in day=2024-01-01/part-0.parquet."""
    pairs = [folder.split("=", 1) for folder in folders if "=" in folder]
    return {unquote(name): None if value == _NULL else unquote(value) for name, value in pairs}


def walk(
    path: str, steps: tuple[str, ...] = (), above: tuple[tuple[int, int], ...] = ()
) -> Iterator[tuple[tuple[str, ...], str, os.stat_result]]:
    """The steps to each file at or under a path, its own path and its status, in order of name.

    Links are followed. What is hidden is left out, and so is what has just been deleted.
    """
    if (found := _status(path)) is None:
        return
    if stat.S_ISREG(found.st_mode):
        yield steps, path, found
        return
    if not stat.S_ISDIR(found.st_mode):
        raise OSError(f"{path} is not an ordinary file")
    if (identity := (found.st_dev, found.st_ino)) in above:
        raise OSError(f"{path} is a link to a folder that it lies in")
    folder = os.path.join(path, "")
    for name in itertools.filterfalse(is_hidden, sorted(os.listdir(path))):
        # An index lists its dataset for every query, so a plain file is spared the recursion.
        if (found := _status(inner := folder + name)) and stat.S_ISREG(found.st_mode):
            yield (*steps, name), inner, found
        else:
            yield from walk(inner, (*steps, name), (*above, identity))


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except FileNotFoundError:
        if os.path.islink(path):
            raise FileNotFoundError(errno.ENOENT, "The link leads nowhere", path) from None
        return None
