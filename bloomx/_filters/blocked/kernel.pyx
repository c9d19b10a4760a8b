"""The kernel of the blocked and split-block filters: one block for each key."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t

from bloomx._engine.cpu cimport (
    BX_BLOCK_ADD, BX_BLOCK_LOCATE, BX_BLOCK_SET, BX_BLOCK_TEST, BX_SPLIT_BYTES, BX_WIDE_BYTES,
    BlockKernels, Blocks, bx_slot_unit, kernels,
)
from bloomx._engine.kernel cimport ADD, COUNT, REMOVE, UPDATE, Kernel, Op, Task, section_start
from bloomx._engine.probes cimport Probes
from bloomx._primitives cimport bx_keys


cdef const BlockKernels* kernels_for(size_t block_bytes) except NULL:
    if block_bytes != BX_WIDE_BYTES and block_bytes != BX_SPLIT_BYTES:
        raise ValueError("a block has 32 or 64 bytes")
    return &kernels().wide if block_bytes == BX_WIDE_BYTES else &kernels().split


@cython.final
cdef class BlockArray(Kernel):
    cdef Blocks blocks
    cdef BlockKernels loops

    def __init__(self, uint64_t seed, size_t block_bytes, uint64_t block_count, section):
        self.loops = kernels_for(block_bytes)[0]
        cdef uint64_t units = block_bytes // bx_slot_unit(block_bytes)
        if not 0 < block_count <= <uint64_t>0xFFFFFFFF // units:
            raise ValueError("the number of blocks is out of range")
        Kernel.__init__(self, Probes(seed))
        cdef uint8_t* start = self.hold(section, block_bytes * block_count)
        self.blocks = Blocks(start, block_count, self.probes.rule.seeds[0])
        self.ignores_repeats = True
        self.slot_limit, self.slot_grain = block_count * units << 32, 2 * units << 32

    cdef void locate(self, const bx_keys* keys, uint64_t* slots) noexcept nogil:
        self.loops.run(&self.blocks, BX_BLOCK_LOCATE, keys, slots, NULL)

    cdef size_t apply(self, Task* task) noexcept nogil:
        self.loops.apply(&self.blocks, BX_BLOCK_ADD, task.slots, task.count, task.flags)
        return task.count

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        cdef int action = BX_BLOCK_TEST
        if task.op == REMOVE or task.op == COUNT:
            return 0
        if task.op == UPDATE or task.op == ADD:
            action = BX_BLOCK_ADD if task.op == ADD else BX_BLOCK_SET
        self.loops.run(&self.blocks, action, keys, task.slots, task.flags)
        return keys.count

    cdef void scatter(self, const uint64_t* slots, size_t count) noexcept nogil:
        self.loops.apply(&self.blocks, BX_BLOCK_SET, slots, count, NULL)

    cdef int run_one(self, Op op, const uint8_t* data, size_t size, uint8_t tag) noexcept nogil:
        if op == ADD:
            return self.loops.add_one(&self.blocks, data, size)
        return self.loops.test_one(&self.blocks, data, size)


def block_rate(const uint8_t[::1] section, size_t block_bytes):
    """The chance that a random key finds all its bits set in these blocks."""
    cdef const BlockKernels* loops = kernels_for(block_bytes)
    cdef uint8_t* start = section_start(section, block_bytes)
    cdef Blocks blocks = Blocks(start, section.shape[0] // block_bytes, 0)
    cdef double rate
    if section.shape[0] <= 1 << 18:  # taking the GIL back could cost far more
        return loops.rate(&blocks)
    with nogil:
        rate = loops.rate(&blocks)
    return rate
