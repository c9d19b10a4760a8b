"""Compiles every .pyx file under bloomx/. Each one lists its own C sources in its first lines."""

import os
from glob import glob
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

# BLOOMX_CHECKED=1 turns Cython's checks back on, for runs under the sanitizers.
CHECKED = os.environ.get("BLOOMX_CHECKED") == "1"

# Cython's memoryview support, compiled once instead of into every extension.
SHARED = "bloomx._cython"


def extension(name, source):
    return Extension(
        name,
        [str(source)],
        include_dirs=["bloomx", numpy.get_include()],
        depends=sorted(str(header) for header in Path("bloomx").rglob("*.h")),
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
        ],
        extra_compile_args=[
            *(["-O1", "-g1", "-UNDEBUG"] if CHECKED else ["-O3", "-g0"]),
            "-ffp-contract=off",  # fused multiply-adds would make results differ by processor
            "-fvisibility=hidden",
            "-pthread",
        ],
        extra_link_args=["-pthread"],
    )


extensions = [extension(SHARED, "bloomx/_cython.c")] + [
    extension(".".join(source.with_suffix("").parts), source)
    for source in sorted(Path("bloomx").rglob("*.pyx"))
]

if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(
        ext_modules=cythonize(
            extensions,
            shared_utility_qualified_name=SHARED,
            nthreads=os.cpu_count(),
            aliases={"TIER_SOURCES": sorted(glob("bloomx/_engine/src/tiers/*.c"))},
            build_dir="build/checked" if CHECKED else "build/cython",
            compiler_directives={
                "language_level": 3,
                "boundscheck": CHECKED,
                "initializedcheck": CHECKED,
                "wraparound": False,
                "cdivision": True,
                "binding": False,
                "always_allow_keywords": False,
                "auto_pickle": False,
                "freethreading_compatible": True,
                "show_performance_hints": False,
            },
        ),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
