"""A stored filter that one run at a time loads, changes and saves."""

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator

from bloomx._errors import FileLockedError
from bloomx._files.format import LEAST_HEADER_BYTES
from bloomx._files.locks import NO_LOCKS, is_at
from bloomx._files.place import Place
from bloomx._files.stored import Stored, save_at


class State:
    """Make it before loading. It notices a writer that took no lock, as in an object store."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._version = self._read_version()

    @property
    def exists(self) -> bool:
        return self._version is not None

    def save(self, stored: Stored) -> None:
        if self._read_version() != self._version:
            raise FileLockedError(
                f"{self._place} was changed by another run meanwhile, and is left as that run "
                "saved it. The rows that this run wrote may come again"
            )
        save_at(stored, self._place)
        self._version = self._read_version()

    def _read_version(self) -> bytes | None:
        """The start of the header, which has the checksums of all the rest."""
        try:
            return self._place.read_range(0, LEAST_HEADER_BYTES)
        except FileNotFoundError:
            return None


@contextlib.contextmanager
def locked_state(place: Place, on_wait: Callable[[], object]) -> Iterator[State]:
    """Waits until no other run has it, where there are locks."""
    with _lock_beside(place.path, on_wait) if place.path else contextlib.nullcontext():
        yield State(place)


@contextlib.contextmanager
def _lock_beside(path: str, on_wait: Callable[[], object]) -> Iterator[None]:
    """The lock is on a file of its own, as the state may not exist, and a save replaces it."""
    folder, name = os.path.split(os.path.realpath(path))
    lock_path = os.path.join(folder, f".{name[:60]}.lock")
    while True:
        descriptor = _open_lock(lock_path)
        try:
            _take(descriptor, on_wait)
            if is_at(descriptor, lock_path):  # or else its last holder has removed it
                try:
                    yield
                finally:
                    with contextlib.suppress(OSError):
                        os.unlink(lock_path)
                return
        finally:
            os.close(descriptor)


def _open_lock(path: str) -> int:
    flags = os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        return os.open(path, flags | os.O_RDWR, 0o666)  # NFS locks only what is open for writing
    except PermissionError:  # it is another user's
        return os.open(path, flags | os.O_RDONLY, 0o666)


def _take(descriptor: int, on_wait: Callable[[], object]) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        on_wait()
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
