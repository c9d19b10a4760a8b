"""The deletable filter's kernel: a bit array, and a flag for each region with a collision."""

from libc.stdint cimport UINT64_MAX, uint8_t, uint64_t

from bloomx._core cimport BitArray
from bloomx._engine.kernel cimport Op, Task, section_start
from bloomx._engine.probes cimport Probes
from bloomx._primitives cimport BX_MURMUR2_64A, bx_prefetch, bx_scale

cdef enum:
    KEYS_AHEAD = 8


cdef inline uint8_t bit_at(const uint8_t* bits, uint64_t index) noexcept nogil:
    return bits[index >> 3] >> (index & 7) & 1


cdef struct Regions:
    uint8_t* flags
    uint64_t size
    uint64_t reciprocal


cdef inline uint64_t region_of(const Regions* regions, uint64_t position) noexcept nogil:
    cdef uint64_t region = bx_scale(position, regions.reciprocal)  # right, or one too low
    return region + (position - region * regions.size >= regions.size)


cdef class DeletableBits(BitArray):
    """DeletableBits(probes, section, flags, region_bits): all operations but COUNT."""

    cdef Regions regions

    def __init__(self, Probes probes not None, section, flags, uint64_t region_bits):
        if region_bits == 0:
            raise ValueError("a region needs at least one bit")
        BitArray.__init__(self, probes, section)
        cdef uint8_t* start = self.hold(flags, (probes.rule.range - 1) // region_bits // 8 + 1)
        self.regions = Regions(start, region_bits, UINT64_MAX // region_bits)
        self.direct = probes.rule.scheme == BX_MURMUR2_64A

    def flag_common(self, const uint8_t[::1] other):
        """Flag the regions where `other` has one of our bits. The caller holds the write lock."""
        cdef uint64_t at, bit, region, num_bits = self.probes.rule.range
        cdef const uint8_t* theirs = section_start(other, (num_bits + 7) // 8)
        cdef Regions regions = self.regions
        cdef uint8_t common
        with nogil:
            for at in range((num_bits + 7) // 8):
                common = self.cells[at] & theirs[at]
                if common:
                    for bit in range(8 * at, min(8 * at + 8, num_bits)):
                        region = region_of(&regions, bit)
                        regions.flags[region >> 3] |= bit_at(&common, bit & 7) << (region & 7)

    cdef size_t apply(self, Task* task) noexcept nogil:
        cdef size_t i, j, count = task.count, width = self.width
        cdef const uint64_t* slots = task.slots
        cdef uint8_t* bits = self.cells
        cdef Regions regions = self.regions
        cdef uint64_t ahead
        if task.op == Op.COUNT:
            return 0
        for i in range(count):
            if i + KEYS_AHEAD < count:
                for j in range(width):
                    ahead = slots[j * count + i + KEYS_AHEAD]
                    bx_prefetch(bits + (ahead >> 3))
                    bx_prefetch(regions.flags + (bx_scale(ahead, regions.reciprocal) >> 3))
            if task.op == Op.REMOVE:
                task.flags[i] = remove_key(bits, &regions, slots + i, count, width)
            else:
                task.flags[i] = add_key(bits, &regions, slots + i, count, width)
        return count


cdef inline bint add_key(
    uint8_t* bits, const Regions* regions, const uint64_t* slots, size_t stride, size_t width
) noexcept nogil:
    cdef uint8_t was_set, all_set = 1
    cdef uint64_t position, region
    cdef size_t j
    for j in range(width):
        position = slots[j * stride]
        region = region_of(regions, position)
        was_set = bit_at(bits, position)
        all_set &= was_set
        regions.flags[region >> 3] |= was_set << (region & 7)
        bits[position >> 3] |= 1 << (position & 7)
    return not all_set


cdef inline bint remove_key(
    uint8_t* bits, const Regions* regions, const uint64_t* slots, size_t stride, size_t width
) noexcept nogil:
    cdef uint8_t alone, cleared = 0
    cdef uint64_t position
    cdef size_t j
    for j in range(width):
        if not bit_at(bits, slots[j * stride]):
            return False
    for j in range(width):
        position = slots[j * stride]
        alone = bit_at(regions.flags, region_of(regions, position)) ^ 1
        cleared |= alone
        bits[position >> 3] &= ~(alone << (position & 7))
    return cleared
