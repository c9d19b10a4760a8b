"""Files, bytes and pickles of every kind."""

import io
import os
import pickle
import zlib

import numpy as np
import pytest

import bloomx

from support.children import run_python
from support.kinds import KINDS, kinds

KEYS = [*range(100), "é", ("a", 1), None]


@kinds()
def test_every_route_restores_the_filter(kind, tmp_path):
    f, path = kind.holding(KEYS, seed=99), tmp_path / "f"
    f.save(path)
    assert path.read_bytes() == f.to_bytes()
    assert os.listdir(tmp_path) == ["f"]
    f.save(stream := io.BytesIO())
    assert stream.getvalue() == f.to_bytes()
    writable = [
        bloomx.load(io.BytesIO(f.to_bytes())),
        bloomx.load(path),
        bloomx.load(str(path), verify=False),
        bloomx.load(path, "r").copy(),
        bloomx.from_bytes(memoryview(b"x" + f.to_bytes())[1:]),
        pickle.loads(pickle.dumps(bloomx.load(path, "r"))),
        *(pickle.loads(pickle.dumps(f, protocol)) for protocol in (0, 2, 5)),
    ]
    for restored in [*writable, bloomx.load(path, "r"), bloomx.load(path, "r", verify=False)]:
        assert type(restored) is kind.cls
        assert restored.to_bytes() == f.to_bytes()
        assert restored.contains_many(KEYS).all()
    if kind.has("adds"):
        f.add("later")
        for restored in writable:
            restored.add("later")
            assert restored == f


def test_keys_are_found_under_another_hash_seed(tmp_path):
    for number, kind in enumerate(KINDS):
        kind.holding(KEYS).save(tmp_path / str(number))
    code = f"print(all(bloomx.load(path).contains_many({KEYS!r}).all() for path in sys.argv[1:]))"
    assert run_python(code, *tmp_path.iterdir(), PYTHONHASHSEED="12345") == "True"


@kinds()
def test_every_cut_and_every_flipped_byte_is_refused(kind, tmp_path):
    data, path = kind.holding(range(20), 20, 0.1).to_bytes(), tmp_path / "f"
    places = range(0, len(data), 1 + len(data) // 1000)
    damaged = [data[:size] for size in places] + [data + b"\0"]
    damaged += [data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :] for at in places]
    for variant in damaged:
        with pytest.raises(bloomx.FormatError):
            bloomx.from_bytes(variant)
    for variant in filter(lambda variant: len(variant) <= len(data), damaged):
        with pytest.raises(bloomx.FormatError):
            bloomx.load(io.BytesIO(variant))
    for variant in damaged[::23]:
        path.write_bytes(variant)
        for mode in (None, "r", "r+") if kind.has("maps") else (None, "r"):
            with pytest.raises(bloomx.FormatError):
                bloomx.load(path, mode)


@kinds()
def test_the_header_is_as_documented(kind):
    data = kind.holding(["a"], seed=77).to_bytes()
    number = lambda at, size: int.from_bytes(data[at : at + size], "little")  # noqa: E731
    start = 72 + 8 * number(64, 4) + number(68, 4)
    assert data[:10] == b"\x89BLOOMX\n\x02\x00"
    assert number(16, 4) == zlib.crc32(data[:16] + bytes(4) + data[20:start])
    assert number(20, 4) == zlib.crc32(data[start:])
    assert number(24, 8) == len(data) - start
    assert (len(data) % 64, number(32, 8), number(56, 8), start % 64) == (0, 77, 1, 0)
    assert data[start - number(68, 4) : start].rstrip(b"\0") == b"\0\1"  # text, as it was given


@kinds("adds")
def test_a_read_only_map_refuses_every_change(kind, tmp_path):
    path = tmp_path / "f"
    kind.holding(KEYS).save(path)
    path.chmod(0o444)
    f = bloomx.load(path, "r")
    changes = [f.clear, lambda: f.add(-5), lambda: f.update(np.arange(9)), lambda: f.add_many([])]
    if kind.has("removes"):
        changes += [lambda: f.remove(1), lambda: f.remove_many([1])]
    if kind.has("merges"):
        changes.append(lambda: f.merge(kind.empty()))
    for change in changes:
        with pytest.raises(bloomx.FilterAccessError, match="read-only"):
            change()
    assert f == kind.holding(KEYS)


@kinds("maps")
def test_writing_through_gives_the_same_file_as_saving(kind, tmp_path):
    path = tmp_path / "f"
    kind.empty().save(path)
    with bloomx.load(path, "r+") as f:
        f.add(KEYS[0])
        f.merge(kind.holding(KEYS[1:50]))
        f.update(KEYS[50:])
    assert path.read_bytes() == kind.holding(KEYS).to_bytes()


@kinds(without=["maps"])
def test_other_kinds_do_not_write_through(kind, tmp_path):
    kind.holding(KEYS).save(tmp_path / "f")
    with pytest.raises(ValueError, match="classic, blocked, split-block and partitioned"):
        bloomx.load(tmp_path / "f", "r+")
    kind.holding(KEYS).save(tmp_path / "f")  # the refusal left no lock
