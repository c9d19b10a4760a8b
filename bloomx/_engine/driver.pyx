"""The driver, which takes one key or a batch to a kernel, under the lock.

A batch is a series of columns. A column is worked off in slices of some milliseconds, each under
the lock and without the GIL, so that Ctrl-C and other threads get their turn between them.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from libc.errno cimport EAGAIN, EINTR
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from bloomx._engine cimport chunks, slices
from bloomx._engine.job cimport (
    NO_ACCESS, NO_FILE_LOCK, NO_ROOM, Job, Progress, Seen, inserts, writes,
)
from bloomx._engine.kernel cimport ADD, CHUNK_SLOTS, CONTAINS, COUNT, UPDATE
from bloomx._engine.locking cimport Turn, is_shared, may_skip_lock
from bloomx._engine.results cimport Results
from bloomx._keys.batches cimport open_batch
from bloomx._keys.chunk cimport (
    bx_types_add, bx_types_add_key, bx_types_are_none, bx_types_cover, bx_types_cover_key,
)
from bloomx._keys.columns cimport Column, JoinedColumn, Reader, chunk_exception
from bloomx._keys.objects cimport Key, encode, encode_common
from bloomx._keys.spelled cimport spell_key, spelled
from bloomx._primitives cimport BX_CHUNK_KEYS, BX_HAS_GIL, bx_load64

import os

from bloomx._errors import FilterFullError, at_index
from bloomx._keys.native import LazyBatch
from bloomx._threads import thread_count


cdef extern from "_engine/src/sync.h" nogil:
    int64_t bx_now_ns()
    long long BX_ADD(long long* at, long long value)
    bint BX_REPLACE(long long* at, long long* expected, long long value)


cdef extern from *:
    """
    #define rarely(condition) __builtin_expect(!!(condition), 0)
    """
    bint rarely(bint condition)


cdef enum:
    BRIEF_COLUMNS = 128  # short columns that may run in a row before the GIL is released
    SLICE_NS = 25_000_000
    SHARED_SLICE_NS = 4_000_000  # so long may a request in another process have to wait

cdef bytes NO_TYPES = bytes(sizeof(bx_types))


cdef class Driver(Lockable):
    """Runs keys through a kernel. The methods with an underscore are hooks for subclasses."""

    def __contains__(self, key):
        cdef Key encoded  # run_key, without what a lookup does not need
        owner = None if encode_common(<PyObject*>key, &encoded) else encode(key, &encoded)
        if is_unusual(self, &encoded):
            return run_unusual_key(self, CONTAINS, &encoded, 1)
        cdef bint is_found = run_known_key(self, CONTAINS, &encoded, 1)
        del owner
        return is_found

    def contains_many(self, keys, *, out=None, threads=None):
        """contains_many($self, keys, *, out=None, threads=None)
