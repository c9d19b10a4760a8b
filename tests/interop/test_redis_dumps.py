"""Dumps that a real RedisBloom gave, and damaged ones."""

import base64
import contextlib
import json
import random
import struct
from pathlib import Path

import numpy as np
import pytest

import bloomx
from bloomx.interop import RedisFilter, from_redis, to_redis

from support.effort import EFFORT
from support.redis_model import Model, Stage

RECORDED = json.loads((Path(__file__).parents[1] / "data/redis/dumps.json").read_text())["filters"]
PROBES = [f"probe-{j}" for j in range(3000)]
recorded = pytest.mark.parametrize("case", RECORDED, ids=lambda case: str(case["reserve"]))


def chunks_of(case):
    return [(cursor, base64.b64decode(data)) for cursor, data in case["chunks"]]


def keys_of(case):
    return [f"key-{j}" + "é" * (j % 5) for j in range(case["num_keys"])]


def reserved(cls, case):
    rate, capacity, *words = case["reserve"] or (0.01, 100)
    expansion = words[1] if "EXPANSION" in words else 2
    return cls(capacity, rate, expansion, nonscaling="NONSCALING" in words)


GROWN = chunks_of(RECORDED[2])


@recorded
def test_a_dump_gives_the_answers_of_the_server_and_goes_back_unchanged(case):
    f = from_redis(chunks_of(case))
    assert f.contains_many(keys_of(case)).all()
    assert np.flatnonzero(f.contains_many(PROBES)).tolist() == case["positive_probes"]
    assert [j for j, probe in enumerate(PROBES) if probe in f] == case["positive_probes"]
    assert to_redis(f) == chunks_of(case)


@recorded
def test_the_keys_give_the_replies_and_bytes_of_the_server(case):
    keys = keys_of(case)
    batched, single, model = (reserved(cls, case) for cls in (RedisFilter, RedisFilter, Model))
    for replies in (
        batched.add_many(keys).tolist(),
        [single.add(key) for key in keys],
        [model.add(key.encode()) for key in keys],
    ):
        assert [j for j, is_new in enumerate(replies) if not is_new] == case["not_new"]
    assert to_redis(batched) == to_redis(single) == model.dump() == chunks_of(case)
    assert from_redis(chunks_of(case)).to_bytes() == batched.to_bytes()


@recorded
def test_an_import_goes_on_as_the_server_did(case):
    keys, model = keys_of(case), reserved(Model, case)
    for key in keys[:30]:
        model.add(key.encode())
    f = from_redis(model.dump())
    f.update(keys)
    assert to_redis(f) == chunks_of(case)


def test_a_known_answer_with_an_empty_key_and_a_number():
    f = RedisFilter(4, 0.01)
    f.update(["hello", "", 17])
    assert to_redis(f)[1] == (9, bytes.fromhex("2a24aa8b02422232"))


def test_a_large_stage_comes_in_chunks_of_16_mib():
    f = RedisFilter(13_000_000, 0.01)
    f.update(np.arange(10_000))
    chunks, model = to_redis(f), Model(13_000_000, 0.01)
    assert [(at, len(data)) for at, data in chunks] == [(at, len(d)) for at, d in model.dump()]
    assert len(chunks) == 3
    assert from_redis(chunks) == f


def test_chunks_may_be_smaller_in_any_order_and_with_the_end():
    pieces = [
        [cursor - len(data) + min(start + 50, len(data)), bytearray(data[start : start + 50])]
        for cursor, data in GROWN[1:]
        for start in range(0, len(data), 50)
    ]
    pieces += [GROWN[0], (0, b""), (0, None)]
    random.Random(0).shuffle(pieces)
    assert to_redis(from_redis(iter(pieces))) == GROWN


def test_a_size_that_was_rounded_to_bytes_is_used_as_it_stands():
    model = Model(100, 0.01)
    model.stages[0].bits = bytearray(138)
    keys = [b"%d" % j for j in range(200)]
    for key in keys[:50]:
        model.add(key)
    f = from_redis(model.dump())
    assert f.add_many(keys).tolist() == [model.add(key) for key in keys]
    assert to_redis(bloomx.from_bytes(f.to_bytes())) == model.dump()


