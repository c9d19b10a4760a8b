"""Folds the words of the Latin, Greek and Cyrillic scripts letter by letter, from a table."""

cimport cython
from cpython.unicode cimport (
    PyUnicode_4BYTE_KIND, PyUnicode_DATA, PyUnicode_FromKindAndData, PyUnicode_KIND, PyUnicode_READ,
)
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy

import unicodedata


cdef enum:
    LETTERS = 0x530  # of these, only marks combine with what comes before them
    LONGEST_FOLD = 4
    LONGEST_WORD = 128


@cython.final
cdef class Folder:
    """A faster ``fold``, for a function that folds a word and strips it of white space."""

    cdef object fold
    cdef uint32_t folds[LETTERS][LONGEST_FOLD]
    cdef uint8_t sizes[LETTERS]  # 0 for a character that is left to ``fold``

    def __cinit__(self, fold):
        self.fold = fold
        cdef size_t point, i
        for point in range(<size_t>LETTERS):
            # Between two letters, so that a space which it folds to is seen.
            folded = fold(f"x{chr(point)}x").removeprefix("x").removesuffix("x")
            is_plain = not unicodedata.category(chr(point)).startswith("M")
            if is_plain and len(folded) <= LONGEST_FOLD and folded == folded.strip():
                self.sizes[point] = len(folded)
                for i in range(self.sizes[point]):
                    self.folds[point][i] = ord(folded[i])

    def folded(self, word):
        if type(word) is not str or len(<str>word) > LONGEST_WORD:
            return self.fold(word)
        cdef uint32_t out[LONGEST_WORD * LONGEST_FOLD]
        cdef void* data = PyUnicode_DATA(word)
        cdef int kind = PyUnicode_KIND(word)
        cdef Py_ssize_t i, size = 0, length = len(<str>word)
        cdef uint32_t point, changes = 0
        for i in range(length):
            point = PyUnicode_READ(kind, data, i)
            if point >= LETTERS or not self.sizes[point]:
                return self.fold(word)
            memcpy(out + size, self.folds[point], 4 * LONGEST_FOLD)
            size += self.sizes[point]
            changes |= point ^ self.folds[point][0]
        if not changes and size == length:
            return word
        return PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, out, size)
