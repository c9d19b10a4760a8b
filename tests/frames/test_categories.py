"""A column with codes runs each key once, and gives what the same keys in a list give."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bloomx

from support.kinds import kinds
from support.libraries import pl

NAMES = [f"name {number}" * (1 + number % 3) for number in range(6000)]
CODES = np.random.default_rng(0).integers(-1, 5000, 30_011)
KEYS = [None if code < 0 else NAMES[code] for code in CODES.tolist()]
FORMS = {
    "pandas": lambda: pd.Categorical.from_codes(CODES, NAMES),
    "arrow": lambda: pa.DictionaryArray.from_arrays(pa.array(CODES, mask=CODES < 0), NAMES),
    "polars": lambda: pl.Series([*NAMES[::-1], *KEYS], dtype=pl.Categorical)[len(NAMES) :],
    "enum": lambda: pl.Series(KEYS, dtype=pl.Enum(NAMES)),
    "chunks": lambda: pl.concat(
        [pl.Series(part, dtype=pl.Categorical) for part in (KEYS[:9], KEYS[9:])], rechunk=False
    ),
}


def outcome(f, call, keys):
    try:
        answers = getattr(f, call)(keys)
    except (bloomx.FilterFullError, TypeError) as error:
        answers = error.index
    return np.asarray(answers).tolist(), f.to_bytes()


@kinds("adds")
@pytest.mark.parametrize("call", ["update", "add_many"])
def test_inserts_into_every_kind(kind, call):
    capacity = 10 if kind.name in ("ScalableBloomFilter", "HashSetFilter") else len(KEYS)
    expected = outcome(kind.empty(capacity), call, KEYS)
    assert outcome(kind.empty(capacity), call, FORMS["arrow"]()) == expected


@kinds()
def test_lookups_in_every_kind(kind):
    f = kind.holding([*NAMES[::3], None], 2001, 0.1)
    assert outcome(f, "contains_many", FORMS["pandas"]()) == outcome(f, "contains_many", KEYS)


@pytest.mark.parametrize("form", FORMS)
def test_every_library(form):
    column = FORMS[form]()
    for call in ("add_many", "contains_many"):
        ours, plain = (bloomx.BlockedBloomFilter(9000, 0.2) for _ in range(2))
        ours.update(NAMES[::2]), plain.update(NAMES[::2])
        assert outcome(ours, call, column) == outcome(plain, call, KEYS)
        assert outcome(ours, call, column[13:]) == outcome(plain, call, KEYS[13:])
    library = {"pandas": pd, "polars": pl}.get(type(column).__module__.partition(".")[0])
    table = (library.DataFrame if library else pa.table)({"a": column, "b": CODES})
    rows = list(zip(KEYS, CODES.tolist(), strict=True))
    assert bloomx.BloomFilter.from_keys(table) == bloomx.BloomFilter.from_keys(rows)


def test_threads_keep_a_memo_each():
    codes = np.tile(CODES, 20)
    f = bloomx.BloomFilter.from_keys(NAMES[::2])
    expected = np.append(f.contains_many(NAMES), None in f)[codes]
    found = f.contains_many(pd.Categorical.from_codes(codes, NAMES), threads=3)
    assert np.array_equal(found, expected)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_a_bad_entry_or_code_stops_the_batch_at_its_first_row(dtype):
    entries = pa.array([Decimal(1), Decimal("0.5"), Decimal(2), Decimal(3)])
    for code, error in ((1, TypeError), (4, ValueError), (np.iinfo(dtype).max // 2, ValueError)):
        codes = np.zeros(5000, dtype)
        codes[2400:2403] = 2, code, 3
        f = bloomx.BloomFilter(100, 1e-6)
        with pytest.raises(error) as refusal:
            f.update(pa.DictionaryArray.from_arrays(codes, entries, safe=False))
        assert refusal.value.index == 2401
        assert f.contains_many([1, 2, 3]).tolist() == [True, True, False]


def test_entries_that_do_not_fit_one_chunk():
    names = np.array(["é" * 300 + str(number) for number in range(500)], "T")
    column = pd.Categorical.from_codes(CODES % 500, pd.Index(names, dtype="string[pyarrow]"))
    keys = names[CODES % 500].tolist()
    wide = pa.DictionaryArray.from_arrays(
        CODES % 500, pa.table([names.tolist()] * 2, ["a", "b"]).to_struct_array().chunk(0)
    )
    for batch, same in ((column, keys), (wide, list(zip(keys, keys, strict=True)))):
        expected = outcome(bloomx.BloomFilter(1000), "add_many", same)
        assert outcome(bloomx.BloomFilter(1000), "add_many", batch) == expected
