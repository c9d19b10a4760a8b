cimport numpy as cnp

from bloomx._keys.columns cimport Column


# The items of an array of any dtype but object, in C order, read in place.
cpdef Column array_column(cnp.ndarray array)
