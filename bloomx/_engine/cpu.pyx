# distutils: sources = TIER_SOURCES
"""Chooses the instruction tier, once for all extensions."""

import os

from bloomx._keys.objects import use_tier


cdef extern from "_engine/src/kernels.h" nogil:
    const Tier* bx_tier_kernels(int tier)


TIERS = ("scalar", "neon", "avx2", "avx512")
cdef const Tier* chosen = NULL


def limit_tier(name):
    """From now on, use the best tier that this processor has, up to the one named."""
    global chosen
    if name not in TIERS:
        raise ValueError(f"BLOOMX_SIMD must be one of {', '.join(TIERS)}, not {name!r}")
    cdef int tier = TIERS.index(name)
    while bx_tier_kernels(tier) == NULL:
        tier -= 1
    chosen = bx_tier_kernels(tier)
    use_tier(tier)


limit_tier(os.environ.get("BLOOMX_SIMD", "").strip().lower() or "avx512")


cdef const Tier* kernels() noexcept nogil:
    return chosen


def simd_level():
    """simd_level()
--

    The instructions in use: ``"avx512"``, ``"avx2"``, ``"neon"`` or ``"scalar"``.

    The environment variable ``BLOOMX_SIMD``, read at import, sets an upper limit. Answers and
    stored bytes are the same at every level.

    >>> bloomx.simd_level() in ("avx512", "avx2", "neon", "scalar")
    True
    """
    return chosen.name.decode()
