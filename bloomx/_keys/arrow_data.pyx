"""Takes over what Arrow producers export, and releases each piece once, when nothing uses it."""

from typing import NamedTuple

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.errno cimport EINVAL, ENOMEM
from libc.stdint cimport int32_t, int64_t

from bloomx._keys.columns cimport Column, Reader
from bloomx._primitives cimport bx_load32

import numpy as np

cnp.import_array()


cdef extern from "<dlfcn.h>":
    ctypedef struct Dl_info:
        const char* dli_fname

    int dladdr(const void* address, Dl_info* found)


cdef enum:
    MAX_DEPTH = 64

# Far beyond any memory, and small enough that sizes in bytes do not overflow.
cdef int64_t MAX_SLOTS = 2**56
cdef dict DTYPES = {code: np.dtype(code) for code in "i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split()}

Field = NamedTuple(
    "Field",
    [
        ("format", str),
        ("name", str),
        ("extension", str),
        ("extension_metadata", str),
        ("children", tuple),
        ("dictionary", object),
    ],
)
Field.__doc__ = "An Arrow type. Where it has a dictionary, its format is that of the indexes."
cdef object new_tuple = tuple.__new__  # a named tuple's own constructor is slow


def damaged(str problem):
    """The error for data that breaks Arrow's rules."""
    return ValueError(f"the Arrow data is damaged: {problem}")


cdef str text(const char* characters):
    return "" if characters == NULL or not characters[0] else characters.decode("utf-8", "replace")


cdef dict parse_metadata(const char* at):
    if at == NULL:
        return {}
    cdef list items = []
    cdef int32_t size
    cdef int64_t pairs = <int32_t>bx_load32(at)
    at += 4
    for _ in range(2 * pairs):
        size = <int32_t>bx_load32(at)
        if size < 0:
            raise damaged("its metadata has a negative length")
        items.append((at + 4)[:size].decode("utf-8", "replace"))
        at += 4 + <size_t>size
    return dict(zip(items[::2], items[1::2]))


cdef bint is_made_by_polars(const ArrowSchema* schema) except -1:
    """Polars exports the addresses of Objects as plain 8-byte values, also through a wrapper.

    Nothing tells them from real bytes but the library that the callback lies in.
    """
    cdef Dl_info library
    if not dladdr(<void*>schema.release, &library):
        return False
    return "polars" in text(library.dli_fname).rpartition("/")[2]


cdef object parse_field(const ArrowSchema* schema, int depth):
    if schema == NULL or schema.release == NULL or (schema.n_children and not schema.children):
        raise damaged("its schema is incomplete or was already used")
    if depth > MAX_DEPTH:
        raise TypeError("keys cannot be nested: flatten the column")
    cdef str code = text(schema.format)
    if not schema.metadata and not schema.n_children and not schema.dictionary and code != "w:8":
        return new_tuple(Field, (code, text(schema.name), "", "", (), None))
    cdef dict metadata = parse_metadata(schema.metadata)
    if code == "w:8" and is_made_by_polars(schema):
        metadata["ARROW:extension:name"] = "polars.object"
    members = (
        code,
        text(schema.name),
        metadata.get("ARROW:extension:name", ""),
        metadata.get("ARROW:extension:metadata", ""),
        tuple([parse_field(schema.children[i], depth + 1) for i in range(schema.n_children)]),
        parse_field(schema.dictionary, depth + 1) if schema.dictionary else None,
    )
    return new_tuple(Field, members)


cdef void* capsule_content(object capsule, const char* name) except NULL:
    if not PyCapsule_IsValid(capsule, name):
        raise TypeError(f"expected a capsule named {text(name)!r}, not {capsule!r}")
    return PyCapsule_GetPointer(capsule, name)


def import_field(capsule):
    """The type in an ``arrow_schema`` capsule."""
    return parse_field(<ArrowSchema*>capsule_content(capsule, "arrow_schema"), 0)


def import_array(capsule):
    """The contents of an ``arrow_array`` capsule, which is left empty."""
    cdef ArrowArray* source = <ArrowArray*>capsule_content(capsule, "arrow_array")
    if source.release == NULL:
        raise ValueError("the Arrow array was already used")
    cdef Owner owner = Owner.__new__(Owner)
    owner.array = source[0]
    source.release = NULL
    return whole_array(owner, &owner.array)


def import_only_chunk(capsule):
    """The type and the one chunk of a stream that is all in memory.

    Unlike a :class:`Stream`, this keeps the GIL, which would take longer to get back.
    """
    cdef ArrowArrayStream* stream
    cdef ArrowSchema schema
    cdef Owner owner = Owner.__new__(Owner)
    stream = <ArrowArrayStream*>capsule_content(capsule, "arrow_array_stream")
    if stream.release == NULL or stream.get_next(stream, &owner.array):
        owner.array.release = NULL
    if owner.array.release == NULL or stream.get_schema(stream, &schema):
        raise damaged("its stream gives no chunk")
    try:
        return parse_field(&schema, 0), whole_array(owner, &owner.array)
    finally:
        schema.release(&schema)


@cython.final
@cython.internal
cdef class Owner:
    cdef ArrowArray array

    def __dealloc__(self):
        if self.array.release != NULL:
            self.array.release(&self.array)


cdef Array whole_array(object owner, const ArrowArray* raw):
    if raw == NULL:
        raise damaged("it lacks a child or a dictionary")
    if not (0 <= raw.length <= MAX_SLOTS and 0 <= raw.offset <= MAX_SLOTS):
        raise damaged("its length or offset is impossible")
    cdef Array array = Array.__new__(Array)
    array.owner, array.raw, array.offset, array.length = owner, raw, raw.offset, raw.length
    return array


cdef cnp.ndarray view_of(
    Array array, Py_ssize_t buffer, Py_ssize_t start, cnp.npy_intp count, cnp.dtype dtype
):
    """Items of a buffer, as a read-only NumPy array that keeps them alive."""
    cdef const char* data = <const char*>array.address(buffer, count)
    data += start * dtype.itemsize if count else 0
    cdef cnp.ndarray view = cnp.PyArray_SimpleNewFromData(1, &count, dtype.type_num, <void*>data)
    cnp.PyArray_CLEARFLAGS(view, cnp.NPY_ARRAY_WRITEABLE)
    cnp.set_array_base(view, array.owner)
    return view


cdef class Array:
    def __init__(self):
        raise TypeError("arrays come from import_array or a Stream")

    def child(self, Py_ssize_t index, /):
        """A whole child, without regard to this array's offset."""
        cdef bint exists = self.raw.children != NULL and 0 <= index < self.raw.n_children
        return whole_array(self.owner, self.raw.children[index] if exists else NULL)

    def dictionary(self):
        return whole_array(self.owner, self.raw.dictionary)

    def window(self, Py_ssize_t start, Py_ssize_t length, /):
        if start < 0 or length < 0 or start > self.length - length:
            raise damaged("it points outside its values")
        cdef Array part = whole_array(self.owner, self.raw)
        part.offset, part.length = self.offset + start, length
        return part

    cdef const void* address(self, Py_ssize_t buffer, Py_ssize_t size) except NULL:
        if size == 0:  # an empty buffer may be NULL
            return self.raw
        if not (self.raw.buffers and 0 <= buffer < self.raw.n_buffers and self.raw.buffers[buffer]):
            raise damaged("it lacks a buffer")
        return self.raw.buffers[buffer]

    def numbers(self, str dtype, /, *, Py_ssize_t buffer=1, Py_ssize_t extra=0):
        """A view of its slots, and of ``extra`` further ones."""
        return view_of(self, buffer, self.offset, self.length + extra, DTYPES[dtype])

    def bits(self, Py_ssize_t index, /):
        """The bytes of a bitmap. The first slot is bit ``offset % 8`` of them."""
        size = (self.offset % 8 + self.length + 7) // 8 if self.length else 0
        return view_of(self, index, self.offset // 8, size, DTYPES["u1"])

    def validity(self):
        """Like :meth:`bits` for the bitmap of values that are not null; None if all are."""
        if self.raw.null_count and self.raw.n_buffers > 0 and self.raw.buffers:
            return self.bits(0) if self.raw.buffers[0] else None
        return None


@cython.final
cdef class Stream:
    """The chunks in an ``arrow_array_stream`` capsule, which is left empty.

    Producers run without the GIL: they may block, or wait for threads of theirs that need it.
    """

    cdef ArrowArrayStream stream
    cdef readonly object field
    cdef readonly dict metadata

    def __cinit__(self, capsule):
        cdef ArrowArrayStream* source
        cdef ArrowSchema schema
        cdef int status
        source = <ArrowArrayStream*>capsule_content(capsule, "arrow_array_stream")
        if source.release == NULL:
            raise ValueError("the Arrow stream was already used")
        self.stream, schema.release = source[0], NULL
        source.release = NULL
        with nogil:
            status = self.stream.get_schema(&self.stream, &schema)
        self.check(status)
        try:
            self.field, self.metadata = parse_field(&schema, 0), parse_metadata(schema.metadata)
        except BaseException:
            self.release()
            raise
        finally:
            if schema.release != NULL:
                schema.release(&schema)

    def __dealloc__(self):
        self.release()

    def close(self):
        self.release()

    cdef void release(self) noexcept:
        if self.stream.release != NULL:
            with nogil:
                self.stream.release(&self.stream)
            self.stream.release = NULL

    cdef int check(self, int status) except -1:
        if status == 0:
            return 0
        reason = text(self.stream.get_last_error(&self.stream)) or f"error {status}"
        kind = ValueError if status == EINVAL else MemoryError if status == ENOMEM else OSError
        self.release()
        raise kind(f"the Arrow stream failed: {reason}")

    def __iter__(self):
        return self

    def __next__(self):
        if self.stream.release == NULL:
            raise StopIteration
        cdef Owner owner = Owner.__new__(Owner)
        cdef int status
        with nogil:
            status = self.stream.get_next(&self.stream, &owner.array)
        if status:
            owner.array.release = NULL  # after a failure its contents are undefined
        self.check(status)
        if owner.array.release == NULL:
            self.close()
            raise StopIteration
        return whole_array(owner, &owner.array)


@cython.final
cdef class ChunkReader(Reader):
    """A column for each chunk. ``decoder(field, units)`` is asked when the first is wanted."""

    cdef object decoder, field, units, decode

    def __init__(self, decoder, field, units, chunks, Py_ssize_t length, /):
        self.decoder, self.field, self.units = decoder, field, units
        self.columns, self.length = iter(chunks), length

    cdef Column next_column(self):
        cdef Array chunk
        try:
            if self.decode is None:
                self.decode = self.decoder(self.field, self.units)
            for chunk in self.columns:
                if chunk.length:
                    return self.decode(chunk)
        except BaseException:
            # Left to a traceback, an open stream would keep a DuckDB connection busy.
            if isinstance(self.columns, Stream):
                self.columns.close()
            self.columns = ()
            raise
        return None
