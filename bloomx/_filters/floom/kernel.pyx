"""The Floom filter's kernel: a bit array, then a table of the sets of regions that keys touch."""

from libc.stdint cimport uint8_t, uint64_t

from bloomx._core cimport BitArray
from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport Op, Task, keep_keys
from bloomx._engine.probes cimport Probes
from bloomx._primitives cimport BX_MURMUR2_64A, BX_CHUNK_KEYS, bx_keys


cdef extern from "_filters/floom/floom.h" nogil:
    void bx_floom_masks(int, const uint64_t*, size_t, size_t, uint64_t, unsigned, uint64_t*)


MAX_REGIONS = 30


cdef class FloomBits(BitArray):
    """FloomBits(probes, section, table, regions): UPDATE, ADD and CONTAINS."""

    cdef BitArray table
    cdef unsigned regions

    def __init__(self, Probes probes not None, section, table, regions):
        if not 1 <= regions <= MAX_REGIONS:
            raise ValueError(f"regions must be from 1 to {MAX_REGIONS}")
        BitArray.__init__(self, probes, section)
        self.table = BitArray(Probes(0, 1, 1 << regions), table)
        self.regions = regions
        self.direct = probes.rule.scheme == BX_MURMUR2_64A

    cdef void find_masks(self, const uint64_t* slots, size_t count, uint64_t* masks) noexcept nogil:
        bx_floom_masks(
            kernels().tier, slots, count, self.width, self.probes.rule.range, self.regions, masks
        )

    cdef int run_one(self, Op op, const uint8_t* data, size_t size, uint8_t tag) noexcept nogil:
        return 0 if op == Op.CONTAINS and BitArray.run_one(self, op, data, size, tag) == 0 else -1

    cdef size_t apply(self, Task* task) noexcept nogil:
        cdef uint64_t masks[BX_CHUNK_KEYS]
        cdef uint8_t answers[BX_CHUNK_KEYS]
        cdef Task on_table = task[0]
        cdef size_t i
        on_table.slots, on_table.flags = masks, answers
        self.find_masks(task.slots, task.count, masks)
        cdef size_t done = BitArray.apply(self, task)
        self.table.apply(&on_table)
        if task.op == Op.ADD:
            for i in range(task.count):
                task.flags[i] |= answers[i]
        return done

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        cdef size_t done = BitArray.run(self, keys, task)
        if task.op == Op.CONTAINS:
            self.check_table(keys, task)
        return done

    cdef void check_table(self, const bx_keys* keys, Task* task) noexcept nogil:
        """Ask the table about the keys that the bits have passed."""
        cdef uint64_t* masks = task.spare + 2 * BX_CHUNK_KEYS
        cdef uint8_t* answers = <uint8_t*>(masks + BX_CHUNK_KEYS)
        cdef uint8_t* flags = task.flags
        cdef bx_keys passed = keep_keys(keys, flags, task.spare)
        cdef size_t i, at = 0
        cdef uint8_t flag
        if passed.count == 0:
            return
        self.locate(&passed, task.slots)
        self.find_masks(task.slots, passed.count, masks)
        self.table.test(masks, passed.count, answers)
        answers[passed.count] = 0
        for i in range(keys.count):
            flag = flags[i]
            flags[i] = flag & answers[at]
            at += flag
