"""A folder as the parts of one table, as Spark, Polars and DuckDB write them."""

import os
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from bloomx._cli.messages import CommandError
from bloomx._cli.paths import Status, files_under, status
from bloomx._files.places import locate

_NULL = "__HIVE_DEFAULT_PARTITION__"


class Part(NamedTuple):
    path: str
    status: Status | None
    # The columns that it has in its path, as in day=2024-01-01/part-0.parquet.
    partition: dict[str, str | None]


def list_parts(folder: str) -> list[Part]:
    """Every part at any depth, in order of name. Links are followed."""
    place = locate(folder)
    files = _walk(place, [], ()) if isinstance(place, str) else files_under(place)
    parts = [
        Part(path, found, _partition_values(steps[:-1]))
        for steps, path, found in files
        if not any(map(_is_hidden, steps))
    ]
    if not parts:
        raise CommandError(f"the folder {folder} holds no files to read")
    return parts


def _is_hidden(name: str) -> bool:
    """Such as _SUCCESS, _metadata and checksums."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _walk(
    folder: str, steps: list[str], above: tuple[str, ...]
) -> Iterator[tuple[list[str], str, Status]]:
    real = os.path.realpath(folder)
    if real in above:
        raise CommandError(f"{folder} is a link to a folder that it lies in")
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if _is_hidden(name):
            continue
        if os.path.isdir(path):
            yield from _walk(path, [*steps, name], (*above, real))
        elif os.path.isfile(path):
            yield [*steps, name], path, status(path)
        else:
            raise CommandError(f"{path} is not an ordinary file")


def _partition_values(steps: list[str]) -> dict[str, str | None]:
    pairs = [step.split("=", 1) for step in steps if "=" in step]
    return {unquote(name): None if value == _NULL else unquote(value) for name, value in pairs}
