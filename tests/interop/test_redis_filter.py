"""RedisFilter as a filter, against the model and redis-py's own encoder."""

import contextlib
import datetime
import enum
import pickle
import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import redis
from hypothesis import given, settings
from hypothesis import strategies as st

import bloomx
from bloomx.interop import RedisFilter, from_redis, to_redis

from support.command import run
from support.effort import EFFORT
from support.libraries import duckdb, pl
from support.mutants import mutated
from support.redis_model import Model

sent = redis.connection.Encoder("utf-8", "strict", False).encode
EDGES = [sign * (base**power + step) for base in (2, 10) for power in range(70)
         for step in (-1, 0) for sign in (1, -1)]  # fmt: skip
KEYS = st.one_of(
    st.text(max_size=20), st.binary(max_size=20), st.integers(), st.floats(), st.integers(0, 9)
)


def dump_of(keys, *geometry):
    model = Model(*geometry or (1000, 0.001))
    for key in keys:
        model.add(bytes(key if type(key) is bytearray else sent(key)))  # redis-py 5 refuses those
    return model.dump()


def filled(keys):
    f = RedisFilter(1000, 0.001)
    f.update(keys)
    return f


@settings(max_examples=150)
@given(
    st.integers(1, 30),
    st.sampled_from([0.9, 0.25, 0.01, 1e-9, 1e-200]),
    st.integers(1, 4),
    st.lists(st.lists(KEYS, max_size=25), max_size=4),
)
def test_it_does_what_the_model_does(capacity, rate, expansion, batches):
    f, model = RedisFilter(capacity, rate, expansion), Model(capacity, rate, expansion)
    for batch in batches:
        expected = [sent(key) in model for key in batch]
        assert f.contains_many(batch).tolist() == [key in f for key in batch] == expected
        assert f.add_many(batch).tolist() == [model.add(sent(key)) for key in batch]
    assert to_redis(f) == model.dump()


def test_integers_of_any_size_are_their_digits():
    class Colour(enum.IntEnum):
        RED = 1

    keys = [*EDGES, 10**4299, -(10**4299), Colour.RED, bytearray(b"a"), memoryview(b"b")]
    assert to_redis(filled(keys)) == dump_of(keys)
    assert to_redis(filled(keys[:-3])) == dump_of(keys[:-3])
    with pytest.raises(TypeError, match="4,300 digits"):
        filled([10**5000])


INTEGERS, TEXTS, FLOATS = [0, -7, 2**62, -7] * 3, ["é", "", "12345678"] * 3, [17.0, -0.0, 1e22, 0.1]
FORMS = {
    "int8": ([0, -128, 127], lambda keys: np.array(keys, "i1")),
    "uint64": ([2**64 - 1, 2**63, 5], lambda keys: np.array(keys, ">u8")),
    "range": ([5, 3, 1, -1], lambda keys: range(5, -2, -2)),
    "scalars": (INTEGERS, lambda keys: list(np.array(keys))),
    "float scalars": (FLOATS, lambda keys: list(np.array(keys))),
    "U": (TEXTS, np.array),
    "T": (TEXTS, lambda keys: np.array(keys, "T")),
    "V": ([b"ab\0", b"\0\0\0"], lambda keys: np.array(keys, "V3")),
    "floats": (FLOATS, np.array),
    "objects": (FLOATS + TEXTS, lambda keys: np.array(keys, object)),
    "generator": (FLOATS + INTEGERS, iter),
    "arrow integers": (INTEGERS, lambda keys: pa.chunked_array([keys[:5], keys[5:]])),
    "arrow text": (TEXTS, lambda keys: pa.array(keys).dictionary_encode()),
    "arrow floats": (FLOATS, lambda keys: pa.table({"x": keys})),
    "pandas floats": (FLOATS, lambda keys: pd.Series(keys, dtype="Float64")),
    "pandas objects": (FLOATS + TEXTS, pd.Series),
    "pandas categories": (INTEGERS, pd.Categorical),
    "polars floats": (FLOATS, lambda keys: pl.Series(keys)),
    "polars query": (TEXTS, lambda keys: pl.LazyFrame({"x": keys})),
    "duckdb": ([2**100], lambda keys: duckdb.sql(f"select {keys[0]}::hugeint")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_keys_that_redis_py_sends(form):
    keys, convert = FORMS[form]
    assert to_redis(f := filled(convert(keys))) == dump_of(keys)
    assert f.contains_many(convert(keys)).tolist() == [True] * len(keys)
    assert to_redis(RedisFilter.from_keys(convert(keys))) == dump_of(keys, len(keys), 0.01)


@pytest.mark.parametrize(
    "key",
    [None, True, ("a", 1), ("a",), Decimal("17.0"), uuid.UUID(int=1), datetime.date(2024, 1, 1),
     np.True_, np.timedelta64(1, "ns")],
    ids=repr,
)  # fmt: skip
def test_a_key_that_redis_py_refuses_is_refused_after_those_before_it(key):
    with pytest.raises(redis.DataError):
        sent(key)
    f = filled([])
    for call in (f.add, f.__contains__):
        with pytest.raises(TypeError, match="redis-py could not send"):
            call(key)
    with pytest.raises(TypeError, match="redis-py could not send") as caught:
        f.update(["a"] * 70_000 + ["b", key, "c"])
    assert (caught.value.index, f) == (70_001, filled(["a", "b"]))


@pytest.mark.parametrize(
    "keys",
    [
        np.array([True]),
        np.array([1], "M8[s]"),
        np.array([1.0, np.nan]),
        np.ma.array([1.0, 2.0], mask=[0, 1]),
        pa.array([None, "a"]),
        pa.array([None]),
        pa.array([True]),
        pa.array([Decimal("17.0")]),
        pa.array([1.0]).dictionary_encode(),
        pa.table({"a": [1], "b": [2]}),
        pd.Series([None, 1], dtype="Int64"),
    ],
    ids=lambda keys: str(getattr(keys, "dtype", None) or getattr(keys, "type", "table")),
)
def test_columns_that_redis_py_has_no_spelling_for(keys):
    f = filled([])
    with pytest.raises(TypeError, match="redis-py"):
        f.update(keys)
    assert not f


def test_duckdb_asks_about_the_same_keys():
    with duckdb.connect() as connection:
        bloomx.duckdb.register(connection, "known", filled([1.0, "2"]))
        query = "SELECT known(1::DOUBLE), known(1), known(2::DOUBLE), known(2)"
        assert connection.sql(query).fetchall() == [(True, False, False, True)]


def test_shapes_and_out():
    f, out = filled([1.0, 2]), np.empty((2, 1), bool)
    assert f.contains_many(np.array([[1.0], [2.0]]), out=out) is out
    assert out.tolist() == [[True], [False]]
    assert f.contains_many(["2", "1.0", "1"], out=np.empty(3, bool)).tolist() == [True, True, False]
    with pytest.raises(TypeError, match="one key"):
        f.update("abc")


@pytest.mark.parametrize("options", [{"expansion": 0}, {"nonscaling": True}])
def test_one_that_does_not_scale_takes_only_repeats_when_full(options):
    f = RedisFilter(50, 1e-6, **options)
    with pytest.raises(bloomx.FilterFullError, match="has its 50 keys") as caught:
        f.update([*range(50), 7, 50, 51])
    assert (caught.value.index, f.add(7), f.nonscaling) == (51, False, True)
    assert to_redis(f)[1] == dump_of(range(50), 50, 1e-6, 0)[1]


def test_growth_ends_with_an_error_and_every_key():
    f = RedisFilter(1, 1e-300, 1)
    with pytest.raises(bloomx.FilterFullError, match="cannot open stage") as caught:
        f.update(range(200))
    assert bloomx.from_bytes(f.to_bytes()).contains_many(range(caught.value.index)).all()
    assert f.num_stages == 78  # halving its rate once more gives zero


def test_threads_change_no_bit_and_lose_no_key(eager_switching):
    keys = np.random.default_rng(0).integers(0, 200_000, 300_000)
    alone, helped, shared = (RedisFilter(1000, 0.01) for _ in range(3))
    assert (alone.add_many(keys, threads=1) == helped.add_many(keys, threads=4)).all()
    assert alone == helped
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda part: (shared.update(part), to_redis(shared)), np.split(keys, 60)))
    assert from_redis(to_redis(shared)).contains_many(keys, threads=4).all()


