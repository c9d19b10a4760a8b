"""Reads ahead and writes behind in other threads, while this one works on a block.

That is only for ordinary files, where no call waits for another process and so holds up Ctrl-C.
"""

import itertools
import os
import stat
import threading
from collections.abc import Callable, Generator, Iterator
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from bloomx._threads import thread_count

_Item = TypeVar("_Item")

_DEPTH = 2  # calls that may be under way
_IN_TURN = 3  # blocks, so that a small file starts no thread


class _Helper:
    """A thread that makes calls in order, and none after one has failed."""

    def __init__(self) -> None:
        self.pending = 0
        self._calls: SimpleQueue[Callable[[], Any] | None] = SimpleQueue()
        self._results: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="bloomx", daemon=True)

    def submit(self, call: Callable[[], Any]) -> None:
        if self._thread.ident is None:
            self._thread.start()
        self._calls.put(call)
        self.pending += 1

    def result(self) -> Any:
        """That of the oldest call."""
        self.pending -= 1
        value, error = self._results.get()
        if error:
            raise error
        return value

    def _serve(self) -> None:
        error = None
        for call in iter(self._calls.get, None):
            try:
                self._results.put((None, error) if error else (call(), None))
            except BaseException as failure:
                self._results.put((None, error := failure))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._calls.put(None)
        if self._thread.is_alive():
            self._thread.join()


def read_ahead(items: Iterator[_Item], file: Any) -> Generator[_Item, None, None]:
    """The items, none of which is None. Close this before the file that they come from."""
    yield from itertools.islice(items, _IN_TURN)
    if (item := next(items, None)) is None:
        return
    if not _suits(file):
        yield from itertools.chain([item], items)
        return
    with _Helper() as helper:
        while item is not None:
            while helper.pending < _DEPTH:
                helper.submit(lambda: next(items, None))
            yield item
            item = helper.result()


class WriteBehind(_Helper):
    """For a writer whose bytes end up in ``file``; without one it writes at once.

    A write that fails raises its error in a later one, or at the end of the ``with`` block.
    """

    def __init__(self, writer: Any, file: Any) -> None:
        super().__init__()
        self._writer, self._file, self._count = writer, file, 0

    def write(self, data: bytes) -> None:
        self.write_result(lambda: data)

    def write_result(self, make: Callable[[], bytes]) -> None:
        self._count += 1
        if self.pending == _DEPTH:
            self.result()
        if self.pending or (self._count == _IN_TURN + 1 and _suits(self._file)):
            self.submit(lambda: self._writer.write(make()))
        else:
            self._writer.write(make())

    def __exit__(self, *failure: object) -> None:
        super().__exit__()
        while self.pending and not failure[0]:
            self.result()


def _suits(file: Any) -> bool:
    try:
        return stat.S_ISREG(os.fstat(file.fileno()).st_mode) and thread_count(None) > 1
    except (AttributeError, OSError):
        return False
