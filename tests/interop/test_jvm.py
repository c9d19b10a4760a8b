import json
import pickle
import random
import struct
from pathlib import Path

import mmh3
import numpy as np
import pyarrow as pa
import pytest

import bloomx
from bloomx import BloomFilter, FormatError
from bloomx.interop import from_guava, from_spark, to_guava, to_spark

from support.effort import EFFORT

GOLDEN = Path(__file__).parents[1] / "data" / "jvm"
EXPECTED = json.loads((GOLDEN / "expected.json").read_text())
PROBES = {"long": list(range(1000, 3000)), "string": [f"probe-{i}" for i in range(2000)]}
SCHEMES = ["spark_v1", "spark_v2", "guava"]

each_golden_file = pytest.mark.parametrize("name", EXPECTED["files"])


def parse(name, data):
    if name.startswith("guava"):
        return from_guava(data, EXPECTED["files"][name]["keys"])
    return from_spark(data)


def export(f):
    return to_guava(f) if f.scheme == "guava" else to_spark(f)


def set_bits(f):
    return set(np.flatnonzero(np.unpackbits(f.bits, bitorder="little")).tolist())


@each_golden_file
@pytest.mark.parametrize("form", [list, pa.array])
def test_an_imported_filter_answers_as_java_did(name, form):
    facts = EXPECTED["files"][name]
    f = parse(name, (GOLDEN / name).read_bytes())
    assert type(f) is BloomFilter
    assert (f.num_bits, f.num_hashes, f.seed) == (facts["bits"], facts["k"], facts["seed"])
    assert f.contains_many(form(EXPECTED["keys"][facts["keys"]])).all()
    probes = PROBES[facts["keys"]]
    assert np.flatnonzero(f.contains_many(form(probes))).tolist() == facts["positive_probe_indices"]
    assert [i for i, key in enumerate(probes) if key in f] == facts["positive_probe_indices"]


@each_golden_file
def test_the_golden_files_rebuild_bit_for_bit(name):
    facts, data = EXPECTED["files"][name], (GOLDEN / name).read_bytes()
    scheme = next(scheme for scheme in SCHEMES if name.startswith(scheme))
    options = {"key_type": facts["keys"]} if scheme == "guava" else {"seed": facts["seed"]}
    f = BloomFilter.from_size(facts["bits"], facts["k"], scheme=scheme, **options)
    f.update(EXPECTED["keys"][facts["keys"]])
    assert export(f) == data
    assert parse(name, data) == f
    assert export(pickle.loads(pickle.dumps(parse(name, data)))) == data


@pytest.mark.parametrize(
    ("key", "positions"),
    [
        (1, [{481, 257, 411}, {409, 246, 83}, {138, 400, 86}]),
        (-1, [{458, 492, 49}, {314, 348, 382}, {179, 546, 273}]),
        ("hello", [{121, 205, 299}, {134, 461, 212}, {514, 91, 244}]),
        (b"\xc3\xa9", [{376, 511, 185}, {361, 226, 91}, {40, 423, 230}]),
        (b"", [{0}, {0}, {0}]),
    ],
)
def test_known_positions(key, positions):
    for scheme, expected in zip(SCHEMES, positions, strict=True):
        f = BloomFilter.from_size(576, 3, scheme=scheme)
        f.add(key)
        assert set_bits(f) == expected


@pytest.mark.parametrize(
    ("key_type", "keys", "funnel"),
    [
        ("int", [0, 1, -1, 2**31 - 1, -(2**31)], struct.Struct("<i").pack),
        ("long", [0, -1, 2**63 - 1, -(2**63)], struct.Struct("<q").pack),
        ("string", ["é" * size for size in range(20)], str.encode),
        ("bytes", [random.Random(size).randbytes(size) for size in range(50)], bytes),
    ],
)
def test_guava_funnels_against_mmh3(key_type, keys, funnel):
    f = BloomFilter.from_size(6400, 5, scheme="guava", key_type=key_type)
    f.update(keys)
    halves = [struct.unpack("<QQ", mmh3.hash_bytes(funnel(key))) for key in keys]
    assert set_bits(f) == {(a + i * b) % 2**63 % 6400 for a, b in halves for i in range(5)}


@pytest.mark.parametrize(
    "options",
    [
        {"scheme": "guava"},
        {"scheme": "guava", "key_type": "int"},
        {"scheme": "spark_v1"},
        {"scheme": "spark_v2", "seed": 2**32 - 7},
    ],
)
def test_a_new_filter_goes_out_and_comes_back(options):
    f = BloomFilter.from_keys(np.arange(5000), 0.01, **options)
    back = from_guava(to_guava(f), f.key_type) if f.scheme == "guava" else from_spark(to_spark(f))
    assert back == f
    assert back.contains_many(np.arange(5000)).all()
    assert back.contains_many(np.arange(5000, 55_000)).mean() < 0.015
    back.add(-5)
    assert -5 in f | back


