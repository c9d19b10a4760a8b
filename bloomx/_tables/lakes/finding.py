"""Tells a table's folder from a plain one, without any library."""

import contextlib
import itertools
import re
from collections.abc import Iterable

from bloomx._files.place import Listing, Place
from bloomx._files.remote import REQUESTS_AT_ONCE
from bloomx._threads import map_blocks

DELTA, ICEBERG = "Delta", "Iceberg"
HINT = "version-hint.text"
# As Hadoop's catalog names a metadata file, and as all others do.
METADATA_NAME = re.compile(r"(?:v(\d+)|(\d+)-[\da-f-]{36})(?:\.gz)?\.metadata\.json(?:\.gz)?")
_LOG = re.compile(rf"/(_delta_log/|\.hoodie/|metadata/(?:{HINT}|{METADATA_NAME.pattern})/\0)")
_FORMATS = {"_": DELTA, ".": "Hudi", "m": ICEBERG}


def table_format(folder: Place) -> str | None:
    """That of the table whose own folder this is."""
    if _is_folder(folder / "_delta_log"):
        return DELTA
    names = [name for name, _ in log.children()] if _is_folder(log := folder / "metadata") else []
    return ICEBERG if HINT in names or any(map(METADATA_NAME.fullmatch, names)) else None


def is_metadata_file(place: Place) -> bool:
    if not place.name.endswith((".metadata.json", ".metadata.json.gz")):
        return False
    return bool(METADATA_NAME.fullmatch(place.name)) or place.parent.name == "metadata"


def require_no_table(folder: Place, listing: Listing) -> None:
    """The files in a table's folder include those that it has dropped."""
    names = "/" + "/\0/".join(itertools.chain(*listing)) + "/\0"
    if found := _LOG.search(names):
        table = folder / names[: found.start()].rpartition("\0")[2].lstrip("/")
        raise _no_plain_files(table, _FORMATS[found[1][0]])


def require_no_table_above(folder: Place, names: Iterable[str] = ()) -> None:
    """Nor above where a link on the way to one of these files leads.

    In a store each look takes requests, so there it goes up only from names that tables use.
    """
    starts = [top := folder.resolved]
    for name in {name.rpartition("/")[0] for name in names} if top.path else ():
        starts += [real] if (real := (top / name).resolved).path != (top / name).path else []
    for place in starts:
        while (top.path or "=" in place.name or place.name == "data") and place.parent.name:
            if format := _format_if_allowed(place := place.parent):
                raise _no_plain_files(place, format)


def require_no_table_holding(files: Iterable[Place]) -> None:
    """For files that are named, as a shell names all those that match a glob."""
    for file in {one.parent.path: one for one in files if one.path}.values():
        require_no_table_above(file)


def require_no_table_around(base: Place, names: Iterable[str]) -> None:
    """For the matches of a glob, which passes over the log."""
    if found := table_around(base, names):
        raise _no_plain_files(*found)


def table_around(base: Place, names: Iterable[str]) -> tuple[Place, str] | None:
    """One that holds any of these paths from ``base``, and lies at that or below."""
    inner = {name[: slash.start()] for name in names for slash in re.finditer("/", name)}
    folders = [base / name for name in sorted({"", *inner})]
    formats = map_blocks(_format_if_allowed, folders, 1 if base.path else REQUESTS_AT_ONCE)
    return next(
        ((one, format) for one, format in zip(folders, formats, strict=True) if format), None
    )


def require_outside_tables(folder: Place, output: Place) -> None:
    """The log would not know the file, and the table's clean-up would delete it."""
    place = folder.resolved
    while place.name:
        if format := _format_if_allowed(place):
            raise ValueError(
                f"cannot write {output} into the {format} table {place}: write somewhere else"
            )
        place = place.parent


def _no_plain_files(table: Place, format: str) -> ValueError:
    advice = "name that table, on its own" if format != "Hudi" else "export it, as it is not read"
    return ValueError(
        f"{table} is {'an' if format == ICEBERG else 'a'} {format} table, whose folder also holds "
        f"the files that it has dropped: {advice}"
    )


def _format_if_allowed(folder: Place) -> str | None:
    with contextlib.suppress(PermissionError):  # a user's rights may end below this folder
        return table_format(folder)
    return None


def _is_folder(place: Place) -> bool:
    return bool((found := place.find()) and found.is_folder)
