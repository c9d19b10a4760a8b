# distutils: sources = bloomx/_filters/ribbon/lookup.c bloomx/_filters/ribbon/solve.c
"""Plugs the levels of ribbon.h into the driver, and runs the loops of their construction."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t

from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport Kernel, Op, Task
from bloomx._engine.probes cimport Probes
from bloomx._primitives cimport bx_hash_bytes, bx_key_data, bx_key_size, bx_keys

import numpy as np


cdef extern from "_filters/ribbon/ribbon.h" nogil:
    enum:
        BX_RIBBON_BUCKET, BX_RIBBON_MOST_BLOCKS, BX_RIBBON_SCRATCH_WORDS, BX_RIBBON_SPARE_WORDS

    const uint8_t BX_RIBBON_CUTS[4]

    ctypedef struct bx_ribbon_level:
        uint8_t* codes
        uint64_t* words
        uint64_t shards, blocks, width, split, stage

    uint64_t bx_ribbon_name(uint64_t hash)
    uint64_t bx_ribbon_second_hash(const uint8_t* data, size_t size, uint64_t seed)
    uint64_t bx_ribbon_stage_name(uint64_t hash, uint64_t second, uint64_t stage)
    void bx_ribbon_test(const bx_ribbon_level*, size_t, const uint64_t*, size_t, uint8_t*, int)
    void bx_ribbon_contains(
        const bx_ribbon_level*, size_t, const bx_keys*, uint64_t, const uint64_t*, uint8_t*, int
    )
    size_t bx_ribbon_solve(
        const bx_ribbon_level*, const uint64_t*, size_t, uint64_t*, uint64_t*, int
    )


cdef enum:
    _MAX_LEVELS = 128

MAX_LEVELS, MOST_BLOCKS, SPARE_WORDS = _MAX_LEVELS, BX_RIBBON_MOST_BLOCKS, BX_RIBBON_SPARE_WORDS


@cython.final
cdef class RibbonKernel(Kernel):
    """Each level has two sections, its codes and its words."""

    cdef bx_ribbon_level levels[_MAX_LEVELS]
    cdef size_t level_count
    cdef int tier

    def __init__(self, Probes probes, levels, sections):
        if self.probes is not None or len(levels) > _MAX_LEVELS:
            raise ValueError(f"a kernel is set up once, with up to {_MAX_LEVELS} levels")
        super().__init__(probes)
        self.locates_ahead, self.tier = False, kernels().tier
        for i, level in enumerate(levels):
            level.check()
            code_bits, word_bits = level.section_bits
            self.levels[i] = bx_ribbon_level(
                self.hold(sections[2 * i], (code_bits + 7) // 8),
                <uint64_t*>self.hold(sections[2 * i + 1], word_bits // 8),
                level.shards, level.blocks, level.width, level.split, level.stage,
            )
            self.level_count += 1

    def solve(self, const uint64_t[::1] entries):
        """Fill the shards of its only level that these ascend through. Returns the bumped ones."""
        cdef size_t count = entries.shape[0], i
        cdef bint ascends = True
        if count == 0:
            return np.empty(0, np.uint64)
        cdef uint64_t[::1] bumped = np.empty(count, np.uint64)
        cdef uint64_t[::1] scratch = np.empty(BX_RIBBON_SCRATCH_WORDS, np.uint64)
        with nogil:
            for i in range(1, count):  # a temporary file may have been damaged
                ascends &= entries[i - 1] < entries[i]
            if ascends and self.level_count == 1:
                count = bx_ribbon_solve(
                    self.levels, &entries[0], count, &bumped[0], &scratch[0], self.tier
                )
        if not ascends or self.level_count != 1:
            raise ValueError("one level is solved at a time, for entries that ascend")
        return bumped.base[:count].copy()

    def passes(self, const uint64_t[::1] names):
        """Whether each name passes its levels, which are one stage."""
        found = np.zeros(names.shape[0], np.bool_)
        cdef uint8_t[::1] flags = found.view(np.uint8)
        if names.shape[0] and self.level_count:
            with nogil:
                bx_ribbon_test(
                    self.levels, self.level_count, &names[0], names.shape[0], &flags[0], self.tier
                )
        return found

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        if task.op != Op.CONTAINS:
            return 0
        self.locate(keys, task.slots)
        self.test(keys, task.slots, task.flags)
        return keys.count

    cdef int run_one(self, Op op, const uint8_t* data, size_t size, uint8_t tag) noexcept nogil:
        cdef uint64_t length = size, hash = bx_hash_bytes(data, size, self.probes.rule.seeds[0])
        cdef bx_keys key = bx_keys(1, NULL, &data, &length, NULL, 0)
        cdef uint8_t found
        if op != Op.CONTAINS:
            return -1
        self.test(&key, &hash, &found)
        return found

    cdef inline void test(
        self, const bx_keys* keys, const uint64_t* hashes, uint8_t* found
    ) noexcept nogil:
        bx_ribbon_contains(
            self.levels, self.level_count, keys, self.probes.rule.seed, hashes, found, self.tier
        )


@cython.final
cdef class NameKernel(Kernel):
    """COUNT gives each key's name in the first stage."""

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        cdef size_t i
        self.locate(keys, task.slots)
        for i in range(keys.count):
            task.values[i] = bx_ribbon_name(task.slots[i])
        return keys.count


@cython.final
cdef class SecondHashKernel(Kernel):
    """COUNT gives each key's second hash."""

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        cdef size_t i
        for i in range(keys.count):
            task.values[i] = bx_ribbon_second_hash(
                bx_key_data(keys, i), bx_key_size(keys, i), self.probes.rule.seed
            )
        return keys.count


def stage_names(const uint64_t[:, ::1] rows, uint64_t stage):
    """The names in a later stage, of rows that start with the first name and the second hash."""
    cdef uint64_t[::1] names = np.empty(rows.shape[0], np.uint64)
    cdef Py_ssize_t i
    if rows.shape[1] < 2:
        raise ValueError("a row needs both hashes")
    with nogil:
        for i in range(rows.shape[0]):
            names[i] = bx_ribbon_stage_name(rows[i, 0], rows[i, 1], stage)
    return names.base


def bumped_starts(const uint8_t[::1] codes, uint64_t blocks, uint64_t first, uint64_t end):
    """How many starts in these buckets are bumped, if a shard has so many blocks."""
    cdef uint64_t slots = 64 * blocks, total = 0, bucket, within
    if blocks == 0 or end > 4 * <uint64_t>codes.shape[0]:
        raise ValueError("the buckets lie outside the level")
    with nogil:
        within = first * BX_RIBBON_BUCKET % slots
        for bucket in range(first, end):
            total += min(
                <uint64_t>BX_RIBBON_CUTS[codes[bucket // 4] >> 2 * (bucket % 4) & 3],
                slots - 63 - within,
            )
            within = within + BX_RIBBON_BUCKET if within + BX_RIBBON_BUCKET < slots else 0
    return total
