"""Each type of key against the plainest of its form, so that the ratio is the reader's cost."""

import collections
import datetime
import time
import uuid
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scale import scaled

import bloomx

COUNT = scaled(1_000_000)
CATEGORIES = scaled(10_000)
INTEGERS, TEXT, STRINGS = "int64 array", "Arrow text column", "list of str"


def arrays():
    """Each entrant's keys, and the most that its time should be, in times of the first."""
    rng = np.random.default_rng(0)
    integers = rng.integers(0, 2**62, COUNT)
    ticks = 1_700_000_000_000_000 + rng.integers(0, 10**14, COUNT)
    names, codes = addresses(CATEGORIES), rng.integers(0, CATEGORIES, COUNT)
    coded = pd.Categorical.from_codes(codes, names)
    digests = rng.integers(0, 2**63, 2 * COUNT).view("V16")
    storage = pa.Array.from_buffers(pa.binary(16), COUNT, [None, pa.py_buffer(digests)])
    return {
        INTEGERS: (integers, None),
        "float64 array": (np.round(rng.random(COUNT) * 1e8, 1), 1.5),
        "datetime64 array": (ticks.view("M8[us]"), 1.5),
        "Arrow timestamps": (pa.array(ticks, pa.timestamp("us", "UTC")), 1.5),
        "Arrow integers, a tenth null": (pa.array(integers, mask=rng.random(COUNT) < 0.1), 1.5),
        "range": (range(COUNT), 1.5),
        "pandas categorical": (pd.Series(coded), 1.5),
        "Arrow dictionary": (pa.array(coded), 1.5),
        "Polars categorical": (pl.Series(names, dtype=pl.Categorical).gather(codes), 1.5),
        "V16 array": (digests, 2.5),
        "rows of a uint8 matrix": (bloomx.rows(digests.view(np.uint8).reshape(-1, 16)), 2.5),
        "Arrow UUIDs": (pa.ExtensionArray.from_storage(pa.uuid(), storage), 2.5),
        "rows of two integers": (pa.table({"a": integers, "b": ticks}), 2.5),
        "rows of an int64 matrix": (bloomx.rows(np.column_stack([integers, ticks])), 2.5),
    }


def columns():
    texts = addresses(COUNT)
    return {
        TEXT: (pa.array(texts), None),
        "rows of an integer and a text": (pa.table({"a": np.arange(COUNT), "b": texts}), 2),
        "NumPy U array": (np.array(texts), 3),
    }


def lists():
    rng, start = np.random.default_rng(0), datetime.datetime(2026, 1, 1)
    texts, seconds = addresses(COUNT), (rng.random(COUNT) * 1e8).tolist()
    return {
        STRINGS: (texts, None),
        "list of UUID": ([uuid.UUID(bytes=rng.bytes(16)) for _ in texts], 4),
        "list of datetime": ([start + datetime.timedelta(seconds=s) for s in seconds], 4),
        "list of (int, str)": (list(enumerate(texts)), 4),
    }


def other_objects():
    rng, texts = np.random.default_rng(0), addresses(COUNT)
    integers = rng.integers(0, 10**12, COUNT)
    times = (1_700_000_000_000_000 + 100 * integers).view("M8[us]")
    moments = pd.DatetimeIndex(times).tz_localize("UTC").tz_convert("Europe/Paris")
    cyrillic = {point: point + 0x3CF for point in range(ord("a"), ord("z") + 1)}
    return {
        STRINGS: (texts, None),
        "list of pd.Timestamp": (list(moments), 10),
        "list of pd.Timedelta": (list(moments - moments[0]), 10),
        "list of datetime with a zone": (list(moments.to_pydatetime()), 10),
        "list of date": (times.astype("M8[D]").tolist(), 2.5),
        "list of Decimal": ([Decimal(f"{number}.00") for number in integers.tolist()], 20),
        "list of int beyond int64": ([number + 2**63 for number in integers.tolist()], 2.5),
        "list of np.int64": (list(integers), 2.5),
        "list of np.float32": (list(rng.random(COUNT, np.float32)), 2.5),
        "list of np.datetime64": (list(times), 2.5),
        "list of np.str_": (list(np.array(texts)), 2.5),
        "list of accented text": ([text.replace("a", "ä") for text in texts], 2.5),
        "list of Cyrillic text": ([text.translate(cyrillic) for text in texts], 2.5),
        "list of text with an emoji": ([f"{text}🙂" for text in texts], 2.5),
    }


def addresses(count):
    """Distinct, and of lengths that follow no pattern."""
    lengths = np.random.default_rng(1).integers(1, 9, count).tolist()
    return [f"{'lastname'[:length]}{number}@example.com" for number, length in enumerate(lengths)]


@pytest.fixture(
    scope="module", params=[arrays, columns, lists, other_objects], ids=lambda form: form.__name__
)
def form(request):
    return request.param.__name__, request.param()


@pytest.mark.parametrize("call", ["insert", "lookup"])
def test_key_types(race, form, call):
    title, batches = form

    def prepare(keys):
        """Every entrant finds the filter in the cache, and as much of its keys as fits."""
        f = bloomx.BlockedBloomFilter(COUNT)
        f.update(keys, threads=1)
        if call == "lookup":
            return partial(f.contains_many, keys, threads=1)
        f.clear()
        return partial(f.update, keys, threads=1)

    plainest = next(iter(batches))
    race(
        f"Key types, {title}: {call}",
        {name: partial(prepare, keys) for name, (keys, _) in batches.items()},
        items=COUNT,
        rounds=15,
        targets=[(name, plainest, 1 / most) for name, (_, most) in batches.items() if most],
    )


def test_ten_keys(race):
    """What it costs to open a column."""
    integers, texts, calls = np.arange(10), addresses(10), scaled(20_000)
    batches = {
        INTEGERS: integers,
        "pandas integers": pd.Series(integers),
        "pandas text": pd.Series(texts),
        "Polars integers": pl.Series(integers),
        "Polars text": pl.Series(texts),
        TEXT: pa.array(texts),
    }

    def prepare(keys):
        ask = bloomx.BloomFilter.from_keys(keys).contains_many
        return lambda: collections.deque(map(ask, [keys] * calls), 0)

    race(
        "A column of ten keys: lookup",
        {name: partial(prepare, keys) for name, keys in batches.items()},
        items=calls,
        unit="call",
        clock=time.process_time,
        rounds=15,
        targets=[(name, INTEGERS, 1 / 5) for name in batches if name != INTEGERS],
    )


@pytest.mark.parametrize("form", ["Arrow", "single calls", "Arrow, not ASCII"])
def test_spelling(race, form):
    """What a spelling costs. against.py shows that a filter without one pays nothing."""
    texts = addresses(COUNT // 5)
    texts = [f"É{text}" for text in texts] if "ASCII" in form else texts
    column = pa.array(texts)

    def prepare(spelling):
        f = bloomx.BlockedBloomFilter.from_keys(column, spelling=spelling)
        if form == "single calls":
            return lambda: [text in f for text in texts]
        return partial(f.contains_many, column, threads=1)

    spellings = {"none": (), "lowercase": "lowercase", "all": ("trim", "lowercase", "normalize")}
    entrants = {name: partial(prepare, spelling) for name, spelling in spellings.items()}
    race(f"Spelling: {form}", entrants, items=len(texts), rounds=15)
