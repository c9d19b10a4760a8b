"""The answers of a batch: checked against ``out=``, and grown when the length is unknown."""

cimport cython
cimport numpy as cnp

from bloomx._engine.kernel cimport COUNT, UPDATE

import numpy as np

cnp.import_array()

cdef enum:
    MAX_GROWTH = 500_000  # items; growing by more would waste memory at the end


@cython.final
cdef class Results:
    @staticmethod
    cdef Results start(Op op, Reader reader, object out, object weights):
        cdef Results self = Results.__new__(Results)
        cdef int type_number = cnp.NPY_UINT64 if op == COUNT else cnp.NPY_BOOL
        cdef cnp.npy_intp length
        self.expected, self.expected_by = reader.length, "the batch's own length"
        if weights is not None:
            self.weight_array = np.require(weights, np.uint64, ["C", "A", "E"])
            self.weights = <const uint64_t*>cnp.PyArray_DATA(self.weight_array)
            self.expect(self.weight_array.size, "weights")
        if op == UPDATE:
            return self
        if out is not None:
            check_out(out, type_number, reader)
            self.expect(cnp.PyArray_SIZE(out), "out")
            self.out = out
        if out is not None and cnp.PyArray_ISCARRAY(out):
            self.answers = out
        elif reader.shape is None:
            length = max(self.expected, 0)
            self.answers = cnp.PyArray_EMPTY(1, &length, type_number, 0)
        else:
            self.answers = np.empty(reader.shape, cnp.PyArray_DescrFromType(type_number))
        self.point()
        return self

    cdef int expect(self, Py_ssize_t count, str by) except -1:
        if self.expected >= 0 and count != self.expected:
            raise ValueError(f"{by} has {count} items for {self.expected} keys")
        self.expected, self.expected_by = count, by
        return 0

    cdef void point(self) noexcept:
        if cnp.PyArray_TYPE(self.answers) == cnp.NPY_BOOL:
            self.flags = <uint8_t*>cnp.PyArray_DATA(self.answers)
        else:
            self.values = <uint64_t*>cnp.PyArray_DATA(self.answers)

    cdef int reserve(self, Py_ssize_t count) except -1:
        if 0 <= self.expected < count:
            raise ValueError(f"there are more keys than the {self.expected} of {self.expected_by}")
        if self.answers is not None and cnp.PyArray_SIZE(self.answers) < count:
            growth = min(cnp.PyArray_SIZE(self.answers), <Py_ssize_t>MAX_GROWTH)
            self.answers.resize(count + growth, refcheck=False)
            self.point()
        return 0

    cdef object finish(self, Py_ssize_t count):
        if count < self.expected:
            raise ValueError(f"only {count} keys for the {self.expected} of {self.expected_by}")
        if self.out is not None:
            if self.out is not self.answers:
                self.out[...] = self.answers
            return self.out
        if self.answers is not None and cnp.PyArray_SIZE(self.answers) > count:
            self.answers.resize(count, refcheck=False)
        return self.answers


cdef int check_out(object out, int type_number, Reader reader) except -1:
    dtype = cnp.PyArray_DescrFromType(type_number)
    if not cnp.PyArray_Check(out) or out.dtype != dtype:
        raise TypeError(f"out must be a NumPy array of {dtype}")
    if not cnp.PyArray_ISWRITEABLE(out):
        raise ValueError("out is read-only")
    if out.ndim != 1 if reader.shape is None else out.shape != reader.shape:
        wanted = "one dimension" if reader.shape is None else f"the shape {reader.shape}"
        raise ValueError(f"out has the shape {out.shape}, but these keys need {wanted}")
    return 0
