"""A folder as the parts of one table, as Spark, Polars and DuckDB write them."""

import dataclasses
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from bloomx._errors import plural
from bloomx._files.format import MAGIC
from bloomx._files.place import Entry, Listing, Place
from bloomx._files.remote import REQUESTS_AT_ONCE
from bloomx._tables.compression import format_suffix
from bloomx._tables.decoding import read_utf8
from bloomx._tables.formats import DELIMITED, JSON_LINES, PARQUET, PARQUET_START, TITLES, format_of
from bloomx._tables.lakes.finding import (
    require_no_table,
    require_no_table_above,
    require_no_table_around,
)
from bloomx._tables.layout import Layout
from bloomx._tables.sources import Source
from bloomx._tables.text import read_text
from bloomx._threads import map_blocks

_NULL = "__HIVE_DEFAULT_PARTITION__"
_NOTES = re.compile(r"(.*/)?(README|LICEN[CS]E|COPYING|NOTICE)(\.\w+)?", re.I | re.S)
_NO_DATA = "no data"
_NAMES_SHOWN = 5


class Parts(NamedTuple):
    """Both have paths from the folder, in order of name."""

    files: dict[str, Entry]
    passed_over: list[str]
    format: str | None = None  # of those whose names do not tell


def table_parts(folder: Place, layout: Layout) -> Parts:
    """The files of the folder's one format, or of the layout's if there are several."""
    require_no_table(folder, listing := folder.files())
    require_no_table_above(folder, listing.files)
    formats = _formats(folder, listing, lambda name: format_of(name) is None)
    if len({format_suffix(name) for name in formats if formats[name] != _NO_DATA}) > 1:
        formats |= _by_key(folder, formats, layout)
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
        raise ValueError(f"{folder} holds {kinds}: name the files, or choose one with --format")
    parts = _parts(listing, next(iter(groups.values()), []))
    if not parts.files:
        others = f"; {passed_over(parts.passed_over)}" if parts.passed_over else ""
        raise ValueError(f"the folder {folder} holds no files to read{others}")
    return parts._replace(format=formats[next(iter(parts.files))])


def parquet_parts(folder: Place, listing: Listing, known: Collection[str]) -> Parts:
    """Those files of a listing that are Parquet. The ``known`` ones need no look."""
    require_no_table(folder, listing)
    new = {name: entry for name, entry in listing.files.items() if name not in known}
    formats = _formats(folder, Listing(new, {}), lambda name: format_of(name) != PARQUET)
    return _parts(listing, [one for one in listing.files if formats.get(one, PARQUET) == PARQUET])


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
        require_no_table_above(base)
        # Under ** a folder's files may match too, and would be read twice.
        names = [name for name, one in base.glob(pattern) if one.is_file or "**" not in pattern]
        if not names:
            raise ValueError(f"nothing matches {place}")
        require_no_table_around(base, names)
        yield from ((base / name, name) for name in names)


def _by_key(folder: Place, formats: dict[str, str | None], layout: Layout) -> dict[str, str | None]:
    """Files such as a.jsonl.1 or meta.json are data if one of their suffix has the key."""
    doubtful: dict[str, list[str]] = {}
    for name, format in formats.items():
        if format is None or format_suffix(name) == ".json":
            doubtful.setdefault(format_suffix(name), []).append(name)
    usual = next((one for one in formats.values() if one in (*DELIMITED, JSON_LINES)), None)
    found: dict[str, str | None] = {}
    for names in doubtful.values():
        told = formats[names[0]] or layout.format or usual
        reading = dataclasses.replace(layout, format=told, bad_rows="keep").for_input(names[0])
        if reading.part_names:
            is_data = any(_has_key(folder / name, reading) for name in names)
            found |= dict.fromkeys(names, reading.format if is_data else _NO_DATA)
    return found


def _has_key(place: Place, layout: Layout) -> bool:
    """Whether any of its first rows does."""
    with place.open() as file, warnings.catch_warnings(action="ignore"):
        try:
            block = next(read_text("", read_utf8(Source("", file), layout), layout), None)
            return block is not None and len(block.bad_rows()) < len(block)
        except ValueError:
            return False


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
