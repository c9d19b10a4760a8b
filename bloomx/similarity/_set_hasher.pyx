"""Hashes lists of token objects in one visit to each.

Tokens lie all over the heap, so gathering them into a batch first would cost more than hashing.
"""

from cpython.list cimport PyList_GET_ITEM
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from bloomx._keys.objects cimport Key, encode, encode_common
from bloomx._primitives cimport BX_HAS_GIL, bx_hash_bytes, bx_prefetch, bx_splitmix

import numpy as np


cdef enum:
    TOKENS_AHEAD = 12


cdef class SetHasher:
    """Collects h_0 of the tokens of some sets, until tokens and sets number ``block_size``."""

    cdef uint64_t key_seed
    cdef Py_ssize_t block_size, num_sets
    cdef uint64_t[::1] hashes
    cdef int64_t[::1] offsets

    def __init__(self, uint64_t seed, Py_ssize_t block_size):
        self.key_seed, self.block_size = bx_splitmix(seed, 0), block_size
        self.hashes = np.empty(block_size, np.uint64)
        self.offsets = np.empty(block_size + 1, np.int64)
        self.offsets[0] = 0

    def add(self, list tokens not None):
        """Add a set, and return whether the block is full."""
        if self.num_sets == self.block_size:
            raise RuntimeError("the block is full")
        if not BX_HAS_GIL:  # then other threads may change the list at any time
            tokens = tokens.copy()
        cdef Py_ssize_t i, count = len(tokens), start = self.offsets[self.num_sets]
        if start + count > self.hashes.shape[0]:
            self.hashes = np.resize(self.hashes, start + count + self.block_size)
        cdef uint64_t* out = &self.hashes[0] + start
        cdef Key key
        for i in range(min(count, TOKENS_AHEAD)):
            fetch(PyList_GET_ITEM(tokens, i))
        for i in range(count):
            if i + TOKENS_AHEAD < count:
                fetch(PyList_GET_ITEM(tokens, i + TOKENS_AHEAD))
            if not encode_common(PyList_GET_ITEM(tokens, i), &key):
                _owner = encode(tokens[i], &key)
                if len(tokens) != count:  # encoding can run any code
                    raise RuntimeError("a list of tokens changed size during the batch")
            out[i] = bx_hash_bytes(key.data, key.size, self.key_seed)
        self.num_sets += 1
        self.offsets[self.num_sets] = start + count
        return start + count + self.num_sets >= self.block_size

    def take(self):
        """The hashes and offsets of the block. The next set starts a new one."""
        cdef Py_ssize_t num_sets = self.num_sets
        self.num_sets = 0
        return np.array(self.hashes[:self.offsets[num_sets]]), np.array(self.offsets[:num_sets + 1])


cdef inline void fetch(PyObject* token) noexcept:
    bx_prefetch(token)
    bx_prefetch(<char*>token + 64)