--

        ``key in self`` for each key, as a bool array. An N-d array gives a result of its shape.

        Parameters
        ----------
        keys : array, column, table or iterable
            The batch. Each row of a table is one key.
        out : ndarray of bool, optional
            An array of the result's shape, to be filled and returned.
        threads : int, optional
            The most threads to use. By default, one for each usable CPU.

        Examples
        --------
        >>> bloomx.BloomFilter.from_keys([1, 2]).contains_many(np.array([1, 5])).tolist()
        [True, False]
        """
        return self.run_batch(CONTAINS, keys, threads, out, None)

    @property
    def _kernel(self):
        """Set it with the write lock, unless no other thread knows this object."""
        return kernel_of(self)

    @_kernel.setter
    def _kernel(self, Kernel kernel):
        if kernel is not None and not 1 <= kernel.width <= CHUNK_SLOTS:
            raise ValueError("the kernel was not initialised")
        old = kernel_of(self)  # so that it is freed outside the section
        with cython.critical_section(self):
            self.kernel, self.needs_time = kernel, kernel is not None and kernel.needs_time
        del old

    @property
    def _type_bits(self):
        """The types of the keys that went in, as a number. Set it with the write lock."""
        return as_number(&self.given)

    @_type_bits.setter
    def _type_bits(self, bits):
        cdef bytes data = bits.to_bytes(sizeof(bx_types), "little") if bits else NO_TYPES
        memcpy(&self.given, <const char*>data, sizeof(bx_types))
        memset(&self.excused, 0, sizeof(bx_types))
        self.shingling = 0
        if is_shared(self):
            self.file_version = bx_load64(self.file_lock.version)

    def _require_access(self, writing):
        """There is no kernel, or it may not be written: mend that, or raise."""
        raise TypeError(f"this {type(self).__name__} cannot do that with keys")

    def _make_room(self, kernel):
        """``kernel`` has no room for the next key: install a larger one, or raise."""
        raise FilterFullError(f"this {type(self).__name__} is full")

    def _check_fill(self):
        """``_inserts_until_check`` has run out."""

    def _fitted(self, keys):
        """A LazyBatch, made in the way that the keys here were."""
        return keys

    def _record_types(self, bits, shingling):
        """Keys of new types went in: add those to ``_type_bits``, and return the earlier ones."""

    def _note_asked(self, bits, shingling, earlier):
        """Keys were asked for whose types had not gone in. ``earlier`` is None after a lookup."""

    def _wind_up(self, long long count):
        """Set ``_inserts_until_check`` and return True, unless another thread just has."""
        cdef long long left = self._inserts_until_check
        while left <= 0:
            if BX_REPLACE(&self._inserts_until_check, &left, count):
                return True
        return False

    def _run_key(self, Op op, key, uint64_t weight=1):
        return self.run_key(op, key, weight)

    def _run_batch(self, Op op, keys, threads=None, out=None, weights=None):
        return self.run_batch(op, keys, threads, out, weights)

    cdef uint64_t run_key(self, Op op, object value, uint64_t weight) except? 0xFFFFFFFFFFFFFFFF:
        cdef Key key
        cdef uint64_t answer
        owner = None if encode_common(<PyObject*>value, &key) else encode(value, &key)
        if is_unusual(self, &key):
            answer = run_unusual_key(self, op, &key, weight)
        else:
            answer = run_known_key(self, op, &key, weight)
        del owner
        if inserts(op):
            count_inserts(self, answer)
            if self._inserts_until_check <= 0:
                self._check_fill()
        return answer

    cdef object run_batch(self, Op op, object keys, object threads, object out, object weights):
        cdef size_t team, group, columns = 0
        cdef Py_ssize_t done = 0
        cdef Reader reader
        cdef Results results
        cdef Column column
        cdef Job job
        cdef Seen seen
        memset(&seen, 0, sizeof(Seen))
        job.op, job.progress, job.seen, job.has_new_types = op, Progress(0, 0, NULL), &seen, False
        job.waiting_since, earlier = 0, None
        try:
            team = 0 if threads is None else thread_count(threads)
            if self.kernel is None or (writes(op) and not (self._writable or is_shared(self))):
                job.progress.stop = NO_ACCESS
                resolve_stop(self, &job, None)
            if isinstance(keys, LazyBatch):
                keys = self._fitted(keys)
            if self._spelling:
                keys = spelled(keys, self._spelling)
            reader = open_batch(keys)
            results = Results.start(op, reader, out, weights)
            while (column := reader.next_column()) is not None:
                if (group := group_of(kernel_of(self))) > <size_t>column.length:
                    column = JoinedColumn(column, reader, group)
                results.reserve(done + column.length)
                job.column, job.end = <PyObject*>column, column.length
                job.flags = results.flags + done if results.flags else NULL
                job.values = results.values + done if results.values else NULL
                job.weights = results.weights + done if results.weights else NULL
                if not team and job.end > BX_CHUNK_KEYS:
                    team = thread_count(None)
                if inserts(op):
                    count_inserts(self, column.length)
                # Taking the GIL back can cost more than a short column does.
                columns += 1
                run_column(self, &job, team, job.end <= BX_CHUNK_KEYS and columns % BRIEF_COLUMNS)
                done, job.progress.reached = done + column.length, 0
                if job.has_new_types:
                    earlier = record_types(self, &job, earlier)
                if isinstance(column, JoinedColumn):
                    column.raise_what_followed()
            answers = results.finish(done)
            if inserts(op):
                if self._inserts_until_check <= 0:
                    self._check_fill()
            if op != UPDATE and (earlier is not None if inserts(op) else may_misfit(self, &seen)):
                self._note_asked(as_number(&seen.types), seen.shingling, earlier)
            return answers
        except BaseException as error:
            at_index(error, done + job.progress.reached)
            if job.has_new_types:
                record_types(self, &job, earlier)
            raise


cdef object as_number(const bx_types* types):
    cdef const uint8_t* data = <const uint8_t*>types
    if bx_load64(data + sizeof(bx_types) - 8) == 0:  # no rows
        return data[0]
    return int.from_bytes(data[:sizeof(bx_types)], "little")


cdef inline bint covers(const bx_types* types, const Key* key) noexcept nogil:
    return bx_types_cover_key(types, key.data, key.size, key.tag, key.parts)


cdef inline bint is_unusual(Driver driver, const Key* key) noexcept:
    return rarely(driver._spelling or not covers(&driver.given, key))


cdef inline bint has_no_types(Driver driver) noexcept nogil:
    return bx_types_are_none(&driver.given) and not driver._has_other_types


cdef inline bint is_news(Driver driver, const Seen* seen) noexcept nogil:
    if seen.shingling and seen.shingling != driver.shingling:
        return True
    return not bx_types_cover(&driver.given, &seen.types)


cdef inline bint may_misfit(Driver driver, const Seen* seen) noexcept:
    return is_news(driver, seen) and not has_no_types(driver)


cdef inline void learn_types(Driver driver, Job* job) noexcept nogil:
    """Call with the lock, after an insert. A filter's first types need no Python."""
    if job.seen and is_news(driver, job.seen):
        if has_no_types(driver) and not job.seen.shingling:
            bx_types_add(&driver.given, &job.seen.types)
        else:
            job.has_new_types = True


