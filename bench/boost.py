"""Boost.Bloom, compiled for this machine, with the batch calls of a bloomx filter."""

import ctypes
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

RIVALS = {
    "Boost fast_multiblock32<8>": "multiblock32",
    "Boost fast_multiblock64<8>": "multiblock64",
    "Boost classic, 7 hashes": "classic",
}
RIVALS_OF = {
    "SplitBlockBloomFilter": tuple(RIVALS)[:2],
    "BlockedBloomFilter": tuple(RIVALS)[:2],
    "BloomFilter": tuple(RIVALS)[2:],
}


@functools.cache
def _include_folder():
    for root in (os.environ.get("BOOST_ROOT"), sys.prefix, "/usr/local", "/usr"):
        if root and Path(root, "include/boost/bloom.hpp").exists():
            return Path(root, "include")
    return None


def version():
    """Such as (1, 90), or None where there is no Boost.Bloom."""
    if _include_folder() is None:
        return None
    header = (_include_folder() / "boost/version.hpp").read_text()
    number = int(header.split("#define BOOST_VERSION ")[1].split()[0])
    return number // 100_000, number // 100 % 1000


def is_usable():
    return (version() or (0,)) >= (1, 90) and shutil.which("c++") is not None


@functools.cache
def compiled(compiler, name, avx512, *flags):
    """A source file of this folder, as a library for this processor."""
    flags += ("-O3", "-march=native", "-DNDEBUG", "-shared", "-fPIC")
    flags += () if avx512 else ("-mno-avx512f",)
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name(name), Path(folder, "library.so")
        subprocess.run([compiler, *flags, source, "-o", library], check=True)
        return ctypes.CDLL(str(library))


class BoostFilter:
    def __init__(self, name, nbytes, avx512=True):
        self._library = compiled("c++", "boost.cpp", avx512, "-std=c++17", f"-I{_include_folder()}")
        self._kind = RIVALS[name]
        self._address = self._call("new", 8 * nbytes)

    def _call(self, action, *arguments):
        function = getattr(self._library, f"{self._kind}_{action}")
        function.restype = ctypes.c_void_p
        return function(*map(ctypes.c_void_p, arguments))

    def __del__(self):
        self._call("free", self._address)

    def clear(self):
        self._call("clear", self._address)

    def update(self, keys, threads=1):
        self._call("insert", self._address, keys.ctypes.data, len(keys))

    def contains_many(self, keys, threads=1):
        found = np.empty(len(keys), bool)
        self._call("lookup", self._address, keys.ctypes.data, len(keys), found.ctypes.data)
        return found
