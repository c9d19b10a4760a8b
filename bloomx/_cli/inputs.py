"""The inputs of a command, as one series of blocks."""

import contextlib
import io
import os
from collections.abc import Generator, Iterator, Sequence
from typing import Self

from bloomx._cli.blocks import Block
from bloomx._cli.decoding import MAGIC_BYTES, format_suffix, read_utf8
from bloomx._cli.layout import INT, TEXT, Layout
from bloomx._cli.messages import CommandError, progress, warn
from bloomx._cli.sources import (
    STDIN,
    Source,
    display_name,
    is_regular,
    open_source,
    spooled,
    status_of,
)
from bloomx._cli.text import read_text

# With the first byte of the metadata that follows, as a line of text may start with "PAR1" too.
_PARQUET_START = b"PAR1\x15"
_TYPE_WORDS = {TEXT: "text", INT: "numbers"}


class Inputs:
    """Files, or stdin if there are none. Use it in a ``with`` statement.

    With ``rereadable``, pipes are copied to temporary files, so :meth:`blocks` can be called
    again. Without ``whole_rows``, blocks need only give keys.
    """

    def __init__(
        self,
        paths: Sequence[str],
        layout: Layout,
        *,
        rereadable: bool = False,
        whole_rows: bool = True,
    ) -> None:
        self.layout = layout
        self._paths = list(paths) or [STDIN]
        self._statuses = [status_of(path) for path in self._paths]
        self._rereadable, self._whole_rows = rereadable, whole_rows
        self._copies: dict[int, io.BufferedIOBase] = {}
        self._cleanup = contextlib.ExitStack()
        self._done_bytes = 0
        self.names = [display_name(path) for path in self._paths]
        self.current = 0  # which of them the latest block came from

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def includes(self, file: str | int) -> bool:
        """Whether a path or descriptor leads to one of the inputs."""
        try:
            status = os.stat(file)
        except OSError:
            return False
        return is_regular(status) and any(
            ours is not None and os.path.samestat(ours, status) for ours in self._statuses
        )

    def warn_of_unsplit_tables(self) -> None:
        """Whole rows hardly ever match what was meant, so a forgotten --column must not pass."""
        for name in self.names:
            if not self.layout.columns and format_suffix(name) in (".csv", ".tsv"):
                warn(f"whole lines of {name} are compared; to use one column, pass --column")

    def includes_parquet(self, path: str) -> bool:
        """Whether a path leads to one of the inputs, and that is a Parquet file."""
        if not self.includes(path):
            return False
        with open(path, "rb") as file:
            return file.read(len(_PARQUET_START)) == _PARQUET_START

    @property
    def share_done(self) -> float | None:
        """How much of the input the blocks so far have used up, if its size is known."""
        total = self._total_bytes()
        return min(self._done_bytes / total, 1.0) if total and self._done_bytes else None

    def blocks(self, label: str | None = "reading") -> Iterator[Block]:
        """Every block in order, with a progress bar of this label on a terminal."""
        return self._cleanup.enter_context(contextlib.closing(self._read_all(label)))

    def _read_all(self, label: str | None) -> Generator[Block, None, None]:
        first: tuple[str, tuple[str, ...]] | None = None
        self._done_bytes = 0
        with progress(label, self._total_bytes()) as advance:
            for index in range(len(self._paths)):
                self.current, before = index, self._done_bytes
                with self._open(index) as source:
                    for block, position in self._read(source, index):
                        advance(before + position - self._done_bytes)
                        self._done_bytes = before + position
                        if len(block):
                            first = first or (block.source, block.types)
                            _require_same_types(block, *first)
                        yield block

    def _total_bytes(self) -> int | None:
        sizes = [status.st_size for status in self._statuses if status and is_regular(status)]
        return sum(sizes) if len(sizes) == len(self._statuses) else None

    def _open(self, index: int) -> contextlib.AbstractContextManager[Source]:
        path = self._paths[index]
        if not self._rereadable or (path != STDIN and is_regular(self._statuses[index])):
            return open_source(path)
        if index not in self._copies:
            with open_source(path) as source:
                self._copies[index] = self._cleanup.enter_context(spooled(source))
            self._statuses[index] = os.fstat(self._copies[index].fileno())
        self._copies[index].seek(0)
        return Source(self.names[index], self._copies[index])

    def _read(self, source: Source, index: int) -> Iterator[tuple[Block, int]]:
        """Each block, with the position in the source after it."""
        is_named_parquet = source.name.lower().endswith(".parquet")
        if not (source.peek(MAGIC_BYTES).startswith(_PARQUET_START) or is_named_parquet):
            pieces = read_utf8(source, self.layout.encoding)
            for text_block in read_text(source.name, pieces, self.layout):
                yield text_block, source.position
            return

        if self.layout.lines_only:
            raise CommandError(
                f"{source.name} is a Parquet file, but this command reads only lines of text: "
                "export a column as text"
            )
        from bloomx._cli.parquet import read_parquet

        can_seek = is_regular(self._statuses[index])
        with contextlib.nullcontext(source.file) if can_seek else spooled(source) as file:
            size = os.fstat(file.fileno()).st_size
            for block, share in read_parquet(source.name, file, self.layout, self._whole_rows):
                yield block, round(share * size)


def _require_same_types(block: Block, first_source: str, first_types: tuple[str, ...]) -> None:
    for ours, theirs in zip(block.types, first_types, strict=True):
        if ours != theirs:
            raise CommandError(
                f"{first_source} has {_TYPE_WORDS[theirs]} where {block.source} has "
                f"{_TYPE_WORDS[ours]}, and these never match: pass --type int or --type text"
            )
