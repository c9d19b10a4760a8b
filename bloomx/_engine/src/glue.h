/* Less optimisation for the parts of Cython's output that take long to compile and little time to
 * run. setup.py includes this first, and marks the functions. */
#pragma once

/* Before GCC 12 the attribute could drop other flags, such as -ffp-contract. Clang has none.
 * "O0" would cost every other function in the file a register. */
#if __GNUC__ >= 12 && !defined(__clang__) && defined(__OPTIMIZE__)
#define CYTHON_SMALL_CODE __attribute__((cold, optimize("Og"))) /* runs once, at import */
#define BX_GLUE __attribute__((optimize("O1")))
#else
#define BX_GLUE
#endif
