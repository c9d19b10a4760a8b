# distutils: sources = bloomx/_engine/src/team.c
"""One slice of a batch, without the GIL: in chunks, on one thread or by a team.

Lookups share out the keys. Writers cannot, or they would need atomics. So they hash parcels of
keys side by side, and each parcel is then applied in order: by one thread, or for a plain update
by all, each in its own zone of the filter.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free, malloc

from bloomx._engine.chunks cimport (
    pays_to_remember, read_chunk, return_workspace, run_chunk, take_workspace,
)
from bloomx._engine.cpu cimport kernels
from bloomx._engine.job cimport (
    MAX_WRITERS, NO_ROOM, NO_TIME, PARCEL_SLOTS, WANTS_GROUPS, Parcel, Progress, Workspace, task_at,
    writes,
)
from bloomx._engine.kernel cimport CHUNK_SLOTS, UPDATE, Kernel, Task
from bloomx._keys.chunk cimport BX_MEMORY_ERROR
from bloomx._keys.columns cimport Column
from bloomx._primitives cimport BX_CHUNK_KEYS, bx_keys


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


cdef enum:
    SLOTS_PER_THREAD = 100_000  # less work than this does not pay for starting a thread
    CHUNKS_PER_CLAIM = 4
    NS_PER_THREAD = 250_000  # nor does less time
    SAMPLE_NS = 40_000  # of work alone, to compare a team with
    TRIAL_NS = 3_000_000  # for a team that has yet to gain; also the most gain that is remembered
    LOSS_NS = 500_000  # is forgiven
    PATIENCE = 40  # so many times a further loss is worked off alone
    QUICK_CHUNKS = 8
    QUICK_CHUNK_NS = 20_000


cdef void work_alone(Job* job) noexcept nogil:
    cdef int64_t now, before = 0, stride = 1, _
    while True:
        for _ in range(stride):
            run_chunk(job, job.spaces[0], job.end, &job.progress)
            if job.progress.reached == job.end or job.progress.stop:
                return
        now = bx_now_ns()
        if now >= job.deadline:
            return
        # A look at the clock costs a few hundredths of the fastest chunk.
        stride, before = QUICK_CHUNKS if now - before < stride * QUICK_CHUNK_NS else 1, now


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
            if space.progress.reached < end and bx_now_ns() >= job.deadline + 4 * job.slice_ns:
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
    parcel.start, parcel.progress, parcel.chunk_count = start, Progress(start, 0, NULL), 0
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
    if zone == 0:
        job.progress = parcel.progress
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
        job.spaces[i].progress = Progress(0, 0, NULL)
    bx_team_run(look_up_together, job, members)
    job.progress.reached = min(job.unclaimed, job.end)
    for i in range(members):
        own = &job.spaces[i].progress
        if own.stop and own.reached < job.progress.reached:
            job.progress.reached, job.progress.stop = own.reached, own.stop
            job.progress.message = own.message


cdef void work_as_pays(Job* job, size_t members) noexcept nogil:
    """With a team, if that is faster than a sample of work alone.

    For writers it need not be: passing a slot to another core can cost more than hashing its key,
    and all wait for a member whose core is busy. The machine decides that, so it is measured.
    """
    cdef int64_t start = bx_now_ns(), deadline = job.deadline, now, gain
    cdef size_t first = job.progress.reached
    cdef bint is_writer = writes(job.op)
    cdef int64_t* gained = &(<Kernel>job.kernel).gained_ns
    if is_writer and gained[0] < -LOSS_NS:
        work_alone(job)
        gained[0] += (bx_now_ns() - start) // PATIENCE
        return
    job.deadline = start + SAMPLE_NS
    work_alone(job)
    job.deadline, now = deadline, bx_now_ns()
    if job.progress.stop or job.progress.reached == job.end or now >= deadline:
        return
    cdef double pace = <double>(now - start) / max(job.progress.reached - first, <size_t>1)
    first = job.progress.reached
    members = min(members, <size_t>(pace * (job.end - first) / NS_PER_THREAD))
    if members < 2:
        work_alone(job)
        return
    if is_writer and gained[0] <= 0:
        job.deadline = min(deadline, now + TRIAL_NS)
    work_together(job, members)
    if is_writer:
        if job.op != UPDATE:  # it gains little at best, and the sample starts with cold caches
            pace *= 0.85
        gain = <int64_t>(pace * (job.progress.reached - first)) - (bx_now_ns() - now)
        gained[0] = max(min(gained[0] + gain, <int64_t>TRIAL_NS), -3 * LOSS_NS)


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
        job.deadline = bx_now_ns() + job.slice_ns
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
        work_as_pays(job, members)
    elif members and group:
        work_on_group(job, group)
    elif members:
        work_alone(job)
    else:
        job.progress.stop, job.progress.message = BX_MEMORY_ERROR, "no memory for a batch"
    for i in range(members):
        return_workspace(job.spaces[i])
