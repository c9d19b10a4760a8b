# distutils: sources = bloomx/_c/tiers/*.c
"""Chooses the instruction tier, once for all extensions."""

import os


cdef extern from "kernels.h" nogil:
    const bx_kernels* bx_tier_kernels(int tier)


cdef const bx_kernels* choose() except NULL:
    names = ["scalar", "neon", "avx2", "avx512"]
    wanted = os.environ.get("BLOOMX_SIMD", "").strip().lower() or "avx512"
    if wanted not in names:
        raise ValueError(f"BLOOMX_SIMD must be one of {', '.join(names)}, not {wanted!r}")
    cdef int tier = names.index(wanted)
    while bx_tier_kernels(tier) == NULL:
        tier -= 1
    return bx_tier_kernels(tier)


cdef const bx_kernels* chosen = choose()


cdef const bx_kernels* kernels() noexcept nogil:
    return chosen


def simd_level():
    """The instructions in use: ``"avx512"``, ``"avx2"``, ``"neon"`` or ``"scalar"``.

    The environment variable ``BLOOMX_SIMD``, read at import, sets an upper limit. Answers and
    stored bytes are the same at every level.

    >>> bloomx.simd_level() in ("avx512", "avx2", "neon", "scalar")
    True
    """
    return chosen.name.decode()
