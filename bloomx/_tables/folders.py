"""A folder as the parts of one table, as Spark, Polars and DuckDB write them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from bloomx._errors import plural
from bloomx._files.format import MAGIC
from bloomx._files.place import Entry, Listing, Place
from bloomx._files.remote import REQUESTS_AT_ONCE
from bloomx._tables.formats import PARQUET, PARQUET_START, TITLES, format_of
from bloomx._tables.layout import Layout
from bloomx._threads import map_blocks

_NULL = "__HIVE_DEFAULT_PARTITION__"
_NOTES = re.compile(r"(.*/)?(README|LICEN[CS]E|COPYING|NOTICE)(\.\w+)?", re.I | re.S)
_NO_DATA = "no data"
_NAMES_SHOWN = 5


class Parts(NamedTuple):
    """Both have paths from the folder, in order of name."""

    files: dict[str, Entry]
    passed_over: list[str]


def table_parts(folder: Place, layout: Layout) -> Parts:
    """The files of the folder's one format, or of the layout's if there are several."""
    listing = folder.files()
    formats = _formats(folder, listing, lambda name: format_of(name) is None)
    groups: dict[str, list[str]] = {}
    for name, format in formats.items():
        if format != _NO_DATA:
            groups.setdefault(TITLES[format], []).append(name)
    if layout.format and (title := TITLES[layout.format]) in groups:
        groups = {title: groups[title]}
    # Beside records, other files are notes. Beside whole lines they would do as well.
    if any(_has_records(formats[names[0]], layout) for names in groups.values()):
        groups.pop(TITLES[None], None)
    if len(groups) > 1:
        kinds = " and ".join(f"{title} ({names[0]})" for title, names in sorted(groups.items()))
        raise ValueError(f"{folder} holds {kinds}: choose one with --format, or name the files")
    parts = _parts(listing, next(iter(groups.values()), []))
    if not parts.files:
        others = f"; {passed_over(parts.passed_over)}" if parts.passed_over else ""
        raise ValueError(f"the folder {folder} holds no files to read{others}")
    return parts


def parquet_parts(folder: Place, listing: Listing, known: Collection[str]) -> Parts:
    """Those files of a listing that are Parquet. The ``known`` ones need no look."""
    formats = _formats(folder, listing, lambda one: format_of(one) != PARQUET and one not in known)
    return _parts(listing, [one for one in formats if one in known or formats[one] == PARQUET])


def passed_over(names: list[str]) -> str:
    """For a summary. What is named like data comes first."""
    shown = sorted(names, key=lambda name: format_of(name) is None)[:_NAMES_SHOWN]
    more = ", ..." if names[_NAMES_SHOWN:] else ""
    return f"passed over {plural(len(names), 'name')}: {', '.join(shown)}{more}"


def partition_values(name: str) -> dict[str, str | None]:
    """The columns that a part has in its path, as in day=2024-01-01/part-0.parquet."""
    pairs = [folder.split("=", 1) for folder in name.split("/")[:-1] if "=" in folder]
    return {unquote(name): None if value == _NULL else unquote(value) for name, value in pairs}


def expanded(places: Iterable[Place]) -> Iterator[tuple[Place, str | None]]:
    """With the matches of each URL that has a *, which no shell can fill in, and their names."""
    for place in places:
        base, pattern = (place, "") if place.path else place.split_glob()
        if not pattern:
            yield place, None
            continue
        # Under ** a folder's files may match too, and would be read twice.
        names = [name for name, one in base.glob(pattern) if one.is_file or "**" not in pattern]
        if not names:
            raise ValueError(f"nothing matches {place}")
        yield from ((base / name, name) for name in names)


def _has_records(format: str | None, layout: Layout) -> bool:
    return format is not None and bool(layout.for_input(f"part.{format}").part_names)


def _formats(
    folder: Place, listing: Listing, is_in_doubt: Callable[[str], bool]
) -> dict[str, str | None]:
    def by_contents(name: str) -> str | None:
        """Hive's files have no suffix, and a folder may hold a filter or an index of itself."""
        try:
            start = (folder / name).read_range(0, 8) if listing.files[name].size != 0 else b""
        except FileNotFoundError:
            return _NO_DATA
        if start.startswith(MAGIC) or _NOTES.fullmatch(name):
            return _NO_DATA
        return PARQUET if start.startswith(PARQUET_START) else None

    doubtful = list(filter(is_in_doubt, listing.files))
    found = map_blocks(by_contents, doubtful, 1 if folder.path else REQUESTS_AT_ONCE)
    return {one: format_of(one) for one in listing.files} | dict(zip(doubtful, found, strict=True))


def _parts(listing: Listing, chosen: list[str]) -> Parts:
    files = {name: listing.files[name] for name in chosen}
    others = [name for name in listing.files if name not in files]
    for name, entry in listing.hidden.items():  # but for markers such as _SUCCESS, and checksums
        if entry.is_folder and name.rpartition("/")[2].startswith("_"):
            others.append(f"{name}/")
        elif format_of(name):
            others.append(name)
    return Parts(files, sorted(others))
