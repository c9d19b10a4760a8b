"""Random hyperplanes and bit sampling."""

from statistics import NormalDist

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bloomx
from bloomx.similarity import BitSampling, Hyperplanes

from support import similarity as reference
from support.libraries import pl

QUANTILES = np.array([65536 * NormalDist().inv_cdf((i + 0.5) / 4096) for i in range(4096)])


def gaussian_vector(key, num_hashes, seed):
    start = reference.key_hash(key, seed)
    levels = [reference.splitmix(start, j // 4) >> 16 * (j % 4) & 4095 for j in range(num_hashes)]
    return QUANTILES[levels].round()


def bits_of(signatures):
    return np.unpackbits(signatures.matrix, axis=1, bitorder="little").astype(bool)


def test_no_quantile_depends_on_the_last_digits_of_a_logarithm():
    assert np.abs(QUANTILES % 1 - 0.5).min() > 1e-6


def test_set_signatures_follow_the_definition():
    keys = ["a", "b", 17]
    sums = sum(gaussian_vector(key, 128, 5) for key in keys)
    assert (bits_of(Hyperplanes(128, seed=5).sign_sets([[*keys, "a"]])) == (sums >= 0)).all()


def test_vector_signatures_follow_the_definition():
    vectors = np.random.default_rng(0).normal(size=(1003, 37))
    scaled = (vectors / np.abs(vectors).max(axis=1, keepdims=True)).astype(np.float32)
    sums = np.zeros((1003, 128), np.float32)
    for d in range(37):
        sums += scaled[:, d, None] * gaussian_vector(d, 128, 5).astype(np.float32)
    signatures = Hyperplanes(128, dimensions=37, seed=5).sign_vectors(vectors, threads=2)
    assert (bits_of(signatures) == (sums >= 0)).all()


def test_a_set_is_its_vector_of_zeros_and_ones():
    vectors = np.random.default_rng(0).random((50, 40)) < 0.2
    family = Hyperplanes(dimensions=40)
    assert family.sign_vectors(vectors) == family.sign_sets(map(np.flatnonzero, vectors))


@pytest.mark.parametrize(("cosine", "equal_bits"), [(0.5, 2 / 3), (0, 1 / 2), (0.99, 0.95495)])
def test_short_vectors_agree_as_their_angle_says(cosine, equal_bits):
    shares = []
    for seed in range(300):
        family = Hyperplanes(256, dimensions=2, seed=seed)
        a, b = family.sign_vectors([[1, 0], [cosine, (1 - cosine**2) ** 0.5]])
        shares.append(1 - family.estimated_angle(a, b)[0] / np.pi)
    variance = equal_bits * (1 - equal_bits) / 256
    assert abs(np.mean(shares) - equal_bits) < 4 * (variance / 300) ** 0.5
    assert np.var(shares) == pytest.approx(variance, rel=0.33)


@pytest.mark.parametrize(("shared", "own"), [(1, 1), (0, 3), (9, 1)])
def test_tiny_sets_agree_as_their_angle_says(shared, own):
    family, cosine = Hyperplanes(256), shared / (shared + own)
    signatures = family.sign_sets(reference.planted_sets(1000, shared, own))
    share = np.arccos(cosine) / np.pi
    angles = family.estimated_angle(signatures[::2], signatures[1::2])
    assert abs(angles.mean() / np.pi - share) < 4 * (share * (1 - share) / 256_000) ** 0.5
    assert np.allclose(family.estimated_cosine(signatures[::2], signatures[1::2]), np.cos(angles))


def test_nothing_has_an_angle_with_the_zero_vector():
    family = Hyperplanes(dimensions=2)
    signatures = family.sign_vectors([[0, 0], [1, 1]])
    assert signatures[0] == family.sign_sets([[]]) == family.sign_texts([" "])
    assert np.isnan(family.estimated_cosine(signatures, signatures[0])).all()


VECTOR_FORMS = {
    "lists": np.ndarray.tolist,
    "generator": iter,
    "int8": lambda matrix: matrix.astype(np.int8),
    "fortran": lambda matrix: np.asfortranarray(matrix, ">f4"),
    "huge": lambda matrix: matrix * 2.0**1000,
    "tiny": lambda matrix: matrix * 2.0**-1060,
    "table": pd.DataFrame,
    "pandas": lambda matrix: pd.Series(list(matrix)),
    "polars": pl.Series,
    "arrow": lambda matrix: pa.array(matrix.tolist()),
}


@pytest.mark.parametrize("form", VECTOR_FORMS.values(), ids=VECTOR_FORMS)
def test_only_the_direction_of_a_vector_counts(form):
    matrix = np.random.default_rng(0).integers(-128, 128, (300, 5)).astype(float)
    family = Hyperplanes(dimensions=5)
    assert family.sign_vectors(form(matrix)) == family.sign_vectors(matrix)


def test_sampled_bits_follow_the_definition():
    bits = np.random.default_rng(0).random((700, 61)) < 0.5
    family = BitSampling(128, dimensions=61, seed=4)
    places = [reference.splitmix(4, i + 1) * 61 >> 64 for i in range(128)]
    signatures = family.sign_vectors(bits, threads=2)
    assert (bits_of(signatures) == bits[:, places]).all()
    packed = np.packbits(bits, axis=1, bitorder="little")
    assert family.sign_packed(packed) == family.sign_packed(packed.view("<i8")[:, 0]) == signatures


def test_integers_keep_all_their_64_bits():
    family = BitSampling(dimensions=64)
    wanted = family.sign_vectors([[1] * 64, [1] + [0] * 63])
    assert family.sign_packed([2**64 - 1, 1]) == family.sign_packed(np.array([-1, 1])) == wanted
    assert family.estimated_hamming(wanted, wanted).tolist() == [0, 0]


def test_hamming_estimates_are_unbiased_with_binomial_variance():
    vectors = np.array([[0] * 100, [1] * 20 + [0] * 80])
    families = [BitSampling(64, dimensions=100, seed=seed) for seed in range(500)]
    estimates = [family.estimated_hamming(*family.sign_vectors(vectors))[0] for family in families]
    assert np.mean(estimates) == pytest.approx(20, abs=4 * 5 / 500**0.5)
    assert np.std(estimates) == pytest.approx(5, rel=0.13)


PLANES, SAMPLING = Hyperplanes(dimensions=2), BitSampling(dimensions=12)


@pytest.mark.parametrize(
    ("sign", "vectors", "error", "words"),
    [
        (Hyperplanes().sign_vectors, [[1, 2]], ValueError, "dimensions"),
        (PLANES.sign_vectors, [1, 2], ValueError, "single vector"),
        (PLANES.sign_vectors, np.ones((2, 3)), ValueError, r"\(3,\), not \(2,\)"),
        (PLANES.sign_vectors, [[1, 2]] * 200 + [[1]], ValueError, "vector 200"),
        (PLANES.sign_vectors, [[1, 2]] * 200 + [[1, np.nan]], ValueError, "vector 200 holds NaN"),
        (PLANES.sign_vectors, [[1, -np.inf]], ValueError, "infinity"),
        (PLANES.sign_vectors, [["a", "b"]], TypeError, "real numbers"),
        (PLANES.sign_vectors, np.ma.masked_equal([[1, 2]], 2), ValueError, "masked"),
        (PLANES.sign_vectors, {1, 2}, TypeError, "dense matrix"),
        (SAMPLING.sign_vectors, [[2] * 12], ValueError, "sign_packed"),
        (SAMPLING.sign_packed, np.packbits([[1] * 12], axis=1), ValueError, "little"),
        (SAMPLING.sign_packed, [[256, 0]], ValueError, "bytes"),
        (SAMPLING.sign_packed, [1, 1 << 16], ValueError, "vector 1 has bits beyond"),
        (SAMPLING.sign_packed, [0.5], TypeError, "integers"),
    ],
)
def test_bad_vectors_are_explained(sign, vectors, error, words):
    with pytest.raises(error, match=words):
        sign(vectors)


def test_vectors_of_different_lengths_do_not_mix():
    longer = Hyperplanes(dimensions=3).sign_vectors([[1, 2, 3]])
    with pytest.raises(bloomx.IncompatibleFiltersError, match="dimensions: 2 and 3"):
        PLANES.estimated_cosine(longer, longer)


def test_the_bytes_of_one_vector_are_not_taken_for_many():
    with pytest.raises(ValueError, match="cannot hold 64 bits"):
        BitSampling(dimensions=64).sign_packed(np.arange(8, dtype=np.uint8))