def with_header(offset, form, value):
    header = bytearray(GROWN[0][1])
    struct.pack_into(form, header, offset, value)
    return [(1, bytes(header)), *GROWN[1:]]


def huge():
    model = Model(1, 0.01)
    header, stage = bytearray(model.dump()[0][1]), Stage.new(1, 0.005)
    size = int(2**47 * stage.per_key) // 64 * 8
    struct.pack_into("<QQ", header, 20, size, 8 * size)
    struct.pack_into("<Q", header, 64, 2**47)
    return [(1, header)]


@pytest.mark.parametrize(
    ("chunks", "words"),
    [
        ([], "lacks its header"),
        (GROWN[1:], "lacks its header"),
        (GROWN[:1], "bytes 0 to 2,688 are missing"),
        (GROWN[:-1], "bytes 1,152 to 2,688 are missing"),
        (GROWN[:2] + GROWN[3:], "bytes 144 to 456 are missing"),
        (GROWN + GROWN[2:3], "a repeat"),
        (GROWN + GROWN[:1], "a repeat"),
        ([*GROWN, (2697, bytes(8))], "does not belong"),
        ([GROWN[0], (457, GROWN[1][1] + GROWN[2][1]), *GROWN[3:]], "two stages"),
        ([*GROWN[:-1], (2689, bytes(1536))], "cannot be those of its 291 keys"),
        ([(1, GROWN[0][1][:10]), *GROWN[1:]], "cut short"),
        ([(1, GROWN[0][1][:-4]), *GROWN[1:]], "2.2.1 or later"),
        (with_header(0, "<Q", 5), "do not agree"),
        (with_header(12, "<I", 1), "32-bit hashes"),
        (with_header(12, "<I", 13), "1 if it does not scale"),
        (with_header(16, "<I", 0), "expansion"),
        (with_header(20, "<Q", 152), "do not agree"),
        (with_header(44, "<d", float("nan")), "out of range"),
        (with_header(52, "<d", 12.0), "do not follow"),
        (with_header(60, "<I", 9), "do not agree"),
        (with_header(64, "<Q", 10**9), "does not follow"),
        (huge(), "are missing"),
        ([(1, "text")], "pairs"),
        ([b"no pair"], "pairs"),
        (GROWN[0], "pairs"),
    ],
)
def test_a_bad_dump_says_what_is_wrong(chunks, words):
    with pytest.raises(bloomx.FormatError, match=words):
        from_redis(chunks)


def test_other_arguments():
    with pytest.raises(TypeError, match="not one string"):
        from_redis(GROWN[0][1])
    with pytest.raises(TypeError, match="RedisFilter"):
        to_redis(bloomx.BloomFilter(10))


def mutated(chunks, chance):
    chunks = [[cursor, bytearray(data)] for cursor, data in chunks]
    for _ in range(chance.choice([1, 1, 2])):
        chunk = chance.choice([chunks[0], chance.choice(chunks)])
        at, how = chance.randrange(len(chunk[1]) or 1), chance.randrange(6)
        if how < 2 and chunk[1]:
            chunk[1][at] ^= 1 << chance.randrange(8)
        elif how == 2:
            chunk[1][at : at + 8] = chance.choice([bytes(8), b"\xff" * 8, chance.randbytes(8)])
        elif how == 3:
            chunk[0] = chance.choice([0, 1, -1, 2**64, chunk[0] + 1, chunk[0] - 8])
        elif how == 4:
            del chunk[1][at:]
        else:
            chunks.append(chunk)
    return [(cursor, bytes(data)) for cursor, data in chunks]


@recorded
def test_each_mutant_is_refused_or_read_faithfully(case):
    chance, loaded, rounds = random.Random(str(case["reserve"])), 0, 1000 * EFFORT
    for _ in range(rounds):
        chunks = mutated(chunks_of(case), chance)
        try:
            f = from_redis(chunks)
        except bloomx.FormatError:
            continue
        loaded += 1
        assert to_redis(f) == chunks
        with contextlib.suppress(bloomx.FilterFullError):
            f.add("late")
            assert "late" in f
    assert 0 < loaded < rounds / 2
