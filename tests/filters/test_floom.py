import hashlib
import math

import mmh3
import numpy as np
import pytest

import bloomx
from bloomx import BloomFilter, FloomFilter, sizing

from support import variants
from support.variants import NUMBERS, TEXTS, bit_section, forged, measured_rate, padded


@pytest.fixture(scope="module")
def false_positives():
    """As Schierz counts them: the first n of the strings "0" to "999999" against the rest."""
    keys = np.arange(10**6).astype("S6")

    def count(f, n):
        f.update(keys[:n])
        found = f.contains_many(keys)
        assert found[:n].all()
        return found[n:].sum()

    return count


@pytest.mark.parametrize(
    ("n", "p", "b", "m", "k", "standard", "floom", "equal_size"),
    [
        (500, 0.005, 8, 5514, 8, 4998, 4631, (5776, 8, 4061)),
        (1000, 0.005, 8, 11028, 8, 4949, 4797, (11288, 8, 4527)),
        (1000, 0.01, 8, 9586, 7, 9696, 9470, (9848, 7, 8005)),
        (50000, 0.01, 8, 479253, 7, 9541, 9541, (479512, 7, 9606)),
        (1000, 0.01, 16, 9586, 7, 9696, 452, (75128, 52, 0)),
        (10000, 0.01, 16, 95851, 7, 9665, 3557, (161392, 11, 419)),
        (50000, 0.01, 16, 479253, 7, 9541, 8205, (544792, 8, 5019)),
        (200000, 0.01, 16, 1917012, 7, 7983, 7942, (1982552, 7, 6841)),
    ],
)
def test_counts_in_schierz_table(false_positives, n, p, b, m, k, standard, floom, equal_size):
    assert sizing.textbook_size(n, p) == (m, k)
    assert false_positives(BloomFilter.from_size(m, k, scheme="murmur3_32"), n) == standard
    assert false_positives(FloomFilter.from_size(m, k, regions=b, scheme="murmur3_32"), n) == floom
    bits = 8 * math.ceil(m / 8) + 2**b
    hashes = round(bits / n * math.log(2))
    rival = BloomFilter.from_size(bits, hashes, scheme="murmur3_32")
    assert (bits, hashes, false_positives(rival, n)) == equal_size


def test_counts_and_bits_of_schierz_c_code(false_positives):
    standard = BloomFilter.from_size(9592, 7, scheme="murmur3_32")
    floom = FloomFilter.from_size(9592, 7, regions=16, scheme="murmur3_32")
    assert (false_positives(standard, 1000), false_positives(floom, 1000)) == (9524, 442)
    for f in (standard, floom):
        digest = hashlib.sha256(f.bits).hexdigest()
        assert digest == "40d0def9ef188de6752922c3f1b9fb2ddb319a6c9b0c26763e8a1ba9f378531e"


@pytest.mark.parametrize("keys", [NUMBERS, TEXTS], ids=["numbers", "texts"])
@pytest.mark.parametrize(
    ("m", "k", "b"), [(6000, 5, 14), (60, 4, 12), (7, 3, 13), (1, 1, 1), (64, 2, 16), (999, 2, 3)]
)
def test_follows_the_specification(keys, m, k, b):
    f = FloomFilter.from_size(m, k, regions=b, seed=4)
    assert variants.stored_fields(f) == (m, k, b)
    variants.assert_follows(f, variants.Floom(4, m, k, b), keys[:1300])


@pytest.mark.parametrize(
    ("scheme", "hash32"),
    [("murmur2_32", bloomx.murmur2_32), ("murmur3_32", lambda *key: mmh3.hash(*key, signed=False))],
)
def test_textbook_schemes(scheme, hash32):
    def rule(key, seed, m, k):
        return [hash32(key, seed + i) % m for i in range(k)]

    f = FloomFilter.from_size(5000, 4, regions=12, seed=6, scheme=scheme)
    variants.assert_follows(f, variants.Floom(6, 5000, 4, 12, rule), TEXTS)
    assert bloomx.from_bytes(f.to_bytes()).scheme == scheme


def test_a_bit_on_a_boundary_belongs_to_the_lower_region():
    f = FloomFilter.from_size(10, 2, regions=5)
    f.add(variants.key_with_probes([2, 8], 10))
    assert variants.stored_payload(f) == padded(bit_section([2, 8], 10), bit_section([9], 32))


@pytest.mark.parametrize(
    ("n", "rate"), [(1000, 0.000472), (10_000, 0.003752), (50_000, 0.008658), (200_000, 0.009977)]
)
def test_prediction_matches_measurement(n, rate):
    size = sizing.textbook_size(n, 0.01)
    assert sizing.floom_error_rate(*size, n, regions=16) == pytest.approx(rate, abs=5e-7)
    f = FloomFilter.from_size(*size, regions=16)
    f.update(np.arange(n))
    measured = measured_rate(f, 10**6)
    assert measured == pytest.approx(rate, rel=0.2 if n == 1000 else 0.08)
    assert f.estimated_error_rate() == pytest.approx(measured, rel=0.2 if n == 1000 else 0.08)


def test_is_a_bloom_filter_with_a_veto():
    floom = FloomFilter.from_keys(range(2000), 0.05, regions=16)
    plain = BloomFilter.from_keys(range(2000), 0.05)
    assert np.array_equal(floom.bits, plain.bits)
    assert floom.nbytes == plain.nbytes + 2**16 // 8
    ours, theirs = floom.contains_many(range(50_000)), plain.contains_many(range(50_000))
    assert (ours <= theirs).all()
    assert ours.sum() < theirs.sum()


def test_union_and_intersection():
    a, b, both = (FloomFilter(3000, regions=16) for _ in range(3))
    a.update(range(2000))
    b.update(range(1000, 3000))
    both.update(range(3000))
    assert a | b == both
    assert (a & b).contains_many(range(1000, 2000)).all()
    with pytest.raises(bloomx.IncompatibleFiltersError, match="regions"):
        a.merge(FloomFilter(3000, regions=15))


def test_bad_options():
    for regions in (0, 31, 1.5):
        with pytest.raises(ValueError, match="regions"):
            FloomFilter(100, regions=regions)
    for scheme in ("guava", "murmur"):
        with pytest.raises(ValueError, match="scheme"):
            FloomFilter(100, scheme=scheme)


def test_invalid_files_are_refused():
    f = FloomFilter.from_size(10, 2, regions=3)
    files = [forged(f, fields) for fields in [(10, 2), (10, 2, 0), (10, 2, 30), (10, 2, 2**40)]]
    files.append(forged(f, payload=padded(bit_section([], 10), bit_section([8], 8))))
    for data in files:
        with pytest.raises(bloomx.FormatError):
            bloomx.from_bytes(data)
