"""The sizing formulas, against published figures, enumeration and exact arithmetic."""

import decimal
import itertools
import math
from fractions import Fraction

import pytest

from bloomx import sizing

CAPACITIES = [1, 2, 3, 20, 1000, 10**6, 10**9, 2**48]
RATES = [0.999999, 0.9, 0.5, 0.25, 0.01, 1e-6, 1e-15, 1e-100, 1e-300]
EXTREMES = list(itertools.product(CAPACITIES, RATES))


def precise_rate(bits, probes, num_hashes):
    with decimal.localcontext(prec=80):
        return float((1 - (1 - 1 / decimal.Decimal(bits)) ** probes) ** num_hashes)


@pytest.mark.parametrize(
    ("n", "p", "m", "nearest", "rate", "up", "rate_up", "strict"),
    [
        (58110, 0.04, 389318, 5, 0.0402212180872, 5, 0.0402212180872, (389957, 5)),
        (1000, 0.01, 9586, 7, 0.0100370198, 7, 0.0100370198, (9594, 7)),
        (50000, 0.01, 479253, 7, 0.0100392594, 7, 0.0100392594, (479649, 7)),
        (2000, 0.05, 12471, 4, 0.0502688904, 5, 0.0510280041, (12495, 4)),
        (1000, 0.1, 4793, 3, 0.1007145769, 4, 0.1026048988, (4809, 3)),
        (10**6, 0.01, 9585059, 7, 0.0100392170, 7, 0.0100392170, (9592956, 7)),
        (10**6, 0.001, 14377588, 10, 0.0010000250, 10, 0.0010000250, (14377640, 10)),
        (1000, 0.9, 220, 1, 0.9894940817, 1, 0.9894940817, (435, 1)),
    ],
)
def test_known_sizes(n, p, m, nearest, rate, up, rate_up, strict):
    assert sizing.textbook_size(n, p) == (m, nearest)
    assert sizing.textbook_size(n, p, round_up=True) == (m, up)
    assert sizing.error_rate(m, nearest, n) == pytest.approx(rate, abs=5e-11)
    assert sizing.error_rate(m, up, n) == pytest.approx(rate_up, abs=5e-11)
    assert sizing.strict_size(n, p) == strict


@pytest.mark.parametrize(
    ("bits_per_key", "textbook", "best", "approximate"),
    [
        (0.5, 0.7864, 1, 0.8647),
        (1, 0.6185, 1, 0.6321),
        (2, 0.3825, 1, 0.3935),
        (3, 0.2366, 2, 0.2368),
        (4, 0.1463, 3, 0.1469),
        (5, 0.0905, 3, 0.0918),
        (8, 0.02141, 6, 0.02158),
        (10, 0.008192, 7, 0.008194),
        (16, 0.000459, 11, 0.000459),
    ],
)
def test_rates_by_bits_per_key(bits_per_key, textbook, best, approximate):
    n = 10**6
    m = n * bits_per_key
    assert sizing.textbook_error_rate(m, n) == pytest.approx(textbook, rel=1e-3)
    assert sizing.best_num_hashes(m, n) == best
    assert sizing.approximate_error_rate(m, best, n) == pytest.approx(approximate, rel=1e-3)


@pytest.mark.parametrize(
    ("m", "k", "rate"),
    [(8, 4, 0.02397), (10, 4, 0.01181), (10, 5, 0.00943), (16, 4, 0.00239), (16, 12, 0.000466)],
)
def test_summary_cache_table(m, k, rate):
    assert sizing.approximate_error_rate(m, k, 1) == pytest.approx(rate, rel=2e-3)


@pytest.mark.parametrize(
    ("m", "n", "k", "exact", "usual"),
    [(2, 1, 2, 5 / 8, 9 / 16), (10, 3, 2, 0.226192, 0.219548), (64, 8, 4, 0.025354, 0.024556)],
)
def test_known_exact_rates(m, n, k, exact, usual):
    assert sizing.exact_error_rate(m, k, n) == pytest.approx(exact, abs=5e-7)
    assert sizing.error_rate(m, k, n) == pytest.approx(usual, abs=5e-7)


