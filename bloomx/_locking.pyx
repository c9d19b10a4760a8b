# distutils: sources = bloomx/_c/gate.c
"""Each filter's reader-writer lock, for compiled and Python code, and its safety across fork."""

from libc.stdint cimport int64_t

import os
import threading
from sys import is_finalizing


cdef extern from "Python.h":
    unsigned long PyThread_get_thread_ident()


cdef extern from "sync.h" nogil:
    int64_t bx_now_ns()
    void bx_pause(unsigned* turns)
    uint32_t bx_lock_ticket(bx_lock* lock)
    bint bx_lock_is_due(const bx_lock* lock, uint32_t ticket, bint write)
    void bx_lock_enter(bx_lock* lock, uint32_t ticket, bint write)
    void bx_lock_leave(bx_lock* lock, bint write)
    bint bx_gate_try_enter()
    void bx_gate_enter()
    void bx_gate_leave()
    bint bx_gate_is_entered()
    void bx_gate_close()
    void bx_gate_open()
    void bx_gate_open_in_child()


cdef object this_thread = threading.local()
cdef str REENTERED = (
    "a signal handler or finalizer tried to change a filter that its own thread is using"
)


cdef dict held_locks():
    """This thread's holds: the id of each object, and whether it is held for writing."""
    return this_thread.__dict__.setdefault("held", {})


cdef void enter_gate() noexcept:
    if not bx_gate_try_enter():
        with nogil:
            bx_gate_enter()


cdef int refuse_if_abandoned(Lockable item, bint write) except -1:
    """At exit Python stops daemon threads where they stand, so their locks may never come free."""
    if bx_lock_is_free(&item.lock, write) or not is_finalizing():
        return 0
    cdef int64_t deadline = bx_now_ns() + 1_000_000_000  # a slice of a batch does run to its end
    cdef unsigned turns = 0
    while not bx_lock_is_free(&item.lock, write):
        if bx_now_ns() > deadline:
            raise RuntimeError("Python is exiting, and has stopped a thread that used this filter")
        bx_pause(&turns)
    return 0


cdef class Lockable:
    """An object with a lock."""

    cdef int queue(self, Turn* turn, bint write) except -1:
        turn.write = write
        turn.needed = not (bx_gate_is_entered() and id(self) in held_locks())
        if turn.needed:
            refuse_if_abandoned(self, write)
            enter_gate()
            turn.ticket = bx_lock_ticket(&self.lock)
        elif write:
            raise RuntimeError(REENTERED)
        return 0

    cdef void enter(self, const Turn* turn) noexcept nogil:
        if turn.needed:
            bx_lock_enter(&self.lock, turn.ticket, turn.write)

    cdef void leave(self, const Turn* turn) noexcept nogil:
        if turn.needed:
            bx_lock_leave(&self.lock, turn.write)
            bx_gate_leave()


cdef class Hold:
    """Holds several locks for a ``with`` block. Holds nest, but reading cannot turn into writing.

    Make it in the ``with`` statement itself, and keep no other reference: see ``__del__``.
    If ``checked``, each object's ``_require_access`` is called once it is locked.
    """

    cdef object writer
    cdef list objects
    cdef list taken
    cdef bint checked
    cdef unsigned long thread

    def __cinit__(self, *, write=None, read=(), bint checked=False):
        distinct = {id(item): item for item in (*read, write) if item is not None}
        # One order for all threads, or a.merge(b) and b.merge(a) could wait for each other.
        self.objects = [<Lockable?>distinct[key] for key in sorted(distinct)]
        self.writer = write
        self.taken = []
        self.checked = checked

    def __enter__(self):
        self.thread = PyThread_get_thread_ident()
        try:
            for item in self.objects:
                self.take(item, item is self.writer)
            if self.checked:
                for item in self.objects:
                    item._require_access(item is self.writer)
        except BaseException:
            self.release()
            raise

    def __exit__(self, kind, error, traceback):
        self.release()

    def __del__(self):
        # In Python 3.14, Ctrl-C can strike between __enter__ and the block. Then __exit__ is
        # never called, but the unwinding drops the only reference to this hold.
        if self.thread == PyThread_get_thread_ident():
            self.release()

    cdef int take(self, Lockable item, bint write) except -1:
        cdef dict held = held_locks()
        if id(item) in held:
            if write and not held[id(item)]:
                raise RuntimeError(REENTERED)
            return 0
        refuse_if_abandoned(item, write)
        held[id(item)] = write
        self.taken.append(item)
        enter_gate()
        cdef uint32_t ticket = bx_lock_ticket(&item.lock)
        if bx_lock_is_due(&item.lock, ticket, write):
            bx_lock_enter(&item.lock, ticket, write)
        else:
            with nogil:
                bx_lock_enter(&item.lock, ticket, write)
        return 0

    cdef int release(self) except -1:
        cdef Lockable item
        while self.taken:
            item = self.taken.pop()
            bx_lock_leave(&item.lock, item is self.writer)
            bx_gate_leave()
            del held_locks()[id(item)]
        return 0


def _before_fork():
    with nogil:
        bx_gate_close()


def _after_fork_in_parent():
    bx_gate_open()


def _after_fork_in_child():
    bx_gate_open_in_child()


os.register_at_fork(
    before=_before_fork,
    after_in_parent=_after_fork_in_parent,
    after_in_child=_after_fork_in_child,
)
