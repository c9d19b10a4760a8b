"""The driver, which takes one key or a batch to a kernel, under the lock.

A batch is a series of columns. A column is worked off in slices of some milliseconds, each under
the lock and without the GIL, so that Ctrl-C and other threads get their turn between them.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t

from bloomx._engine cimport chunks, slices
from bloomx._engine.job cimport NO_ACCESS, NO_ROOM, Job, Progress, inserts, key_family, writes
from bloomx._engine.kernel cimport ADD, CHUNK_SLOTS, CONTAINS, COUNT
from bloomx._engine.locking cimport Turn, may_skip_lock
from bloomx._engine.results cimport Results
from bloomx._keys.batches cimport open_batch
from bloomx._keys.columns cimport Column, JoinedColumn, Reader, chunk_exception
from bloomx._keys.objects cimport Key, encode, encode_common
from bloomx._primitives cimport BX_CHUNK_KEYS

from bloomx._errors import FilterFullError, at_index
from bloomx._threads import thread_count

cdef enum:
    BRIEF_COLUMNS = 128  # short columns that may run in a row before the GIL is released


cdef class Driver(Lockable):
    """Runs keys through a kernel. The methods with an underscore are hooks for subclasses."""

    def __contains__(self, key):
        return self.run_key(CONTAINS, key, 1)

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
        return self.kernel

    @_kernel.setter
    def _kernel(self, Kernel kernel):
        if kernel is not None and not 1 <= kernel.width <= CHUNK_SLOTS:
            raise ValueError("the kernel was not initialised")
        self.kernel = kernel

    def _require_access(self, writing):
        """There is no kernel, or it may not be written: mend that, or raise."""
        raise TypeError(f"this {type(self).__name__} cannot do that with keys")

    def _make_room(self, kernel):
        """``kernel`` has no room for the next key: install a larger one, or raise."""
        raise FilterFullError(f"this {type(self).__name__} is full")

    def _check_fill(self):
        """``_inserts_until_check`` has run out."""

    def _note_other_families(self, asked):
        """A whole batch of lookups was of key families that never went in."""

    def _run_key(self, Op op, key, uint64_t weight=1):
        return self.run_key(op, key, weight)

    def _run_batch(self, Op op, keys, threads=None, out=None, weights=None):
        return self.run_batch(op, keys, threads, out, weights)

    cdef uint64_t run_key(self, Op op, object value, uint64_t weight) except? 0xFFFFFFFFFFFFFFFF:
        cdef Key key
        cdef int flag = -1
        owner = None if encode_common(<PyObject*>value, &key) else encode(value, &key)
        if may_skip_lock(self, op != CONTAINS) and self.kernel is not None:
            if op == CONTAINS:
                flag = self.kernel.run_one(op, key.data, key.size)
            elif op == ADD and self._writable and weight == 1:
                flag = self.kernel.run_one(op, key.data, key.size)
                if flag >= 0:
                    self._family_bits |= key_family(&key)
        cdef uint64_t answer = flag if flag >= 0 else run_key_in_full(self, op, &key, weight)
        del owner
        if op == ADD:
            self._inserts_until_check -= answer
            if self._inserts_until_check <= 0:
                self._check_fill()
        return answer

    cdef object run_batch(self, Op op, object keys, object threads, object out, object weights):
        cdef size_t team, columns = 0
        cdef Py_ssize_t done = 0
        cdef Reader reader
        cdef Results results
        cdef Column column
        cdef Job job
        job.op, job.progress = op, Progress(0, 0, NULL, 0)
        try:
            team = 0 if threads is None else thread_count(threads)
            if self.kernel is None or (writes(op) and not self._writable):
                job.progress.stop = NO_ACCESS
                resolve_stop(self, &job, None)
            reader = open_batch(keys)
            results = Results.start(op, reader, out, weights)
            while (column := reader.next_column()) is not None:
                if self.kernel is not None and self.kernel.group > <size_t>column.length:
                    column = JoinedColumn(column, reader, self.kernel.group)
                results.reserve(done + column.length)
                job.column, job.end = <PyObject*>column, column.length
                job.flags = results.flags + done if results.flags else NULL
                job.values = results.values + done if results.values else NULL
                job.weights = results.weights + done if results.weights else NULL
                if not team and job.end > BX_CHUNK_KEYS:
                    team = thread_count(None)
                if inserts(op):
                    self._inserts_until_check -= column.length
                # Taking the GIL back can cost more than a short column does.
                columns += 1
                run_column(self, &job, team, job.end <= BX_CHUNK_KEYS and columns % BRIEF_COLUMNS)
                done, job.progress.reached = done + column.length, 0
                if isinstance(column, JoinedColumn):
                    column.raise_what_followed()
            answers = results.finish(done)
            if inserts(op):
                if self._inserts_until_check <= 0:
                    self._check_fill()
            elif job.progress.families and not job.progress.families & self._family_bits:
                self._note_other_families(job.progress.families)
            return answers
        except BaseException as error:
            at_index(error, done + job.progress.reached)
            raise


cdef inline void work(Driver driver, Job* job, const Key* key, size_t threads) noexcept nogil:
    """Run the key, or else a slice of the job's column. Call with the lock."""
    if driver.kernel is None or (writes(job.op) and not driver._writable):
        job.progress.stop = NO_ACCESS
        return
    job.kernel = <PyObject*>driver.kernel
    if key:
        chunks.run_single(job, key)
    else:
        slices.run_slice(job, threads)
    if inserts(job.op):
        driver._family_bits |= job.progress.families


