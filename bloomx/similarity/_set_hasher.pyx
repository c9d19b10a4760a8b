"""Hashes lists of token objects in one visit to each.

Tokens lie all over the heap, so gathering them into a batch first would cost more than hashing.
"""

from cpython.list cimport PyList_GET_ITEM
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from bloomx._engine.cpu cimport kernels
from bloomx._keys.objects cimport Key, PySequence_Fast_ITEMS, encode, encode_common
from bloomx._primitives cimport BX_HAS_GIL, bx_hash_bytes, bx_splitmix

import numpy as np


cdef extern from "similarity/src/tokens.h":
    enum:
        BX_GROUP_TOKENS, BX_TOKENS_AHEAD

    void bx_fetch_token(PyObject*)
    uint64_t bx_hash_tokens(int, PyObject**, size_t, size_t, uint64_t, uint64_t*)
    int lowest_bit "__builtin_ctzll"(uint64_t)


cdef class SetHasher:
    """Collects h_0 of the tokens of some sets, until tokens and sets number ``block_size``."""

    cdef uint64_t key_seed
    cdef Py_ssize_t block_size, num_sets
    cdef uint64_t[::1] hashes
    cdef int64_t[::1] offsets

    def __init__(self, uint64_t seed, Py_ssize_t block_size):
        self.key_seed, self.block_size = bx_splitmix(seed, 0), block_size
        self.hashes = np.empty(2 * block_size, np.uint64)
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
            larger = np.empty(start + count, np.uint64)
            larger[:start] = self.hashes.base[:start]
            self.hashes = larger
        for i in range(min(count, BX_TOKENS_AHEAD)):
            bx_fetch_token(PyList_GET_ITEM(tokens, i))
        hash_list(tokens, self.key_seed, &self.hashes[0] + start)
        self.num_sets += 1
        self.offsets[self.num_sets] = start + count
        return start + count + self.num_sets >= self.block_size

    def take(self):
        """The hashes and offsets of the block. The next set starts a new one."""
        cdef Py_ssize_t num_sets = self.num_sets
        self.num_sets = 0
        hashes = self.hashes.base[:self.offsets[num_sets]]
        self.hashes = np.empty(2 * self.block_size, np.uint64)
        return hashes, self.offsets.base[:num_sets + 1].copy()


cdef int hash_list(list tokens, uint64_t seed, uint64_t* out) except -1:
    cdef Py_ssize_t i, size, first = 0, count = len(tokens)
    cdef int tier = kernels().tier
    cdef uint64_t skipped
    cdef Key key
    while first < count:
        size = min(count - first, BX_GROUP_TOKENS)
        skipped = bx_hash_tokens(
            tier, PySequence_Fast_ITEMS(tokens) + first, size, count - first - size, seed,
            out + first,
        )
        while skipped:
            i = first + lowest_bit(skipped)
            skipped &= skipped - 1
            if not encode_common(PyList_GET_ITEM(tokens, i), &key):
                _owner = encode(tokens[i], &key)
                if len(tokens) != count:  # encoding can run any code
                    raise RuntimeError("a list of tokens changed size during the batch")
            out[i] = bx_hash_bytes(key.data, key.size, seed)
        first += size
    return 0
