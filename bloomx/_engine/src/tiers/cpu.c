#include "_engine/src/kernels.h"

extern const bx_kernels bx_scalar_kernels, bx_neon_kernels, bx_avx2_kernels, bx_avx512_kernels;

const bx_kernels *bx_tier_kernels(int tier) {
#if defined(__x86_64__)
    /* These also check that the operating system saves the wide registers. */
    __builtin_cpu_init();
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
               __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
    int avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                 __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    if (tier == BX_AVX2 && avx2) return &bx_avx2_kernels;
    if (tier == BX_AVX512 && avx512) return &bx_avx512_kernels;
#elif defined(__aarch64__)
    if (tier == BX_NEON) return &bx_neon_kernels;
#endif
    return tier == BX_SCALAR ? &bx_scalar_kernels : NULL;
}
