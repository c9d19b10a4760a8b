# distutils: sources = bloomx/_engine/src/gate.c bloomx/_engine/src/file_lock.c
"""The one lock of filters, tools and rings, for compiled and Python code, safe across fork."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.errno cimport EAGAIN, EINTR
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

import os
import threading
from sys import is_finalizing

from bloomx._errors import FileLockedError


cdef extern from "Python.h":
    unsigned long PyThread_get_thread_ident()


cdef extern from "_engine/src/sync.h" nogil:
    int64_t bx_now_ns()
    void bx_pause(unsigned* turns)
    uint32_t bx_lock_ticket(bx_lock* lock)
    bint bx_lock_is_due(const bx_lock* lock, uint32_t ticket, bint write)
    void bx_lock_enter(bx_lock* lock, uint32_t ticket, bint write)
    bint bx_lock_try_enter(bx_lock* lock, bint write)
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


cdef extern from "_engine/src/file_lock.h" nogil:
    enum:
        BX_WRITER_BYTE, BX_PRESENCE_BYTE, BX_UNUSED_BYTE

    int bx_file_open(bx_file_lock* lock, int descriptor)
    void bx_file_close(bx_file_lock* lock)
    int bx_file_try_enter(const bx_file_lock* lock)
    int bx_file_enter(const bx_file_lock* lock)
    void bx_file_leave(const bx_file_lock* lock)
    int bx_file_set_present(bx_file_lock* lock, bint is_present)
    bint bx_byte_is_locked(int descriptor, int byte)
    int bx_share_byte(int descriptor, int byte, bint wanted)


WRITER_BYTE, PRESENCE_BYTE, UNUSED_BYTE = BX_WRITER_BYTE, BX_PRESENCE_BYTE, BX_UNUSED_BYTE

cdef str ABANDONED = "Python is exiting, and has stopped a thread that used this filter"
cdef object this_thread = threading.local()
# By thread and address: without a GIL, the next holder enters before the last is done leaving.
# Changed only inside the gate, or a child could inherit the dict's own mutex locked.
cdef dict held_outside_gate = {}
cdef str REENTERED = (
    "a signal handler or finalizer tried to change a filter that its own thread is using"
)


cdef inline size_t address(object item) noexcept:
    return <size_t><void*>item  # as id() gives, without its call and its audit event


cdef dict held_locks():
    """This thread's holds, by an object's address or a file's identity: whether for writing."""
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
            raise RuntimeError(ABANDONED)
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

    cdef bint try_enter(self, Turn* turn, bint write) noexcept:
        turn.write, turn.is_slice, turn.needed = write, False, True
        if not bx_lock_has_chance(&self.lock, write, 0) or not bx_gate_try_enter():
            return False
        if bx_lock_try_enter(&self.lock, write):
            return True
        bx_gate_leave()
        return False


@cython.final
cdef class FileLock(Lockable):
    """What the writers of a shared filter take: first against threads, then against processes.

    They leave the filter's own lock to its readers, who thus never wait for another process.
    """

    def __cinit__(self, *arguments):
        self.file.descriptor = -1

    def __init__(self, int descriptor, str path not None, double timeout, /):
        self.path, self.timeout = path, timeout
        if error := bx_file_open(&self.file, descriptor):
            raise OSError(error, f"{os.strerror(error)}, on opening it again in /proc/self/fd")
        status = os.fstat(descriptor)
        self.identity = status.st_dev, status.st_ino

    def __dealloc__(self):
        bx_file_close(&self.file)

    @property
    def descriptor(self):
        return self.file.descriptor

    def announce(self):
        """Show to others that the file is open here, as forked children then do too."""
        check_errno(bx_file_set_present(&self.file, True))

    def guard(self, Lockable owner not None, const uint8_t[::1] header, dirty_at, version_at):
        """Become the lock of a new filter's writers. ``header`` is in the file's map."""
        self.header = header
        self.dirty, self.version = &header[<size_t>dirty_at], &header[<size_t>version_at]
        owner.file_lock = self

    def trust_path(self):
        """It has just been seen to lead to this file. That will do for a second."""
        self.trusted_until = bx_now_ns() + 1_000_000_000

    def close(self):
        """Give up all that the descriptor holds. Call it with this lock."""
        bx_file_close(&self.file)
        self.header = None

    cdef int enter_file(self, bint wait) noexcept nogil:
        return bx_file_enter(&self.file) if wait else bx_file_try_enter(&self.file)

    cdef void leave_file(self) noexcept nogil:
        if self.file.descriptor >= 0:
            bx_file_leave(&self.file)

    cdef int await_file(self) except -1:
        cdef int error = self.enter_file(False)
        # At exit the holder may be a stopped thread, with another descriptor.
        cdef bint wait = not is_finalizing()
        cdef int64_t deadline = bx_now_ns() + 5_000_000_000, since = 0
        cdef unsigned turns = 0
        while error == EAGAIN or error == EINTR:
            PyErr_CheckSignals()
            if not wait and bx_now_ns() > deadline:
                raise RuntimeError(ABANDONED)
            self.check_patience(&since)
            with nogil:
                bx_pause(&turns)
                error = self.enter_file(wait)
        return check_errno(error)

    cdef int check_patience(self, int64_t* since) except -1:
        if since[0] == 0:
            since[0] = bx_now_ns()
        elif bx_now_ns() - since[0] > 1e9 * self.timeout:
            raise FileLockedError(
                f"another writer has kept {self.path} locked for more than {self.timeout:g} s: "
                "resume or end it if it is stopped, or give open_shared a longer timeout"
            )
        return 0


