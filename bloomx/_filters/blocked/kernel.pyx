"""The blocked filter's kernel: one hash and one cache line for each key."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t

from bloomx._engine.cpu cimport BX_BLOCK_ADD, BX_BLOCK_SET, BX_BLOCK_TEST, Target, Tier, kernels
from bloomx._engine.kernel cimport ADD, COUNT, REMOVE, UPDATE, Kernel, Op, Task, section_start
from bloomx._engine.probes cimport Probes
from bloomx._primitives cimport bx_hash_bytes, bx_hash_word, bx_keys, bx_load64


cdef extern from "_engine/src/kernels.h" nogil:
    uint64_t bx_block_slot(uint64_t hash, uint64_t blocks)


@cython.final
cdef class BlockArray(Kernel):
    cdef uint8_t* blocks
    cdef uint64_t block_count
    cdef uint64_t seed
    cdef const Tier* tier

    def __init__(self, uint64_t seed, uint64_t block_count, section):
        if not 0 < block_count <= <uint64_t>0xFFFFFFFF:
            raise ValueError("the number of blocks is out of range")
        Kernel.__init__(self, Probes(seed))
        self.blocks = self.hold(section, 64 * block_count)
        self.block_count = block_count
        self.seed = self.probes.rule.seeds[0]
        self.tier, self.ignores_repeats = kernels(), True
        self.slot_limit, self.slot_grain = block_count << 32, <uint64_t>1 << 32

    cdef void locate(self, const bx_keys* keys, uint64_t* slots) noexcept nogil:
        self.probes.fill(keys, 0, 1, slots)
        self.tier.block_slots(slots, keys.count, self.block_count)

    cdef size_t apply(self, Task* task) noexcept nogil:
        self.tier.block_add(self.blocks, 64 * self.block_count, task.slots, task.count, task.flags)
        return task.count

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        cdef int action = BX_BLOCK_TEST
        if task.op == REMOVE or task.op == COUNT:
            return 0
        if task.op == UPDATE or task.op == ADD:
            action = BX_BLOCK_ADD if task.op == ADD else BX_BLOCK_SET
        cdef Target target = Target(action, self.blocks, 64 * self.block_count, 0, task.flags)
        self.tier.hash_into(keys, &self.probes.rule, 0, 1, task.slots, &target)
        return keys.count

    cdef void scatter(self, const uint64_t* slots, size_t count) noexcept nogil:
        self.tier.block_add(self.blocks, 64 * self.block_count, slots, count, NULL)

    cdef int run_one(self, Op op, const uint8_t* data, size_t size) noexcept nogil:
        cdef uint64_t hashed = (
            bx_hash_word(bx_load64(data), self.seed)
            if size == 8
            else bx_hash_bytes(data, size, self.seed)
        )
        if op == ADD:
            return self.tier.block_add_one(self.blocks, bx_block_slot(hashed, self.block_count))
        return self.tier.block_test_one(self.blocks, bx_block_slot(hashed, self.block_count))


def block_rate(const uint8_t[::1] section):
    """The chance that a random key finds all its bits set in these blocks."""
    cdef const uint8_t* blocks = section_start(section, 64)
    cdef size_t size = section.shape[0] // 64 * 64
    cdef double rate
    if size <= 1 << 18:  # taking the GIL back could cost far more
        return kernels().block_rate(blocks, size)
    with nogil:
        rate = kernels().block_rate(blocks, size)
    return rate
