# distutils: sources = bloomx/_engine/src/team.c
"""One slice of a batch, without the GIL: in chunks, on one thread or by a team.

Lookups share out the keys. Writers cannot, or they would need atomics. So they hash parcels of
keys side by side, and each parcel is then applied in order: by one thread, or for a plain update
by all, each in its own zone of the filter.
"""

from libc.stdint cimport uint16_t, uint32_t
from libc.stdlib cimport calloc, free, malloc

from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport CHUNK_SLOTS, SIFT_WORDS, SPARE_WORDS, Kernel, Task
from bloomx._keys.chunk cimport (
    BX_MEMORY_ERROR, BX_TYPE_ERROR, bx_chunk, bx_chunk_families, bx_chunk_free, bx_chunk_init,
    bx_chunk_limit, bx_chunk_reset, bx_chunk_trim, bx_fail,
)
from bloomx._keys.columns cimport Column
from bloomx._primitives cimport BX_CHUNK_KEYS, bx_keys, bx_load64


cdef extern from "_engine/src/team.h" nogil:
    enum:
        BX_MAX_THREADS

    void bx_team_run(void (*work)(void*, size_t) noexcept nogil, void* job, size_t members)
    void bx_pipeline_run(
        int (*produce)(void*, size_t, size_t) noexcept nogil,
        int (*consume)(void*, size_t, size_t, size_t) noexcept nogil,
        void* job,
        size_t members,
        size_t zones,
        size_t depth,
    )


cdef extern from "_engine/src/sync.h" nogil:
    int64_t bx_now_ns()
    size_t BX_ADD(size_t* at, size_t value)
    Workspace* BX_SWAP(Workspace** at, Workspace* value)


cdef extern from "_engine/src/memo.h" nogil:
    enum:
        BX_KNOWN

    bint bx_recall(const uint8_t* memo, const uint32_t* codes, size_t count, uint8_t* flags)
    size_t bx_first_places(uint8_t* memo, const uint32_t* codes, size_t count, uint32_t* places)


cdef enum:
    SLICE_NS = 25_000_000
    SLOTS_PER_THREAD = 100_000  # less work than this does not pay for starting a thread
    CHUNK_BYTES = 4_000_000     # so that long keys too leave time for Ctrl-C
    CHUNKS_PER_CLAIM = 4
    MAX_WRITERS = 8             # each reads every slot, so more would gain little
    PARCEL_SLOTS = 32_000
    MOST_CODES = 1_000_000      # more would hardly repeat within a slice


cdef struct Parcel:
    # Located keys that wait to be applied, as chunks or as zones laid end to end.
    Progress progress
    size_t start
    size_t chunk_count
    uint16_t chunk_sizes[PARCEL_SLOTS]
    size_t zone_starts[MAX_WRITERS + 1]
    uint64_t slots[PARCEL_SLOTS + 8]  # keep_range may write a vector too many


cdef struct Workspace:
    bx_chunk chunk
    Progress progress
    uint64_t slots[CHUNK_SLOTS]
    uint64_t spare[SPARE_WORDS]
    uint64_t sift[SIFT_WORDS]
    uint8_t flags[BX_CHUNK_KEYS]
    uint8_t* memo  # or NULL; it holds only while the lock does


cdef Workspace* idle_workspace = NULL


cdef Workspace* take_workspace() noexcept nogil:
    cdef Workspace* space = BX_SWAP(&idle_workspace, NULL)
    if space == NULL:
        space = <Workspace*>malloc(sizeof(Workspace))
        if space and not bx_chunk_init(&space.chunk, BX_CHUNK_KEYS):
            free(space)
            return NULL
    if space:
        space.chunk.tier, space.memo = kernels().tier, NULL
    return space


