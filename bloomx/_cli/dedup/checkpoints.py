"""When ``dedup`` saves its state: only once all that the state has seen is delivered."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Self

from bloomx._cli.messages import describe, report
from bloomx._files.delivery import Delivery

SAVE_SECONDS = 60.0
GRACE_SECONDS = 5.0  # after SIGTERM, for the reader to take what was written
_SAVES_APART = 10  # times as long as one takes, so that a huge state does not hold the rows up
_LOOK_AGAIN_SECONDS = 0.02


class _Stopped(BaseException):
    pass


class Checkpoints:
    """For input that may never end: saves now and then, and when SIGTERM comes.

    Rows must be marked and written within :meth:`turn`. Between turns, every marked row has been
    written, so the state is right as soon as the reader has caught up.
    """

    def __init__(self, delivery: Delivery, save: Callable[[], None]) -> None:
        self._delivery, self._save = delivery, save
        self._due = time.monotonic() + SAVE_SECONDS
        self._is_in_turn = self._is_stopping = self._is_saving = self._has_news = False
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTERM) != signal.SIG_IGN:
            for number, handler in (signal.SIGALRM, self._give_up), (signal.SIGTERM, self._stop):
                self._cleanup.callback(signal.signal, number, signal.signal(number, handler))
        return self

    def __exit__(self, *exception: object) -> None:
        is_between_turns, self._is_in_turn = not self._is_in_turn, True
        try:
            if self._is_stopping and is_between_turns and self._has_news:
                self._commit()
        except (_Stopped, BrokenPipeError):
            report("the reader did not take the last rows, so they are not marked as seen")
        except Exception as error:  # which the signal would hide
            report(describe(error))
        finally:
            if self._is_stopping:
                signal.alarm(0)
            self._cleanup.close()
            if self._is_stopping:
                signal.raise_signal(signal.SIGTERM)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        self._is_in_turn = self._has_news = True
        yield
        if time.monotonic() >= self._due:
            self._commit()
        self._end_turn()

    def finish(self) -> None:
        """The input has ended, perhaps because the same SIGTERM has reached its writer first."""
        self._is_in_turn = True
        self._commit()
        self._end_turn()

    def idle(self) -> float | None:
        """Call it while no input comes. It gives the seconds until it is wanted again, if ever."""
        if not self._has_news:
            return None
        self._is_in_turn = True
        is_delivered = self._delivery.needs_no_reader()
        if is_delivered and time.monotonic() >= self._due:
            self._commit()
        self._end_turn()
        return max(self._due - time.monotonic(), 0) if is_delivered else _LOOK_AGAIN_SECONDS

    def _end_turn(self) -> None:
        self._is_in_turn = False
        if self._is_stopping:
            raise _Stopped

    def _commit(self) -> None:
        self._delivery.complete()
        start = time.monotonic()
        self._is_saving = True
        self._save()
        self._is_saving = self._has_news = False
        end = time.monotonic()
        self._due = end + max(SAVE_SECONDS, _SAVES_APART * (end - start))

    def _stop(self, number: int, frame: object) -> None:
        if not self._is_stopping:
            self._is_stopping = True
            signal.setitimer(signal.ITIMER_REAL, GRACE_SECONDS)
            if not self._is_in_turn:
                raise _Stopped

    def _give_up(self, number: int, frame: object) -> None:
        if not self._is_saving:
            raise _Stopped
