"""Libraries that have no build for free-threaded Python. There, a test skips when it calls one."""

import importlib
import importlib.util

import pytest

from support.children import IS_FREE_THREADED


class _Absent:
    def __init__(self, library):
        self._library = library

    def __getattr__(self, name):
        if name.startswith("_") or name == "pytestmark":  # pytest looks for these
            raise AttributeError(name)
        return self

    def __call__(self, *args, **options):
        pytest.skip(f"no {self._library} for this Python", allow_module_level=True)


def _imported(library):
    try:
        return importlib.import_module(library)
    except ModuleNotFoundError:
        if not IS_FREE_THREADED:
            raise
        return _Absent(library)


duckdb, pl = _imported("duckdb"), _imported("polars")


def skip_where_absent(code):
    """Skips the test if the code names a library that is absent."""
    for name, library in {"duckdb": duckdb, "polars": pl}.items():
        if name in code and isinstance(library, _Absent):
            library()
    if "import datasets" in code and not importlib.util.find_spec("datasets"):
        pytest.skip("no datasets")