@pytest.mark.parametrize(("m", "k", "n"), [(1, 2, 1), (2, 5, 1), (3, 2, 3), (5, 3, 2), (7, 1, 4)])
def test_exact_rate_by_enumeration(m, k, n):
    fills = [Fraction(len(set(probes)), m) for probes in itertools.product(range(m), repeat=k * n)]
    mean = sum(fill**k for fill in fills) / len(fills)
    assert sizing.exact_error_rate(m, k, n) == pytest.approx(float(mean), rel=1e-13)


def test_exact_rate_survives_cancellation():
    m, k = sizing.strict_size(10**12, 1e-60)
    assert sizing.exact_error_rate(m, k, 10**12) / 1e-60 == pytest.approx(1, rel=1e-8)


@pytest.mark.parametrize("n", [1, 2, 5, 20, 100])
@pytest.mark.parametrize("p", [0.9, 0.3, 0.01, 1e-6, 1e-15, 1e-40])
def test_one_more_bit_for_each_hash_makes_the_exact_rate_a_ceiling(n, p):
    m, k = sizing.strict_size(n, p)
    assert sizing.error_rate(m + k, k, n) <= sizing.exact_error_rate(m + k, k, n) * (1 + 1e-12) < p


@pytest.mark.parametrize(("n", "p"), EXTREMES)
def test_strict_size_meets_the_rate_and_wastes_nothing(n, p):
    m, k = sizing.strict_size(n, p)
    assert sizing.error_rate(m, k, n) <= p
    assert precise_rate(m, k * n, k) <= p * (1 + 1e-12)
    fewer = m - 1 - m // 10**10
    assert all(precise_rate(fewer, j * n, j) > p for j in range(max(1, k - 3), k + 40))


@pytest.mark.parametrize(("n", "p"), EXTREMES)
def test_capacity_is_the_reverse_of_size(n, p):
    m, k = sizing.strict_size(n, p)
    most = sizing.strict_capacity(m, p, num_hashes=k)
    assert sizing.error_rate(m, k, most) <= p < sizing.error_rate(m, k, most + 1)
    assert sizing.strict_capacity(m, p) >= most >= n
    assert sizing.textbook_capacity(sizing.textbook_size(n, p).num_bits, p) >= n * (1 - 1e-14)


def test_capacity_of_too_few_bits_is_zero():
    assert sizing.strict_capacity(1, 0.9) == sizing.strict_capacity(9, 0.01) == 0


@pytest.mark.parametrize(("m", "n"), list(itertools.product([2, 3, 10, 64, 200], [1, 2, 7, 50])))
def test_best_num_hashes_by_search(m, n):
    lowest = min(sizing.error_rate(m, k, n) for k in range(1, 200))
    assert sizing.error_rate(m, sizing.best_num_hashes(m, n), n) == lowest


def test_empty_and_full_filters():
    for rate in (sizing.error_rate, sizing.approximate_error_rate, sizing.partitioned_error_rate):
        assert (rate(1, 1, 0), rate(100, 3, 0), rate(100, 3, math.inf)) == (0, 0, 1)
    assert (sizing.exact_error_rate(1, 3, 0), sizing.error_rate(1, 3, 1)) == (0, 1)
    assert [sizing.blocked_error_rate(4608, 8, n) for n in (0, math.inf)] == [0, 1]
    assert sizing.estimated_count(1, 1, 0) == sizing.estimated_count(100, 3, 0) == 0
    assert sizing.estimated_count(1, 1, 1) == sizing.estimated_count(100, 3, 100) == math.inf
    assert math.isfinite(sizing.estimated_count(2**60, 3, 2**60 - 1))


@pytest.mark.parametrize("n", [1, 1000, 10**6, 10**12])
def test_estimated_count_inverts_the_expected_fill(n):
    m, k = 10**13, 7
    bits_set = round(m * precise_rate(m, k * n, 1))
    assert sizing.estimated_count(m, k, bits_set) == pytest.approx(n, rel=1e-6)


@pytest.mark.parametrize(
    ("p", "k", "capacity"),
    [(1e-3, 10, 18232), (1e-4, 14, 13674), (1e-5, 17, 10939), (1e-6, 20, 9116)],
)
def test_table_of_almeida_et_al(p, k, capacity):
    assert sizing.textbook_capacity(262144, p) == capacity
    assert sizing.partitioned_size(capacity, p).num_hashes == k
    assert sizing.partitioned_error_rate(262144, k, capacity) == pytest.approx(p, rel=0.02)


