# The contract between the batch driver and a kind of filter.
#
# A kernel works on memory that its filter owns. To grow, the filter installs a new kernel, or has
# it changed under the write lock. A kernel takes no lock, and can do without allocating.
# Whatever its memory holds, it stays in bounds and its loops end.
from libc.stdint cimport int64_t, uint8_t, uint64_t

from bloomx._engine.probes cimport Probes
from bloomx._primitives cimport bx_keys


cdef enum:
    CHUNK_SLOTS = 8000    # the driver keeps keys.count * width within this
    SPARE_WORDS = 6000    # 6 * BX_CHUNK_KEYS
    SIFT_WORDS = 4000     # 3 * BX_CHUNK_KEYS words, then CHUNK_SLOTS bytes


cpdef enum Op:
    UPDATE      # insert; flags may be left unwritten
    ADD         # insert; flag: the key was certainly new
    REMOVE      # flag: the key was removed
    CONTAINS    # flag: the key may be present. Runs on many threads at once, as COUNT does
    COUNT       # value: a number for each key
    ADD_ABSENT  # as ADD, but a key that is present changes nothing. For kinds whose keys expire


cdef struct Task:
    Op op
    size_t count              # of keys: 1 to BX_CHUNK_KEYS, or to the kernel's group
    uint64_t* slots           # slot j of key i is slots[j * count + i]
    uint8_t* flags            # the answers, each 0 or 1; never NULL
    uint64_t* values          # the answers to COUNT
    const uint64_t* weights   # one for each key, or NULL for all ones
    uint64_t* spare           # SPARE_WORDS for the kernel's own use, but not in apply; after slots
    uint64_t* sift            # SIFT_WORDS for ProbedKernel.run, and not for apply


cdef class Kernel:
    cdef Probes probes
    cdef tuple held  # a section, and those before it
    cdef size_t width  # slots for each key: 1 to BX_MAX_HASHES
    # True (the default) if locate, then apply, gives what run gives for inserts and removals.
    # Other threads may then locate the next keys meanwhile.
    cdef bint locates_ahead
    # Non-zero if UPDATE is just scatter of all slots in any order. Slots are below slot_limit,
    # and threads share them out in ranges that are multiples of slot_grain.
    cdef uint64_t slot_limit
    cdef uint64_t slot_grain
    # True if inserting a key again never changes anything.
    cdef bint ignores_repeats
    # True if rows are to come with the classes of their parts: see _keys/src/identity.h.
    cdef bint is_exact
    # What to tell of a key that is not `accepted`, or NULL if all are.
    cdef const char* refusal
    # True if the driver is to read its filter's `_clock`, and call set_time before any work.
    cdef bint needs_time
    # Non-zero while a kernel of width 1 finds chunks too small for its work: how many keys apply
    # would like at once. It is only a hint, so threads may race to set it.
    cdef size_t group
    # The driver's own: the time that teams of writers have lately gained, or if negative, lost.
    cdef int64_t gained_ns

    # section_start, for memory that is to stay as long as the kernel does.
    cdef uint8_t* hold(self, object section, uint64_t size) except NULL
    # A reading of the clock in the kernel's own unit. It changes nothing.
    cdef int64_t tick_at(self, object reading) except -1
    # This key is next, after the clock has been read: its cells may be fetched. No lock is held.
    cdef void expect(self, const uint8_t* data, size_t size) noexcept nogil
    # Called with the lock, which lookups hold side by side.
    cdef void set_time(self, uint64_t tick, bint for_writing) noexcept nogil
    # How many leading keys it takes. By default its scheme decides.
    cdef size_t accepted(self, const bx_keys* keys) noexcept nogil
    # Keys to slots, without touching the cells. By default the slots are the probes.
    cdef void locate(self, const bx_keys* keys, uint64_t* slots) noexcept nogil
    # Does task.op for each key in order, and returns how many it did. Stopping short means "no
    # room": the driver calls the filter's _make_room, then goes on from that key.
    cdef size_t apply(self, Task* task) noexcept nogil
    # locate, then apply.
    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil
    cdef void scatter(self, const uint64_t* slots, size_t count) noexcept nogil
    # An optional short cut for ADD and CONTAINS of one key: the flag, or -1 to go through run.
    cdef int run_one(self, Op op, const uint8_t* data, size_t size, uint8_t tag) noexcept nogil


# The keys whose flag is 1, without tags. `storage` has 2 * BX_CHUNK_KEYS words, and may be
# where `keys` were kept before.
cdef bx_keys keep_keys(const bx_keys* keys, const uint8_t* flags, uint64_t* storage) noexcept nogil
# The values whose flag is 1, and their number. `kept` has room for `count`, and may be `values`.
cdef size_t keep_values(
    const uint64_t* values, const uint8_t* flags, size_t count, uint64_t* kept
) noexcept nogil
# The start of a section, which may be a read-only map, after a check that it has `size` bytes.
cdef uint8_t* section_start(const uint8_t[::1] section, uint64_t size) except NULL
