from libc.stdint cimport uint8_t, uint32_t

from bloomx._keys.objects cimport Key


# Points the key at its spelled form, and returns what keeps that alive, or None if it is the same.
cdef object spell_key(Key* key, int spelling)
# The text and the bounds of these stretches of it, in a spelling that does not trim.
cdef tuple spell_spans(
    const uint8_t* text, size_t size, const uint32_t[:] starts, const uint32_t[:] ends, int spelling
)
cpdef object spelled(object keys, int spelling)
