"""From a clock's readings to a filter's own time, which never runs backwards.

A clock that steps back was either ahead before, or is behind now, and nothing tells which. So an
insert records a shift that lets time go on from the latest insert, and keeps the earlier shifts in
case the clock returns. Each shift is one word that is valid by itself, as lookups without a lock
and killed writers need. docs/formats/variants.md has the rule.
"""

from libc.stdint cimport int64_t


cdef enum:
    SHIFTS = 7
    # A step back of up to a ttl is sat out: readings that come out of order must not add up.
    SLACK = 1536

# Just under six ticks of 256 instants. What is to spare covers the rounding of doubles.
cdef double _INSTANTS_PER_TTL = 5.98 * 256
cdef int64_t _INSTANT_OF_ZERO = 2**53
cdef uint64_t _LAST_INSTANT = 2**61 - 1
INSTANT_LIMIT = _LAST_INSTANT + 1
TIMES_BITS = 64 * (1 + SHIFTS)


cdef class TimedKernel(ProbedKernel):
    """Its time is the clock's plus a shift, but never before that of the latest insert.

    A lookup's time does not last, as other processes could not know of it: after a step back, the
    keys that they add would look old here.
    """

    cdef int attach(self, times, double ttl, unsigned grain) except -1:
        self.shift_count = SHIFTS if len(times) > 8 else 0
        self.latest = <uint64_t*>self.hold(times, 8 + 8 * self.shift_count)
        self.shifts, self.ttl, self.grain = self.latest + 1, ttl, grain
        self.ignores_repeats = self.needs_time = True
        return 0

    cdef int64_t tick_at(self, object reading) except -1:
        """Twice the tick, plus 1 if an insert should have `follow` look at the clock first."""
        cdef uint64_t instant = instant_of(self, reading)
        cdef uint64_t latest = BX_LOAD(self.latest) << self.grain
        if instant + SLACK >= latest and not has_shifts(self):
            return instant >> self.grain << 1
        cdef uint64_t shift = shift_for(self, instant, latest)
        cdef bint has_stepped = instant + shift + SLACK < latest or next_shift(self, shift)
        if has_stepped and not self.shift_count:
            has_stepped = may_creep(self, instant)
        return min(instant + shift, _LAST_INSTANT) >> self.grain << 1 | has_stepped

    cdef void set_time(self, uint64_t tick, bint for_writing) noexcept nogil:
        if for_writing:
            self.halted = tick & 1 and not self.halted  # never twice, whatever the clock does
            self.slot_limit = 0 if self.halted else self.scatter_limit
            if tick >> 1 > BX_LOAD(self.latest):
                BX_STORE(self.latest, tick >> 1)
        elif tick >> 1 != BX_LOAD(&self.lookup_tick):
            BX_STORE(&self.lookup_tick, tick >> 1)

    def tick_for(self, reading, /):
        """The time of a lookup at this reading, or for None that of the latest insert."""
        cdef uint64_t tick = 0 if reading is None else self.tick_at(reading) >> 1
        return max(tick, BX_LOAD(self.latest))

    def follow(self, reading, /):
        """Bring the time up to a reading, and record any step of the clock.

        Take the reading with the write lock: one that has waited for it could look like a step.
        """
        cdef uint64_t instant = instant_of(self, reading), tick = BX_LOAD(self.latest)
        cdef uint64_t latest = tick << self.grain, shift = shift_for(self, instant, latest)
        cdef size_t i, least = 0
        for i in range(self.shift_count):
            if self.shifts[i] > shift:  # the clock has returned from that step
                BX_STORE(&self.shifts[i], 0)
            if self.shifts[i] < self.shifts[least]:
                least = i
        if instant + shift + SLACK >= latest:
            BX_STORE(self.latest, max(tick, min(instant + shift, _LAST_INSTANT) >> self.grain))
        elif self.shift_count:
            # To just before the start of the latest tick, so that no tick is cut short.
            BX_STORE(&self.shifts[least], latest - instant - 1)
        elif may_creep(self, instant):
            # Writers that know no shifts stamp keys with the latest tick, however old it is. So
            # each tick must be seen to last in full, and none may be skipped.
            if tick == self.standing_tick and instant > self.standing_since:
                tick += tick + 1 < <uint64_t>(2 * _INSTANT_OF_ZERO) >> self.grain
                BX_STORE(self.latest, tick)
            self.standing_tick, self.standing_since = tick, instant


cdef inline uint64_t instant_of(TimedKernel kernel, object reading) except? 0:
    cdef double seconds
    try:
        seconds = reading
    except TypeError:
        kind = type(reading).__name__
        raise TypeError(f"the clock must give seconds as a number, not {kind}") from None
    cdef double instants = seconds / kernel.ttl * _INSTANTS_PER_TTL
    if not -_INSTANT_OF_ZERO < instants < _INSTANT_OF_ZERO:
        raise ValueError(f"the clock gave {seconds}, which is out of range for this ttl")
    cdef int64_t whole = <int64_t>instants
    return _INSTANT_OF_ZERO + whole - (instants < whole)  # the floor, without a call


cdef inline bint has_shifts(TimedKernel kernel) noexcept:
    cdef uint64_t either = 0
    cdef int i
    if kernel.shift_count:
        for i in range(SHIFTS):
            either |= BX_LOAD(&kernel.shifts[i])
    return either != 0


cdef inline uint64_t shift_for(TimedKernel kernel, uint64_t instant, uint64_t latest) noexcept:
    """The least shift that brings the instant near to the latest, or else the greatest."""
    cdef uint64_t shift = 0, following
    while instant + shift + SLACK < latest:
        following = next_shift(kernel, shift)
        if not following or instant + shift + (following - shift) // 4 >= latest:
            break
        shift = following
    return shift


cdef inline uint64_t next_shift(TimedKernel kernel, uint64_t shift) noexcept:
    """The least that is greater, or 0."""
    cdef uint64_t found = 0, other
    cdef size_t i
    for i in range(kernel.shift_count):
        other = BX_LOAD(&kernel.shifts[i])
        if other > shift and (other < found or not found):
            found = other
    return found


cdef inline bint may_creep(TimedKernel kernel, uint64_t instant) noexcept:
    """Unless the latest tick is known to have stood for less than its length."""
    cdef uint64_t stood = instant - kernel.standing_since
    return BX_LOAD(kernel.latest) != kernel.standing_tick or stood > <uint64_t>1 << kernel.grain
