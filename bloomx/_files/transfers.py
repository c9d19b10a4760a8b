"""fsspec's files and errors, made to behave as those of a disk."""

import contextlib
import errno
import io
import os
import re
from collections.abc import Iterator
from typing import Any

REQUEST_BYTES = 16 << 20
_ERROR_NUMBERS: dict[object, int] = {
    **dict.fromkeys((FileNotFoundError, 404), errno.ENOENT),
    **dict.fromkeys((PermissionError, 401, 403), errno.EACCES),
}
_URL_IN_TEXT = re.compile(r"""[a-z][\w+.-]+://[^\s'"]+""", re.I)
# On the web a user's name may be a token. github://owner:repository@commit holds no password.
_LOGIN = re.compile(r"(https?://)[^/]*@|(\w://(?<!github://)[^/:]*):[^/]*(@)", re.I)
_QUERY = re.compile(r"(https?://[^?]*)\?.*", re.I | re.S)


def public_url(url: str) -> str:
    """Without its password, or the query of a web address, where a signature would be."""
    return _QUERY.sub(r"\1", _LOGIN.sub(r"\1\2\3", url))


def without_secrets(message: str) -> str:
    return _URL_IN_TEXT.sub(lambda url: public_url(url[0]), message)


@contextlib.contextmanager
def naming(url: str, *unchanged: type[Exception]) -> Iterator[None]:
    """Each store has errors of its own, and few say which file they are about."""
    try:
        yield
    except Exception as caught:
        if isinstance(caught, (ImportError, MemoryError, *unchanged)):
            raise
        error, cause, name = caught, caught.__cause__, public_url(url)
        # fsspec takes any failure of a web server for a missing file.
        is_web = type(cause).__module__.startswith("aiohttp")
        if isinstance(error, FileNotFoundError) and (is_web or isinstance(cause, OSError)):
            error = cause  # type: ignore[assignment]
        words = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if status := getattr(error, "status", None):
            words = f"HTTP {status} {getattr(error, 'message', '')}".strip()
        number = _ERROR_NUMBERS.get(status or type(error), errno.EIO)
        if number == errno.ENOENT and (status or words.strip("/") in url):
            words = os.strerror(number)
        # A traceback would show the store's own error, with the secret.
        raise OSError(number, without_secrets(words), name) from (caught if name == url else None)


class Upload(io.RawIOBase):
    """Unlike fsspec's own file, it publishes nothing when a writer closes it."""

    def __init__(self, file: Any, url: str) -> None:
        self._file, self._url, self.name = file, url, public_url(url)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        with naming(self._url):
            self._file.write(data)
        return memoryview(data).nbytes


class Download(io.RawIOBase):
    def __init__(self, store: Any, file: Any, url: str) -> None:
        self._store = store  # an archive closes when its last reference goes
        self._file, self._url = file, url

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with naming(self._url):
            data = self._file.read(min(len(buffer), REQUEST_BYTES))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with naming(self._url):
            self._file.seek(offset, whence)
            return int(self._file.tell())

    def close(self) -> None:
        self._file.close()
        super().close()


class ReadAhead(io.BufferedReader):
    """Fills its buffer also where a plain reader would make a small request."""

    def read1(self, size: int = -1, /) -> bytes:
        return self.read(size)