cdef int check_errno(int error) except -1:
    if error:
        raise OSError(error, os.strerror(error))
    return 0


def byte_is_locked(int descriptor, int byte):
    """Whether another open description of the file has a lock on it."""
    return bx_byte_is_locked(descriptor, byte)


def share_byte(int descriptor, int byte, bint wanted):
    """Take or drop a shared lock on it, without waiting."""
    check_errno(bx_share_byte(descriptor, byte, wanted))


cdef class Hold:
    """Holds several locks for a ``with`` block. Holds nest, but reading cannot turn into writing.

    Make it in the ``with`` statement itself, and keep no other reference: see ``__del__``.
    To write to a shared filter, it holds the file too. If that takes too long and it is ``closing``
    the filter, it goes on without.
    If ``checked``, each object's ``_require_access`` is called once it is locked.

    A fork waits for the block to end, unless it ``calls_out`` to code that might be waiting for
    the fork. The child then finds the locks free, so the block must leave nothing half changed.
    """

    cdef object writer
    cdef list objects
    cdef list taken
    cdef FileLock file_lock, entered_file
    cdef bint checked, calls_out, closing
    cdef unsigned long thread

    def __cinit__(
        self, *, write=None, read=(), bint checked=False, bint calls_out=False, bint closing=False
    ):
        if write is not None and not read:
            self.objects = [<Lockable?>write]
        else:
            distinct = {address(item): item for item in (*read, write) if item is not None}
            # One order for all threads, or a.merge(b) and b.merge(a) could wait for each other.
            self.objects = [<Lockable?>distinct[key] for key in sorted(distinct)]
        self.writer = write
        if write is not None:
            self.file_lock = write if isinstance(write, FileLock) else (<Lockable>write).file_lock
        self.taken = []
        self.checked, self.calls_out, self.closing = checked, calls_out, closing

    def __enter__(self):
        self.thread = PyThread_get_thread_ident()
        try:
            if self.file_lock is not None:  # first, so that nothing is held while waiting for it
                self.take(self.file_lock, True)
                self.take_file(self.file_lock)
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
        enter_gate()
        if self.calls_out:
            try:
                held_outside_gate[self.thread, address(item)] = item
            finally:
                bx_gate_leave()
        cdef uint32_t ticket = bx_lock_ticket(&item.lock)
        if bx_lock_is_due(&item.lock, ticket, write):
            bx_lock_enter(&item.lock, ticket, write)
        else:
            with nogil:
                bx_lock_enter(&item.lock, ticket, write)
        return 0

    cdef int take_file(self, FileLock lock) except -1:
        # A finalizer may close one handle while its thread has the file through another.
        cdef dict held = held_locks()
        if lock.file.descriptor >= 0 and lock.identity not in held:
            try:
                lock.await_file()
            except FileLockedError:
                if self.closing:
                    return 0
                raise
            self.entered_file = lock
            held[lock.identity] = True
        return 0

    cdef int release(self) except -1:
        cdef Lockable item
        if self.entered_file is not None:
            self.entered_file.leave_file()
            held_locks().pop(self.entered_file.identity, None)
            self.entered_file = None
        while self.taken:
            item = self.taken.pop()
            bx_lock_leave(&item.lock, item is self.writer or item is self.file_lock)
            if self.calls_out:
                enter_gate()
                try:
                    held_outside_gate.pop((self.thread, address(item)), None)
                finally:
                    bx_gate_leave()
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
    cdef Lockable item
    cdef dict held = held_locks()
    bx_gate_open_in_child()
    for (thread, at), item in list(held_outside_gate.items()):
        # Also if this thread has the lock: one that is gone may have a ticket for it.
        memset(&item.lock, 0, sizeof(bx_lock))
        if at in held:
            bx_lock_try_enter(&item.lock, held[at])
        if thread != PyThread_get_thread_ident():
            del held_outside_gate[thread, at]


os.register_at_fork(
    before=_before_fork,
    after_in_parent=_after_fork_in_parent,
    after_in_child=_after_fork_in_child,
)
