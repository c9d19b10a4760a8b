"""Plugs the table of timed_set.h into the driver."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memset

from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport Op, Task
from bloomx._engine.probes cimport Probes
from bloomx._filters.expiring.timed cimport TimedKernel
from bloomx._primitives cimport bx_keys


cdef extern from "_filters/expiring/stamps.h":
    enum:
        BX_LIFE_TICKS, BX_TICK_GRAIN


cdef extern from "_filters/expiring_set/timed_set.h" nogil:
    enum:
        BX_TIMED_GRAIN, BX_TIMED_LIFE, BX_TIMED_STAMPS

    ctypedef enum bx_timed_action:
        BX_TIMED_LOOK, BX_TIMED_ADD, BX_TIMED_ADD_ABSENT

    ctypedef struct bx_hash_set:
        uint8_t* slots
        uint64_t buckets
        int tier
        void* hints

    ctypedef struct bx_census:
        uint64_t base
        uint64_t held

    ctypedef struct bx_timed_set:
        bx_hash_set table
        bx_census* census

    uint64_t bx_timed_count_live(bx_timed_set, uint64_t now)
    size_t bx_timed_run(
        bx_timed_set, bx_timed_action, const uint64_t*, size_t, uint8_t*, uint64_t now, uint64_t
    )
    void bx_timed_move(bx_timed_set source, bx_timed_set target, uint64_t now)
    bint bx_timed_is_sound(bx_timed_set, uint64_t latest)


cdef enum:
    FEW_KEYS = 32  # so many expired ones are not worth a rebuild

CENSUS_BITS, GRAIN = 8 * sizeof(bx_census), BX_TIMED_GRAIN


@cython.final
cdef class TimedSet(TimedKernel):
    """It takes up to ``limit`` entries, and also finds the keys of ``cells``, which it only reads.

    An insert stops when the table is full or stale, which a rebuild mends.
    """

    cdef bx_timed_set set
    cdef uint64_t limit
    cdef uint64_t sound_at  # a tick at which it was not stale; adds cannot make it so
    cdef readonly TimedKernel cells
    cdef readonly bint is_full  # as the latest insert found

    def __init__(
        self, Probes probes not None, tuple sections, uint64_t buckets, uint64_t limit, double ttl,
        TimedKernel cells,
    ):
        TimedKernel.__init__(self, probes)
        if self.width != 2:
            raise ValueError("an entry takes two hashes")
        slots, times, census = sections
        self.attach(times, ttl, BX_TIMED_GRAIN)
        self.set.table = bx_hash_set(self.hold(slots, 64 * buckets), buckets, kernels().tier, NULL)
        self.set.census = <bx_census*>self.hold(census, sizeof(bx_census))
        self.limit, self.cells, self.sound_at = limit, cells, <uint64_t>-1
        if cells is not None:  # which are probed from the keys, in the same slots
            self.width, self.locates_ahead = max(self.width, cells.width), False

    def is_stale(self):
        """Whether it has run out of stamps, or most of what it holds has expired."""
        return self.stale()

    def needs_cells(self):
        """Whether it has cells, and one of them may be live."""
        return self.cells is not None and not self.cells_have_expired()

    def count_live(self, uint64_t tick, /):
        return bx_timed_count_live(self.set, tick)

    def is_sound(self):
        cdef bint sound
        with nogil:
            sound = bx_timed_is_sound(self.set, self.latest[0])
        return sound and self.set.census.held <= self.limit

    def take_over(self, owner, spec, tuple sections):
        """Become the kernel of a locked filter, with the live entries of a table that it uses up.

        No Python code runs in between, so Ctrl-C cannot leave the filter with the spent table.
        """
        cdef TimedSet old = <TimedSet?>owner._kernel
        if old is self or self.set.census.held:
            raise ValueError("the new table must be empty")
        with nogil:
            bx_timed_move(old.set, self.set, self.latest[0])
        owner._spec, owner._sections, owner._kernel = spec, sections, self

    cdef bint cells_have_expired(self) noexcept nogil:
        return in_ticks_of_cells(self.latest[0]) >= self.cells.latest[0] + BX_LIFE_TICKS

    cdef bint stale(self) noexcept nogil:
        cdef uint64_t now = self.latest[0], held = self.set.census.held
        if self.cells is not None and self.cells_have_expired():
            return True
        if held and now - self.set.census.base >= BX_TIMED_STAMPS:
            return True
        return held > 2 * bx_timed_count_live(self.set, now) + FEW_KEYS

    cdef size_t run(self, const bx_keys* keys, Task* task) noexcept nogil:
        cdef Task lookup = task[0]
        cdef uint64_t now
        if self.cells is not None:
            now = self.now() if task.op == Op.CONTAINS else self.latest[0]
            lookup.op = Op.CONTAINS
            self.cells.set_time(in_ticks_of_cells(now) << 1, False)
            self.cells.run(keys, &lookup)
        self.locate(keys, task.slots)
        return self.apply(task)

    cdef size_t apply(self, Task* task) noexcept nogil:
        if self.cells is None:
            memset(task.flags, 0, task.count)
        if task.op == Op.CONTAINS:
            return bx_timed_run(
                self.set, BX_TIMED_LOOK, task.slots, task.count, task.flags, self.now(), 0
            )
        cdef uint64_t now = self.latest[0]
        if task.op not in (Op.UPDATE, Op.ADD, Op.ADD_ABSENT) or self.halted:
            return 0
        if now != self.sound_at and self.stale():
            return 0
        self.sound_at = now
        if not self.set.census.held:
            self.set.census.base = now - BX_TIMED_LIFE
        cdef bx_timed_action action = (
            BX_TIMED_ADD_ABSENT if task.op == Op.ADD_ABSENT else BX_TIMED_ADD
        )
        cdef size_t done = bx_timed_run(
            self.set, action, task.slots, task.count, task.flags, now, self.limit
        )
        self.is_full = done < task.count
        return done


cdef inline uint64_t in_ticks_of_cells(uint64_t tick) noexcept nogil:
    return tick >> (BX_TICK_GRAIN - BX_TIMED_GRAIN)
