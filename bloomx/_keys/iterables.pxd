from bloomx._keys.columns cimport Reader


# A reader over any iterable. It encodes a chunk at a time, with the GIL.
cpdef Reader object_reader(object keys)