cdef int resolve_stop(Driver driver, Job* job, Kernel kernel) except -1:
    """Remove what stopped the job, or raise. No lock is held."""
    cdef int stop = job.progress.stop
    job.progress.stop = 0
    if stop == NO_ACCESS:
        driver._require_access(writes(job.op))
    elif stop == NO_ROOM and not inserts(job.op):
        raise NotImplementedError(f"the kernel of a {type(driver).__name__} lacks this operation")
    elif stop == NO_ROOM:
        # The kernel that stopped is only compared, as it may be gone by now.
        if job.kernel == <PyObject*>kernel:
            driver._make_room(kernel)
    elif stop > 0:
        raise chunk_exception(stop, job.progress.message)
    return 0


cdef uint64_t run_key_in_full(
    Driver driver, Op op, const Key* key, uint64_t weight
) except? 0xFFFFFFFFFFFFFFFF:
    cdef uint64_t value = 0
    cdef uint8_t flag = 0
    cdef Turn turn
    cdef Job job
    job.op, job.flags, job.values = op, &flag, &value
    job.weights = NULL if weight == 1 else &weight
    job.progress = Progress(0, 0, NULL, 0)
    while not job.progress.reached:
        if not may_skip_lock(driver, writes(op)):
            driver.await_chance(writes(op))
        kernel = driver.kernel
        if may_skip_lock(driver, writes(op)):
            work(driver, &job, key, 1)
        else:
            driver.queue(&turn, writes(op), False)
            with nogil:
                driver.enter(&turn)
                work(driver, &job, key, 1)
                driver.leave(&turn)
        resolve_stop(driver, &job, kernel)
    return value if op == COUNT else flag


cdef int run_column(Driver driver, Job* job, size_t threads, bint keep_gil) except -1:
    cdef Turn turn
    if not may_skip_lock(driver, writes(job.op)):
        driver.await_chance(writes(job.op))
    while job.progress.reached < job.end:
        kernel = driver.kernel
        if keep_gil and may_skip_lock(driver, writes(job.op)):
            work(driver, job, NULL, 1)
            keep_gil = False
        else:
            driver.queue(&turn, writes(job.op), not keep_gil)
            with nogil:
                driver.enter(&turn)
                work(driver, job, NULL, threads)
                driver.leave(&turn)
        resolve_stop(driver, job, kernel)
        PyErr_CheckSignals()
    return 0