def test_known_partitioned_sizes():
    sizes = [sizing.partitioned_size(1000 * 2**i, 0.001 * 0.9**i) for i in range(5)]
    slices = [(k, m / k) for m, k in sizes]
    assert slices == [(10, 1439), (11, 2661), (11, 5396), (11, 10946), (11, 22200)]


@pytest.mark.parametrize(("n", "p"), EXTREMES)
def test_partitioned_size_meets_the_rate_and_wastes_nothing(n, p):
    m, k = sizing.partitioned_size(n, p)
    assert sizing.partitioned_error_rate(m, k, n) <= p
    assert precise_rate(m // k, n, k) <= p * (1 + 1e-12)
    assert precise_rate(m // k - 1 - m // k // 10**10, n, k) > p


@pytest.mark.parametrize(
    ("p", "bits"), [(1e-2, 10.10), (1e-3, 15.72), (1e-4, 23.61), (1e-5, 34.98), (1e-6, 51.9)]
)
def test_known_blocked_sizes(p, bits):
    assert sizing.blocked_size(10**7, p).num_bits / 10**7 == pytest.approx(bits, rel=1e-3)


@pytest.mark.parametrize(("blocks", "n"), [(1, 1), (1, 50), (2, 300), (7, 90), (10**6, 3)])
def test_blocked_rate_by_summing_over_loads(blocks, n):
    share = 1 / blocks
    rate = sum(
        math.comb(n, j) * share**j * (1 - share) ** (n - j) * (1 - (63 / 64) ** j) ** 8
        for j in range(n + 1)
    )
    expected = rate + (1 - rate) * n / blocks / 2**32
    assert sizing.blocked_error_rate(512 * blocks, 8, n) / expected == pytest.approx(1, rel=1e-9)


@pytest.mark.parametrize(("n", "p"), EXTREMES)
def test_blocked_size_is_the_fewest(n, p):
    if p < 100 * n / 2**64:
        with pytest.raises(ValueError, match="BloomFilter can"):
            sizing.blocked_size(n, p)
        return
    m, k = sizing.blocked_size(n, p)
    assert sizing.blocked_error_rate(m, k, n) <= p
    assert m == 512 or sizing.blocked_error_rate(m - 512, k, n) > p


def test_the_callers_decimal_context_does_not_matter():
    with decimal.localcontext(prec=2, traps=[decimal.Inexact, decimal.FloatOperation]):
        assert sizing.blocked_error_rate(512, 8, 64) == pytest.approx((1 - (63 / 64) ** 64) ** 8)
        assert sizing.exact_error_rate(64, 4, 8) == pytest.approx(0.025354, abs=5e-7)


@pytest.mark.parametrize(
    "size",
    [sizing.strict_size, sizing.textbook_size, sizing.partitioned_size, sizing.blocked_size],
)
def test_bad_capacities_and_rates(size):
    for rate in (0, 1, 2, -1, math.nan):
        with pytest.raises(ValueError, match="error_rate"):
            size(100, rate)
    for capacity in (0, -1, 2**63, 1e30, 0.01):
        with pytest.raises(ValueError, match="capacity"):
            size(capacity, 0.01)
    with pytest.raises(TypeError, match="capacity"):
        size("100", 0.01)
    assert size(1e6, 0.01) == size(10**6, 0.01)


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (sizing.error_rate, (0, 1, 1), "num_bits"),
        (sizing.error_rate, (8, 0, 1), "num_hashes"),
        (sizing.error_rate, (8, 1, -1), "count"),
        (sizing.error_rate, (8, 1, math.nan), "count"),
        (sizing.exact_error_rate, (8, 10**6, 1), "num_hashes"),
        (sizing.estimated_count, (8, 1, 9), "bits_set"),
        (sizing.partitioned_error_rate, (3, 4, 1), "slices"),
        (sizing.blocked_error_rate, (1000, 8, 1), "multiple of 512"),
        (sizing.blocked_error_rate, (512, 7, 1), "always 8"),
    ],
)
def test_bad_geometry(function, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        function(*arguments)
