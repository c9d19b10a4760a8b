import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bloomx
from bloomx.similarity import BitSampling, Hyperplanes, LSHIndex, MinHash, Signatures, _index

from support import similarity as reference


def filled(signatures, *bands):
    index = LSHIndex.from_size(signatures.family, *bands) if bands else LSHIndex(signatures.family)
    index.update(signatures)
    return index


def noisy_signatures(family, count=300):
    """Groups of rows that differ in a few components, and two rows of all ones."""
    rng = np.random.default_rng(0)
    values = rng.integers(0, 2, (count // 10, family.num_hashes)).repeat(10, axis=0)
    values = rng.permutation(values ^ (rng.random(values.shape) < 0.03))
    values[[5, 50]] = 2**32 - 1 if isinstance(family, MinHash) else 1
    if isinstance(family, MinHash):
        return Signatures(family, values.astype(np.uint32)), values
    return Signatures(family, np.packbits(values, axis=1, bitorder="little")), values


@pytest.mark.parametrize(
    ("family", "num_bands", "band_size"),
    [
        (MinHash(100), 9, 11),
        (MinHash(400), 40, 10),
        (MinHash(3), 3, 1),
        (Hyperplanes(512), 39, 13),
        (BitSampling(128, dimensions=9), 2, 64),
        (BitSampling(192, dimensions=9), 3, 61),
    ],
)
def test_candidates_are_exactly_the_rows_that_share_a_band(family, num_bands, band_size):
    signatures, values = noisy_signatures(family)
    equal = values[:, None] == values[None]
    shares = equal[..., : num_bands * band_size].reshape(300, 300, num_bands, -1).all(3).any(2)
    if not isinstance(family, BitSampling):
        shares[[5, 50]] = shares[:, [5, 50]] = False
    scores = equal.mean(axis=2)
    scores = np.cos(np.pi * (1 - scores)) if isinstance(family, Hyperplanes) else scores
    index = filled(signatures, num_bands, band_size)

    found = index.pairs(threads=2)
    assert found.pairs.tolist() == np.argwhere(np.triu(shares, 1)).tolist() != []
    assert np.allclose(found.scores, scores[tuple(found.pairs.T)])
    least = np.sort(found.scores)[len(found.scores) // 2]
    assert np.array_equal(index.pairs(min_score=least).pairs, found.pairs[found.scores >= least])

    asked = index.query(signatures, threads=2)
    best_first = sorted(np.argwhere(shares).tolist(), key=lambda at: (at[0], -scores[tuple(at)]))
    assert asked.pairs.tolist() == best_first
    assert np.allclose(asked.scores, scores[tuple(asked.pairs.T)])
    assert np.array_equal(
        index.query(signatures, min_score=least).pairs, asked.pairs[asked.scores >= least]
    )


@pytest.mark.parametrize(
    ("threshold", "bands", "recall"),
    [(0.5, (50, 2), 1), (0.8, (16, 6), 0.9923), (0.9, (11, 9), 0.9954)],
)
def test_bands_follow_from_the_recall(threshold, bands, recall):
    index = LSHIndex(MinHash(100), threshold)
    assert (index.num_bands, index.band_size, index.threshold) == (*bands, threshold)
    assert index.recall_at(threshold) == pytest.approx(recall, abs=5e-5)


@pytest.mark.parametrize(
    ("shared", "own", "chance"), [(4, 3, 0.1860), (2, 1, 0.4701), (6, 2, 0.8019)]
)
def test_twenty_bands_of_five_follow_the_textbook_curve(shared, own, chance):
    index = filled(MinHash(100).sign_sets(reference.planted_sets(4000, shared, own)), 20, 5)
    assert index.recall_at(shared / (shared + 2 * own)) == pytest.approx(chance, abs=5e-5)
    assert len(index.pairs().pairs) / 4000 == pytest.approx(chance, abs=4 * 0.5 / 4000**0.5)


def test_the_threshold_does_not_mislead():
    signatures = MinHash().sign_sets(reference.planted_sets(1000, 94, 3))
    index = LSHIndex(MinHash(), 0.9)
    index.update(signatures[::2])
    assert len(index.query(signatures[1::2]).pairs) >= 990
    exact = LSHIndex(MinHash(), 1.0)
    exact.update(signatures[[0, 1, 2, 0]])
    assert reference.as_dict(exact.pairs()) == {(0, 3): 1.0}


def test_vectors_at_the_threshold_are_found():
    rng = np.random.default_rng(0)
    one, across = np.linalg.qr(rng.normal(size=(1000, 50, 2)))[0].transpose(2, 0, 1)
    bits = rng.random((1000, 200)) < 0.5
    flips = rng.permuted(np.tile(np.arange(200) < 20, (1000, 1)), axis=1)
    for family, stored, asked in [
        (Hyperplanes(dimensions=50), one, 0.9 * one + 0.19**0.5 * across),
        (BitSampling(dimensions=200), bits, bits ^ flips),
    ]:
        index = LSHIndex(family, 0.9)
        index.update(family.sign_vectors(stored))
        pairs, scores = index.query(family.sign_vectors(asked))
        planted = pairs[:, 0] == pairs[:, 1]
        assert planted.sum() >= 980 and len(pairs) < 20_000
        assert scores[planted].mean() == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.8, 1.0])
@pytest.mark.parametrize("count", [2, 1024, 1025])
def test_an_index_is_under_twice_its_signatures(threshold, count):
    signatures = MinHash().sign_sets(np.arange(count)[:, None])
    index = LSHIndex(MinHash(), threshold)
    index.update(signatures)
    assert index.nbytes < 2 * signatures.matrix.nbytes


def test_the_bytes_do_not_depend_on_the_batches():
    signatures, _ = noisy_signatures(MinHash())
    index = LSHIndex(MinHash())
    assert not index and index.pairs().pairs.shape == index.query(signatures).pairs.shape == (0, 2)
    for start, stop in [
        (0, 0),
        (0, 1),
        (1, 2),
        (2, 3),
        (3, 130),
        (130, 256),
        (256, 257),
        (257, 300),
    ]:
        index.update(signatures[start:stop])
        assert index.to_bytes() == filled(signatures[:stop]).to_bytes()
    assert index.signatures == signatures and not index.signatures.matrix.flags.writeable
    index.clear()
    assert index == LSHIndex(MinHash())


@pytest.mark.parametrize(
    "clone", [LSHIndex.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_grows_on_its_own(clone):
    signatures, _ = noisy_signatures(MinHash(seed=3))
    index = filled(signatures[:200])
    other = clone(index)
    other.update(signatures[200:210])
    index.update(signatures[210:220])
    assert other == filled(signatures[:210]) != index
    assert index == filled(signatures[np.r_[:200, 210:220]])


@pytest.mark.parametrize("stop", [250, 300])
def test_an_interrupted_update_adds_nothing(monkeypatch, stop):
    signatures, _ = noisy_signatures(MinHash())
    index, link = filled(signatures[:200]), _index._link

    def link_then_interrupt(*arguments):
        link(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_index, "_link", link_then_interrupt)
        index.update(signatures[200:stop])
    assert index == filled(signatures[:200])


def test_threads_may_share_an_index():
    signatures = MinHash().sign_sets(np.arange(400)[:, None])
    index = LSHIndex(MinHash())

    def add_and_find(start):
        index.update(signatures[start : start + 5])
        return len(index.query(signatures[start : start + 5]).pairs)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(add_and_find, range(0, 400, 5))) == {5}
    assert index == filled(index.signatures) and len(index) == 400


def test_other_families_are_refused():
    index = LSHIndex(MinHash())
    for use in (index.update, index.query):
        for other in (MinHash(seed=1), MinHash(64)):
            with pytest.raises(bloomx.IncompatibleFiltersError):
                use(other.sign_texts(["a"]))
        with pytest.raises(TypeError, match="sign the data first"):
            use(["a"])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: LSHIndex(0.8), TypeError, "family"),
        (lambda: LSHIndex(MinHash(), 1.5), ValueError, "threshold"),
        (lambda: LSHIndex(MinHash(4), 0.3), ValueError, "larger num_hashes"),
        (lambda: LSHIndex.from_size(MinHash(), 20, 7), ValueError, "128 hashes"),
        (lambda: LSHIndex.from_size(Hyperplanes(), 1, 65), ValueError, "band_size"),
        (lambda: LSHIndex(MinHash()).pairs(min_score=2), ValueError, "min_score"),
    ],
)
def test_bad_arguments_are_explained(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_an_index_never_writes_through_and_so_has_no_flush():
    assert not hasattr(LSHIndex, "flush")
