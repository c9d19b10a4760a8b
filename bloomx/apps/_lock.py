"""A lock that does not stand in the way of pickling or copying its owner."""

from bloomx._engine.locking import Lockable


class Lock(Lockable):
    """Taken with a ``Hold``. A copy is a new, free lock."""

    def __reduce__(self) -> tuple[type["Lock"], tuple[()]]:
        return Lock, ()
