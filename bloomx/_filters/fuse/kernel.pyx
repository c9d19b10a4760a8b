# distutils: sources = bloomx/_filters/fuse/fuse.c
"""Plugs the binary fuse table of fuse.h into the driver, and runs its construction."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memset

from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport Kernel, Task
from bloomx._engine.probes cimport Probes
from bloomx._filters.bit_fields cimport packed_size

import numpy as np

from bloomx._memory import allocate


cdef extern from "_filters/fuse/fuse.h" nogil:
    ctypedef struct bx_fuse:
        uint8_t* cells
        uint64_t segment_length
        uint64_t start_cells
        uint64_t salt
        unsigned width
        int tier

    ctypedef struct bx_peeling:
        uint8_t* loads
        uint64_t* xors
        uint64_t* order
        size_t peeled

    uint64_t bx_fuse_key(uint64_t hash, uint64_t salt)
    void bx_fuse_test(const bx_fuse*, const uint64_t*, size_t, uint8_t*)
    bint bx_fuse_enter(const bx_fuse*, bx_peeling*, const uint64_t*, size_t)
    void bx_fuse_peel(const bx_fuse*, bx_peeling*, uint64_t, uint64_t)
    void bx_fuse_assign(const bx_fuse*, const bx_peeling*, size_t, size_t)


cdef size_t PIECE = 1 << 18  # keys or cells between two looks for Ctrl-C


def distinct_keys(const uint64_t[::1] hashes, uint64_t salt, room):
    """The salted hashes in order and without repeats, at the front of the array `room`.

    Order lets the later passes sweep through memory. One sort of them all would not hear
    Ctrl-C, so they are first dealt into buckets by their top bits.
    """
    cdef uint64_t[::1] keys = room
    cdef size_t count = min(hashes.shape[0], keys.shape[0]), piece, i, bucket, kept = 0, start = 0
    cdef unsigned shift = 63 - min((<object>(count // PIECE)).bit_length(), 16)
    cdef size_t buckets = <size_t>1 << (63 - shift), pieces = (count + PIECE - 1) // PIECE
    cdef uint64_t[::1] ends = np.zeros(buckets + 1, np.uint64)
    cdef uint64_t key
    for piece in range(pieces):
        PyErr_CheckSignals()
        with nogil:
            for i in range(piece * PIECE, min((piece + 1) * PIECE, count)):
                ends[(bx_fuse_key(hashes[i], salt) >> 1 >> shift) + 1] += 1
                keys[i] = 0  # or the first piece to be dealt would have to fault in every page
    for bucket in range(buckets):
        ends[bucket + 1] += ends[bucket]
    for piece in range(pieces):
        PyErr_CheckSignals()
        with nogil:
            for i in range(piece * PIECE, min((piece + 1) * PIECE, count)):
                key = bx_fuse_key(hashes[i], salt)
                keys[ends[key >> 1 >> shift]] = key
                ends[key >> 1 >> shift] += 1
    for bucket in range(buckets):
        PyErr_CheckSignals()
        room[start:ends[bucket]].sort()
        with nogil:
            for i in range(start, ends[bucket]):
                if kept == 0 or keys[i] != keys[kept - 1]:
                    keys[kept] = keys[i]
                    kept += 1
        start = ends[bucket]
    return room[:kept]


cdef class FuseKernel(Kernel):
    cdef bx_fuse table
    cdef uint64_t cell_count, key_count

    def __init__(
        self,
        Probes probes,
        section,
        uint64_t segment_length,
        uint64_t start_segments,
        unsigned width,
        uint64_t salt,
        uint64_t key_count,
    ):
        super().__init__(probes)
        self.cell_count, self.key_count = (start_segments + 2) * segment_length, key_count
        cdef uint8_t* cells = self.hold(section, packed_size(self.cell_count * width))
        cdef uint64_t start_cells = start_segments * segment_length
        self.table = bx_fuse(cells, segment_length, start_cells, salt, width, kernels().tier)

    def solve(self, uint64_t[::1] keys):
        """Fill the zeroed cells for these distinct keys, which are overwritten; False if stuck."""
        cdef size_t count = keys.shape[0], piece, start
        cdef bint fits = True
        if count == 0:
            return True
        cdef uint8_t[::1] loads = allocate(self.cell_count), xors = allocate(8 * self.cell_count)
        cdef bx_peeling peeling = bx_peeling(&loads[0], <uint64_t*>&xors[0], &keys[0], 0)
        cdef size_t pieces = (count + PIECE - 1) // PIECE
        for piece in range(pieces):
            PyErr_CheckSignals()
            start = piece * PIECE
            with nogil:
                fits = bx_fuse_enter(&self.table, &peeling, &keys[start], min(count - start, PIECE))
            if not fits:
                return False
        for piece in range((self.cell_count + PIECE - 1) // PIECE):
            PyErr_CheckSignals()
            start = piece * PIECE
            with nogil:
                bx_fuse_peel(&self.table, &peeling, start, min(start + PIECE, self.cell_count))
        if peeling.peeled < count:
            return False
        for piece in range(pieces):
            PyErr_CheckSignals()
            start = (pieces - 1 - piece) * PIECE
            with nogil:
                bx_fuse_assign(&self.table, &peeling, start, min(start + PIECE, count))
        return True

    cdef size_t apply(self, Task* task) noexcept nogil:
        if self.key_count:
            bx_fuse_test(&self.table, task.slots, task.count, task.flags)
        else:  # cells of zeros would accept every key whose fingerprint is zero
            memset(task.flags, 0, task.count)
        return task.count
