"""A filter records what its keys are, and applies its spelling in every call."""

import copy
import datetime
import functools
import pickle
import random
import struct
import unicodedata
import uuid
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bloomx
from bloomx.similarity import SeenTexts, overlap, shingles

from support.kinds import kinds
from support.variants import stored_payload, without_record

ALL = "trim", "lowercase", "normalize"
SPACES = "".join(c for c in map(chr, range(0x3001)) if c.isspace() and c not in "\x1c\x1d\x1e\x1f")
ID, DAY = uuid.UUID(bytes=b" ABCDEFGHIJKLMN "), datetime.date(2024, 2, 29)
WORD = int.from_bytes(b" ABCDEF ", "little")
GOLDEN = Path(__file__).parents[1] / "data/golden/key_record.bloomx"


def respelled(key, rules):
    if isinstance(key, tuple):
        return tuple(respelled(part, rules) for part in key)
    key = key.bytes if isinstance(key, uuid.UUID) else key
    if isinstance(key, bytes):
        is_utf8 = key.decode(errors="replace").encode() == key
        if len(key) == 16 and (0 in key or (0x80 <= key[8] <= 0xBF and not is_utf8)):
            return key
        text = respelled(key.decode(errors="surrogateescape"), rules)
        return text and text.encode(errors="surrogateescape") if text != "" else b""
    if not isinstance(key, str):
        return key
    if "trim" in rules and not (key := key.strip(SPACES)):
        return None
    key = key.lower() if "lowercase" in rules else key
    return unicodedata.normalize("NFC", key) if "normalize" in rules else key


TEXTS = st.text("aZ@[`{ \t\0\u00a0\u3000éÉe\u0301İΣẞ\u212b가\ud800", max_size=20)
VALUES = (
    TEXTS
    | st.uuids(version=4)
    | st.binary(max_size=20)
    | st.sampled_from([None, WORD, 0.1, ID, DAY, 2**70])
)
KEYS = VALUES | st.lists(VALUES, min_size=2, max_size=4).map(tuple)


@settings(max_examples=300)
@given(st.lists(KEYS, max_size=12), st.sets(st.sampled_from(ALL)))
@pytest.mark.filterwarnings("ignore::bloomx.KeyTypeWarning")
def test_text_is_spelled_as_plain_python_would(keys, rules):
    expected = bloomx.CountingBloomFilter(100)
    expected.update([respelled(key, rules) for key in keys])
    bulk, singly = (bloomx.CountingBloomFilter(100, spelling=rules) for _ in range(2))
    bulk.update(keys)
    for key in keys:
        singly.add(key)
    assert stored_payload(bulk) == stored_payload(singly) == stored_payload(expected)
    assert bulk.recorded_key_type == singly.recorded_key_type
    if not any(isinstance(p, uuid.UUID) for key in keys for p in np.ravel(np.array(key, object))):
        assert bulk.recorded_key_type.parts == expected.recorded_key_type.parts
    assert all(respelled(key, rules) in bulk for key in keys)


def test_a_spelling_keeps_uuids_apart_and_equal_to_their_bytes():
    ids = [uuid.UUID(int=n) for n in range(256)]
    ids += [uuid.UUID(bytes=bytes([n]) + b"\xff" * 15, version=4) for n in range(256)]
    f = bloomx.HashSetFilter(1000, 1e-9, spelling=ALL)
    assert f.add_many(ids).all() and f.contains_many([one.bytes for one in ids]).all()


@pytest.mark.parametrize("others", [[1, "2"], [1, (2, 3)], [1, ID]])
def test_every_excluded_key_must_be_of_a_type_that_can_match(others):
    with pytest.raises(TypeError, match="would not all be excluded"):
        bloomx.RibbonFilter.from_keys(range(10, 20), exclude=others)


def test_every_form_of_batch_is_spelled():
    texts = [f" Key É{n % 977}" + "X" * (n % 41) for n in range(70_000)]
    rows = [(WORD, text) for text in texts]
    table = pa.table({"n": [WORD] * len(texts), "text": texts})
    cases = [
        (texts, [np.array(texts), np.array(texts, "T"), np.char.encode(texts), iter(texts)]),
        (texts, [pa.array(texts), pd.Categorical(texts), np.array(texts).reshape(700, -1)]),
        (rows, [rows, table, table.to_pandas(), table.to_struct_array().chunk(0)]),
    ]
    for keys, forms in cases:
        expected = stored_payload(bloomx.BloomFilter.from_keys([respelled(k, ALL) for k in keys]))
        for form in forms:
            f = bloomx.BloomFilter(len(keys), spelling=ALL)
            answers = f.add_many(form)
            assert stored_payload(f) == expected, type(form)
            assert answers.shape == (form.shape if isinstance(form, np.ndarray) else (len(keys),))


