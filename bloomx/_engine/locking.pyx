# distutils: sources = bloomx/_engine/src/gate.c
"""The one lock of filters, tools and rings, for compiled and Python code, safe across fork."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

import os
import threading
from sys import is_finalizing


cdef extern from "Python.h":
    unsigned long PyThread_get_thread_ident()


cdef extern from "_engine/src/sync.h" nogil:
    int64_t bx_now_ns()
    void bx_pause(unsigned* turns)
    uint32_t bx_lock_ticket(bx_lock* lock)
    bint bx_lock_is_due(const bx_lock* lock, uint32_t ticket, bint write)
    void bx_lock_enter(bx_lock* lock, uint32_t ticket, bint write)
    void bx_lock_leave(bx_lock* lock, bint write)
    bint bx_lock_has_chance(const bx_lock* lock, bint write, uint64_t thread)
    void bx_lock_watch(const bx_lock* lock, bint write, uint64_t thread, unsigned round)
    void bx_lock_claim(bx_lock* lock, uint64_t thread)
    void bx_lock_unclaim(bx_lock* lock, uint64_t thread)
    void bx_lock_count_slice(bx_lock* lock, bint write, int change)
    bint bx_gate_try_enter()
    void bx_gate_enter()
    void bx_gate_leave()
    bint bx_gate_is_entered()
    void bx_gate_close()
    void bx_gate_open()
    void bx_gate_open_in_child()


cdef object this_thread = threading.local()
cdef dict held_outside_gate = {}  # by address
cdef str REENTERED = (
    "a signal handler or finalizer tried to change a filter that its own thread is using"
)


cdef inline size_t address(object item) noexcept:
    return <size_t><void*>item  # as id() gives, without its call and its audit event


cdef dict held_locks():
    """This thread's holds: the address of each object, and whether it is held for writing."""
    try:
        return this_thread.held
    except AttributeError:
        this_thread.held = {}
        return this_thread.held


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

    cdef int await_chance(self, bint write) except -1:
        """Wait, without a ticket, until the lock is free or worth queueing for."""
        cdef uint64_t thread = PyThread_get_thread_ident()
        cdef unsigned rounds = 0
        if bx_lock_has_chance(&self.lock, write, thread):
            bx_lock_unclaim(&self.lock, thread)
            return 0
        if address(self) in held_locks():
            return 0
        try:
            while True:
                refuse_if_abandoned(self, write)
                with nogil:
                    bx_lock_watch(&self.lock, write, thread, rounds)
                rounds += 1
                if bx_lock_has_chance(&self.lock, write, thread):
                    return 0
                PyErr_CheckSignals()
                bx_lock_claim(&self.lock, thread)
        finally:
            bx_lock_unclaim(&self.lock, thread)

    cdef int queue(self, Turn* turn, bint write, bint is_slice) except -1:
        turn.write, turn.is_slice = write, is_slice
        turn.needed = not (bx_gate_is_entered() and address(self) in held_locks())
        if turn.needed:
            refuse_if_abandoned(self, write)
            enter_gate()
            if is_slice:
                bx_lock_count_slice(&self.lock, write, 1)
            turn.ticket = bx_lock_ticket(&self.lock)
        elif write:
            raise RuntimeError(REENTERED)
        return 0

    cdef void enter(self, const Turn* turn) noexcept nogil:
        if turn.needed:
            bx_lock_enter(&self.lock, turn.ticket, turn.write)

    cdef void leave(self, const Turn* turn) noexcept nogil:
        if turn.needed:
            if turn.is_slice:
                bx_lock_count_slice(&self.lock, turn.write, -1)
            bx_lock_leave(&self.lock, turn.write)
            bx_gate_leave()


cdef class Hold:
    """Holds several locks for a ``with`` block. Holds nest, but reading cannot turn into writing.

    Make it in the ``with`` statement itself, and keep no other reference: see ``__del__``.
    If ``checked``, each object's ``_require_access`` is called once it is locked.

    A fork waits for the block to end, unless it ``calls_out`` to code that might be waiting for
    the fork. The child then finds the locks free, so the block must leave nothing half changed.
    """

    cdef object writer
    cdef list objects
    cdef list taken
    cdef bint checked, calls_out
    cdef unsigned long thread

    def __cinit__(self, *, write=None, read=(), bint checked=False, bint calls_out=False):
        if write is not None and not read:
            self.objects = [<Lockable?>write]
        else:
            distinct = {address(item): item for item in (*read, write) if item is not None}
            # One order for all threads, or a.merge(b) and b.merge(a) could wait for each other.
            self.objects = [<Lockable?>distinct[key] for key in sorted(distinct)]
        self.writer = write
        self.taken = []
        self.checked, self.calls_out = checked, calls_out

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
        if address(item) in held:
            if write and not held[address(item)]:
                raise RuntimeError(REENTERED)
            return 0
        item.await_chance(write)
        refuse_if_abandoned(item, write)
        held[address(item)] = write
        self.taken.append(item)
        if self.calls_out:
            held_outside_gate[address(item)] = item
        else:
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
            if self.calls_out:
                held_outside_gate.pop(address(item), None)
            else:
                bx_gate_leave()
            del held_locks()[address(item)]
        return 0


def _before_fork():
    with nogil:
        bx_gate_close()


def _after_fork_in_parent():
    bx_gate_open()


def _after_fork_in_child():
    bx_gate_open_in_child()
    for key in held_outside_gate.keys() - held_locks().keys():
        item = held_outside_gate.pop(key)
        memset(&(<Lockable>item).lock, 0, sizeof(bx_lock))


os.register_at_fork(
    before=_before_fork,
    after_in_parent=_after_fork_in_parent,
    after_in_child=_after_fork_in_child,
)
