# distutils: sources = bloomx/_engine/src/team.c
"""The batch driver, and the bit array and the counter array.

A batch is a series of columns. A column is worked off in slices of some milliseconds, each under
the lock and without the GIL, so that Ctrl-C and other threads get their turn. A slice is worked
off in chunks, by one thread or by a team.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint16_t
from libc.stdlib cimport free, malloc

from bloomx._engine.cpu cimport BX_ADD_BITS, BX_SET_BITS, BX_TEST_CELLS, Target, kernels
from bloomx._engine.kernel cimport (
    ADD,
    CHUNK_SLOTS,
    CONTAINS,
    COUNT,
    REMOVE,
    SIFT_WORDS,
    SPARE_WORDS,
    UPDATE,
    Task,
    section_start,
)
from bloomx._keys.batches cimport open_batch
from bloomx._keys.chunk cimport (
    BX_MEMORY_ERROR,
    BX_TYPE_ERROR,
    bx_chunk,
    bx_chunk_families,
    bx_chunk_free,
    bx_chunk_init,
    bx_chunk_limit,
    bx_chunk_reset,
    bx_chunk_trim,
    bx_fail,
)
from bloomx._keys.columns cimport Column, JoinedColumn, Reader, chunk_exception
from bloomx._keys.objects cimport Key, encode, encode_common
from bloomx._engine.locking cimport Turn, may_skip_lock
from bloomx._primitives cimport (
    BX_CHUNK_KEYS,
    BX_MURMUR2_64A,
    BX_ROW,
    bx_keys,
    bx_load64,
    bx_probes,
    bx_row_family,
    bx_tag_families,
)
from bloomx._engine.probes cimport Probes
from bloomx._engine.results cimport Results

from contextlib import suppress

from bloomx._arguments import thread_count
from bloomx._errors import FilterFullError


cdef extern from "_engine/src/team.h" nogil:
    enum:
        BX_MAX_THREADS

    void bx_team_run(void (*work)(void*, size_t) noexcept nogil, void* job, size_t members)
    void bx_pipeline_run(
        int (*produce)(void*, size_t, size_t) noexcept nogil,
        int (*consume)(void*, size_t, size_t, size_t) noexcept nogil,
        void* job,
        size_t members,
        size_t lanes,
        size_t depth,
    )


cdef extern from "_engine/src/sync.h" nogil:
    int64_t bx_now_ns()
    size_t BX_ADD(size_t* at, size_t value)
    Workspace* BX_SWAP(Workspace** at, Workspace* value)


cdef enum:
    SLICE_NS = 25_000_000
    SLOTS_PER_THREAD = 100_000  # less work than this does not pay for starting a thread
    CHUNK_BYTES = 4_000_000     # so that long keys too leave time for Ctrl-C
    CHUNKS_PER_CLAIM = 4
    MAX_WRITERS = 8             # each reads every slot, so more would gain little
    STAGE_SLOTS = 32_000
    BRIEF_COLUMNS = 128         # short columns that may run in a row before the GIL is released

    # Why work stopped, besides a chunk's errors.
    NO_ROOM = -1
    NO_ACCESS = -2
    NO_TIME = -3
    WANTS_GROUPS = -4


cdef struct Progress:
    size_t reached  # every key before this one is done
    int stop        # 0, or why the key at `reached` is not
    const char* message
    uint64_t families


cdef struct Stage:
    # Located keys that wait to be applied, as chunks laid end to end.
    Progress progress
    size_t start
    size_t chunk_count
    uint16_t chunk_sizes[STAGE_SLOTS]
    uint64_t slots[STAGE_SLOTS]


cdef struct Workspace:
    bx_chunk chunk
    Progress progress
    uint64_t slots[CHUNK_SLOTS]
    uint64_t spare[SPARE_WORDS]
    uint64_t sift[SIFT_WORDS]
    uint8_t flags[BX_CHUNK_KEYS]


cdef struct Job:
    # One slice. The arrays are indexed by the column's rows, and any may be NULL.
    PyObject* kernel
    PyObject* column
    Op op
    size_t end
    uint8_t* flags
    uint64_t* values
    const uint64_t* weights
    size_t chunk_keys
    int64_t deadline
    Progress progress
    size_t unclaimed  # the first key that no member of a team has taken
    Stage* stages
    size_t stage_count
    size_t lanes
    Workspace* spaces[BX_MAX_THREADS]


cdef Workspace* idle_workspace = NULL


cdef Workspace* take_workspace() noexcept nogil:
    cdef Workspace* space = BX_SWAP(&idle_workspace, NULL)
    if space == NULL:
        space = <Workspace*>malloc(sizeof(Workspace))
        if space and not bx_chunk_init(&space.chunk, BX_CHUNK_KEYS):
            free(space)
            return NULL
    return space


cdef void return_workspace(Workspace* space) noexcept nogil:
    bx_chunk_trim(&space.chunk)
    space = BX_SWAP(&idle_workspace, space)
    if space:
        bx_chunk_free(&space.chunk)
        free(space)


cdef inline bint writes(Op op) noexcept nogil:
    return op != CONTAINS and op != COUNT


cdef inline bint inserts(Op op) noexcept nogil:
    return op == UPDATE or op == ADD


cdef inline Task task_at(const Job* job, Workspace* space, size_t row, size_t count) noexcept nogil:
    cdef Task task
    task.op, task.count = job.op, count
    task.slots, task.spare, task.sift = space.slots, space.spare, space.sift
    task.flags = job.flags + row if job.flags else <uint8_t*>space.flags
    task.values = job.values + row if job.values else NULL
    task.weights = job.weights + row if job.weights else NULL
    return task


cdef void refuse_key(bx_chunk* chunk, size_t index) noexcept nogil:
    chunk.keys.count = index
    bx_fail(
        chunk,
        BX_TYPE_ERROR,
        "the JVM could not have hashed this key for this filter: its scheme takes only 64-bit "
        "signed integers, well-formed text and bytes, and of those only its key_type, if any",
    )


cdef const bx_keys* read_chunk(
    const Job* job, bx_chunk* chunk, size_t end, Progress* progress
) noexcept nogil:
    """The next keys, with `progress` moved past them."""
    cdef size_t accepted
    bx_chunk_reset(chunk)
    (<Column>job.column).read(progress.reached, min(job.chunk_keys, end - progress.reached), chunk)
    bx_chunk_limit(chunk, CHUNK_BYTES)
    if (<Kernel>job.kernel).picky:
        accepted = (<Kernel>job.kernel).probes.accepted(&chunk.keys)
        if accepted < chunk.keys.count:
            refuse_key(chunk, accepted)
    progress.reached += chunk.keys.count
    progress.stop, progress.message = chunk.error, chunk.message
    progress.families |= bx_chunk_families(chunk)
    return &chunk.keys


cdef void run_chunk(
    const Job* job, Workspace* space, size_t end, Progress* progress
) noexcept nogil:
    cdef size_t row = progress.reached, done
    cdef const bx_keys* keys = read_chunk(job, &space.chunk, end, progress)
    cdef Task task = task_at(job, space, row, keys.count)
    if keys.count:
        done = (<Kernel>job.kernel).run(keys, &task)
        if done < keys.count:
            progress.reached, progress.stop = row + done, NO_ROOM
        elif (<Kernel>job.kernel).group and not progress.stop:
            progress.stop = WANTS_GROUPS


cdef void work_alone(Job* job) noexcept nogil:
    run_chunk(job, job.spaces[0], job.end, &job.progress)
    while job.progress.reached < job.end and not job.progress.stop and bx_now_ns() < job.deadline:
        run_chunk(job, job.spaces[0], job.end, &job.progress)


cdef void work_on_group(Job* job, size_t group) noexcept nogil:
    """Locate up to `group` keys, and apply them in one go."""
    cdef size_t start = job.progress.reached, end = min(start + group, job.end), row, done
    cdef uint64_t* slots = <uint64_t*>malloc((end - start) * (sizeof(uint64_t) + 1))
    cdef const bx_keys* keys
    if slots == NULL:
        work_alone(job)
        return
    while job.progress.reached < end and not job.progress.stop:
        row = job.progress.reached
        keys = read_chunk(job, &job.spaces[0].chunk, end, &job.progress)
        if keys.count:
            (<Kernel>job.kernel).locate(keys, slots + (row - start))
        if bx_now_ns() >= job.deadline:
            break
    cdef Task task = task_at(job, job.spaces[0], start, job.progress.reached - start)
    task.slots = slots
    if job.flags == NULL:
        task.flags = <uint8_t*>(slots + (end - start))
    done = (<Kernel>job.kernel).apply(&task) if task.count else 0
    if done < task.count:
        job.progress.reached, job.progress.stop = start + done, NO_ROOM
    free(slots)


cdef void look_up_together(void* shared, size_t member) noexcept nogil:
    """Members claim runs of keys in order and finish each, so the work done is a prefix.

    If very long keys make one give up, the runs after it are done again in the next slice.
    """
    cdef Job* job = <Job*>shared
    cdef Workspace* space = job.spaces[member]
    cdef size_t claim = CHUNKS_PER_CLAIM * job.chunk_keys, end
    while True:
        space.progress.reached = BX_ADD(&job.unclaimed, claim)
        end = min(space.progress.reached + claim, job.end)
        while space.progress.reached < end and not space.progress.stop:
            run_chunk(job, space, end, &space.progress)
            if space.progress.reached < end and bx_now_ns() >= job.deadline + 4 * SLICE_NS:
                space.progress.stop = space.progress.stop or NO_TIME
        if space.progress.stop or end == job.end or bx_now_ns() >= job.deadline:
            return


cdef int locate_stage(void* shared, size_t member, size_t number) noexcept nogil:
    """Read and hash the keys of one stage. Returns whether further stages may follow."""
    cdef Job* job = <Job*>shared
    cdef Stage* stage = &job.stages[number % job.stage_count]
    cdef size_t width = (<Kernel>job.kernel).width
    cdef size_t start = min(job.unclaimed + number * (STAGE_SLOTS // width), job.end)
    cdef size_t end = min(start + STAGE_SLOTS // width, job.end)
    cdef uint64_t* slots = stage.slots
    cdef const bx_keys* keys
    stage.start, stage.progress, stage.chunk_count = start, Progress(start, 0, NULL, 0), 0
    while stage.progress.reached < end:
        keys = read_chunk(job, &job.spaces[member].chunk, end, &stage.progress)
        if keys.count:
            (<Kernel>job.kernel).locate(keys, slots)
            slots += keys.count * width
            stage.chunk_sizes[stage.chunk_count] = keys.count
            stage.chunk_count += 1
        if stage.progress.stop or bx_now_ns() >= job.deadline:
            return False
    return end < job.end


cdef int apply_stage(void* shared, size_t member, size_t number, size_t lane) noexcept nogil:
    """Apply a stage, or one lane's share of it. Returns whether further stages may follow."""
    cdef Job* job = <Job*>shared
    cdef Stage* stage = &job.stages[number % job.stage_count]
    cdef uint64_t families
    if lane == 0:
        families = job.progress.families
        job.progress = stage.progress
        job.progress.families |= families
    if job.lanes > 1:
        scatter_lane(job, job.spaces[member].slots, stage, lane)
        return True
    cdef uint64_t* slots = stage.slots
    cdef size_t row = stage.start, done, i
    cdef Task task
    for i in range(stage.chunk_count):
        task = task_at(job, job.spaces[member], row, stage.chunk_sizes[i])
        task.slots = slots
        done = (<Kernel>job.kernel).apply(&task)
        row += done
        if done < stage.chunk_sizes[i]:
            job.progress.reached, job.progress.stop = row, NO_ROOM
            return False
        if (<Kernel>job.kernel).group:
            job.progress.reached, job.progress.stop = row, WANTS_GROUPS
            return False
        slots += done * (<Kernel>job.kernel).width
    return True