def test_a_failed_batch_that_is_spelled_leaves_a_prefix():
    f = bloomx.BloomFilter(100, 1e-6, spelling="lowercase")
    for keys in ["A", "B", object(), "C"], np.array([1000, 2000, 1, 3000], "m8[ps]"):
        with pytest.raises((TypeError, ValueError)) as caught:
            f.update(keys)
        assert caught.value.index == 2
    assert f.contains_many(["a", "b", "c", 1, 2, 3]).tolist() == [1, 1, 0, 1, 1, 0]


@kinds()
def test_the_record_survives_growth_copies_pickles_and_files(kind, tmp_path):
    grows = kind.name in ("ScalableBloomFilter", "HashSetFilter", "ExpiringHashSetFilter")
    keys = [(n, f"Shop {n} ") for n in range(300)]
    f = kind.holding(keys, 5 if grows else 300, spelling=("lowercase", "trim"))
    f.save(tmp_path / "f")
    copies = [f.copy(), copy.deepcopy(f), pickle.loads(pickle.dumps(f))]
    for one in f, *copies, bloomx.load(tmp_path / "f"), bloomx.load(tmp_path / "f", "r"):
        assert str(one.recorded_key_type) == "(integer, text), trimmed, in lower case"
        assert (7, " SHOP 7") in one and one.contains_many(keys).all()
    assert f != kind.holding([(n, f"shop {n}") for n in range(300)], 5 if grows else 300)
    if kind.has("adds"):
        f.clear()
        assert (f.recorded_key_type.parts, f.recorded_key_type.spelling) == ((), ALL[:2])


@kinds("merges")
def test_a_merge_joins_the_types_and_needs_one_spelling(kind):
    f = kind.holding(["A"], spelling="lowercase")
    f.merge(kind.holding([1], spelling="lowercase"))
    assert f.recorded_key_type.parts == ("text or integer",)
    plain = kind.holding(["A"])
    unrecorded = bloomx.from_bytes(without_record(plain))
    for other in plain, unrecorded:
        with pytest.raises(bloomx.IncompatibleFiltersError, match="spelling: lowercase and none"):
            f.merge(other)
    plain.merge(unrecorded)
    assert plain.recorded_key_type is None


@kinds("shares")
def test_a_shared_file_has_its_record_while_it_is_open(kind, tmp_path):
    path, template = tmp_path / "f", kind.empty(spelling="lowercase")
    with bloomx.open_shared(path, template) as ours, bloomx.open_shared(path) as theirs:
        for _ in range(2):
            theirs.clear()
            ours.add((ID, "ABC"))
            for one in theirs, bloomx.load(path), pickle.loads(pickle.dumps(ours)):
                assert str(one.recorded_key_type) == "(UUID, text), in lower case"
                assert (ID, "aBc") in one
        ours.update([wide := (*range(99), "X")])
        assert wide in theirs and "text" in theirs.recorded_key_type.parts[-1]
        with pytest.raises(bloomx.IncompatibleFiltersError, match="spelling"):
            bloomx.open_shared(path, kind.empty())


@pytest.mark.parametrize(
    ("keys", "parts"),
    [
        (np.arange(3, dtype=np.uint8), ("integer",)),
        ([2**70, True], ("integer",)),
        (np.array([1.0, 0.5, np.nan]), ("float",)),
        (np.array(["2024-01-01"], "M8[D]"), ("time",)),
        (pa.array([ID.bytes, None], pa.uuid()), ("UUID",)),
        (pd.DataFrame({"a": ["x"], "b": [b"x"], "c": [None]}), ("text", "bytes", "missing")),
        ([("x" * 600, 0.1, DAY)], ("text", "float", "time")),
        ([None], ()),
    ],
)
def test_the_type_of_each_part(keys, parts):
    for f in bloomx.BloomFilter.from_keys(keys), bloomx.RibbonFilter.from_keys(keys):
        assert f.recorded_key_type.parts == parts


MISFITS = [(17, "17"), (ID, str(ID)), (str(ID), ID), ((1, "a"), ("1", "a")), (DAY, "2024-02-29")]


