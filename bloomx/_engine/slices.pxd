# The contract between the driver, which has the lock and the GIL, and the work without them.
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint64_t

from bloomx._engine.kernel cimport ADD, CONTAINS, COUNT, UPDATE, Op
from bloomx._keys.objects cimport Key
from bloomx._primitives cimport BX_ROW, bx_row_family, bx_tag_families


cdef enum:  # why work stopped, besides a chunk's errors
    NO_ROOM = -1
    NO_ACCESS = -2
    NO_TIME = -3
    WANTS_GROUPS = -4


cdef struct Progress:
    size_t reached  # every key before this one is done
    int stop        # 0, or why the key at `reached` is not
    const char* message
    uint64_t families


cdef struct Parcel
cdef struct Workspace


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
    # The rest is set anew for each slice.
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
    return op == UPDATE or op == ADD


cdef inline uint64_t key_family(const Key* key) noexcept nogil:
    return bx_row_family(key.parts) if key.tag == BX_ROW else bx_tag_families(key.tag)


# Both move job.progress on: by some milliseconds' worth of the column, or by one key.
cdef void run_slice(Job* job, size_t threads) noexcept nogil
cdef void run_single(Job* job, const Key* key) noexcept nogil
