# distutils: sources = bloomx/similarity/src/bands.c
"""Finds candidates in band tables. similarity/src/bands.h has the layout."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from bloomx._engine.cpu cimport kernels
from bloomx._primitives cimport bx_splitmix

import numpy as np


cdef extern from "similarity/src/bands.h" nogil:
    ctypedef struct bx_bands:
        const uint8_t* rows
        size_t count, row_bytes, num_bands, band_bits, component_bits
        bint skips_blanks
        uint64_t seed
        const uint32_t* links
        const uint32_t* heads
        size_t num_buckets

    ctypedef struct bx_candidate:
        pass

    ctypedef struct bx_candidates:
        bx_candidate* items
        size_t count, room
        bint out_of_memory

    void bx_link_rows(const bx_bands*, size_t, size_t, uint32_t*, uint32_t*)
    void bx_find_candidates(int, const bx_bands*, const uint8_t*, int64_t, int64_t, bx_candidates*)


cdef int require(bint shapes_agree) except -1:
    if not shapes_agree:
        raise ValueError("the arrays of a band table do not agree in shape")
    return 0


cdef object take_candidates(bx_candidates* found):
    cdef int64_t[:, ::1] out
    try:
        if found.out_of_memory:
            raise MemoryError("no memory for the candidate pairs: try a higher threshold")
        out = triples = np.empty((found.count, 3), np.int64)
        if found.count:
            memcpy(&out[0, 0], found.items, found.count * sizeof(bx_candidate))
        return triples
    finally:
        free(found.items)


cdef class BandTable:
    """Rows of bytes and their chains. Searches give rows of (query, row, equal components)."""

    cdef bx_bands bands
    cdef const uint8_t[:, ::1] rows
    cdef const uint32_t[:, ::1] links, heads

    def __init__(
        self,
        const uint8_t[:, ::1] rows not None,
        const uint32_t[:, ::1] links not None,
        const uint32_t[:, ::1] heads not None,
        *,
        size_t band_bits,
        size_t component_bits,
        bint skips_blanks=False,
        uint64_t seed=0,
    ):
        cdef size_t row_bytes = rows.shape[1], num_bands = links.shape[1]
        require(links.shape[0] == rows.shape[0] and heads.shape[0] == links.shape[1])
        require(heads.shape[1] > 0 and 0 < num_bands * band_bits <= 8 * row_bytes)
        if component_bits == 1:
            require(band_bits <= 64 and row_bytes % 8 == 0)
        else:
            require(component_bits == 32)
            require(band_bits % 32 == 0 and row_bytes % 4 == 0)
        self.rows, self.links, self.heads = rows, links, heads
        cdef bx_bands* bands = &self.bands
        if rows.shape[0]:
            bands.rows, bands.links = &rows[0, 0], &links[0, 0]
        bands.count, bands.row_bytes = rows.shape[0], row_bytes
        bands.num_bands, bands.band_bits = num_bands, band_bits
        bands.component_bits = component_bits
        bands.skips_blanks, bands.seed = skips_blanks, bx_splitmix(seed, 0)
        bands.heads, bands.num_buckets = &heads[0, 0], heads.shape[1]

    def link(self, size_t first, uint32_t[:, ::1] links not None, uint32_t[:, ::1] heads not None):
        """Chain ``len(links)`` rows from ``first`` on into ``heads``, and write their links."""
        cdef size_t count = links.shape[0]
        require(count > 0 and first + count <= self.bands.count)
        require(links.shape[1] == heads.shape[0] == self.heads.shape[0])
        require(heads.shape[1] == self.heads.shape[1])
        with nogil:
            bx_link_rows(&self.bands, first, count, &heads[0, 0], &links[0, 0])

    def query(self, const uint8_t[:, ::1] queries not None, int64_t first, int64_t min_matches):
        """The candidates of the queries, which are numbered from ``first``."""
        require(<size_t>queries.shape[1] == self.bands.row_bytes)
        cdef bx_candidates found = [NULL, 0, 0, False]
        cdef Py_ssize_t i
        with nogil:
            for i in range(queries.shape[0]):
                bx_find_candidates(
                    kernels().tier, &self.bands, &queries[i, 0], first + i, min_matches, &found
                )
        return take_candidates(&found)

    def query_earlier(self, const int64_t[::1] rows not None, int64_t min_matches):
        """The candidates of some of the table's own rows, among the rows before each."""
        cdef bx_candidates found = [NULL, 0, 0, False]
        cdef Py_ssize_t i
        for i in range(rows.shape[0]):
            require(<size_t>rows[i] < self.bands.count)
        with nogil:
            for i in range(rows.shape[0]):
                bx_find_candidates(kernels().tier, &self.bands, NULL, rows[i], min_matches, &found)
        return take_candidates(&found)
