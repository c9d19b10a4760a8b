"""MinHash signatures: against the manual's definition, and across input forms."""

import pickle
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bloomx
from bloomx.similarity import BitSampling, Hyperplanes, MinHash, Signatures
from bloomx.similarity._shingling import Shingling

from support import similarity as reference
from support.libraries import pl

SPACES = [chr(point) for point in range(0x3001) if chr(point).isspace()]
PIECES = [*SPACES, *"aBé€😀\0İΣςȺ\u200b\u180e\xa1\ud800,-中", "word", "x" * 8, "Y" * 17, "z" * 61]
RULES = ["spaces", "unicode"]  # by their numbers in files


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES), max_size=50).map("".join),
    st.tuples(st.sampled_from(["word", "char"]), st.integers(1, 6)),
    st.booleans(),
    st.integers(0, 2**64 - 1),
    st.sampled_from(RULES),
)
def test_text_signatures_follow_the_definition(text, shingle, lowercase, seed, words):
    family = MinHash(70, seed=seed, shingle=shingle, lowercase=lowercase, words=words)
    hashes = reference.shingle_hashes(text, shingle, seed, lowercase, RULES.index(words))
    assert family.sign_texts([text]).matrix.tolist() == [reference.minhash(hashes, 70, seed)]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES), max_size=50).map("".join),
    st.tuples(st.sampled_from(["word", "char"]), st.integers(1, 6)),
    st.booleans(),
    st.sampled_from(RULES),
)
def test_spelled_out_shingles_follow_the_same_definition(text, shingle, lowercase, words):
    joint = " " if shingle[0] == "word" else ""
    expected = set(map(joint.join, reference.runs(text, shingle, lowercase, RULES.index(words))))
    assert set(Shingling.checked(shingle, lowercase, words).spell_out(text)) == expected


@pytest.mark.parametrize("num_hashes", [1, 63, 64, 65, 200])
def test_set_signatures_follow_the_definition(num_hashes):
    sets = [["a", "é", b"\xff"], [], [7], list(range(100))]
    wanted = [
        reference.minhash([reference.key_hash(key, 9) for key in keys], num_hashes, 9)
        for keys in sets
    ]
    assert MinHash(num_hashes, seed=9).sign_sets(sets).matrix.tolist() == wanted


def test_between_spaces_every_character_splits_and_lowers_as_in_python():
    points = [
        point for point in range(sys.maxunicode + 1) if point < 0x3100 or chr(point).isupper()
    ]
    texts = [f"a{chr(point)}b" for point in points]
    family = MinHash(8, shingle=("word", 1), lowercase=True, words="spaces")
    words = [text.lower().replace("ς", "σ").split() for text in texts]
    assert family.sign_texts(texts) == family.sign_sets(words)


@pytest.mark.parametrize("words", RULES)
def test_words_and_spaces_may_straddle_any_boundary(words):
    texts = [
        f"{'x' * at}{space}{tail}"
        for at in range(140)
        for space in " \xa0\u3000"
        for tail in ("", "y")
    ]
    texts += [" " * lead + " ".join(map(str, range(3000))) for lead in range(8)]
    family = MinHash(4096, shingle=("word", 1), words=words)
    assert family.sign_texts(texts) == family.sign_sets(map(str.split, texts))


@pytest.mark.parametrize("words", RULES)
def test_bytes_that_are_not_utf8_are_parts_of_words(words):
    texts = [b"A\xe2\x80 b\xc2", b"\x80\xff \xf4\x90\x80\x80 \xe0\x81\x81\xe2", b"\xe2\x80"]
    family = MinHash(shingle=("word", 1), lowercase=True, words=words)
    assert family.sign_texts(texts) == family.sign_sets([text.lower().split() for text in texts])


TEXTS = ["one two three", "", "é 가 😀", None, "8 bytes.", "a\0b c"] * 400
TEXT_FORMS = {
    "generator": iter,
    "bytes": lambda texts: [text and text.encode() for text in texts],
    "objects": lambda texts: np.array(texts, object),
    "unicode": lambda texts: np.array([text or "" for text in texts]),
    "StringDType": lambda texts: np.array(texts, np.dtypes.StringDType(na_object=None)),
    "pandas": pd.Series,
    "polars": pl.Series,
    "chunks": lambda texts: pa.chunked_array([texts[:7], texts[7:]]),
    "dictionary": lambda texts: pa.array(texts).dictionary_encode(),
}


@pytest.mark.parametrize("form", TEXT_FORMS.values(), ids=TEXT_FORMS)
def test_every_form_of_texts_gives_the_same(form):
    family = MinHash(shingle=("char", 2))
    assert family.sign_texts(form(TEXTS), threads=3) == family.sign_texts(TEXTS, threads=1)


SETS = [[1, 2, 3], [], None, list(range(33_000)), [5, None]] * 3 + [[n] for n in range(5000)]
SET_FORMS = {
    "generator": iter,
    "sets": lambda sets: [set(keys or ()) for keys in sets],
    "arrays": lambda sets: [np.array(keys or [], float) for keys in sets],
    "pandas": lambda sets: pd.Series([np.nan if keys is None else keys for keys in sets]),
    "polars": pl.Series,
    "arrow": pa.array,
    "sliced": lambda sets: pa.array([[9, 9], *sets], pa.large_list(pa.int32()))[1:],
    "chunks": lambda sets: pa.chunked_array([sets[:4], sets[4:]]),
}


@pytest.mark.parametrize("form", SET_FORMS.values(), ids=SET_FORMS)
def test_every_form_of_sets_gives_the_same(form):
    assert MinHash().sign_sets(form(SETS), threads=3) == MinHash().sign_sets(SETS, threads=1)


