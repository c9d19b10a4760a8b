"""Tells when rows that went to an open file or pipe are safe with whoever gets them."""

import contextlib
import errno
import fcntl
import io
import os
import select
import stat
import sys
import termios
import time
from typing import Any, BinaryIO, cast

from bloomx._errors import warn
from bloomx._files.writing import sync

_PATIENCE_SECONDS = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.0001, 0.05


class Delivery:
    """Write to its ``file``. A file must reach the disk, and a pipe must be read to its end."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self._pipe, self._is_file = file, None, False
        try:
            descriptor = file.fileno()
        except io.UnsupportedOperation:
            return
        self._is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
        if WatchedPipe.suits(descriptor):
            self._pipe = WatchedPipe(descriptor)
            self.file = cast(BinaryIO, self._pipe)

    def needs_no_reader(self) -> bool:
        """Whether :meth:`complete` would wait for nobody."""
        return self._pipe is None or self._pipe.is_taken()

    def complete(self) -> None:
        self.file.flush()
        if self._is_file:
            sync(self.file.fileno())
        elif self._pipe and not self._pipe.await_taken(_PATIENCE_SECONDS):
            warn("waiting for the output to be read, before the state is saved")
            self._pipe.await_taken()

    def give_up(self) -> None:
        if self._pipe:
            self._pipe.give_up()


class WatchedPipe(io.RawIOBase):
    """It holds the last byte back until all others are taken.

    A reader such as ``head`` takes whatever has arrived in one read, and then drops most of it.
    Only a byte that it never comes back for shows that it stopped early.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._held = descriptor, b""
        self._is_socket = stat.S_ISSOCK(os.fstat(descriptor).st_mode)

    @staticmethod
    def suits(descriptor: int) -> bool:
        mode = os.fstat(descriptor).st_mode
        return stat.S_ISFIFO(mode) or (stat.S_ISSOCK(mode) and sys.platform == "linux")

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if view := memoryview(data).cast("B"):
            self._release()
            self._send(view[:-1])
            self._held = bytes(view[-1:])
        return len(view)

    def is_taken(self) -> bool:
        """Whether the reader has every byte, without waiting. BrokenPipeError if it never will."""
        events = self._events(0)
        unread = self._unread()
        # A socket forgets what its reader left unread, and reports an error instead.
        if (events & (select.POLLERR | select.POLLHUP) and unread) or (
            events & select.POLLERR and self._is_socket
        ):
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))
        if unread or not self._held:
            return not unread
        self._release()
        return False

    def await_taken(self, seconds: float = float("inf")) -> bool:
        """No system call waits for a pipe to be empty, so it looks again and again."""
        deadline, pause = time.monotonic() + seconds, _FIRST_PAUSE
        while not self.is_taken():
            if time.monotonic() > deadline:
                return False
            time.sleep(pause)
            pause = min(1.3 * pause, _LONGEST_PAUSE)
        return True

    def give_up(self) -> None:
        """After a failure, complete the last row if that takes no waiting."""
        with contextlib.suppress(OSError):
            if self._events(select.POLLOUT) == select.POLLOUT:
                self._release()

    def _release(self) -> None:
        held, self._held = self._held, b""
        self._send(memoryview(held))

    def _send(self, rest: memoryview) -> None:
        while rest:
            try:
                rest = rest[os.write(self._descriptor, rest) :]
            except BlockingIOError:
                select.select([], [self._descriptor], [])

    def _unread(self) -> int:
        request = termios.TIOCOUTQ if self._is_socket else termios.FIONREAD
        return int.from_bytes(fcntl.ioctl(self._descriptor, request, bytes(4)), sys.byteorder)

    def _events(self, wanted: int) -> int:
        poll = select.poll()
        poll.register(self._descriptor, wanted)
        return sum(events for _, events in poll.poll(0))