cdef void return_workspace(Workspace* space) noexcept nogil:
    bx_chunk_trim(&space.chunk)
    free(space.memo)
    space = BX_SWAP(&idle_workspace, space)
    if space:
        bx_chunk_free(&space.chunk)
        free(space)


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
    bx_chunk_reset(chunk)
    (<Column>job.column).read(progress.reached, min(job.chunk_keys, end - progress.reached), chunk)
    admit_keys(job, chunk, progress)
    progress.reached += chunk.keys.count
    return &chunk.keys


cdef inline void admit_keys(const Job* job, bx_chunk* chunk, Progress* progress) noexcept nogil:
    cdef size_t accepted
    bx_chunk_limit(chunk, CHUNK_BYTES)
    if (<Kernel>job.kernel).refuses_keys:
        accepted = (<Kernel>job.kernel).probes.accepted(&chunk.keys)
        if accepted < chunk.keys.count:
            refuse_key(chunk, accepted)
    progress.stop, progress.message = chunk.error, chunk.message
    progress.families |= bx_chunk_families(chunk)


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
        elif job.op == ADD:  # a repeat is never new
            for i in range(done):
                flags[places[i]] = answers[i]
    progress.reached += count
    return True


cdef bint pays_to_remember(const Job* job) noexcept nogil:
    cdef size_t codes = (<Column>job.column).code_count
    if not 0 < codes <= min((job.end - job.progress.reached) // 2, <size_t>MOST_CODES):
        return False
    return job.op == CONTAINS or (inserts(job.op) and (<Kernel>job.kernel).ignores_repeats)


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


cdef int locate_parcel(void* shared, size_t member, size_t number) noexcept nogil:
    """Read and hash the keys of one parcel. Returns whether further parcels may follow."""
    cdef Job* job = <Job*>shared
    cdef Parcel* parcel = &job.parcels[number % job.parcel_count]
    cdef size_t width = (<Kernel>job.kernel).width
    cdef size_t start = min(job.unclaimed + number * (PARCEL_SLOTS // width), job.end)
    cdef size_t end = min(start + PARCEL_SLOTS // width, job.end)
    # Sorted here, a slot is read by one other core at most. Each member has a parcel to sort from.
    cdef Parcel* unsorted = &job.parcels[job.parcel_count + member] if job.zones > 1 else parcel
    cdef uint64_t* slots = unsorted.slots
    cdef const bx_keys* keys
    cdef bint goes_on = True
    parcel.start, parcel.progress, parcel.chunk_count = start, Progress(start, 0, NULL, 0), 0
    while parcel.progress.reached < end and goes_on:
        keys = read_chunk(job, &job.spaces[member].chunk, end, &parcel.progress)
        if keys.count:
            (<Kernel>job.kernel).locate(keys, slots)
            slots += keys.count * width
            parcel.chunk_sizes[parcel.chunk_count] = keys.count
            parcel.chunk_count += 1
        goes_on = not parcel.progress.stop and bx_now_ns() < job.deadline
    if job.zones > 1:
        sort_into_zones(job, unsorted.slots, slots - <uint64_t*>unsorted.slots, parcel)
    return goes_on and end < job.end


cdef int apply_parcel(void* shared, size_t member, size_t number, size_t zone) noexcept nogil:
    """Apply a parcel, or one zone's share of it. Returns whether further parcels may follow."""
    cdef Job* job = <Job*>shared
    cdef Parcel* parcel = &job.parcels[number % job.parcel_count]
    cdef uint64_t families
    if zone == 0:
        families = job.progress.families
        job.progress = parcel.progress
        job.progress.families |= families
    if job.zones > 1:
        (<Kernel>job.kernel).scatter(
            &parcel.slots[parcel.zone_starts[zone]],
            parcel.zone_starts[zone + 1] - parcel.zone_starts[zone],
        )
        return True
    cdef uint64_t* slots = parcel.slots
    cdef size_t row = parcel.start, done, i
    cdef Task task
    for i in range(parcel.chunk_count):
        task = task_at(job, job.spaces[member], row, parcel.chunk_sizes[i])
        task.slots = slots
        done = (<Kernel>job.kernel).apply(&task)
        row += done
        if done < parcel.chunk_sizes[i]:
            job.progress.reached, job.progress.stop = row, NO_ROOM
            return False
        if (<Kernel>job.kernel).group:
            job.progress.reached, job.progress.stop = row, WANTS_GROUPS
            return False
        slots += done * (<Kernel>job.kernel).width
    return True


cdef void sort_into_zones(
    const Job* job, const uint64_t* slots, size_t count, Parcel* parcel
) noexcept nogil:
    """Each zone has a range of the filter to itself, so that none needs atomics."""
    cdef uint64_t grain = (<Kernel>job.kernel).slot_grain
    cdef uint64_t grains = ((<Kernel>job.kernel).slot_limit - 1) // grain + 1, low, high = 0
    cdef size_t zone, at = 0
    for zone in range(job.zones):
        low, high = high, grains * (zone + 1) // job.zones * grain
        parcel.zone_starts[zone] = at
        at += kernels().keep_range(slots, count, low, high, &parcel.slots[at])
    parcel.zone_starts[job.zones] = at


cdef void work_together(Job* job, size_t members) noexcept nogil:
    cdef Progress* own
    cdef size_t i
    job.unclaimed = job.progress.reached
    if writes(job.op):
        # Work whose result depends on the order of the keys has a single zone.
        job.zones = members if job.op == UPDATE and (<Kernel>job.kernel).slot_limit else 1
        job.parcel_count = 2 * members
        job.parcels = <Parcel*>malloc((job.parcel_count + members) * sizeof(Parcel))
        if job.parcels:
            bx_pipeline_run(locate_parcel, apply_parcel, job, members, job.zones, job.parcel_count)
        else:
            work_alone(job)
        free(job.parcels)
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
        threads = min(threads, <size_t>MAX_WRITERS) if (<Kernel>job.kernel).locates_ahead else 1
    return max(<size_t>1, min(threads, slots // SLOTS_PER_THREAD))


cdef void run_slice(Job* job, size_t threads) noexcept nogil:
    cdef Workspace* spaces[BX_MAX_THREADS]
    job.spaces = spaces
    job.chunk_keys = min(<size_t>BX_CHUNK_KEYS, CHUNK_SLOTS // (<Kernel>job.kernel).width)
    job.deadline = 0
    if job.end - job.progress.reached > min(job.chunk_keys, <size_t>100):
        job.deadline = bx_now_ns() + SLICE_NS
    cdef size_t group = (<Kernel>job.kernel).group
    cdef bint remembers = not group and pays_to_remember(job)
    cdef size_t wanted = 1, members = 0, i
    if not group and not (remembers and writes(job.op)):
        wanted = team_size(job, threads)
    while members < wanted:
        job.spaces[members] = take_workspace()
        if job.spaces[members] == NULL:
            break
        if remembers:
            job.spaces[members].memo = <uint8_t*>calloc((<Column>job.column).code_count, 1)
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


cdef void run_single(Job* job, const Key* key) noexcept nogil:
    cdef Workspace* space = take_workspace()
    if space == NULL:
        job.progress.stop, job.progress.message = BX_MEMORY_ERROR, "no memory for a key"
        return
    cdef uint64_t size = key.size, word = bx_load64(key.data) if size == 8 else 0
    cdef bx_keys keys
    keys.count, keys.data, keys.sizes, keys.tags = 1, &key.data, &size, &key.tag
    keys.words, keys.packed_size = &word if size == 8 else NULL, 0
    cdef Task task = task_at(job, space, 0, 1)
    if (<Kernel>job.kernel).refuses_keys and not (<Kernel>job.kernel).probes.accepted(&keys):
        refuse_key(&space.chunk, 0)
        job.progress.stop, job.progress.message = space.chunk.error, space.chunk.message
    elif (<Kernel>job.kernel).run(&keys, &task):
        job.progress.reached, job.progress.families = 1, key_family(key)
    else:
        job.progress.stop = NO_ROOM
    return_workspace(space)
