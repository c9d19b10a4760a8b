cimport numpy as cnp

from bloomx._keys.columns cimport Column


# The items of an array of any dtype but object, in C order, read in place.
cpdef Column array_column(cnp.ndarray array)
# Raises TypeError if its `S` items or fields hold binary data, as reading that column would.
cpdef void refuse_binary(cnp.ndarray array) except *