def test_a_matrix_is_a_set_for_each_row():
    matrix = np.arange(60_000).reshape(3, -1).T
    assert MinHash().sign_sets(matrix) == MinHash().sign_sets(matrix.tolist())
    assert MinHash().sign_sets(matrix[:2, :0]) == MinHash().sign_sets([[], []])


def test_an_empty_batch_gives_an_empty_matrix():
    assert MinHash().sign_sets([]).matrix.shape == MinHash().sign_texts([]).matrix.shape == (0, 128)


@pytest.mark.parametrize(
    ("shared", "own", "pairs"), [(1, 1, 2000), (2, 1, 2000), (1, 4, 2000), (1000, 1000, 400)]
)
def test_estimates_are_unbiased_with_binomial_variance(shared, own, pairs):
    family, true = MinHash(100), shared / (shared + 2 * own)
    signatures = family.sign_sets(reference.planted_sets(pairs, shared, own))
    estimates = family.estimated_jaccard(signatures[::2], signatures[1::2])
    variance = true * (1 - true) / 100
    assert abs(estimates.mean() - true) < 4 * (variance / pairs) ** 0.5
    assert abs(estimates.var() / variance - 1) < 4 * (2 / pairs) ** 0.5


def test_long_runs_of_consecutive_integers_are_not_biased():
    family = MinHash(2048)
    a, b = family.sign_sets(reference.planted_sets(1, 100_000, 100_000))
    assert family.estimated_jaccard(a, b)[0] == pytest.approx(
        1 / 3, abs=0.032
    )  # linear maps: 0.286


def test_empty_sets_are_similar_to_nothing_and_neutral_in_a_union():
    family = MinHash()
    signatures = family.sign_sets([[], [1, 2], [2, 3]])
    assert family.estimated_jaccard(signatures, signatures).tolist() == [0, 1, 1]
    assert family.union(signatures[1], signatures) == family.sign_sets([[1, 2], [1, 2], [1, 2, 3]])


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (MinHash(seed=1), "seed: 0 and 1"),
        (MinHash(64), "num_hashes: 128 and 64"),
        (MinHash(shingle=("char", 5)), "shingle"),
        (MinHash(lowercase=True), "lowercase"),
        (MinHash(words="spaces"), "words: unicode and spaces"),
        (Hyperplanes(128), "family"),
    ],
)
def test_mixing_families_is_an_error(other, cause):
    family = MinHash()
    ours, theirs = family.sign_texts(["a"]), other.sign_texts(["a"])
    for combine in (family.estimated_jaccard, family.union):
        with pytest.raises(bloomx.IncompatibleFiltersError, match=cause):
            combine(ours, theirs)


def test_families_and_signatures_are_values():
    family = MinHash(16, seed=3, shingle=["char", 4.0])
    signatures = family.sign_texts(["alpha", "beta", "gamma"])
    assert pickle.loads(pickle.dumps(signatures)) == signatures
    assert {family: 1}[eval(repr(family))] == 1
    assert np.asarray(signatures) is signatures.matrix
    assert signatures[np.array([True, False, True])] == signatures[[0, -1]] != signatures[:2]
    assert Signatures(family, signatures.matrix.astype(">u4")) == signatures
    with pytest.raises(AttributeError):
        family.seed = 4


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: MinHash(0), ValueError, "num_hashes"),
        (lambda: MinHash(seed=-1), ValueError, "seed"),
        (lambda: MinHash(shingle=5), TypeError, "pair"),
        (lambda: MinHash(shingle=("words", 5)), ValueError, "word"),
        (lambda: MinHash(shingle=("word", 0)), ValueError, "size of a shingle"),
        (lambda: MinHash(lowercase="no"), TypeError, "lowercase"),
        (lambda: MinHash(words="tabs"), ValueError, "words"),
        (lambda: BitSampling(100, dimensions=8), ValueError, "multiple of 64"),
        (lambda: MinHash().sign_texts("one text"), TypeError, "put it in a list"),
        (lambda: MinHash().sign_texts(["a"], threads=0), ValueError, "threads"),
        (lambda: MinHash().sign_sets(["a", "b"]), TypeError, "sign_texts"),
        (lambda: MinHash().sign_sets(pl.DataFrame({"a": [1], "b": [2]})), TypeError, "table"),
        (lambda: MinHash().union(np.zeros(3), np.zeros(3)), TypeError, "Signatures"),
        (lambda: Signatures(MinHash(), np.zeros((1, 128))), TypeError, "uint32"),
        (lambda: Signatures(MinHash(), np.zeros((1, 64), "u4")), ValueError, "shape"),
        (
            lambda: MinHash().union(*map(MinHash().sign_texts, [TEXTS, TEXTS[:2]])),
            ValueError,
            "2,400",
        ),
    ],
)
def test_bad_arguments_are_explained(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("bad", [17, ("a", "b"), ["a"]])
def test_a_bad_text_is_located(bad, threads):
    with pytest.raises(TypeError) as caught:
        MinHash().sign_texts(["a"] * 1300 + [bad] + ["a"] * 500, threads=threads)
    assert caught.value.index == 1300


@pytest.mark.parametrize("bad", [17, ["a", object()]])
def test_a_bad_set_is_located(bad):
    with pytest.raises(TypeError) as caught:
        MinHash().sign_sets([["a", "b"]] * 15_000 + [[], bad, ["c"]])
    assert caught.value.index == 15_001


@pytest.mark.parametrize(
    "call",
    [
        bloomx.similarity.near_duplicates,
        bloomx.similarity.similar_items,
        MinHash().sign_texts,
        MinHash().sign_sets,
    ],
)
def test_the_keys_of_a_dict_are_not_taken_for_its_documents(call):
    with pytest.raises(TypeError, match="dict is not a batch"):
        call({("shelf", 1): "cat", ("shelf", 2): "cat"})
