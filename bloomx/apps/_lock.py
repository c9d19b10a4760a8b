"""A lock that does not stand in the way of pickling or copying its owner."""

import threading


class Lock:
    """Re-entrant. A copy is a new, free lock."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def __reduce__(self) -> tuple[type["Lock"], tuple[()]]:
        return Lock, ()