cdef void scatter_lane(
    const Job* job, uint64_t* kept, const Stage* stage, size_t lane
) noexcept nogil:
    """Each lane has a range of the filter to itself, so that none needs atomics."""
    cdef uint64_t grain = (<Kernel>job.kernel).slot_grain
    cdef uint64_t grains = ((<Kernel>job.kernel).slot_limit - 1) // grain + 1
    cdef uint64_t low = grains * lane // job.lanes * grain
    cdef uint64_t high = grains * (lane + 1) // job.lanes * grain
    cdef size_t total = (stage.progress.reached - stage.start) * (<Kernel>job.kernel).width
    cdef size_t at = 0, count
    while at < total:
        count = min(total - at, <size_t>CHUNK_SLOTS // 2)
        (<Kernel>job.kernel).scatter(
            kept, kernels().keep_range(&stage.slots[at], count, low, high, kept)
        )
        at += count


cdef void work_together(Job* job, size_t members) noexcept nogil:
    cdef Progress* own
    cdef size_t i
    job.unclaimed = job.progress.reached
    if writes(job.op):
        # Work whose result depends on the order of the keys has a single lane.
        job.lanes = members if job.op == UPDATE and (<Kernel>job.kernel).slot_limit else 1
        job.stage_count = 2 * members
        job.stages = <Stage*>malloc(job.stage_count * sizeof(Stage))
        if job.stages:
            bx_pipeline_run(locate_stage, apply_stage, job, members, job.lanes, job.stage_count)
        else:
            work_alone(job)
        free(job.stages)
        return
    for i in range(members):
        job.spaces[i].progress = Progress(0, 0, NULL, 0)
    bx_team_run(look_up_together, job, members)
    job.progress.reached = min(job.unclaimed, job.end)
    for i in range(members):
        own = &job.spaces[i].progress
        job.progress.families |= own.families
        if own.stop and own.reached < job.progress.reached:
            job.progress.reached, job.progress.stop = own.reached, own.stop
            job.progress.message = own.message


cdef size_t team_size(const Job* job, size_t threads) noexcept nogil:
    cdef size_t slots = (job.end - job.progress.reached) * (<Kernel>job.kernel).width
    if writes(job.op):
        threads = min(threads, <size_t>MAX_WRITERS) if (<Kernel>job.kernel).staged else 1
    return max(<size_t>1, min(threads, slots // SLOTS_PER_THREAD))


cdef inline bint begin_work(Driver driver, Job* job) noexcept nogil:
    """Call with the lock. Returns whether the filter allows the job."""
    if driver.kernel is None or (writes(job.op) and not driver._writable):
        job.progress.stop = NO_ACCESS
        return False
    job.kernel = <PyObject*>driver.kernel
    return True


cdef inline void record_families(Driver driver, const Job* job) noexcept nogil:
    if inserts(job.op):
        driver._families |= job.progress.families


cdef void run_slice(Driver driver, Job* job, size_t threads) noexcept nogil:
    if not begin_work(driver, job):
        return
    job.chunk_keys = min(<size_t>BX_CHUNK_KEYS, CHUNK_SLOTS // driver.kernel.width)
    job.deadline = 0
    if job.end - job.progress.reached > min(job.chunk_keys, <size_t>100):
        job.deadline = bx_now_ns() + SLICE_NS
    cdef size_t group = driver.kernel.group
    cdef size_t wanted = 1 if group else team_size(job, threads), members = 0, i
    while members < wanted:
        job.spaces[members] = take_workspace()
        if job.spaces[members] == NULL:
            break
        members += 1
    if members > 1:
        work_together(job, members)
    elif members and group:
        work_on_group(job, group)
    elif members:
        work_alone(job)
    else:
        job.progress.stop, job.progress.message = BX_MEMORY_ERROR, "no memory for a batch"
    for i in range(members):
        return_workspace(job.spaces[i])
    record_families(driver, job)


cdef void run_single(Driver driver, Job* job, const Key* key) noexcept nogil:
    if not begin_work(driver, job):
        return
    cdef Workspace* space = take_workspace()
    if space == NULL:
        job.progress.stop, job.progress.message = BX_MEMORY_ERROR, "no memory for a key"
        return
    cdef uint64_t size = key.size, word = bx_load64(key.data) if size == 8 else 0
    cdef bx_keys keys
    keys.count, keys.data, keys.sizes, keys.tags = 1, &key.data, &size, &key.tag
    keys.words = &word if size == 8 else NULL
    cdef Task task = task_at(job, space, 0, 1)
    if driver.kernel.picky and not driver.kernel.probes.accepted(&keys):
        refuse_key(&space.chunk, 0)
        job.progress.stop, job.progress.message = space.chunk.error, space.chunk.message
    elif driver.kernel.run(&keys, &task):
        job.progress.reached = 1
        job.progress.families = key_family(key)
        record_families(driver, job)
    else:
        job.progress.stop = NO_ROOM
    return_workspace(space)


cdef inline uint64_t key_family(const Key* key) noexcept nogil:
    return bx_row_family(key.parts) if key.tag == BX_ROW else bx_tag_families(key.tag)


cdef int resolve_stop(Driver driver, Job* job, Kernel kernel) except -1:
    """Remove what stopped the job, or raise. No lock is held."""
    cdef int stop = job.progress.stop
    job.progress.stop = 0
    if stop == NO_ACCESS:
        driver._require_access(writes(job.op))
        if driver.kernel is None:
            driver._require_access(False)
            raise TypeError(f"a {type(driver).__name__} takes no keys")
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
            run_single(driver, &job, key)
        else:
            driver.queue(&turn, writes(op), False)
            with nogil:
                driver.enter(&turn)
                run_single(driver, &job, key)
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
            run_slice(driver, job, 1)
            keep_gil = False
        else:
            driver.queue(&turn, writes(job.op), not keep_gil)
            with nogil:
                driver.enter(&turn)
                run_slice(driver, job, threads)
                driver.leave(&turn)
        resolve_stop(driver, job, kernel)
        PyErr_CheckSignals()
    return 0


cdef class Driver(Lockable):
    """Runs keys through a kernel. The methods with an underscore are hooks for subclasses."""

    def _install(self, Kernel kernel):
        """Swap the kernel. Call with the write lock, unless no other thread knows this object."""
        if kernel is not None and not 1 <= kernel.width <= CHUNK_SLOTS:
            raise ValueError("the kernel was not initialised")
        self.kernel = kernel

    @property
    def _kernel(self):
        return self.kernel

    def _require_access(self, writing):
        """Raise if the filter is closed or cannot be written; otherwise make it ready."""
        if writing and not self._writable:
            raise TypeError(f"a {type(self).__name__} cannot be changed")

    def _make_room(self, kernel):
        """``kernel`` has no room for the next key: install a larger one, or raise."""
        raise FilterFullError(f"this {type(self).__name__} is full")

    def _check_fill(self):
        """``_inserts_until_check`` has run out."""

    def _unknown_families(self, asked):
        """A whole batch of lookups was of key families that were never inserted."""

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
                    self._families |= key_family(&key)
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
            elif job.progress.families and not job.progress.families & self._families:
                self._unknown_families(job.progress.families)
            return answers
        except BaseException as error:
            with suppress(AttributeError):  # an iterator's own error may have a fixed `index`
                error.index = done + job.progress.reached
            raise


cdef class CellArray(ProbedKernel):
    """Cells that a probe finds empty or in use."""

    cdef int attach(self, Probes probes, const uint8_t[::1] section, unsigned shift) except -1:
        ProbedKernel.__init__(self, probes)
        cdef uint64_t cell_count = probes.spec.range + (probes.spec.count - 1) * probes.spec.step
        if not 0 < probes.spec.range <= <uint64_t>1 << 44:
            raise ValueError("the number of cells is out of range")
        self.size = ((cell_count << shift) + 63) // 64 * 8
        self.cells = section_start(section, self.size)
        self.section = section
        self.cell_shift = shift
        # A subclass has rules of its own, which the short cuts would bypass.
        if type(self) is BitArray or type(self) is CounterArray:
            self.slot_limit, self.slot_grain = cell_count, 512
            self.direct = probes.spec.scheme == BX_MURMUR2_64A
        return 0

    cdef void test(self, const uint64_t* slots, size_t count, uint8_t* passed) noexcept nogil:
        kernels().test_cells(self.cells, self.size, self.cell_shift, slots, count, passed)

    cdef void probe(
        self, const bx_keys* keys, size_t first, size_t count, uint64_t* slots, uint8_t* passed
    ) noexcept nogil:
        cdef Target target = Target(
            BX_TEST_CELLS, self.cells, self.size, self.cell_shift, passed
        )
        if self.direct:
            kernels().hash_into(keys, &self.probes.spec, first, count, slots, &target)
        else:
            ProbedKernel.probe(self, keys, first, count, slots, passed)


cdef extern from "_engine/src/single.h" nogil:
    int bx_add_key(uint8_t* bits, const bx_probes* probes, const uint8_t* data, size_t size)
    int bx_test_key(
        const uint8_t* cells, unsigned shift, const bx_probes*, const uint8_t* data, size_t size
    )


cdef class BitArray(CellArray):
    """One bit for each cell."""

    def __init__(self, Probes probes not None, const uint8_t[::1] section):
        self.attach(probes, section, 0)

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        if not (inserts(task.op) and self.direct and self.slot_limit):
            return ProbedKernel.run(self, keys, task)
        cdef int action = BX_ADD_BITS if task.op == ADD else BX_SET_BITS
        cdef Target target = Target(action, self.cells, self.size, 0, task.flags)
        kernels().hash_into(keys, &self.probes.spec, 0, self.width, task.slots, &target)
        return keys.count

    cdef size_t apply(self, Task* task) noexcept nogil:
        cdef size_t probes = self.probes.spec.count
        if task.op == UPDATE:
            kernels().set_bits(self.cells, self.size, task.slots, task.count * probes)
        elif task.op == ADD:
            kernels().add_bits(self.cells, self.size, task.slots, task.count, probes, task.flags)
        else:
            return 0
        return task.count

    cdef void scatter(self, const uint64_t* slots, size_t count) noexcept nogil:
        kernels().set_bits(self.cells, self.size, slots, count)

    cdef int run_one(self, Op op, const uint8_t* data, size_t size) noexcept nogil:
        if not self.direct:
            return -1
        if op == ADD:
            return bx_add_key(self.cells, &self.probes.spec, data, size) if self.slot_limit else -1
        return bx_test_key(self.cells, 0, &self.probes.spec, data, size)


cdef extern from "_engine/src/counters.h" nogil:
    void bx_raise_counters(uint8_t*, size_t size, unsigned shift, const uint64_t*, size_t count)
    void bx_add_counted(uint8_t*, size_t, unsigned, const uint64_t*, size_t, size_t, uint8_t*)
    void bx_remove_counted(uint8_t*, size_t, unsigned, const uint64_t*, size_t, size_t, uint8_t*)
    void bx_least_counters(uint8_t*, size_t, unsigned, const uint64_t*, size_t, size_t, uint64_t*)


cdef class CounterArray(CellArray):
    """Counters that stay at their maximum. Those of 4 bits lie two to a byte, the even one low."""

    def __init__(self, Probes probes not None, const uint8_t[::1] section, int counter_bits):
        self.attach(probes, section, (4, 8, 16, 32).index(counter_bits) + 2)

    cdef size_t apply(self, Task* task) noexcept nogil:
        cdef size_t probes = self.probes.spec.count, count = task.count
        cdef unsigned shift = self.cell_shift
        if task.op == UPDATE:
            bx_raise_counters(self.cells, self.size, shift, task.slots, count * probes)
        elif task.op == ADD:
            bx_add_counted(self.cells, self.size, shift, task.slots, count, probes, task.flags)
        elif task.op == REMOVE:
            bx_remove_counted(self.cells, self.size, shift, task.slots, count, probes, task.flags)
        elif task.op == COUNT:
            bx_least_counters(self.cells, self.size, shift, task.slots, count, probes, task.values)
        else:
            return 0
        return count

    cdef void scatter(self, const uint64_t* slots, size_t count) noexcept nogil:
        bx_raise_counters(self.cells, self.size, self.cell_shift, slots, count)

    cdef int run_one(self, Op op, const uint8_t* data, size_t size) noexcept nogil:
        if not self.direct or op != CONTAINS:
            return -1
        return bx_test_key(self.cells, self.cell_shift, &self.probes.spec, data, size)
