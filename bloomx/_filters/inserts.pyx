"""The methods that every filter inherits in compiled form, so that a call has no Python frame."""

from bloomx._engine.kernel cimport ADD, CONTAINS, UPDATE


cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        pass

    ctypedef struct PyMethodDescrObject:
        PyMethodDef* d_method

    ctypedef struct PyTypeObject:
        pass

    object PyDescr_NewMethod(PyTypeObject* owner, PyMethodDef* method)


cdef class Lookups(Driver):
    def __contains__(self, key):
        return self.run_key(CONTAINS, key, 1)

    def contains_many(self, keys, *, out=None, threads=None):
        """contains_many($self, keys, *, out=None, threads=None)
--

        ``key in self`` for each key, as a bool array: ``out`` if given.

        An N-d array gives a result of its shape. ``threads`` defaults to the usable CPUs.

        >>> bloomx.BloomFilter.from_keys([1, 2]).contains_many(np.array([1, 5])).tolist()
        [True, False]
        """
        return self.run_batch(CONTAINS, keys, threads, out, None)


cdef class Inserts(Lookups):
    def add(self, key, /):
        """add($self, key, /)
--

        Insert a key, and return True if it was certainly new.

        >>> f = bloomx.BloomFilter(100)
        >>> f.add("a"), f.add("a")
        (True, False)
        """
        return self.run_key(ADD, key, 1) != 0

    def update(self, keys, *, threads=None):
        """update($self, keys, *, threads=None)
--

        Insert a batch of keys, in the fastest way.

        If it fails, exactly the keys before the error's ``index`` are in.

        >>> f = bloomx.BloomFilter(100)
        >>> f.update(np.arange(50))
        >>> 49 in f
        True
        """
        self.run_batch(UPDATE, keys, threads, None, None)

    def add_many(self, keys, *, threads=None):
        """add_many($self, keys, *, threads=None)
--

        :meth:`add` for each key in order, with the answers as a bool array.

        >>> bloomx.BloomFilter(100).add_many([7, 7, 8]).tolist()
        [True, False, True]
        """
        return self.run_batch(ADD, keys, threads, None, None)


def specialize_add(cls):
    """Give a subclass its own handle on ``add``, unless it has overridden it.

    CPython's fast path for a method in C needs the instance's exact type to own the method.
    """
    cdef PyMethodDef* plain = (<PyMethodDescrObject*><void*>ADD_METHOD).d_method
    inherited = cls.add
    if issubclass(cls, Inserts) and type(inherited) is type(ADD_METHOD):
        if (<PyMethodDescrObject*><void*>inherited).d_method == plain:
            cls.add = PyDescr_NewMethod(<PyTypeObject*>cls, plain)


cdef object ADD_METHOD = Inserts.add
