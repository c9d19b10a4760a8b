"""An input as a stream of bytes, before anything is known of its format."""

import contextlib
import fcntl
import io
import os
import select
from collections.abc import Callable, Iterator

BLOCK_BYTES = 1 << 20
MAGIC_BYTES = 10  # enough to tell a format by
_IDLE_SECONDS = 0.002


class Source(io.RawIOBase):
    """An open input that can look ahead, and counts the bytes it has given out."""

    def __init__(self, name: str, file: io.BufferedIOBase) -> None:
        self.name, self.file = name, file
        self.position = 0
        # Called while nothing comes. It gives the seconds until the next call, or None for never.
        self.on_idle: Callable[[], float | None] | None = None
        self._ahead = b""
        self._ended = False  # a terminal would otherwise need a second Ctrl-D
        # A pipe usually holds 64 KiB, too little for a batch to run at full speed.
        with contextlib.suppress(AttributeError, OSError):
            fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, BLOCK_BYTES)

    def readable(self) -> bool:
        return True

    def peek(self, size: int, line_end: bytes = b"\n") -> bytes:
        """The first ``size`` bytes, or fewer if the input or a whole line ends sooner."""
        while len(self._ahead) < size and line_end not in self._ahead and not self._ended:
            self._ahead += self._read_arrived(size - len(self._ahead))
        return self._ahead

    def read(self, size: int = -1) -> bytes:
        """Up to ``size`` bytes. It waits only for the first, so a slow pipe is not held up."""
        size = BLOCK_BYTES if size < 0 else size
        data, self._ahead = self._ahead[:size], self._ahead[size:]
        pieces, missing = [data] if data else [], size - len(data)
        while missing and not self._ended and (not pieces or self._has_arrived()):
            pieces.append(self._read_arrived(missing))
            missing -= len(pieces[-1])
        self.position += size - missing
        return b"".join(pieces)

    def _read_arrived(self, size: int) -> bytes:
        pause: float | None = _IDLE_SECONDS
        while self.on_idle and pause is not None and not self._has_arrived(pause, True):
            pause = self.on_idle()
        data = self.file.read1(size)
        if not data and not self._is_blocking():  # then no data need not mean the end
            select.select([self.file], [], [])
            data = self.file.read1(size)
        self._ended = not data
        return data

    def _has_arrived(self, seconds: float = 0, if_unknown: bool = False) -> bool:
        try:
            return bool(select.select([self.file], [], [], seconds)[0])
        except (OSError, ValueError):
            return if_unknown

    def _is_blocking(self) -> bool:
        try:
            return os.get_blocking(self.file.fileno())
        except OSError:
            return True


@contextlib.contextmanager
def spooled(source: Source) -> Iterator[io.BufferedIOBase]:
    """The rest of a source in a temporary file, which has no name and so cannot be left behind."""
    import shutil  # both are slow to import
    import tempfile

    with tempfile.TemporaryFile() as copy:
        try:
            shutil.copyfileobj(source, copy, BLOCK_BYTES)
            copy.seek(0)
        except OSError as error:
            with contextlib.suppress(OSError):
                copy.close()
            raise ValueError(
                f"cannot copy {source.name} to {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a folder with room"
            ) from error
        yield copy
