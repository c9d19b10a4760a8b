"""The parts in a folder that is given as an input."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from bloomx._cli.inputs.compression import format_suffix
from bloomx._cli.inputs.layout import JSON_SUFFIXES, PARQUET_SUFFIXES, TABLE_SUFFIXES, Layout
from bloomx._cli.inputs.sources import STDIN
from bloomx._cli.messages import CommandError
from bloomx._cli.paths import Status, files_under, is_folder, status_from
from bloomx._files.folders import is_hidden, partition_values, walk
from bloomx._files.places import locate


class Part(NamedTuple):
    path: str
    status: Status | None
    partition: dict[str, str | None]


def list_parts(folder: str) -> list[Part]:
    """Every part at any depth, in order of name. Links are followed."""
    place = locate(folder)
    files = (
        ((list(steps), path, status_from(found)) for steps, path, found in walk(place))
        if isinstance(place, str)
        else files_under(place)
    )
    parts = [
        Part(path, found, partition_values(steps[:-1]))
        for steps, path, found in files
        if not any(map(is_hidden, steps))
    ]
    if not parts:
        raise CommandError(f"the folder {folder} holds no files to read")
    return parts


def names_in(path: str) -> list[str]:
    """The paths of a folder's parts, or else the path itself."""
    return [part.path for part in list_parts(path)] if path != STDIN and is_folder(path) else [path]


def with_names(layout: Layout, names: tuple[str, ...], paths: Sequence[str]) -> Layout:
    """With these names as fields or as columns, if the inputs' suffixes tell which they have."""
    suffixes = {format_suffix(name) for path in paths if names for name in names_in(path)}
    if layout.format or (suffixes and suffixes <= {*TABLE_SUFFIXES, *PARQUET_SUFFIXES}):
        return dataclasses.replace(layout, columns=names, fields=())
    if suffixes and suffixes <= set(JSON_SUFFIXES):
        return dataclasses.replace(
            layout, columns=(), fields=names, delimiter=None, no_header=False
        )
    return layout
