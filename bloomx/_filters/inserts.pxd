from bloomx._core cimport Driver


cdef class Lookups(Driver):
    pass


cdef class Inserts(Lookups):
    pass
