from bloomx._keys.objects cimport Key


# Points the key at its spelled form, and returns what keeps that alive, or None if it is the same.
cdef object spell_key(Key* key, int spelling)
cpdef object spelled(object keys, int spelling)