@kinds()
def test_every_call_that_answers_notices_another_type(kind):
    single = ["__contains__", "add", "remove", "count"]
    for name in filter(functools.partial(hasattr, kind.cls), single):
        for held, asked in MISFITS:
            with pytest.warns(bloomx.KeyTypeWarning, match="given only"):
                getattr(kind.holding([held], 10), name)(asked)
            with pytest.warns(bloomx.KeyTypeWarning, match="given only"):
                getattr(kind.holding([held], 10), f"{name.strip('_')}_many")([asked])


def test_equal_keys_and_deliberate_mixtures_get_no_notice():
    for held, asked in (17, 17.5), ("a", b"a"), (ID, ID.bytes), ((1, None), (1, "a")), (1, None):
        f = bloomx.BloomFilter(100)
        f.add(held)
        assert f.contains_many([asked])[0] == (asked in f) != f.add(asked)
    f.update(["mixed in"])
    assert f.add_many([DAY, 5]).all()


def test_a_single_key_gets_its_notice_once():
    f = bloomx.BloomFilter.from_keys([17])
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert not any(f"{n}" in f for n in range(17, 20))
    assert [one.filename for one in caught] == [__file__]


def test_indexes_and_shingles_are_spelled_too():
    index = bloomx.FilterIndex(spelling="lowercase")
    index.add("pets", ["Cat"])
    index = pickle.loads(pickle.dumps(index))
    assert index.candidates(["CAT"]) == ["pets"] and index.matches(["cAt"])[0].tolist() == [0]

    composed, apart = (unicodedata.normalize(form, "le café est prêt") for form in ("NFC", "NFD"))
    for kind in bloomx.BloomFilter, bloomx.RibbonFilter, bloomx.CuckooFilter:
        keys = shingles([apart], ("word", 2), lowercase=False)  # or folding would hide the form
        f = kind.from_keys(keys, 1e-6, spelling="normalize")
        assert f.recorded_key_type.shingles == (("word", 2, False),)
        assert overlap(f, [composed, apart], ("word", 2)).tolist() == [1, 1]
    seen = bloomx.from_bytes(SeenTexts(10, spelling="normalize").to_bytes())
    assert seen.add_many([composed, apart]).tolist() == [True, False]

    ribbon = bloomx.RibbonFilter.from_keys(["A"], 0.9, exclude=["B"], spelling="lowercase")
    assert ribbon.contains_many(["a", "b"]).tolist() == [True, False]


def test_bad_spellings_are_refused():
    for spelling in "lower", ["trim", 1], "trim,lowercase", True, b"trim", None:
        with pytest.raises((TypeError, ValueError), match="spelling"):
            bloomx.BloomFilter(10, spelling=spelling)
    with pytest.raises(ValueError, match="would lose keys"):
        bloomx.interop.to_spark(bloomx.BloomFilter(10, scheme="spark_v2", spelling="trim"))


def recorded():
    f = bloomx.BloomFilter(50, spelling=("trim", "normalize"))
    f.update([" a", 0.5, (ID, 0.1, DAY)])
    f.update(shingles(["a b c"], ("char", 3), lowercase=True))
    return f


def test_the_record_is_as_documented():
    data = GOLDEN.read_bytes()
    assert data == recorded().to_bytes() == bloomx.load(GOLDEN).to_bytes()
    assert struct.unpack_from("<QII", data, 56) == (0b1011, 3, 32)
    record = struct.pack("<BBHHH3BH", 1 + 4, 1 + 32, 3, 1, 0, 4, 32, 64, 3 + 512 + 1024 + 2 * 2048)
    assert data[96:128] == record.ljust(32, b"\0")


def test_a_damaged_record_is_refused_or_works():
    chance, accepted = random.Random(0), 0
    for _ in range(3000):
        data = bytearray(GOLDEN.read_bytes())
        for _ in range(chance.randint(1, 3)):
            data[chance.choice([56, 57, 63, 68, *range(96, 112)])] = chance.choice(
                [0, 1, 2, 8, 255]
            )
        data[16:20] = bytes(4)
        data[16:20] = struct.pack("<I", zlib.crc32(data[:128]))
        try:
            f = bloomx.from_bytes(data)
        except bloomx.FormatError:
            continue
        accepted += 1
        f.update(["a", (1, 2)])
        assert bloomx.from_bytes(f.to_bytes()).recorded_key_type == f.recorded_key_type
        assert repr(f.recorded_key_type) and "a" in f
    assert 100 < accepted < 2900
