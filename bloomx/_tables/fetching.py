"""A Parquet file that several threads read parts of, in few requests."""

import io
import os
import zlib
from typing import Any

from bloomx._errors import FormatError
from bloomx._files.place import Place
from bloomx._tables.parquet_file import pa

_TAIL_BYTES = 1 << 16  # as much as pyarrow reads in the hope of a whole footer


class Fetched:
    """``size``, if a listing has told it, saves a request."""

    def __init__(self, place: Place, size: int | None) -> None:
        self._place, self._local = place, None
        if place.path:
            with place.open():  # for its errors, which name the file
                self._local = pa.OSFile(os.fsencode(place.path))
            size = self._local.size()
        elif size is None and (size := place.entry().size) is None:
            raise FormatError(f"{place} cannot be read as Parquet: its server tells no size")
        self._size: int = size
        self._tail = b""
        self._tail = self._last(_TAIL_BYTES)
        if self._tail.endswith(b"PAR1"):
            self._tail = self._last(int.from_bytes(self._tail[-8:-4], "little") + 8)

    @property
    def digest(self) -> int:
        """Of the footer, and of what else lies in the last 64 KiB."""
        return zlib.crc32(self._tail)

    def handle(self) -> Any:
        """A file for one reader."""
        return self._local or _Ranges(self, self._size)

    def read(self, start: int, size: int) -> bytes:
        tail_start, end = self._size - len(self._tail), min(start + size, self._size)
        held = self._tail[max(start - tail_start, 0) : max(end - tail_start, 0)]
        if (missing := min(end, tail_start) - start) <= 0:
            return held
        if self._local:
            data: bytes = self._local.read_at(missing, start)
        else:
            data = self._place.read_range(start, missing)
        if len(data) != missing:
            raise FormatError(
                f"{self._place} gave {len(data):,} bytes for {missing:,}: it has changed, or its "
                "server ignores ranges"
            )
        return data + held

    def _last(self, size: int) -> bytes:
        size = min(max(size, len(self._tail)), self._size)
        return self.read(self._size - size, size)


class _Ranges(io.RawIOBase):
    def __init__(self, file: Fetched, size: int) -> None:
        self._file, self._size, self._position = file, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(self._position, self._size if size < 0 else size)
        self._position += len(data)
        return data
