from bloomx._keys.columns cimport Reader


# A reader for any batch. A Reader or a Column passes as a batch too.
cpdef Reader open_batch(object keys)