cdef object record_types(Driver driver, Job* job, object earlier):
    """Returns what the filter held before the job. No lock is held."""
    before = driver._record_types(as_number(&job.seen.types), job.seen.shingling)
    job.has_new_types, driver.shingling = False, job.seen.shingling
    return before if earlier is None else earlier


cdef int note_asked_key(Driver driver, const Key* key) except -1:
    cdef bx_types asked
    if has_no_types(driver) or covers(&driver.excused, key):
        return 0
    memset(&asked, 0, sizeof(bx_types))
    bx_types_add_key(&asked, key.data, key.size, key.tag, key.parts)
    bx_types_add(&driver.excused, &asked)
    driver._note_asked(as_number(&asked), 0, None)
    return 0


cdef inline Kernel kernel_of(Driver driver):
    with cython.critical_section(driver):
        return driver.kernel


cdef inline size_t group_of(Kernel kernel) noexcept:
    return 0 if kernel is None else kernel.group


cdef inline void count_inserts(Driver driver, long long count) noexcept:
    if BX_HAS_GIL:
        driver._inserts_until_check -= count
    else:
        BX_ADD(&driver._inserts_until_check, -count)


cdef inline uint64_t run_known_key(
    Driver driver, Op op, const Key* key, uint64_t weight
) except? 0xFFFFFFFFFFFFFFFF:
    """For a key that has nothing to add to the filter's types."""
    cdef Turn turn
    cdef int flag = -1
    if may_skip_lock(driver, op != CONTAINS):
        flag = run_key_quickly(driver, op, key, weight)
    elif not BX_HAS_GIL and driver.try_enter(&turn, op != CONTAINS):
        flag = run_key_quickly(driver, op, key, weight)
        driver.leave(&turn)
    return flag if flag >= 0 else run_key_in_full(driver, op, key, weight)


cdef uint64_t run_unusual_key(
    Driver driver, Op op, Key* key, uint64_t weight
) except? 0xFFFFFFFFFFFFFFFF:
    """For a filter with a spelling, or a key of a type that it does not have."""
    cdef uint64_t answer
    owner = spell_key(key, driver._spelling) if driver._spelling else None
    cdef bint is_known = covers(&driver.given, key)
    if inserts(op) and not is_known:
        return run_key_in_full(driver, op, key, weight)
    answer = run_known_key(driver, op, key, weight)
    if not is_known:
        note_asked_key(driver, key)
    del owner
    return answer


cdef inline int run_key_quickly(Driver driver, Op op, const Key* key, uint64_t weight) noexcept:
    """The flag, or -1 if the key must go the whole way. Call with the lock."""
    if driver.kernel is not None and not driver.needs_time:
        if op == CONTAINS or (op == ADD and driver._writable and weight == 1):
            return driver.kernel.run_one(op, key.data, key.size, key.tag)
    return -1


cdef inline void run(Driver driver, Job* job, const Key* key, size_t threads) noexcept nogil:
    """Run the key, or else a slice of the job's column."""
    job.kernel = <PyObject*>driver.kernel
    if driver.needs_time:
        driver.kernel.set_time(job.tick, writes(job.op))
    if key == NULL:
        slices.run_slice(job, threads)
        return
    cdef int flag = -1
    cdef bint is_plain = job.op == CONTAINS or (job.op == ADD and job.weights == NULL)
    if is_plain and (driver.needs_time or is_shared(driver)):  # others have tried the short cut
        flag = driver.kernel.run_one(job.op, key.data, key.size, key.tag)
    if flag < 0:
        chunks.run_single(job, key)
    else:
        job.flags[0], job.progress.reached = flag, 1


cdef inline void work(
    Driver driver, Lockable lock, Job* job, const Key* key, size_t threads, bint may_wait
) noexcept nogil:
    """`run`, if it is allowed. Call with the lock."""
    if lock is not driver:
        work_on_file(driver, job, key, threads, may_wait)
    elif driver.kernel is None or (writes(job.op) and not driver._writable):
        job.progress.stop = NO_ACCESS
    else:
        job.slice_ns = SLICE_NS
        run(driver, job, key, threads)
        if inserts(job.op):
            learn_types(driver, job)


