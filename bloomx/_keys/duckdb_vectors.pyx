"""Reads the vectors that DuckDB passes to an Arrow function, and answers them.

A vector has only 2,048 rows, so each line of Python here would show in a query's time.

Vectors do not say what DuckDB declares them to be: a UUID comes as text or as a number. A query
can pass ``typeof`` along, but text in every row costs as much as the lookup does. So each type's
name is exchanged for a number while the query is planned.
"""

cimport cython
from cpython.pythread cimport PyThread_get_thread_ident

from bloomx._keys.columns cimport Column

import itertools

import numpy as np

from bloomx._keys.arrow_data import import_only_chunk
from bloomx._keys.arrow_types import decoder
from bloomx._keys.duckdb_type_names import parse_type
from bloomx._keys.duckdb_types import as_declared, is_faithful

FAITHFUL = 0  # the number of every type that its vectors describe in full


@cython.final
@cython.internal
cdef class Answers:
    """Flags, and a pyarrow table over them, which DuckDB takes faster than it does an array."""

    cdef object flags, table
    cdef Py_ssize_t length

    def __cinit__(self, Py_ssize_t length):
        import pyarrow as pa

        self.flags, self.length = np.empty(length, np.bool_), length
        column = pa.Array.from_buffers(pa.uint8(), length, [None, pa.py_buffer(self.flags)])
        self.table = pa.Table.from_arrays([column], ["found"])


@cython.final
@cython.binding(True)  # DuckDB inspects the methods
cdef class VectorLookup:
    """Takes vectors to a ``contains_many``, from any number of threads."""

    cdef object contains_many
    cdef object unused_numbers
    cdef dict numbers   # by the type's name
    cdef dict declared  # by its number
    cdef dict decoders  # by the Arrow type too, as that follows the connection's settings
    cdef dict answers   # by thread

    def __cinit__(self):
        self.unused_numbers = itertools.count(FAITHFUL + 1)
        self.numbers, self.declared, self.decoders, self.answers = {}, {}, {}, {}

    def ask(self, contains_many, /):
        """Use this from now on. None lets go of the last one."""
        self.contains_many, self.answers = contains_many, {}

    def number_of(self, type_name):
        if type_name not in self.numbers:
            declared = parse_type(type_name)
            number = FAITHFUL if is_faithful(declared) else next(self.unused_numbers)
            self.declared[number] = declared
            self.numbers[type_name] = number
        return self.numbers[type_name]

    def find(self, *vectors):
        """The keys come first. Unless their type is faithful, a second vector has its number."""
        cdef Column keys = self.read(vectors[0], vectors[1][0].as_py() if vectors[1:] else FAITHFUL)
        # A thread may use its own again, as DuckDB copies the bytes to cast them to BOOLEAN.
        thread = PyThread_get_thread_ident()
        cdef Answers answers = self.answers.get(thread)
        if answers is None or answers.length != keys.length:
            answers = self.answers[thread] = Answers(keys.length)
        if (contains_many := self.contains_many) is None:
            raise ValueError("the connection is gone: keep it until its results have been read")
        contains_many(keys, out=answers.flags, threads=1)
        return answers.table

    cdef Column read(self, vector, number):
        field, array = import_only_chunk(vector.__arrow_c_stream__())
        if (decode := self.decoders.get((field, number))) is None:
            restored = field if number == FAITHFUL else as_declared(field, self.declared[number])
            decode = self.decoders[field, number] = decoder(restored)
        return decode(array)
