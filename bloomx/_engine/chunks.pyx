"""One thread's work on one chunk of keys, or on a single key, without the GIL."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from posix.stdlib cimport posix_memalign

from bloomx._engine.cpu cimport kernels
from bloomx._engine.job cimport NO_ROOM, WANTS_GROUPS, inserts, task_at
from bloomx._engine.kernel cimport CONTAINS, UPDATE, Kernel, Task
from bloomx._keys.chunk cimport (
    BX_MEMORY_ERROR, BX_TYPE_ERROR, bx_chunk_free, bx_chunk_init, bx_chunk_limit,
    bx_chunk_reset, bx_chunk_trim, bx_fail, bx_identify_rows, bx_types_add_chunk,
)
from bloomx._keys.columns cimport Column
from bloomx._primitives cimport BX_CHUNK_KEYS, BX_ROW, bx_load64


cdef extern from "_engine/src/sync.h" nogil:
    Workspace* BX_SWAP(Workspace** at, Workspace* value)
    void BX_STORE(uint32_t* at, uint32_t value)


cdef extern from "_engine/src/memo.h" nogil:
    enum:
        BX_KNOWN

    bint bx_recall(const uint8_t* memo, const uint32_t* codes, size_t count, uint8_t* flags)
    size_t bx_first_places(uint8_t* memo, const uint32_t* codes, size_t count, uint32_t* places)


cdef enum:
    CHUNK_BYTES = 4_000_000  # so that long keys too leave time for Ctrl-C
    MOST_CODES = 1_000_000   # more would hardly repeat within a slice


cdef Workspace* idle_workspace = NULL


cdef Workspace* take_workspace() noexcept nogil:
    cdef Workspace* space = BX_SWAP(&idle_workspace, NULL)
    if space == NULL:
        if posix_memalign(<void**>&space, 64, sizeof(Workspace)):
            return NULL
        if not bx_chunk_init(&space.chunk, BX_CHUNK_KEYS):
            free(space)
            return NULL
    space.chunk.tier, space.memo = kernels().tier, NULL
    return space


cdef void return_workspace(Workspace* space) noexcept nogil:
    bx_chunk_trim(&space.chunk)
    free(space.memo)
    space = BX_SWAP(&idle_workspace, space)
    if space:
        bx_chunk_free(&space.chunk)
        free(space)


cdef void refuse_key(const Job* job, bx_chunk* chunk, size_t index) noexcept nogil:
    chunk.keys.count = index
    bx_fail(chunk, BX_TYPE_ERROR, (<Kernel>job.kernel).refusal)


cdef const bx_keys* read_chunk(
    const Job* job, bx_chunk* chunk, size_t end, Progress* progress
) noexcept nogil:
    bx_chunk_reset(chunk)
    (<Column>job.column).read(progress.reached, min(job.chunk_keys, end - progress.reached), chunk)
    admit_keys(job, chunk, progress)
    progress.reached += chunk.keys.count
    return &chunk.keys


cdef inline void admit_keys(const Job* job, bx_chunk* chunk, Progress* progress) noexcept nogil:
    cdef size_t accepted
    bx_chunk_limit(chunk, CHUNK_BYTES)
    if (<Kernel>job.kernel).refusal:
        accepted = (<Kernel>job.kernel).accepted(&chunk.keys)
        if accepted < chunk.keys.count:
            refuse_key(job, chunk, accepted)
    if (<Kernel>job.kernel).is_exact:
        bx_identify_rows(chunk)
    progress.stop, progress.message = chunk.error, chunk.message
    bx_types_add_chunk(&job.seen.types, chunk)
    if chunk.shingling:
        BX_STORE(&job.seen.shingling, chunk.shingling)


cdef void run_chunk(
    const Job* job, Workspace* space, size_t end, Progress* progress
) noexcept nogil:
    if space.memo and run_codes(job, space, end, progress):
        return
    cdef size_t row = progress.reached, done
    cdef const bx_keys* keys = read_chunk(job, &space.chunk, end, progress)
    cdef Task task = task_at(job, space, row, keys.count)
    if keys.count:
        done = (<Kernel>job.kernel).run(keys, &task)
        if done < keys.count:
            progress.reached, progress.stop = row + done, NO_ROOM
        elif (<Kernel>job.kernel).group and not progress.stop:
            progress.stop = WANTS_GROUPS


cdef bint run_codes(
    const Job* job, Workspace* space, size_t end, Progress* progress
) noexcept nogil:
    """run_chunk by way of the memo, unless the column gives no codes for these keys."""
    cdef uint32_t codes[BX_CHUNK_KEYS]
    cdef uint32_t places[BX_CHUNK_KEYS]
    cdef uint8_t answers[BX_CHUNK_KEYS]
    cdef size_t row = progress.reached, count = min(job.chunk_keys, end - row), new, done, i
    cdef Task task = task_at(job, space, row, 0)
    cdef uint8_t* flags = task.flags
    cdef bx_chunk* chunk = &space.chunk
    if not (<Column>job.column).read_codes(row, count, codes):
        return False
    if not bx_recall(space.memo, codes, count, flags):
        new = bx_first_places(space.memo, codes, count, places)
        for i in range(new):
            chunk.rows[i] = row + places[i]
        bx_chunk_reset(chunk)
        (<Column>job.column).take(chunk.rows, new, chunk)
        admit_keys(job, chunk, progress)
        task.count, task.flags = chunk.keys.count, answers
        done = (<Kernel>job.kernel).run(&chunk.keys, &task) if task.count else 0
        if done < task.count:
            progress.stop = NO_ROOM
        elif (<Kernel>job.kernel).group and not progress.stop:
            progress.stop = WANTS_GROUPS
        if done < new:
            count = places[done]
        for i in range(done, new):
            space.memo[codes[places[i]]] = 0
        if job.op == CONTAINS:
            for i in range(done):
                space.memo[codes[places[i]]] = BX_KNOWN | answers[i]
            bx_recall(space.memo, codes, count, flags)
        elif job.op != UPDATE:  # a repeat is never new
            for i in range(done):
                flags[places[i]] = answers[i]
    progress.reached += count
    return True


cdef bint pays_to_remember(const Job* job) noexcept nogil:
    cdef size_t codes = (<Column>job.column).code_count
    if not 0 < codes <= min((job.end - job.progress.reached) // 2, <size_t>MOST_CODES):
        return False
    return job.op == CONTAINS or (inserts(job.op) and (<Kernel>job.kernel).ignores_repeats)


cdef void run_single(Job* job, const Key* key) noexcept nogil:
    cdef Workspace* space = take_workspace()
    if space == NULL:
        job.progress.stop, job.progress.message = BX_MEMORY_ERROR, "no memory for a key"
        return
    cdef bint is_word = key.size == 8 and key.tag != BX_ROW
    cdef uint64_t size = key.size, word = bx_load64(key.data) if is_word else 0
    cdef bx_chunk* chunk = &space.chunk
    cdef Task task = task_at(job, space, 0, 1)
    bx_chunk_reset(chunk)
    chunk.keys = bx_keys(1, NULL, &key.data, &size, &key.tag, 0)
    if is_word:
        chunk.keys.words = &word
    if (<Kernel>job.kernel).refusal and not (<Kernel>job.kernel).accepted(&chunk.keys):
        refuse_key(job, chunk, 0)
    elif (<Kernel>job.kernel).is_exact:
        bx_identify_rows(chunk)
    if chunk.error:
        job.progress.stop, job.progress.message = chunk.error, chunk.message
    elif (<Kernel>job.kernel).run(&chunk.keys, &task):
        job.progress.reached = 1
    else:
        job.progress.stop = NO_ROOM
    return_workspace(space)