cdef void work_on_file(
    Driver driver, Job* job, const Key* key, size_t threads, bint may_wait
) noexcept nogil:
    job.progress.stop = NO_ACCESS
    if driver.kernel is None or not is_shared(driver):
        return
    job.file_error = driver.file_lock.enter_file(may_wait)
    if job.file_error:
        job.progress.stop = NO_FILE_LOCK
        return
    job.waiting_since = 0
    if driver.file_lock.dirty[0] and bx_now_ns() < driver.file_lock.trusted_until:
        job.progress.stop, job.slice_ns = 0, SHARED_SLICE_NS
        run(driver, job, key, threads)
        if driver.file_version != bx_load64(driver.file_lock.version):  # as after a clear()
            driver.file_version, driver.shingling = bx_load64(driver.file_lock.version), 0
            memset(&driver.given, 0, sizeof(bx_types))
        if inserts(job.op):
            learn_types(driver, job)
    driver.file_lock.leave_file()


cdef int resolve_stop(Driver driver, Job* job, Kernel kernel) except -1:
    """Remove what stopped the job, or raise. No lock is held."""
    cdef int stop = job.progress.stop
    job.progress.stop = 0
    if stop == NO_ACCESS:
        driver._require_access(writes(job.op))
    elif stop == NO_FILE_LOCK and job.file_error != EAGAIN and job.file_error != EINTR:
        raise OSError(job.file_error, os.strerror(job.file_error))
    elif stop == NO_FILE_LOCK:
        driver.file_lock.check_patience(&job.waiting_since)
    elif stop == NO_ROOM and not inserts(job.op):
        raise NotImplementedError(f"the kernel of a {type(driver).__name__} lacks this operation")
    elif stop == NO_ROOM:
        # The kernel that stopped is only compared, as it may be gone by now.
        if job.kernel == <PyObject*>kernel:
            driver._make_room(kernel)
    elif stop > 0:
        raise chunk_exception(stop, job.progress.message)
    return 0


cdef inline int take_turn(
    Driver driver, Job* job, const Key* key, size_t threads, bint is_brief, bint is_first
) except -1:
    """Work once, under the lock. Brief work keeps the GIL if the lock is free."""
    cdef bint write = writes(job.op)
    cdef Lockable lock = driver.file_lock if write and is_shared(driver) else <Lockable>driver
    cdef Turn turn
    if is_first and not may_skip_lock(lock, write):
        lock.await_chance(write)
    cdef Kernel kernel = kernel_of(driver)
    job.tick = 0
    if driver.needs_time and kernel is not None:
        if key:
            kernel.expect(key.data, key.size)
        job.tick = kernel.tick_at(driver._clock())
    if is_brief and may_skip_lock(lock, write):
        work(driver, lock, job, key, 1, False)
    else:
        lock.queue(&turn, write, key == NULL and not is_brief)
        with nogil:
            lock.enter(&turn)
            work(driver, lock, job, key, threads, True)
            lock.leave(&turn)
    return resolve_stop(driver, job, kernel)


cdef uint64_t run_key_in_full(
    Driver driver, Op op, const Key* key, uint64_t weight
) except? 0xFFFFFFFFFFFFFFFF:
    cdef uint64_t value = 0
    cdef uint8_t flag = 0
    cdef Job job
    job.op, job.flags, job.values = op, &flag, &value
    job.weights = NULL if weight == 1 else &weight
    cdef Seen seen
    job.waiting_since = job.tick = 0
    job.progress, job.seen, job.has_new_types = Progress(0, 0, NULL), NULL, False
    if inserts(op) and (is_shared(driver) or not covers(&driver.given, key)):
        job.seen = <Seen*>memset(&seen, 0, sizeof(Seen))
        bx_types_add_key(&seen.types, key.data, key.size, key.tag, key.parts)
    if driver._writable and not driver.needs_time and may_skip_lock(driver, writes(op)):
        work(driver, driver, &job, key, 1, False)  # a turn, without what this case does not need
        if job.progress.stop:
            resolve_stop(driver, &job, kernel_of(driver))
    else:
        take_turn(driver, &job, key, 1, True, True)
    while not job.progress.reached:
        PyErr_CheckSignals()
        take_turn(driver, &job, key, 1, False, True)
    if job.has_new_types:
        driver._note_asked(as_number(&seen.types), 0, record_types(driver, &job, None))
    return value if op == COUNT else flag


cdef int run_column(Driver driver, Job* job, size_t threads, bint is_brief) except -1:
    cdef bint is_first = True
    while job.progress.reached < job.end:
        take_turn(driver, job, NULL, threads, is_brief and is_first, is_first)
        is_first = False
        PyErr_CheckSignals()
    return 0
