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


def exactly(data):
    """With no spare byte behind it, so that a sanitizer sees any read beyond the end."""
    return np.frombuffer(data, np.uint8).copy()


def streamed(scanner, data, cuts, threads=None):
    stream, matches = scanner.stream(), []
    for start, stop in zip([0, *cuts], [*cuts, len(data)], strict=True):
        fed = stream.feed(exactly(data[start:stop]), threads=threads)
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
    rng = random.Random(4)
    data = bytes(rng.choices(alphabet, k=9000))
    signatures = [data[-100:], data[:70], data, data + b"x"]
    for length in [*range(shortest, 27), 64, 130, 900]:
        at = rng.randrange(len(data) - length)
        real = data[at : at + length]
        signatures += [real, real[: length // 4] + b"?" + real[length // 4 + 1 :]]
    if leaky:  # filters that nearly always say "maybe" leave all to the confirmation
        monkeypatch.setattr("bloomx.apps._scanner._BITS_PER_KEY", 0)
        signatures += [rng.randbytes(length) for length in (3, 8, 17, 130) for _ in range(1000)]
    scanner, expected = SignatureScanner(signatures), by_find(signatures, data)
    assert scanner.scan(data) == expected
    assert streamed(scanner, data, sorted(rng.sample(range(9000), 12))) == expected


@pytest.mark.parametrize("shortest", [*range(1, 18), 31, 32, 33, 254, 255, 256])
def test_a_match_is_found_at_every_distance_from_an_edge(shortest, tier):
    """Each shortest length has its own stride. The edges are of the data, a chunk and a block."""
    rng = random.Random(shortest)
    signatures = [rng.randbytes(shortest + extra) for extra in [0] * 20 + [1, 7, 40]]
    scanner, noise = SignatureScanner(signatures), rng.randbytes(4200)
    for gap in range(90):
        one, other = signatures[gap % 23], signatures[-gap % 23]
        for data in (noise[:gap] + one, one + noise[:gap], noise[: 4100 - gap] + one + other):
            expected = by_find(signatures, data)
            assert scanner.scan(exactly(data)) == expected != []
            assert streamed(scanner, data, [max(len(data) - gap, 0)]) == expected


@pytest.mark.parametrize("seed", range(40))
def test_pieces_of_the_data_and_near_misses_are_told_apart(seed, tier, monkeypatch):
    monkeypatch.setattr("bloomx.apps._scanner._PIECE_BYTES", 1500)
    rng = random.Random(seed)
    words = [bytes(rng.choices(b"\0ab\xff", k=rng.randint(1, 30))) for _ in range(12)]
    data = b"".join(rng.choices(words, k=900))
    shortest, signatures = rng.choice([1, 3, 6, 9, 12, 20, 40]), []
    for _ in range(rng.choice([1, 10, 60])):
        at, length = rng.randrange(len(data) - 400), shortest + rng.choice([0, 1, 2, 9, 300])
        signatures.append(bytearray(data[at : at + length]))
        signatures[-1][rng.randrange(length)] ^= rng.random() < 0.5
    signatures = list(map(bytes, signatures))
    scanner, expected = SignatureScanner(signatures, seed=seed), by_find(signatures, data)
    assert scanner.scan(exactly(data), threads=1) == scanner.scan(data, threads=3) == expected
    assert streamed(scanner, data, sorted(rng.sample(range(len(data)), 3)), 2) == expected


@pytest.mark.parametrize("pattern", [b"\0", b"ab", b"abcdefg", bytes(20) + b"x", bytes(range(64))])
@pytest.mark.parametrize("length", [3, 40, 5000])
def test_matches_within_and_around_padding(pattern, length):
    run = pattern * (30_000 // len(pattern))
    data = b"<" + run + b"|" + run[: 4096 * 5] + b">"
    edges = [data[:length], data[-length:], run[-length:] + b"|", b"|" + run[:length]]
    misses = [run[:length] + b"?" + run[:length], run[:length] + b"?"]
    for signatures in (edges + misses, [*misses, run[1 : 1 + min(length, 99)]]):
        scanner, expected = SignatureScanner(signatures), by_find(signatures, data)
        assert scanner.scan(exactly(data)) == expected
        assert streamed(scanner, data, [len(run) + 1, len(data) - 1]) == expected


def test_nested_matches_are_sorted_across_slices():
    signatures, data = [b"a" * length for length in (*range(1, 60), 1500)], b"a" * 2500 + b"b"
    assert SignatureScanner(signatures).scan(data * 2) == by_find(signatures, data * 2)


def test_long_near_misses_at_every_offset_take_linear_time():
    """Comparing at each offset would read 10^12 bytes, and run into the suite's time limit."""
    half = bytes(range(100)) * 5000
    signature = half + b"?" + half
    scanner = SignatureScanner([signature, bytes(500_000) + b"?"])
    assert scanner.scan(bytes(2_000_000) + half * 20 + b"?" + half) == [(11_500_000, signature)]
    stream = scanner.stream()
    fed = [stream.feed(signature[at : at + 20]) for at in range(0, len(signature), 20)]
    assert fed[-1] == [(0, signature)] and not any(fed[:-1])


def test_a_pickled_scanner_is_the_same():
    scanner = pickle.loads(pickle.dumps(SignatureScanner([b"worm", b"or"], seed=7)))
    assert repr(scanner) == "<SignatureScanner, 2 signatures of 2 lengths>"
    assert scanner.scan(b"a worm") == [(2, b"worm"), (3, b"or")]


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


def test_a_stream_keeps_nothing_of_a_chunk():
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
    assert scanner.scan(np.frombuffer(data, np.uint8).reshape(2, 2)) == expected
    assert scanner.scan(np.zeros((0, 3))) == []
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
    with pytest.raises(ValueError, match="threads"):
        SignatureScanner([b"a"]).scan(b"a", threads=0)
    for data in ("text", [b"a"], np.array([b"a"], object)):
        with pytest.raises(TypeError, match="bytes"):
            SignatureScanner([b"a"]).scan(data)
