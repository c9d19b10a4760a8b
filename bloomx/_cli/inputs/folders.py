"""A folder as the parts of one table, as Spark, Polars and DuckDB write them."""

import os
from collections.abc import Iterator
from urllib.parse import unquote

from bloomx._cli.messages import CommandError

_NULL = "__HIVE_DEFAULT_PARTITION__"


def list_parts(folder: str) -> list[str]:
    """Every part at any depth, in order of name. Links are followed."""
    parts = list(_walk(folder, ()))
    if not parts:
        raise CommandError(f"the folder {folder} holds no files to read")
    return parts


def _walk(folder: str, above: tuple[str, ...]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:
        raise CommandError(f"{folder} is a link to a folder that it lies in")
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if name.startswith(".") or (name.startswith("_") and "=" not in name):
            continue  # such as _SUCCESS, _metadata and checksums
        if os.path.isdir(path):
            yield from _walk(path, (*above, real))
        elif os.path.isfile(path):
            yield path
        else:
            raise CommandError(f"{path} is not an ordinary file")


def partition_values(folder: str, part: str) -> dict[str, str | None]:
    """The columns that a part has in its path, as in ``day=2024-01-01/part-0.parquet``."""
    steps = os.path.relpath(os.path.dirname(part), folder).split(os.sep)
    pairs = [step.split("=", 1) for step in steps if "=" in step]
    return {unquote(name): None if value == _NULL else unquote(value) for name, value in pairs}
