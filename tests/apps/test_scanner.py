import mmap
import pickle
import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bloomx.apps import SignatureScanner


def by_find(signatures, data):
    matches = []
    for signature in set(signatures):
        at = data.find(signature)
        while at >= 0:
            matches.append((at, signature))
            at = data.find(signature, at + 1)
    return sorted(matches)


def streamed(scanner, data, cuts):
    stream, matches = scanner.stream(), []
    for start, stop in zip([0, *cuts], [*cuts, len(data)], strict=True):
        fed = stream.feed(data[start:stop])
        assert fed == sorted(fed)
        assert all(start < at + len(signature) <= stop for at, signature in fed)
        matches += fed
    return sorted(matches)


def few_bytes(least, most):
    return st.lists(st.sampled_from(b"\0\0\0\0a"), min_size=least, max_size=most).map(bytes)


@settings(derandomize=True, deadline=None, max_examples=120)
@given(st.lists(few_bytes(1, 12), max_size=8), few_bytes(0, 60), st.lists(st.integers(0, 60)))
def test_it_agrees_with_find_on_repetitive_bytes(signatures, data, cuts):
    scanner, expected = SignatureScanner(signatures), by_find(signatures, data)
    assert scanner.scan(data) == expected
    assert streamed(scanner, data, sorted(min(cut, len(data)) for cut in cuts)) == expected


@pytest.mark.parametrize(("shortest", "leaky"), [(1, False), (1, True), (13, False), (25, False)])
@pytest.mark.parametrize("alphabet", [b"\0" * 30 + b"a", b"ab", bytes(range(256))], ids=len)
def test_every_length_across_blocks_and_chunks(alphabet, shortest, leaky, monkeypatch):
    monkeypatch.setattr("bloomx.apps._scanner._BLOCK_BYTES", 700)
    monkeypatch.setattr("bloomx.apps._scanner._GATHER_BYTES", 300)
    monkeypatch.setattr("bloomx.apps._scanner._FEW_HITS", 3)
    rng = random.Random(4)
    data = bytes(rng.choices(alphabet, k=2500))
    signatures = [data[-100:], data[:70], data, data + b"x"]
    for length in [*range(shortest, 27), 64, 130, 900]:
        at = rng.randrange(len(data) - length)
        real = data[at : at + length]
        signatures += [real, real[: length // 4] + b"?" + real[length // 4 + 1 :]]
    if leaky:  # filters that nearly always say "maybe" leave all to the confirmation
        monkeypatch.setattr("bloomx.apps._scanner._ERROR_RATE", 0.9)
        signatures += [rng.randbytes(length) for length in (3, 8, 17, 130) for _ in range(1000)]
    scanner, expected = SignatureScanner(signatures), by_find(signatures, data)
    assert scanner.scan(data) == expected
    assert streamed(scanner, data, sorted(rng.sample(range(2500), 12))) == expected


def test_ten_thousand_words_in_a_word_list(word_list):
    words = [word.encode() for word in word_list("american-english")]
    signatures = set(
        random.Random(5).sample([word for word in words if 5 < len(word) < 11], 10_000)
    )
    data = b" ".join(words)[:300_000]
    expected = [
        (at, data[at : at + length])
        for at in range(len(data))
        for length in range(6, min(11, len(data) - at + 1))
        if data[at : at + length] in signatures
    ]
    scanner = SignatureScanner(signatures)
    assert len(expected) > 5000
    assert scanner.scan(data, threads=1) == scanner.scan(data, threads=2) == expected


def test_dense_hits_of_a_long_signature_take_bounded_memory():
    scanner, data = SignatureScanner([bytes(2000)]), bytes(40_000)
    tracemalloc.start()
    matches = scanner.scan(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert matches == [(at, bytes(2000)) for at in range(38_001)]
    assert peak < 25e6  # all windows at once would be 76 MB, twice


def test_a_stream_keeps_only_a_tail_of_its_own():
    stream, chunk = SignatureScanner([b"worm"]).stream(), bytearray(b"." * 100_000 + b"wo")
    stream.feed(chunk)
    chunk[:] = b"rm"
    assert len(pickle.dumps(stream)) < 2000
    assert pickle.loads(pickle.dumps(stream)).feed(chunk) == [(100_000, b"worm")]


def test_any_buffer_is_data():
    scanner = SignatureScanner(["é", b"\0"])
    data, expected = b"a\xc3\xa9\0", [(1, b"\xc3\xa9"), (3, b"\0")]
    with mmap.mmap(-1, 4) as mapped:
        mapped.write(data)
        assert scanner.scan(mapped) == expected
    for buffer in (bytearray(data), memoryview(data[::-1])[::-1], np.frombuffer(data, "<u2")):
        assert scanner.scan(buffer) == expected
    assert scanner.scan(b"") == SignatureScanner([]).scan(data) == []


def test_every_form_of_batch(form):
    scanner = SignatureScanner(form([b"ab", b"b", b"ab", b"abababababab"]))
    assert (len(scanner), scanner.scan(b"ab")) == (3, [(0, b"ab"), (1, b"b")])


def test_misuse_is_named():
    with pytest.raises(ValueError, match="empty"):
        SignatureScanner([b"a", b""])
    with pytest.raises(TypeError, match="list"):
        SignatureScanner(b"worm")
    with pytest.raises(TypeError, match="bytes or str"):
        SignatureScanner([1])
    for data in ("text", [b"a"], np.array([b"a"], object)):
        with pytest.raises(TypeError, match="bytes"):
            SignatureScanner([b"a"]).scan(data)