def test_estimates_copies_and_clearing():
    f = RedisFilter(1000, 0.01)
    f.update(np.arange(20_000))
    assert f.estimated_count() == pytest.approx(20_000, rel=0.005)
    measured = f.contains_many(np.arange(-200_000, 0)).mean()
    assert f.estimated_error_rate() == pytest.approx(measured, rel=0.1)
    assert (f.capacity, f.error_rate, f.expansion, f.num_stages) == (1000, 0.01, 2, 5)
    assert "in 5 stages" in repr(f)
    copy = f.copy()
    f.clear()
    assert (f, "17" in copy) == (RedisFilter(1000, 0.01), True)
    f.add("17")
    assert f.contains_many(np.array([17])).all()  # and no KeyTypeWarning


def test_files_pickles_and_the_command_line(tmp_path):
    f = RedisFilter(10, 0.02, 3)
    f.update([*range(-20, 20), "é", 0.5])
    assert (
        f.to_bytes() == (Path(__file__).parents[1] / "data/golden/RedisFilter.bloomx").read_bytes()
    )
    f.save(path := tmp_path / "f")
    for restored in (bloomx.load(path), bloomx.load(path, "r"), pickle.loads(pickle.dumps(f))):
        assert (type(restored), to_redis(restored)) == (RedisFilter, to_redis(f))
    with pytest.raises(bloomx.FilterAccessError):
        bloomx.load(path, "r").add("new")
    assert b"bloomx.interop\x94" in pickle.dumps(f)
    assert "RedisFilter" in run("info", path).lines[0]
    for options in ([], ["--type", "int"]):
        assert run("check", path, *options, stdin=b"7\n700\n") == (0, b"7\n", "")
    done = run("dedup", "-q", "--state", path, "--error-rate", 0.02, stdin=b"7\n700\n")
    assert done == (0, b"700\n", "")


@pytest.mark.parametrize("verify", [True, False])
def test_each_mutant_of_a_file_works_or_is_a_format_error(verify, tmp_path):
    f, chance, loaded = RedisFilter(10, 0.05), random.Random(verify), 0
    f.update(range(50))
    for _ in range(500 * EFFORT):
        (tmp_path / "f").write_bytes(mutated(f.to_bytes(), chance))
        with contextlib.suppress(bloomx.FormatError, bloomx.FilterFullError):
            mutant = bloomx.load(tmp_path / "f", verify=verify)
            if isinstance(mutant, RedisFilter) and mutant.expansion < 1000:
                loaded += 1
                mutant.update(range(40, 100))
                assert mutant.contains_many(range(40, 100)).all() and repr(mutant)
    assert loaded


@pytest.mark.parametrize(
    ("arguments", "error"),
    [((0,), ValueError), ((0.01, 100), ValueError), ((9, 0), ValueError),
     ((9, 0.1, -1), ValueError), ((9, 0.1, 1.5), ValueError), (("9",), TypeError),
     ((10**14,), ValueError)],
)  # fmt: skip
def test_bad_arguments(arguments, error):
    with pytest.raises(error):
        RedisFilter(*arguments)
