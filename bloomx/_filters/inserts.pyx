"""The inserts of MutableFilter, compiled so that a call has no Python frame."""

cimport cython

from bloomx._engine.driver cimport Driver
from bloomx._engine.kernel cimport ADD, ADD_ABSENT, UPDATE


cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        pass

    ctypedef struct PyMethodDescrObject:
        PyMethodDef* d_method

    ctypedef struct PyTypeObject:
        pass

    object PyDescr_NewMethod(PyTypeObject* owner, PyMethodDef* method)


@cython.internal
cdef class Inserts(Driver):
    """Only a home for the methods that give_inserts hands out. It adds no field to Driver."""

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

        Insert a batch. If that fails, exactly the keys before the error's ``index`` are in.

        Parameters
        ----------
        keys : array, column, table or iterable
            The batch. Each row of a table is one key.
        threads : int, optional
            The most threads to use. By default, one for each usable CPU.

        Examples
        --------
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

        Parameters
        ----------
        keys, threads
            As for :meth:`update`, which is faster if the answers are not needed.

        Examples
        --------
        >>> bloomx.BloomFilter(100).add_many([7, 7, 8]).tolist()
        [True, False, True]
        """
        return self.run_batch(ADD, keys, threads, None, None)


@cython.internal
cdef class ExpiringInserts(Inserts):
    """Likewise, for a class that says that it ``_EXPIRES`` keys."""

    def add(self, key, /, *, bint refresh=True):
        """add($self, key, /, *, refresh=True)
--

        Insert a key, and return True if it was certainly new.

        With ``refresh=False`` a key that is present keeps its time, so one that keeps coming is
        new once in each ``ttl``.

        >>> now = 0
        >>> f = bloomx.ExpiringBloomFilter(100, ttl=60, clock=lambda: now)
        >>> for now in (0, 40, 80):
        ...     print(f.add("a"), f.add("b", refresh=False))
        True True
        False False
        False True
        """
        return self.run_key(ADD if refresh else ADD_ABSENT, key, 1) != 0

    def add_many(self, keys, *, bint refresh=True, threads=None):
        """add_many($self, keys, *, refresh=True, threads=None)
--

        :meth:`add` for each key in order, with the answers as a bool array.

        Parameters
        ----------
        keys, threads
            As for :meth:`update`, which is faster if the answers are not needed.
        refresh : bool
            As for :meth:`add`.

        Examples
        --------
        >>> bloomx.ExpiringBloomFilter(100, ttl=60).add_many([7, 7, 8], refresh=False).tolist()
        [True, False, True]
        """
        return self.run_batch(ADD if refresh else ADD_ABSENT, keys, threads, None, None)


def give_inserts(cls):
    """Make the three methods a class's own, unless it has others by their names.

    CPython's fast path for a method in C needs the instance's exact type to own the method, so
    inheriting them would not do.
    """
    if not issubclass(cls, Driver):
        raise TypeError("only a Driver can take inserts")
    home = ExpiringInserts if getattr(cls, "_EXPIRES", False) else Inserts
    for plain in (Inserts.add, Inserts.update, Inserts.add_many):
        ours, found = getattr(home, plain.__name__), getattr(cls, plain.__name__, plain)
        if type(found) is type(ours) and method_of(found) in (method_of(ours), method_of(plain)):
            setattr(cls, ours.__name__, PyDescr_NewMethod(<PyTypeObject*>cls, method_of(ours)))


cdef PyMethodDef* method_of(descriptor) noexcept:
    return (<PyMethodDescrObject*><void*>descriptor).d_method