def test_a_negative_spark_seed_keeps_its_bits():
    data = struct.pack(">iiiiQ", 2, 3, -7, 1, 5)
    assert from_spark(data).seed == 2**32 - 7
    assert to_spark(from_spark(data)) == data


def test_an_imported_spark_filter_may_hold_any_family():
    f = from_spark((GOLDEN / "spark_v2_string.bin").read_bytes())
    f.add(1)
    assert f.contains_many(["hello"]).all()  # a KeyTypeWarning would be an error here


@pytest.mark.parametrize(
    "form", [bytearray, memoryview, lambda b: np.frombuffer(b, np.uint8).repeat(2)[::2]]
)
def test_any_buffer_is_read_and_copied(form):
    data = (GOLDEN / "guava_long.bin").read_bytes()
    given = form(data)
    f = from_guava(given, "long")
    assert to_guava(f) == data
    f.clear()
    assert bytes(given) == data


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(
    "key", [1.5, None, 2**63, -(2**63) - 1, (1, 2), np.datetime64("2020-01-01"), "\ud800"]
)
def test_keys_that_the_jvm_hashes_otherwise_are_refused(scheme, key):
    f = BloomFilter(100, scheme=scheme)
    for call in (f.add, f.__contains__, lambda k: f.update([k]), lambda k: f.contains_many([k])):
        with pytest.raises((TypeError, ValueError)):
            call(key)
    assert not f


@pytest.mark.parametrize(
    ("key_type", "good", "bad"),
    [
        ("long", 1, "1"),
        ("int", 1, 2**31),
        ("string", "a", 1),
        ("string", "a", b"\xff"),
        ("bytes", b"a", 1),
    ],
)
def test_keys_of_another_funnel_are_refused(key_type, good, bad):
    f = from_guava(struct.pack(">BBi", 1, 3, 8) + bytes(64), key_type)
    with pytest.raises((TypeError, ValueError)) as caught:
        f.update([good, bad])
    assert caught.value.index == 1
    assert good in f


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: to_guava(BloomFilter(9)), ValueError, "scheme='guava'"),
        (lambda: to_spark(BloomFilter(9)), ValueError, "spark_v2"),
        (lambda: to_guava(BloomFilter(9, scheme="spark_v1")), ValueError, "scheme"),
        (lambda: to_spark(BloomFilter(9, scheme="guava")), ValueError, "scheme"),
        (lambda: to_spark(bloomx.CountingBloomFilter(9)), TypeError, "only a BloomFilter"),
        (lambda: to_guava(BloomFilter.from_size(64, 256, scheme="guava")), ValueError, "255"),
        (lambda: from_guava(b"", "double"), ValueError, "key_type"),
        (lambda: from_spark("filter.bin"), TypeError, "contents"),
        (lambda: from_guava(struct.pack(">BBiQ", 0, 3, 1, 0), "long"), FormatError, "MITZ_32"),
        (lambda: from_guava(struct.pack(">BBiQ", 1, 0, 1, 0), "long"), FormatError, "hashes"),
        (lambda: from_spark(struct.pack(">iiiQ", 3, 3, 1, 0)), FormatError, "version"),
        (lambda: from_spark(struct.pack(">iiiQ", 1, 2**31 - 1, 1, 0)), FormatError, "hashes"),
        (lambda: from_spark(struct.pack(">iiiQ", 1, 3, 2**31 - 1, 0)), FormatError, "words"),
        (lambda: from_spark(struct.pack(">iii", 1, 3, 0)), FormatError, "words"),
        (lambda: from_spark((GOLDEN / "guava_long.bin").read_bytes()), FormatError, "not a Spark"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()


@each_golden_file
def test_every_other_length_is_a_format_error(name):
    data = (GOLDEN / name).read_bytes()
    for damaged in [*(data[:size] for size in range(len(data))), data + b"\0", data + bytes(8)]:
        with pytest.raises(FormatError):
            parse(name, damaged)


@each_golden_file
def test_fuzzed_headers_give_a_working_filter_or_a_format_error(name):
    rng, data = random.Random(name), (GOLDEN / name).read_bytes()
    key, accepted = PROBES[EXPECTED["files"][name]["keys"]][0], 0
    for _ in range(500 * EFFORT):
        damaged = bytearray(data)
        for _ in range(rng.randint(1, 3)):
            damaged[rng.randrange(16)] = rng.choice([0, 1, 2, 127, 128, 255, rng.randrange(256)])
        try:
            f = parse(name, damaged)
        except FormatError:
            continue
        accepted += 1
        assert export(f) == damaged
        f.add(key)
        assert key in f
    assert 0 < accepted < 500 * EFFORT


def test_a_spark_v1_filter_beyond_its_reach_names_the_scheme_that_reaches():
    f = BloomFilter(300_000_000, scheme="spark_v1")  # its memory is hardly touched
    f._sections[0][: 2**20] = 255
    with pytest.warns(bloomx.CapacityWarning, match="2,147,483,648 of its .* spark_v2$"):
        f.update([1])
