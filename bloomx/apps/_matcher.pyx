# distutils: sources = bloomx/apps/src/automaton.c bloomx/apps/src/sieve.c
"""The compiled part of a SignatureScanner: a sieve, and an automaton that confirms its marks."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memmove, memset

from bloomx._engine.cpu cimport kernels


cdef extern from "apps/src/automaton.h" nogil:
    ctypedef struct bx_signature:
        const uint8_t* data
        size_t size

    ctypedef struct bx_sieve:
        pass

    ctypedef struct bx_state:
        uint32_t depth

    ctypedef struct bx_automaton:
        size_t count, num_states
        bx_state* states

    ctypedef struct bx_match:
        int64_t start
        size_t signature

    ctypedef struct bx_scan:
        const uint8_t* data
        size_t size, at, count
        bint goes_on
        uint32_t state
        bx_match* matches

    bint bx_plan_sieve(bx_sieve*, const bx_signature*, size_t, uint64_t, size_t)
    void bx_sieve_start(bx_sieve*, const bx_signature*)
    void bx_sieve_end(bx_sieve*, const bx_signature*)
    void bx_free_sieve(bx_sieve*)
    bint bx_plan_automaton(bx_automaton*, const bx_signature*, size_t, size_t, uint64_t)
    void bx_add_signature(bx_automaton*, size_t)
    uint32_t bx_link_state(bx_automaton*, size_t, size_t, uint32_t)
    void bx_free_automaton(bx_automaton*)
    bint bx_advance(int, const bx_automaton*, const bx_sieve*, bx_scan*, size_t, size_t)
    void bx_sort_matches(bx_match*, size_t)


cdef enum:
    # What is done between two looks for Ctrl-C.
    SLICE_BYTES = 1 << 23
    SLICE_MATCHES = 1 << 15
    SLICE_STATES = 1 << 19
    # Less is scanned sooner than the GIL changes hands.
    FEW_BYTES = 1 << 11


cdef int count_work(size_t* work, size_t more) except -1 nogil:
    work[0] += more
    if work[0] >= SLICE_STATES:
        work[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0


@cython.final
cdef class Matcher:
    """Finds ``signatures``, with filters of at least ``bits`` bits a key. It never changes."""

    cdef readonly tuple signatures  # distinct, and the shortest first
    cdef uint64_t seed
    cdef uint8_t bits
    cdef bx_signature* spans
    cdef uint32_t* paths  # while it is built, the state that each signature has reached
    cdef bx_sieve sieve
    cdef bx_automaton automaton

    def __cinit__(self, signatures, uint64_t seed, uint8_t bits):
        self.signatures = tuple(sorted(dict.fromkeys(signatures), key=len))
        self.seed, self.bits = seed, bits
        cdef size_t i, count = len(self.signatures), total = sum(map(len, self.signatures))
        if total >= 0xFFFFFFFFU:
            raise ValueError(f"the signatures have {total:,} bytes, and must have under 4 GiB")
        if count and not self.signatures[0]:
            raise ValueError("a matcher takes no empty signature")
        self.spans = <bx_signature*>calloc(count + 1, sizeof(bx_signature))
        self.paths = <uint32_t*>calloc(count + 1, sizeof(uint32_t))
        if not (self.spans and self.paths):
            raise MemoryError("no memory for the signatures")
        cdef bytes signature
        for i in range(count):
            signature = self.signatures[i]
            self.spans[i] = bx_signature(signature, len(signature))
        if not (
            bx_plan_sieve(&self.sieve, self.spans, count, seed, bits)
            and bx_plan_automaton(&self.automaton, self.spans, count, total, seed)
        ):
            raise MemoryError(f"no memory for signatures of {total:,} bytes")
        with nogil:
            self.fill(count)

    cdef int fill(self, size_t count) except -1 nogil:
        cdef size_t i, work = 0, first = 0, depth = 0
        for i in range(count):
            bx_sieve_start(&self.sieve, &self.spans[i])
            bx_add_signature(&self.automaton, i)
            count_work(&work, self.spans[i].size)
        while first < count:
            depth += 1
            for i in range(first, count):
                self.paths[i] = bx_link_state(&self.automaton, i, depth, self.paths[i])
                if self.spans[i].size == depth:
                    bx_sieve_end(&self.sieve, &self.spans[i])
                    first += 1
                count_work(&work, 1)
        return 0

    def __dealloc__(self):
        bx_free_sieve(&self.sieve)
        bx_free_automaton(&self.automaton)
        free(self.spans)
        free(self.paths)

    def __reduce__(self):
        return Matcher, (self.signatures, self.seed, self.bits)

    def find(self, data, int64_t offset, state, size_t cut):
        """The sorted matches in bytes or a memoryview, and the state at its end.

        ``offset`` is added to their starts, and those in the last ``cut`` bytes are left out.
        ``state`` is 0 at the start of a stream, and None if no chunk will follow.
        """
        cdef bx_scan scan
        memset(&scan, 0, sizeof(scan))
        if type(data) is bytes:
            scan.data, scan.size = <bytes>data, len(<bytes>data)
        elif type(data) is memoryview and data.c_contiguous:
            scan.data = <uint8_t*>PyMemoryView_GET_BUFFER(data).buf
            scan.size = PyMemoryView_GET_BUFFER(data).len
        else:
            raise TypeError("expected bytes or a contiguous memoryview")
        if state is not None:
            scan.goes_on, scan.state = True, state
        if scan.state >= self.automaton.num_states:
            raise ValueError("the stream does not belong to this scanner")
        cdef list found = []
        try:
            while scan.at < scan.size:
                self.advance(&scan)
                self.hand_over(&scan, found, offset, <int64_t>(scan.size - cut))
                PyErr_CheckSignals()
        finally:
            free(scan.matches)
        return found, scan.state

    cdef int advance(self, bx_scan* scan) except -1:
        cdef bint has_memory
        if scan.size <= FEW_BYTES and not scan.at:
            has_memory = self.scan_slice(scan)
        else:
            with nogil:
                has_memory = self.scan_slice(scan)
        if not has_memory:
            raise MemoryError("no memory for the matches")
        return 0

    cdef bint scan_slice(self, bx_scan* scan) noexcept nogil:
        # Matches that wait are sorted again, so at least as many new ones must join them.
        cdef size_t enough = 2 * scan.count + SLICE_MATCHES
        cdef size_t stop = min(scan.at + SLICE_BYTES, scan.size)
        if not bx_advance(kernels().tier, &self.automaton, &self.sieve, scan, stop, enough):
            return False
        bx_sort_matches(scan.matches, scan.count)
        return True

    cdef int hand_over(self, bx_scan* scan, list found, int64_t offset, int64_t limit) except -1:
        """Moves the matches that no later one can precede."""
        cdef int64_t open_from = INT64_MAX
        if scan.at < scan.size:
            open_from = <int64_t>scan.at - self.automaton.states[scan.state].depth
        cdef size_t done = 0
        cdef bx_match* matches = scan.matches
        while done < scan.count and matches[done].start < open_from:
            if matches[done].start < limit:
                found.append(
                    (offset + matches[done].start, self.signatures[matches[done].signature])
                )
            done += 1
            if done % SLICE_MATCHES == 0:
                PyErr_CheckSignals()
        if done:
            scan.count -= done
            memmove(matches, matches + done, scan.count * sizeof(bx_match))
        return 0
