"""Arrays that wait on disk during a build. The files have no names, so none can be left behind."""

import contextlib
import os
from collections.abc import Iterator
from typing import IO

import numpy as np

from bloomx._types import Counts

_ROWS_AT_ONCE = 1 << 18


class Scratch:
    """Words in a temporary file, which is made when the first come."""

    def __init__(self, folder: str | None) -> None:
        self._folder, self.length = folder, 0
        self._file: IO[bytes] | None = None

    def append(self, words: Counts) -> None:
        import tempfile  # slow to import

        with self._naming_errors():
            self._file = self._file or tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            rest = words.reshape(-1).view(np.uint8)
            while len(rest):
                rest = rest[self._file.write(rest[: 8 << 20].data) :]
        self.length += words.size

    def read(self, start: int, count: int) -> Counts:
        assert self._file is not None
        with self._naming_errors():
            data = os.pread(self._file.fileno(), 8 * count, 8 * start)
        return np.frombuffer(data, np.uint64, count)

    def close(self) -> None:
        if self._file:
            self._file.close()

    @contextlib.contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            import tempfile

            advice = "hashes wait here; choose another folder with TMPDIR, or a ribbon's temp_dir"
            folder = self._folder or tempfile.gettempdir()
            raise OSError(error.errno, f"{error.strerror} ({advice})", folder) from None


class RowLog:
    """Rows of words, to be read again any number of times. A few stay in memory."""

    def __init__(self, width: int, folder: str | None) -> None:
        self._width, self._scratch = width, Scratch(folder)
        self._latest = np.empty((_ROWS_AT_ONCE, width), np.uint64)
        self._count = 0

    def append(self, *columns: Counts) -> None:
        done = 0
        while done < len(columns[0]):
            if self._count == len(self._latest):
                self._scratch.append(self._latest)
                self._count = 0
            room = self._latest[self._count :][: len(columns[0]) - done]
            for place, column in enumerate(columns):
                room[:, place] = column[done : done + len(room)]
            self._count, done = self._count + len(room), done + len(room)

    def __iter__(self) -> Iterator[Counts]:
        for start in range(0, self._scratch.length, self._latest.size):
            yield self._scratch.read(start, self._latest.size).reshape(-1, self._width)
        yield self._latest[: self._count]

    def close(self) -> None:
        self._scratch.close()
