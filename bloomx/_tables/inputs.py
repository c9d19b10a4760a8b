"""Files, folders and pipes as one series of blocks."""

import contextlib
import dataclasses
import io
import itertools
import os
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from bloomx._errors import plural
from bloomx._files.local import OpenFile
from bloomx._files.place import Entry, Place
from bloomx._keys.part_types import TEXT, may_equal, type_name
from bloomx._progress import progress_bar
from bloomx._tables.background import read_ahead
from bloomx._tables.blocks import Block
from bloomx._tables.decoding import read_utf8
from bloomx._tables.folders import expanded, partition_values, passed_over, table_parts
from bloomx._tables.formats import PARQUET, PARQUET_START, format_of
from bloomx._tables.json_paths import MembersMet
from bloomx._tables.lakes.finding import is_metadata_file, require_no_table_holding
from bloomx._tables.lakes.opening import find_log
from bloomx._tables.lakes.snapshot import LibraryFile, Snapshot
from bloomx._tables.layout import TYPE_FLAGS, Layout
from bloomx._tables.sources import MAGIC_BYTES, Source, spooled
from bloomx._tables.text import read_text

if TYPE_CHECKING:
    from bloomx._tables.parquet_file import ParquetFile

_CHOOSE = ": choose a --column"


class Part(NamedTuple):
    place: Place
    entry: Entry
    name: str  # its path from the folder or the glob that gave it, or else its last step
    argument: int  # which of the inputs' ``names`` it is, or lies in
    is_listed: bool  # by a folder or a glob, and not named
    partition: dict[str, str | None]
    format: str | None = None  # its folder's, if its own name does not tell
    in_table: tuple[Snapshot, str] | None = None  # with the table's name for it

    @property
    def is_parquet(self) -> bool:
        """Whether that is known without a look."""
        return bool(self.in_table) or format_of(self.place) == PARQUET

    @property
    def is_file(self) -> bool:
        """Whether it is an ordinary one, which can be opened again."""
        return self.entry.is_file and not isinstance(self.place, OpenFile)


