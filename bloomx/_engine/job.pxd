# The contract between the driver, which has the lock and the GIL, and the work without them.
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from bloomx._engine.kernel cimport (
    ADD, ADD_ABSENT, CHUNK_SLOTS, CONTAINS, COUNT, SIFT_WORDS, SPARE_WORDS, UPDATE, Op, Task,
)
from bloomx._keys.chunk cimport bx_chunk, bx_types
from bloomx._primitives cimport BX_CHUNK_KEYS


cdef enum:  # why work stopped, besides a chunk's errors
    NO_ROOM = -1
    NO_ACCESS = -2
    NO_TIME = -3
    WANTS_GROUPS = -4
    NO_FILE_LOCK = -5  # file_error says why


cdef enum:
    MAX_WRITERS = 8  # each parcel is sorted once for each, so more would gain little
    PARCEL_SLOTS = 32_000


cdef struct Progress:
    size_t reached  # every key before this one is done
    int stop        # 0, or why the key at `reached` is not
    const char* message


cdef struct Seen:
    # The keys that a job has read. Its threads add to this side by side.
    bx_types types
    uint32_t shingling  # the latest, or 0


cdef struct Parcel:
    # Located keys that wait to be applied, as chunks or as zones laid end to end.
    Progress progress
    size_t start
    size_t chunk_count
    uint16_t chunk_sizes[PARCEL_SLOTS]
    size_t zone_starts[MAX_WRITERS + 1]
    uint64_t slots[PARCEL_SLOTS + 8]  # keep_range may write a vector too many


cdef struct Workspace:
    uint64_t slots[CHUNK_SLOTS]  # first, so that these start on cache lines
    uint64_t spare[SPARE_WORDS]
    uint64_t sift[SIFT_WORDS]
    bx_chunk chunk
    Progress progress
    uint8_t flags[BX_CHUNK_KEYS]
    uint8_t* memo  # or NULL; it holds only while the lock does


cdef struct Job:
    # The work on one column. The arrays are indexed by its rows, and any may be NULL.
    PyObject* kernel
    PyObject* column
    Op op
    size_t end
    uint8_t* flags
    uint64_t* values
    const uint64_t* weights
    Progress progress
    Seen* seen  # NULL if there is nothing to learn
    bint has_new_types  # which went in, and which its filter has yet to record
    int64_t waiting_since  # for a shared file, or 0
    # The rest is set anew for each slice.
    uint64_t tick  # for a kernel that needs the time, or else 0
    int file_error
    int64_t slice_ns
    size_t chunk_keys
    int64_t deadline
    size_t unclaimed  # the first key that no member of a team has taken
    Parcel* parcels
    size_t parcel_count
    size_t zones
    Workspace** spaces  # one for each member


cdef inline bint writes(Op op) noexcept nogil:
    return op != CONTAINS and op != COUNT


cdef inline bint inserts(Op op) noexcept nogil:
    return op == UPDATE or op == ADD or op == ADD_ABSENT


cdef inline Task task_at(const Job* job, Workspace* space, size_t row, size_t count) noexcept nogil:
    cdef Task task
    task.op, task.count = job.op, count
    task.slots, task.spare, task.sift = space.slots, space.spare, space.sift
    task.flags = job.flags + row if job.flags else <uint8_t*>space.flags
    task.values = job.values + row if job.values else NULL
    task.weights = job.weights + row if job.weights else NULL
    return task
