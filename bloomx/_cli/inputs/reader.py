"""The inputs of a command, as one series of blocks."""

import contextlib
import io
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Self

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.decoding import read_utf8
from bloomx._cli.inputs.folders import Part, list_parts
from bloomx._cli.inputs.layout import JSON_SUFFIXES, TABLE_SUFFIXES, TYPE_FLAGS, Layout
from bloomx._cli.inputs.sources import (
    MAGIC_BYTES,
    STDIN,
    Source,
    display_name,
    is_regular,
    open_source,
    spooled,
    status_of,
)
from bloomx._cli.inputs.text import read_text
from bloomx._cli.messages import CommandError, progress, warn
from bloomx._cli.paths import expanded, identity, is_folder, open_binary, starts_with, status
from bloomx._files.remote import is_url
from bloomx._keys.part_types import TEXT, may_equal, type_name

if TYPE_CHECKING:
    from bloomx.interop._parquet_batches import ParquetFile

# With the first byte of the metadata that follows, as a line of text may start with "PAR1" too.
_PARQUET_START = b"PAR1\x15"


class Inputs:
    """Files and folders of parts, or stdin if there are none. Use it in a ``with`` statement.

    With ``rereadable``, pipes are copied to temporary files, so :meth:`blocks` can be called
    again. Without ``whole_rows``, blocks need only give keys. The keys must be of the same types
    as those of ``like``.
    """

    def __init__(
        self,
        paths: Sequence[str],
        layout: Layout,
        *,
        rereadable: bool = False,
        whole_rows: bool = True,
        like: "Inputs | None" = None,
    ) -> None:
        self.layout = layout
        self._first_types: dict[int, tuple[str, int]] = like._first_types if like else {}
        paths = list(expanded(paths or [STDIN]))
        self.names = [display_name(path) for path in paths]
        found = [_parts_of(path, layout) for path in paths]
        self._parts = [part for parts in found for part in parts]
        # Which of the given paths each part is, or lies in.
        self._arguments = [number for number, parts in enumerate(found) for _ in parts]
        self._statuses = [part.status for part in self._parts]
        self._rereadable, self._whole_rows = rereadable, whole_rows
        self._copies: dict[int, io.BufferedIOBase] = {}
        self._cleanup = contextlib.ExitStack()
        self._done_bytes = self._index = 0
        self.on_idle: Callable[[], float | None] | None = None  # for each Source
        self.with_pandas_index = False  # an output that can keep it says so

    @property
    def current(self) -> int:
        """Which of the names the latest block came from."""
        return self._arguments[self._index]

    @property
    def is_reading_file(self) -> bool:
        """Whether the latest block came from an ordinary file, and not from a pipe."""
        return self._is_file(self._index)

    @property
    def are_files(self) -> bool:
        """Whether all are ordinary files, which can be read again."""
        return all(map(self._is_file, range(len(self._parts))))

    @property
    def may_be_endless(self) -> bool:
        return not all(map(is_regular, self._statuses))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def includes(self, file: str | int) -> bool:
        """Whether a path or descriptor leads to one of the inputs."""
        wanted = status(file).identity if isinstance(file, int) else identity(file)
        return any(ours and ours.is_file and ours.identity == wanted for ours in self._statuses)

    def includes_partition(self, path: str) -> bool:
        """Whether a path leads to a part that has some of its columns in its folders' names."""
        wanted = identity(path)
        return any(part.partition and identity(part.path) == wanted for part in self._parts)

    def warn_of_unsplit_tables(self) -> None:
        """Whole rows hardly ever match what was meant, so a forgotten --column must not pass."""
        if self.layout.part_names or self.layout.word:
            return
        for name in self.names:
            if self.layout.suffix_of(name) in TABLE_SUFFIXES:
                warn(f"whole lines of {name} are compared; to use one column, pass --column")
            elif self.layout.suffix_of(name) in JSON_SUFFIXES:
                warn(f"whole lines of {name} are compared; to use one field, pass --field")

    def includes_parquet(self, path: str) -> bool:
        """Whether a path leads to one of the inputs, and that is a Parquet file."""
        return self.includes(path) and starts_with(path, _PARQUET_START)

    @property
    def share_done(self) -> float | None:
        """How much of the input the blocks so far have used up, if its size is known."""
        total = self._total_bytes()
        return min(self._done_bytes / total, 1.0) if total and self._done_bytes else None

    def blocks(self, label: str | None = "reading") -> Iterator[Block]:
        """Every block in order, with a progress bar of this label on a terminal."""
        return self._cleanup.enter_context(contextlib.closing(self._read_all(label)))

    def later_parquet_files(self) -> Iterator["ParquetFile"]:
        """The inputs after the current one that can be looked at ahead of their turn."""
        from bloomx._cli.inputs.parquet import open_parquet

        for index in filter(self._is_file, range(self._index + 1, len(self._parts))):
            path, _, partition = self._parts[index]
            with open_binary(path, seekable=True) as file:
                if _is_parquet(Source(path, file)):
                    yield open_parquet(path, file, partition, self.with_pandas_index)

    def _is_file(self, index: int) -> bool:
        is_copy = self._parts[index].path == STDIN or index in self._copies
        return is_regular(self._statuses[index]) and not is_copy

    def _read_all(self, label: str | None) -> Generator[Block, None, None]:
        self._done_bytes = 0
        with progress(label, self._total_bytes()) as advance:
            for index in range(len(self._parts)):
                self._index, before = index, self._done_bytes
                with self._open(index) as source:
                    source.on_idle = self.on_idle
                    for block, position in self._read(source, index):
                        advance(before + position - self._done_bytes)
                        self._done_bytes = before + position
                        if len(block):
                            _require_same_types(block, self._first_types)
                        yield block

    def _total_bytes(self) -> int | None:
        sizes = [found.size for found in self._statuses if found and found.size is not None]
        return sum(sizes) if len(sizes) == len(self._statuses) else None

    def _open(self, index: int) -> contextlib.AbstractContextManager[Source]:
        path = self._parts[index].path
        if not self._rereadable or (path != STDIN and is_regular(self._statuses[index])):
            return open_source(path)
        if index not in self._copies:
            with open_source(path) as source:
                self._copies[index] = self._cleanup.enter_context(spooled(source))
            self._statuses[index] = status(self._copies[index].fileno())
        self._copies[index].seek(0)
        return Source(display_name(path), self._copies[index])

    def _read(self, source: Source, index: int) -> Iterator[tuple[Block, int]]:
        """Each block, with the position in the source after it."""
        partition = self._parts[index].partition
        if not _is_parquet(source, b"\0" if self.layout.zero_terminated else b"\n"):
            if partition and self._whole_rows:
                warn(f"rows of text do not get {', '.join(partition)} from their folders' names")
            pieces = read_utf8(source, self.layout)
            for text_block in read_text(source.name, pieces, self.layout):
                yield text_block, source.position
            return

        if self.layout.lines_only:
            raise CommandError(
                f"{source.name} is a Parquet file, but this command reads only lines of text: "
                "export a column as text"
            )
        from bloomx._cli.inputs.parquet import open_parquet, read_parquet

        with self._seekable(source, index) as file:
            size = file.seek(0, os.SEEK_END)
            parquet = open_parquet(source.name, file, partition, self.with_pandas_index)
            for block, share in read_parquet(parquet, self.layout, self._whole_rows):
                yield block, round(share * size)

    def _seekable(
        self, source: Source, index: int
    ) -> contextlib.AbstractContextManager[io.BufferedIOBase]:
        if is_url(path := self._parts[index].path):
            return open_binary(path, seekable=True)  # so that only the key's columns are fetched
        is_file = is_regular(self._statuses[index])
        return contextlib.nullcontext(source.file) if is_file else spooled(source)


def _parts_of(path: str, layout: Layout) -> list[Part]:
    if (layout.part_names or layout.is_prose) and path != STDIN and is_folder(path):
        return list_parts(path)
    advice = "" if layout.lines_only else ", or give a --column or --field to read them all"
    return [Part(path, status_of(path, advice), {})]


def _is_parquet(source: Source, line_end: bytes = b"\n") -> bool:
    is_named_so = source.name.lower().endswith(".parquet")
    return is_named_so or source.peek(MAGIC_BYTES, line_end).startswith(_PARQUET_START)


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
            raise CommandError(
                f"{source} has {type_name(theirs, plural=True)} where {block.source} has "
                f"{type_name(ours, plural=True)}, and these never match: pass --type {flag} or "
                "--type text"
            )
