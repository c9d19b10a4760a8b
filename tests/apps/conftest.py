from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def word_list():
    def read(name):
        path = Path("/usr/share/dict", name)
        if not path.exists():
            pytest.skip(f"{path} is not installed (Debian's wamerican and wngerman)")
        return path.read_text("utf-8").splitlines()

    return read


@pytest.fixture
def small_pieces(monkeypatch):
    """Makes short batches cross the borders between pieces."""
    monkeypatch.setattr("bloomx._keys.pieces.PIECE_KEYS", 7)


class _OnlyArrow:
    def __init__(self, column):
        self.__arrow_c_stream__ = column.__arrow_c_stream__


def _chunked(values):
    import pyarrow as pa

    whole = pa.array(values)
    return pa.chunked_array([whole[:3], whole[3:3], whole[3:]])


def _duckdb(values):
    table = pytest.importorskip("pyarrow").table({"key": values})
    return pytest.importorskip("duckdb").connect().from_arrow(table)


_FORMS = {
    "list": list,
    "generator": lambda values: (value for value in values),
    "numpy": lambda values: pytest.importorskip("numpy").array(values[::-1])[::-1],
    "objects": lambda values: pytest.importorskip("numpy").array(values, object),
    "pandas": lambda values: pytest.importorskip("pandas").Series(values, range(len(values))[::-1]),
    "pandas frame": lambda values: pytest.importorskip("pandas").DataFrame({"key": values}),
    "polars": lambda values: pytest.importorskip("polars").Series(values),
    "polars frame": lambda values: pytest.importorskip("polars").DataFrame({"key": values}),
    "arrow": lambda values: pytest.importorskip("pyarrow").array(values),
    "arrow chunks": _chunked,
    "arrow capsule": lambda values: _OnlyArrow(_chunked(values)),
    "duckdb": _duckdb,
}


@pytest.fixture(params=_FORMS)
def form(request, small_pieces):
    """Turns a list into each form of batch."""
    return _FORMS[request.param]
