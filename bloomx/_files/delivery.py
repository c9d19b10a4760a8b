"""Tells when rows that went to an open file or pipe are safe with whoever gets them."""

import io
import os
import stat
from typing import BinaryIO, cast

from bloomx._errors import warn
from bloomx._files.pipes import WatchedPipe
from bloomx._files.writing import sync

_PATIENCE_SECONDS = 10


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
