/* Compiles one plain C function once for each instruction tier, and leaves the vectors to the
 * compiler. On AArch64 the baseline already has NEON.
 *
 *     BX_INLINE void work(int *x) { ... }
 *     BX_PER_TIER(work, (int *x), (x))
 *     BX_ON_TIER(work, tier)(x);
 */
#pragma once

#include "kernels.h"

#if defined(__x86_64__)
#define BX_PER_TIER(name, parameters, arguments)                           \
    static inline void name##_base parameters { name arguments; }                \
    BX_TARGET_AVX2 static inline void name##_avx2 parameters { name arguments; }  \
    BX_TARGET_AVX512 static inline void name##_avx512 parameters { name arguments; }
#define BX_ON_TIER(name, tier)                                                                     \
    ((tier) == BX_AVX512 ? name##_avx512 : (tier) == BX_AVX2 ? name##_avx2 : name##_base)
#else
#define BX_PER_TIER(name, parameters, arguments)                                                   \
    static inline void name##_base parameters { name arguments; }
#define BX_ON_TIER(name, tier) ((void)(tier), name##_base)
#endif
