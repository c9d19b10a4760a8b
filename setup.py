"""Compiles every .pyx file under bloomx/. Each one lists its own C sources in its first lines."""

import gc
import os
import re
from glob import glob
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# BLOOMX_CHECKED=1 turns Cython's checks back on and optimises little, for test builds.
CHECKED = os.environ.get("BLOOMX_CHECKED") == "1"

# Cython's memoryview support, compiled once instead of into every extension.
SHARED = "bloomx._cython"

GENERATED = "build/checked" if CHECKED else "build/cython"
TEXT_SOURCES = ["cases", "shingles", "words"]
GLUE_HEADER = "bloomx/_engine/src/glue.h"
OWN_FLAGS = ["-Og", "-g1", "-UNDEBUG"] if CHECKED else ["-O3", "-g0"]
GENERATED_FLAGS = [*OWN_FLAGS, *(["-O0"] if CHECKED else []), "-Wno-all", "-include", GLUE_HEADER]

# A single key or a short batch passes through these, so their glue is hot too.
ON_EVERY_CALL = re.compile(
    r"bloomx\.(_core|_memory|_engine\..*|apps\._atomic"
    r"|_keys\.(arrays|batches|columns|iterables|objects|spelled)"
    r"|_filters\.(inserts|blocked\.kernel|count_min\.kernel|expiring\.(kernel|timed)))"
)
# Looks ahead, so that a match is just the word before which the mark goes.
C_FUNCTION = re.compile(
    r"^static (?!BX_GLUE|CYTHON_INLINE|CYTHON_SMALL_CODE)"
    r"(?=[\w *]*\b(?P<name>__[Pp]yx_\w+)\([^;{}]*\) ?\{$(?P<body>(?s:.*?))^\}$)",
    re.MULTILINE,
)
FROM_OUR_CODE = re.compile(r"__pyx_(fuse_\w*)?(f|pf|gb)_\d+bloomx")
LOOP_OR_OUR_C = re.compile(r"^ *(for|while) \(|\bbx_\w+\(", re.MULTILINE)
NAMED_HEADER = re.compile(r'^#(?:include|define \w+) "(.+\.h)"', re.MULTILINE)


def mark_glue(path):
    """Marks the functions in Cython's output that only talk to Python, for glue.h.

    Those are Cython's helpers, and each of our functions that can raise, has no loop and calls none
    of our C.
    """

    def mark(function):
        body = function["body"]
        is_hot = FROM_OUR_CODE.match(function["name"]) and (
            LOOP_OR_OUR_C.search(body) or "__Pyx_AddTraceback" not in body
        )
        return "static " if is_hot else "static BX_GLUE "

    text = path.read_text("utf-8")
    if (marked := C_FUNCTION.sub(mark, text)) != text:
        path.write_text(marked, "utf-8")


def headers_of(sources):
    """Our headers that these C files name, directly or through others."""
    found, waiting = set(), [Path(source) for source in sources]
    while waiting:
        path = waiting.pop()
        for name in NAMED_HEADER.findall(path.read_text("utf-8")):
            new = {Path(os.path.normpath(base / name)) for base in (path.parent, Path("bloomx"))}
            waiting += filter(Path.exists, new - found)
            found |= new
    return sorted(str(path) for path in found if path.exists())


def translate(extensions):
    """Runs Cython. Each extension's first source is then the C that it wrote."""
    gc.set_threshold(200_000)  # or a quarter of Cython's time goes into collecting
    return cythonize(
        extensions,
        shared_utility_qualified_name=SHARED,
        nthreads=os.cpu_count(),
        aliases={
            "TIER_SOURCES": sorted(glob("bloomx/_engine/src/tiers/*.c")),
            "TEXT_SOURCES": [f"bloomx/similarity/src/{name}.c" for name in TEXT_SOURCES],
        },
        build_dir=GENERATED,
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
    )


class Build(build_ext):
    """Runs Cython only for a build, as pip also runs this file twice for its metadata."""

    def run(self):
        translated = {one.name: one for one in translate(self.extensions)}
        for copy in list(Path(GENERATED).rglob("*.h")):
            copy.unlink()  # Cython's copy of a header would defeat the original's #pragma once
        for one in self.extensions:
            vars(one).update(vars(translated[one.name]))
            if not ON_EVERY_CALL.fullmatch(one.name):
                mark_glue(Path(one.sources[0]))
            one.depends = [*headers_of(one.sources), GLUE_HEADER]
        # The largest first, so that no core is left with a long one at the end.
        self.extensions.sort(key=lambda one: (-len(one.sources), -os.path.getsize(one.sources[0])))
        super().run()

    def build_extensions(self):
        compile_together = self.compiler.compile

        def compile_apart(sources, output_dir, extra_postargs, **options):
            [generated] = [source for source in sources if source.startswith(GENERATED)]
            own = [source for source in sources if source != generated]
            folder = Path(output_dir, generated).with_suffix("")  # extensions may share a C file
            return [
                compiled
                for files, flags in [([generated], GENERATED_FLAGS), (own, OWN_FLAGS)]
                for compiled in compile_together(
                    files, str(folder), extra_postargs=extra_postargs + flags, **options
                )
            ]

        self.compiler.compile = compile_apart
        super().build_extensions()


def extension(name, source):
    return Extension(
        name,
        [str(source)],
        include_dirs=["bloomx", numpy.get_include()],
        extra_compile_args=[
            "-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION",
            "-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION",
            "-ffp-contract=off",  # fused multiply-adds would make results differ by processor
            "-fvisibility=hidden",
            "-pthread",
        ],
        extra_link_args=["-pthread"],
    )


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(
        ext_modules=[extension(SHARED, "bloomx/_cython.c")]
        + [
            extension(".".join(source.with_suffix("").parts), source)
            for source in sorted(Path("bloomx").rglob("*.pyx"))
        ],
        cmdclass={"build_ext": Build},
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
