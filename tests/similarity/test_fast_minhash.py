"""FastMinHash: against the manual's definition, exact Jaccard, and the recall of an index."""

import pickle
import random

import numpy as np
import pyarrow as pa
import pytest

import bloomx
from bloomx.similarity import FastMinHash, LSHIndex, MinHash, Signatures

from support import similarity as reference


@pytest.mark.parametrize("num_hashes", [1, 17, 128, 129, 300])
def test_set_signatures_follow_the_definition(num_hashes, tier):
    sets = [["a", "é", b"\xff"], *(list(range(size)) for size in (0, 1, 40, 150, 500, 3000))]
    wanted = [
        reference.fast_minhash([reference.key_hash(key, 9) for key in keys], num_hashes, 9)
        for keys in sets
    ]
    assert FastMinHash(num_hashes, seed=9).sign_sets(sets).matrix.tolist() == wanted


def test_the_largest_signature_of_a_text_follows_the_definition():
    text = " ".join(map(str, range(40)))
    wanted = reference.fast_minhash(reference.shingle_hashes(text, ("word", 5)), 8192)
    assert FastMinHash(8192).sign_texts([text]).matrix.tolist() == [wanted]


@pytest.mark.parametrize("family", [MinHash(2048), FastMinHash(2048)], ids=["plain", "fast"])
def test_tokens_of_every_length_are_hashed_as_in_a_column(family, tier):
    rng = random.Random(0)
    texts = ["".join(rng.choices("abc", k=size)) for size in [*range(140), 65_536, 65_537]]
    texts += ["é", "é" * 9]
    rng.shuffle(texts)
    sets = [texts, texts[:64], texts[:65], *([text] for text in texts)]
    wanted = family.sign_sets(pa.array(sets))
    assert family.sign_sets(sets) == wanted
    assert family.sign_sets([[text.encode() for text in one] for one in sets]) == wanted
    mixed = [*texts, *range(70), None, 0.5]
    assert family.sign_sets([mixed]) == family.sign_sets([rng.sample(mixed, len(mixed))])


@pytest.mark.parametrize("num_hashes", [128, 400])
@pytest.mark.parametrize(
    ("shared", "own"), [(1, 1), (8, 1), (20, 40), (160, 20), (300, 150), (3000, 1000)]
)
def test_estimates_are_unbiased_and_vary_no_more_than_plain_ones(shared, own, num_hashes):
    family, pairs, jaccard = FastMinHash(num_hashes), 600, shared / (shared + 2 * own)
    signatures = family.sign_sets(reference.planted_sets(pairs, shared, own))
    estimates = family.estimated_jaccard(signatures[::2], signatures[1::2])
    deviation = (jaccard * (1 - jaccard) / num_hashes) ** 0.5
    assert abs(estimates.mean() - jaccard) < 4 * deviation / pairs**0.5
    assert estimates.std() < 1.1 * deviation
    assert not family.estimated_jaccard(signatures[:-2], signatures[2:]).any()


@pytest.mark.parametrize("own", [1, 5, 15, 200])
def test_an_index_finds_pairs_at_its_threshold(own):
    index, pairs = LSHIndex(FastMinHash(), threshold=0.8, recall=0.9), 1500
    index.update(index.family.sign_sets(reference.planted_sets(pairs, 8 * own, own)))
    found = index.pairs().pairs
    assert (found[:, 0] // 2 == found[:, 1] // 2).all()
    assert len(found) / pairs == pytest.approx(index.recall_at(0.8), abs=0.025)


@pytest.mark.parametrize("size", [0, 3, 200, 5000])
def test_the_union_of_signatures_is_that_of_the_sets(size):
    family = FastMinHash(300)
    a, b, both = family.sign_sets([range(size), range(-50, 2), range(-50, max(size, 2))])
    assert family.union(a, b) == both


def test_an_empty_set_is_similar_to_nothing():
    signatures = FastMinHash().sign_sets([[], [], [1]])
    assert FastMinHash().estimated_jaccard(signatures[0], signatures).tolist() == [0, 0, 0]


def test_the_two_families_are_never_mixed():
    fast, plain = FastMinHash().sign_sets([[1]]), MinHash().sign_sets([[1]])
    assert FastMinHash() != MinHash()
    assert Signatures(MinHash(), fast.matrix) != fast
    for mix in (
        lambda: MinHash().estimated_jaccard(plain, fast),
        lambda: FastMinHash().union(fast, plain),
        lambda: LSHIndex(MinHash()).update(fast),
        lambda: LSHIndex(FastMinHash()).query(plain),
    ):
        with pytest.raises(bloomx.IncompatibleFiltersError, match=r"family: .*FastMinHash"):
            mix()


def test_files_and_pickles_keep_the_family():
    family = FastMinHash(64, seed=3, shingle=("char", 3), lowercase=True)
    index, signatures = LSHIndex(family), family.sign_texts(["one text", "and another"])
    index.update(signatures)
    loaded = bloomx.from_bytes(index.to_bytes())
    assert loaded.family == family and loaded == index
    assert loaded._spec.fields[4] == 3
    assert pickle.loads(pickle.dumps(signatures)) == signatures
    assert np.array_equal(loaded.query(signatures).pairs, [[0, 0], [1, 1]])
