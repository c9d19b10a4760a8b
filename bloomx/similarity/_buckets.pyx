# distutils: sources = bloomx/similarity/src/buckets.c
"""Finds the matches, or just the clusters, among sets that share a band. See src/buckets.h."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from bloomx._engine.cpu cimport kernels

import numpy as np

from bloomx._memory import allocate


cdef extern from "similarity/src/buckets.h" nogil:
    ctypedef struct bx_band:
        const uint32_t* members
        const uint32_t* firsts
        uint32_t* skips
        size_t length

    ctypedef struct bx_buckets:
        const bx_band* bands
        size_t num_bands
        const uint32_t* places
        const uint8_t* digests
        size_t digest_bytes, min_matches
        const uint64_t* hashes
        const int64_t* offsets
        const uint32_t* lone
        double threshold

    ctypedef struct bx_pair:
        pass

    ctypedef struct bx_pairs:
        bx_pair* items
        size_t count, room

    bint bx_list_pairs(int, const bx_buckets*, size_t, size_t, bx_pairs*)
    bint bx_join_components(int, const bx_buckets*, size_t, size_t, int64_t*)
    bint bx_claim_matches(int, const bx_buckets*, size_t, size_t, int64_t*)
    void bx_mark_hashes(const uint64_t*, size_t, uint8_t*, uint64_t)
    size_t bx_count_lone(const uint64_t*, size_t, const uint8_t*, uint64_t)


cdef enum:
    STEP = 64  # rows between two looks for Ctrl-C
    MARKED_AT_ONCE = 1 << 20
    SLOTS_FOR_A_HASH = 16

PAIR = np.dtype([("row", np.int64), ("other", np.int64), ("score", np.float64)])


cdef int require_memory(bint has_memory) except -1:
    if not has_memory:
        raise MemoryError("no memory for the pairs: try pairs=False, or a higher threshold")
    return 0


def lone_counts(const uint64_t[::1] hashes not None, const int64_t[::1] offsets not None):
    """For each of a SetKeeper's sets, nearly all of the number of its hashes that no other has."""
    cdef size_t total = hashes.shape[0], done = 0, some, row, count = offsets.shape[0] - 1
    cdef uint64_t slots = SLOTS_FOR_A_HASH * total
    cdef uint8_t[::1] marks = allocate(slots // 4 + 1)
    cdef uint32_t[::1] lone = np.zeros(count, np.uint32)
    while done < total:
        PyErr_CheckSignals()
        some = min(total - done, <size_t>MARKED_AT_ONCE)
        with nogil:
            bx_mark_hashes(&hashes[done], some, &marks[0], slots)
        done += MARKED_AT_ONCE
    for row in range(count):
        PyErr_CheckSignals()
        if offsets[row] < offsets[row + 1]:
            lone[row] = bx_count_lone(
                &hashes[offsets[row]], offsets[row + 1] - offsets[row], &marks[0], slots
            )
    return lone.base


cdef class Buckets:
    """``bands`` has the members and the firsts of each. Every member needs a set that is kept."""

    cdef bx_buckets raw
    cdef size_t count
    cdef object bands, held

    def __cinit__(
        self,
        list bands not None,
        const uint8_t[:, ::1] digests not None,
        sets,
        const uint32_t[::1] lone not None,
        double threshold,
        size_t min_matches,
    ):
        cdef const uint64_t[::1] hashes = sets.hashes
        cdef const int64_t[::1] offsets = sets.offsets
        cdef const uint32_t[::1] members, firsts
        cdef uint8_t[::1] table = allocate(sizeof(bx_band) * len(bands))
        cdef bx_band* band = <bx_band*>&table[0]
        cdef uint32_t[:, ::1] places = np.zeros((digests.shape[0], len(bands)), np.uint32)
        cdef size_t number, place
        self.count, self.bands = digests.shape[0], bands
        self.held = table, places, digests, hashes, offsets, lone
        if not digests.shape[0] == lone.shape[0] == offsets.shape[0] - 1:
            raise ValueError("the arrays of the buckets do not agree in shape")
        for number, (members, firsts) in enumerate(bands):
            if members.shape[0]:
                band[number] = bx_band(&members[0], &firsts[0], NULL, members.shape[0])
            for place in range(band[number].length):
                places[members[place], number] = place + 1
        if hashes.shape[0]:
            self.raw = bx_buckets(
                band, len(bands), &places[0, 0], &digests[0, 0], digests.shape[1], min_matches,
                &hashes[0], &offsets[0], &lone[0], threshold,
            )

    def pairs(self, size_t first, size_t end):
        """The matches of some rows, as records of PAIR. Each match is that of one of its rows."""
        cdef bx_pairs found = [NULL, 0, 0]
        cdef uint8_t[::1] out
        cdef bint has_memory = True
        try:
            with nogil:
                if self.raw.num_bands:
                    has_memory = bx_list_pairs(
                        kernels().tier, &self.raw, first, min(end, self.count), &found
                    )
            require_memory(has_memory)
            out = np.empty(found.count * sizeof(bx_pair), np.uint8)
            if found.count:
                memcpy(&out[0], found.items, out.shape[0])
            return out.base.view(PAIR)
        finally:
            free(found.items)

    def leaders(self, bint by_components):
        """The first row of each row's component, or else the first leader that it matches."""
        cdef int64_t[::1] leaders = np.arange(self.count, dtype=np.int64)
        cdef size_t first = 0, end, row
        cdef bint has_memory
        cdef uint32_t[::1] skips
        if not self.raw.num_bands:
            return leaders.base
        cdef bx_buckets own = self.raw
        cdef uint8_t[::1] table = allocate(sizeof(bx_band) * own.num_bands)
        cdef bx_band* bands = <bx_band*>memcpy(&table[0], own.bands, table.shape[0])
        own.bands = bands
        all_skips = [np.arange(1, len(members) + 2, dtype=np.uint32) for members, _ in self.bands]
        for row, skips in enumerate(all_skips):
            bands[row].skips = &skips[0]
        if not by_components:
            leaders[:] = -1
        while first < self.count:
            PyErr_CheckSignals()
            end = min(first + STEP, self.count)
            with nogil:
                if by_components:
                    has_memory = bx_join_components(kernels().tier, &own, first, end, &leaders[0])
                else:
                    has_memory = bx_claim_matches(kernels().tier, &own, first, end, &leaders[0])
            require_memory(has_memory)
            first = end
        for row in range(self.count):
            leaders[row] = leaders[leaders[row]]
        return leaders.base