class Inputs(contextlib.ExitStack):
    """Use it in a ``with`` statement. Its ``layout`` may be replaced until it is read.

    With ``rereadable``, pipes are copied to temporary files, so :meth:`blocks` can be called
    again. Without ``whole_rows``, blocks need only give keys. The keys must be of the same types
    as those of ``like``.
    """

    def __init__(
        self,
        places: Sequence[Place],
        layout: Layout,
        *,
        rereadable: bool = False,
        whole_rows: bool = True,
        like: "Inputs | None" = None,
        progress: bool = False,
    ) -> None:
        super().__init__()
        layout.check()
        self.layout, self.progress = layout, progress
        self.names: list[str] = []
        self.parts: list[Part] = []
        self.folders: list[Place] = []
        self._notes: list[str] = []
        for place, matched in expanded(places):
            self._add(place, matched)
        named = (part for part in self.parts if not part.is_listed)
        require_no_table_holding(part.place for part in named if part.is_parquet)
        self.index = self._done_bytes = 0  # the first is the part that gave the latest block
        self.on_idle: Callable[[], float | None] | None = None  # for each Source
        self.with_pandas_index = False  # an output that can keep it says so
        self._first_types: dict[int, tuple[str, int]] = like._first_types if like else {}
        self._rereadable, self._whole_rows = rereadable, whole_rows
        self._copies: dict[int, io.BufferedIOBase] = {}
        self._lacking: set[int] = set()
        self._met: MembersMet = set()
        self._total_bytes: int | None = None

    def _add(self, place: Place, matched: str | None) -> None:
        entry, argument = place.entry(), len(self.names)
        self.names.append(str(place))
        if (entry.is_folder or is_metadata_file(place)) and (log := find_log(place)):
            self.parts += _parts_of(log.current(), place, argument)
            return
        if not entry.is_folder:
            self.parts.append(
                Part(place, entry, matched or place.name, argument, bool(matched), {})
            )
            return
        files, others, format = table_parts(place, self.layout)
        self.folders.append(place)
        self._notes += [f"{place}: {passed_over(others)}"] if others else []
        for name, found in files.items():
            path = f"{matched}/{name}" if matched else name
            part = Part(place / name, found, path, argument, True, partition_values(name))
            self.parts.append(part if format_of(name) else part._replace(format=format))

    @property
    def part(self) -> Part:
        return self.parts[self.index]

    @property
    def summary(self) -> list[str]:
        """What was not read, or was not there."""
        lacking = (
            f"{plural(len(self._lacking), 'file')} lacked a key's column, which is missing there"
        )
        return self._notes + [lacking] * bool(self._lacking)

    @property
    def share_done(self) -> float | None:
        """How much of the input the blocks so far have used up, if its size is known."""
        total = self._total_bytes
        return min(self._done_bytes / total, 1.0) if total and self._done_bytes else None

    def part_at(self, place: Place) -> Part | None:
        """The input that a place leads to, if any."""
        wanted, files = place.identity(), (part for part in self.parts if part.entry.is_file)
        return next((part for part in files if part.place.identity(part.entry) == wanted), None)

    def blocks(self, label: str | None = "reading") -> Generator[Block, None, None]:
        """Every block in order, with a progress bar of this label."""
        return self.enter_context(contextlib.closing(self._read_all(label)))

    def first_bytes(self, count: int) -> bytes:
        """Those of the first part, before it is read. A pipe must be ``rereadable``."""
        with self._open(self.part) as file:
            return file.read(count)

    def parquet_files(self, start: int = 0) -> Iterator["ParquetFile"]:
        """The inputs from this one on that can be looked at out of turn."""
        for part in self.parts[start:]:
            if part.is_file and (part.is_parquet or is_parquet(part.place)):
                with part.place.open(seekable=True) as file:
                    yield self._as_parquet(part, file)

    def _as_parquet(self, part: Part, file: io.BufferedIOBase) -> "ParquetFile":
        from bloomx._tables.lakes.projection import TableFile  # both need the extra
        from bloomx._tables.parquet_file import ParquetFile

        if part.in_table:
            return TableFile(file, *part.in_table)
        return ParquetFile(str(part.place), file, part.partition, self.with_pandas_index)

    def _read_all(self, label: str | None) -> Generator[Block, None, None]:
        self._done_bytes, is_shown = 0, self.progress and label is not None
        sizes = [part.entry.size for part in self.parts if part.entry.size is not None]
        self._total_bytes = sum(sizes) if len(sizes) == len(self.parts) else None
        with progress_bar(is_shown, label or "", self._total_bytes, "B") as advance:
            for index in range(len(self.parts)):
                self.index, before = index, self._done_bytes
                for block, position in self._read(self.part):
                    advance(before + position - self._done_bytes)
                    self._done_bytes = before + position
                    if len(block):
                        _require_same_types(block, self._first_types)
                    yield block

    def _open(self, part: Part) -> contextlib.AbstractContextManager[io.BufferedIOBase]:
        if part.is_file or not self._rereadable:
            return part.place.open(seekable=part.is_parquet)
        if self.index not in self._copies:
            with part.place.open() as file:
                copy = self.enter_context(spooled(Source(str(part.place), file)))
            size, self._copies[self.index] = copy.seek(0, os.SEEK_END), copy
            self.parts[self.index] = part._replace(entry=part.entry._replace(size=size))
        self._copies[self.index].seek(0)
        return contextlib.nullcontext(self._copies[self.index])

    def _read(self, part: Part) -> Iterator[tuple[Block, int]]:
        """Each block, with the position in its input after it."""
        with contextlib.ExitStack() as stack:
            source = Source(str(part.place), file := stack.enter_context(self._open(part)))
            source.on_idle = self.on_idle
            is_named = part.is_parquet
            line_end = b"\0" if self.layout.zero_terminated else b"\n"
            start = b"" if is_named else source.peek(MAGIC_BYTES, line_end)
            layout = self.layout
            if part.format and not layout.format:
                layout = dataclasses.replace(layout, format=part.format)
            layout = layout.for_input(source.name, is_named or start.startswith(PARQUET_START))
            if layout.format != PARQUET:
                blocks = read_text(source.name, read_utf8(source, layout), layout, self._met)
                placed = ((block, source.position) for block in blocks)
                yield from placed if self.on_idle else read_ahead(placed, file)
                return
            if not (part.entry.is_file or self.index in self._copies):
                file = stack.enter_context(spooled(source))
            elif part.is_file and not is_named:  # so that only the key's columns are fetched
                file = stack.enter_context(part.place.open(seekable=True))
            yield from self._read_parquet(part, file, layout)

    def _read_parquet(
        self, part: Part, file: io.BufferedIOBase, layout: Layout
    ) -> Iterator[tuple[Block, int]]:
        if layout.lines_only:
            raise ValueError(
                f"{part.place} is a Parquet file, but only lines of text can be read here: "
                "export a column as text"
            )
        from bloomx._tables.parquet import read_parquet
        from bloomx._tables.parquet_file import first_found
        from bloomx._tables.parquet_paths import find_path, why_absent

        size = file.seek(0, os.SEEK_END)
        parquet = self._as_parquet(part, file)
        if absent := [one for one in layout.columns if find_path(parquet, one) is None]:
            if not self._lacking:
                files = itertools.chain([parquet], self.parquet_files())
                advice = "".join(why_absent(parquet, one) for one in absent)
                first_found(absent, files, find_path, advice if self.layout.part_names else _CHOOSE)
            self._lacking.add(self.index)
        for block, share in read_parquet(parquet, layout, self._whole_rows):
            yield block, round(share * size)


def _parts_of(table: Snapshot, given: Place, argument: int) -> Iterator[Part]:
    """Their names have no folders, as their rows will have the partitions' columns."""
    for name, size in table.sizes.items():
        folder, _, own = name.rpartition("/")
        flat = f"{zlib.crc32(folder.encode()):08x}-{own}" if folder else own
        entry = Entry(is_file=True, size=size)
        yield Part(table.place(name), entry, flat, argument, True, {}, None, (table, name))
    if not table.sizes:  # an output still needs its columns
        from bloomx._tables.parquet_file import pq

        pq.write_table(table.schema.empty_table(), file := io.BytesIO())
        place = LibraryFile(str(given), file.tell(), lambda: io.BytesIO(file.getvalue()))
        yield Part(place, place.entry(), "empty.parquet", argument, True, {})


def is_parquet(place: Place) -> bool:
    return format_of(place) == PARQUET or place.read_range(0, 8).startswith(PARQUET_START)


def _require_same_types(block: Block, firsts: dict[int, tuple[str, int]]) -> None:
    """``firsts`` has, for each part of the key, the first source that gave it a type."""
    for part, ours in enumerate(block.types):
        if not ours or any(block.layout.recorded_types[part : part + 1]):
            continue
        source, theirs = firsts.setdefault(part, (block.source, ours))
        if not may_equal(ours, theirs):
            flag = next(
                (name for name, one in TYPE_FLAGS.items() if one & (ours | theirs) & ~TEXT), "int"
            )
            raise ValueError(
                f"{source} has {type_name(theirs, plural=True)} where {block.source} has "
                f"{type_name(ours, plural=True)}, and these never match: pass --type {flag} or "
                "--type text"
            )
