"""The keys of ordinary e-mail addresses, without a call into Python for each."""

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t

from bloomx._keys.objects cimport PyUnicode_DATA, PyUnicode_IS_COMPACT_ASCII


cdef uint8_t IS_UPPER[128]
cdef uint8_t WEIGHTS[128]  # those of a plain address add up to 1
for _code in range(128):
    IS_UPPER[_code] = chr(_code).isupper()
    WEIGHTS[_code] = 2 if chr(_code).isspace() or chr(_code) in '<>,;"' else chr(_code) == "@"


@cython.final
cdef class PlainEmails:
    """Leaves to ``canonical`` all but ASCII with one @ and nothing to strip. None gives ""."""

    cdef object canonical
    cdef Py_ssize_t longest

    def __cinit__(self, canonical, Py_ssize_t longest):
        self.canonical, self.longest = canonical, longest

    def key(self, address, /):
        if address is None:
            return ""
        if type(address) is not str or not PyUnicode_IS_COMPACT_ASCII(<PyObject*>address):
            return self.canonical(address)
        cdef const uint8_t* text = <const uint8_t*>PyUnicode_DATA(<PyObject*>address)
        cdef Py_ssize_t length = len(<str>address), weight = 0, i
        cdef bint has_upper = False
        for i in range(min(length, self.longest)):
            weight += WEIGHTS[text[i]]
            has_upper |= IS_UPPER[text[i]]
        if weight != 1 or length > self.longest or text[length - 1] in b"@.":
            return self.canonical(address)
        return address.lower() if has_upper else address


def domain_key(str key not None, /):
    """The key of the whole domain, from its @ on."""
    cdef Py_ssize_t at = key.rfind("@")
    return key[max(at, 0):]
