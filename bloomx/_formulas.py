"""The formulas behind ``bloomx.sizing``, which explains their letters. Kinds size by them."""

import decimal
import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

from bloomx._arguments import (
    check_capacity,
    check_error_rate,
    check_int,
    check_number,
    check_one_hash_rate,
)

_LN2 = math.log(2)
_LARGEST = 2**64
_MAX_EXACT_HASHES = 2048  # the exact rate takes k**2 steps
_BLOCK_WORDS, _BLOCK_BITS, _SPLIT_BITS = 8, 512, 256
# The chance that two keys share both 32-bit hashes: 2**-56 for random ones, and this for the worst
# regular ones that bench/hash_floor.py has found.
_SPLIT_HASH_BITS = 53


class Size(NamedTuple):
    """The geometry of a filter, in the order that ``from_size`` takes it.

    >>> bloomx.sizing.textbook_size(1000, 0.01).num_bits
    9586
    """

    num_bits: int
    num_hashes: int


def error_rate(num_bits: int, num_hashes: int, count: float) -> float:
    """The classic filter's rate with ``count`` distinct keys: (1 - (1 - 1/m)^(kn))^k.

    >>> round(bloomx.sizing.error_rate(9586, 7, 1000), 6)
    0.010037
    """
    m, k = _check_size(num_bits, num_hashes)
    return _rate(m, k * _check_count(count), k)


def approximate_error_rate(num_bits: int, num_hashes: int, count: float) -> float:
    """The limit of :func:`error_rate` for large filters: (1 - e^(-kn/m))^k.

    >>> round(bloomx.sizing.approximate_error_rate(8 * 10**9, 6, 10**9), 4)
    0.0216
    """
    m, k = _check_size(num_bits, num_hashes)
    return abs(math.expm1(-k * _check_count(count) / m)) ** k


def exact_error_rate(num_bits: int, num_hashes: int, count: int) -> float:
    """The true mean rate. :func:`error_rate` is lower, noticeably so only for tiny filters.

    >>> bloomx.sizing.exact_error_rate(2, 2, 1), bloomx.sizing.error_rate(2, 2, 1)
    (0.625, 0.5625)
    """
    m = _check_bits(num_bits)
    k = check_int("num_hashes", num_hashes, 1, _MAX_EXACT_HASHES)
    probes = k * check_int("count", count, 0, _LARGEST)
    if not probes:
        return 0.0
    distinct = [1.0]  # item j: the chance that a lookup's probes fall on j different bits
    for _ in range(k):
        pairs = enumerate(itertools.pairwise([0.0, *distinct, 0.0]))
        distinct = [(fewer * (m - j + 1) + same * j) / m for j, (fewer, same) in pairs][: m + 1]
    # Inclusion and exclusion cancels terms of up to 2**k, down to the smallest float.
    with decimal.localcontext(_precision(380 + k // 3)):
        clear = [(decimal.Decimal(m - j) / m) ** probes for j in range(len(distinct))]
        rate = math.fsum(a * b for a, b in zip(distinct, _all_set(clear), strict=True))
    return min(abs(rate), 1.0)


def textbook_error_rate(num_bits: int, count: float) -> float:
    """The rate if k could be any real number: about 0.6185^(m/n). No filter quite reaches it.

    >>> round(bloomx.sizing.textbook_error_rate(10_000, 1000), 4)
    0.0082
    """
    m, n = _check_bits(num_bits), _check_count(count)
    return math.exp(-m / n * _LN2**2) if n else 0.0


def best_num_hashes(num_bits: int, count: float) -> int:
    """The number of hashes that gives the lowest :func:`error_rate`.

    >>> bloomx.sizing.best_num_hashes(16_000, 1000)
    11
    """
    m, n = _check_bits(num_bits), _check_count(count)
    if m == 1 or n == 0:
        return 1
    decay = max(n, 1) * math.log1p(-1 / m)
    below = max(1, math.floor(-_LN2 / decay))  # half of the bits are set at the best real k
    return min(below, below + 1, key=lambda k: k * _log_complement(k * decay))


def textbook_size(capacity: int, error_rate: float, *, round_up: bool = False) -> Size:
    """m = ceil(-n ln p / (ln 2)^2), and k = (m/n) ln 2, rounded to nearest unless ``round_up``.

    >>> bloomx.sizing.textbook_size(2000, 0.05)
    Size(num_bits=12471, num_hashes=4)
    """
    n, p = check_capacity(capacity), check_error_rate(error_rate)
    m = math.ceil(-n * math.log(p) / _LN2**2)
    k = m / n * _LN2
    return Size(m, max(1, math.ceil(k) if round_up else math.floor(k + 0.5)))


def strict_size(capacity: int, error_rate: float) -> Size:
    """The fewest bits, and then the fewest hashes, for which :func:`error_rate` is at most p.

    >>> bloomx.sizing.strict_size(2000, 0.05)
    Size(num_bits=12495, num_hashes=4)
    """
    n, p = check_capacity(capacity), check_error_rate(error_rate)
    k = _halvings(p)
    m = fewest_bits(k * n, k, p)
    # The best real k is log2(1/p). Below it the size only grows, but rounding makes ties.
    while k > 1 and (fewer := fewest_bits((k - 1) * n, k - 1, p)) <= m:
        m, k = fewer, k - 1
    return Size(m, k)


def textbook_capacity(num_bits: int, error_rate: float) -> int:
    """The reverse of :func:`textbook_size`: floor(-m (ln 2)^2 / ln p).

    >>> bloomx.sizing.textbook_capacity(262_144, 0.001)
    18232
    """
    return math.floor(-_check_bits(num_bits) * _LN2**2 / math.log(check_error_rate(error_rate)))


def strict_capacity(num_bits: int, error_rate: float, *, num_hashes: int | None = None) -> int:
    """The most keys for which :func:`error_rate` is at most p, by default with the best k.

    >>> bloomx.sizing.strict_capacity(9594, 0.01)
    1000
    >>> bloomx.sizing.strict_capacity(9594, 0.01, num_hashes=3)
    775
    """
    m, p = _check_bits(num_bits), check_error_rate(error_rate)
    if num_hashes is None:
        choices = {max(1, _halvings(p) - 1), _halvings(p)}
        return max(strict_capacity(m, p, num_hashes=k) for k in choices)
    k = _check_size(m, num_hashes).num_hashes
    return _smallest(lambda n: _rate(m, k * n, k) > p, 1) - 1


def estimated_count(num_bits: int, num_hashes: int, bits_set: int) -> float:
    """The number of distinct keys that is expected to set this many bits; infinite for all.

    >>> round(bloomx.sizing.estimated_count(9586, 7, 4968))
    1000
    """
    m, k = _check_size(num_bits, num_hashes)
    ones = check_int("bits_set", bits_set, 0, m)
    if ones in (0, m):
        return math.inf if ones else 0.0
    log_clear = math.log1p(-ones / m) if 2 * ones < m else math.log((m - ones) / m)
    return log_clear / (k * math.log1p(-1 / m))


def partitioned_error_rate(num_bits: int, num_hashes: int, count: float) -> float:
    """The exact rate of k slices of s = m // k bits: (1 - (1 - 1/s)^n)^k.

    >>> round(bloomx.sizing.partitioned_error_rate(14_390, 10, 1000), 5)
    0.001
    """
    m, k = _check_size(num_bits, num_hashes)
    if m < k:
        raise ValueError(f"{m} bits cannot be cut into {k} slices")
    return _rate(m // k, _check_count(count), k)


def partitioned_size(capacity: int, error_rate: float) -> Size:
    """k = ceil(log2(1/p)) slices, each of the fewest bits that meet p. ``num_bits`` is their sum.

    >>> bloomx.sizing.partitioned_size(1000, 0.001)
    Size(num_bits=14390, num_hashes=10)
    """
    n, p = check_capacity(capacity), check_error_rate(error_rate)
    k = _halvings(p)
    return Size(k * fewest_bits(n, k, p), k)


def blocked_error_rate(num_bits: int, num_hashes: int, count: float) -> float:
    """The rate of a filter of 512-bit blocks, where a key sets one bit in each 64-bit word.

    ``num_bits`` is a multiple of 512 and ``num_hashes`` is 8, as in a ``BlockedBloomFilter``.
    The keys in a block are taken as binomial, not Poisson, so that it holds for few blocks too.

    >>> round(bloomx.sizing.blocked_error_rate(10_240_000, 8, 1_000_000), 4)
    0.0093
    """
    blocks = _check_blocks(num_bits, num_hashes, _BLOCK_BITS)
    return _blocked_rate(blocks, _check_count(count), _BLOCK_BITS)


def blocked_size(capacity: int, error_rate: float) -> Size:
    """The fewest bits, in whole blocks, for which :func:`blocked_error_rate` is at most p.

    >>> round(bloomx.sizing.blocked_size(1_000_000, 0.01).num_bits / 1_000_000, 1)
    10.1
    """
    n, p = check_capacity(capacity), check_error_rate(error_rate)
    check_one_hash_rate("BlockedBloomFilter", n, p)
    guess = textbook_size(n, p).num_bits // _BLOCK_BITS + 1
    fewest = _smallest(lambda blocks: _blocked_rate(blocks, n, _BLOCK_BITS) <= p, guess)
    return Size(_BLOCK_BITS * fewest, _BLOCK_WORDS)


def split_block_error_rate(num_bits: int, num_hashes: int, count: float) -> float:
    """:func:`blocked_error_rate` for the 256-bit blocks of a ``SplitBlockBloomFilter``.

    It allows for hashes of 32 bits, which fill blocks unevenly and sometimes collide.

    >>> round(bloomx.sizing.split_block_error_rate(10_240_000, 8, 1_000_000), 4)
    0.0114
    """
    return _split_rate(_check_blocks(num_bits, num_hashes, _SPLIT_BITS), _check_count(count))


def split_block_size(capacity: int, error_rate: float) -> Size:
    """The fewest blocks that meet p, rounded up by at most 0.8% to a number that folds well.

    >>> round(bloomx.sizing.split_block_size(1_000_000, 0.01).num_bits / 1_000_000, 1)
    10.6
    """
    n, p = check_capacity(capacity), check_error_rate(error_rate)
    check_one_hash_rate("SplitBlockBloomFilter", n, p, _SPLIT_HASH_BITS)
    if _split_rate(2**32, n) > p:
        raise ValueError("no SplitBlockBloomFilter gives so many keys this rate; BloomFilter can")
    guess = textbook_size(n, p).num_bits // _SPLIT_BITS + 1
    fewest = _smallest(lambda blocks: _split_rate(blocks, n) <= p, guess)
    step = 1 << max(fewest.bit_length() - 8, 0)
    return Size(_SPLIT_BITS * -(-fewest // step) * step, _BLOCK_WORDS)


def deletability(num_bits: int, num_hashes: int, count: float, *, regions: int) -> float:
    """The share of a deletable filter's keys that have a bit in a region without a collision.

    Unlike the published formula, it allows for the key's own hit on its bit.

    >>> round(bloomx.sizing.deletability(96_000, 7, 10_000, regions=24_000), 2)
    0.9
    """
    m, k = _check_size(num_bits, num_hashes)
    region_bits = -(-m // check_int("regions", regions, 1, m))
    others = k * max(_check_count(count), 1) - 1
    alone = 1 - _rate(m, others, 1)
    no_collision = min(alone * (1 + others / m), 1.0)
    return 1 - (1 - alone * no_collision ** (region_bits - 1)) ** k


def floom_error_rate(num_bits: int, num_hashes: int, count: float, *, regions: int) -> float:
    """About the rate of a Floom filter: :func:`error_rate` times that of its table of masks.

    >>> round(bloomx.sizing.floom_error_rate(9586, 7, 1000, regions=16), 6)
    0.000472
    """
    k, n = check_int("num_hashes", num_hashes, 1, _MAX_EXACT_HASHES), _check_count(count)
    b = check_int("regions", regions, 1, 64)
    table_rate = 0.0
    for j in range(1, min(k, b) + 1):  # the chance of one given mask of j regions
        chance = sum((-1) ** i * math.comb(j, i) * (j - i) ** k for i in range(j)) / b**k
        taken = -math.expm1(n * math.log1p(-chance)) if chance < 1 else 1.0
        table_rate += math.comb(b, j) * chance * taken
    return error_rate(num_bits, k, n) * min(table_rate, 1.0)


def _check_bits(num_bits: int) -> int:
    return check_int("num_bits", num_bits, 1, _LARGEST)


def _check_size(num_bits: int, num_hashes: int) -> Size:
    return Size(_check_bits(num_bits), check_int("num_hashes", num_hashes, 1, _LARGEST))


def _check_blocks(num_bits: int, num_hashes: int, block_bits: int) -> int:
    m, k = _check_size(num_bits, num_hashes)
    if m % block_bits:
        raise ValueError(f"num_bits must be a multiple of {block_bits}, not {m}")
    if k != _BLOCK_WORDS:
        raise ValueError(f"num_hashes is always {_BLOCK_WORDS} in a blocked filter, not {k}")
    return m // block_bits


def _check_count(count: float) -> float:
    """Fractions and infinity are allowed, as estimates give them."""
    check_number("count", count)
    if count < 0 or count != count:
        raise ValueError(f"count must be 0 or more, not {count!r}")
    return float(count) if count < _LARGEST**2 else float(_LARGEST**2)


def _halvings(p: float) -> int:
    """ceil(log2(1/p)), without rounding error."""
    return 1 - math.frexp(p)[1]


def _log_complement(log_x: float) -> float:
    """ln(1 - x), accurate at both ends."""
    return math.log(-math.expm1(log_x)) if log_x > -_LN2 else math.log1p(-math.exp(log_x))


def _rate(bits: int, probes: float, k: int) -> float:
    """The chance that k looks at an array all find bits that ``probes`` random probes have set."""
    if not probes or bits == 1:
        return float(probes > 0)
    return (-math.expm1(probes * math.log1p(-1 / bits))) ** k


def fewest_bits(probes: int, k: int, p: float) -> int:
    """The smallest array whose :func:`_rate` is at most p."""
    bits = math.floor(-1 / math.expm1(_log_complement(math.log(p) / k) / probes))
    while _rate(bits, probes, k) > p:  # settles the rounding in favour of the ceiling
        bits += 1 + (bits >> 48)
    return bits


def _smallest(holds: Callable[[int], bool], guess: int) -> int:
    """The first positive integer that passes a test which, once passed, stays so."""
    failing, passing = 0, guess
    while not holds(passing):
        failing, passing = passing, 2 * passing
    while passing - failing > 1:
        middle = (failing + passing) // 2
        failing, passing = (failing, middle) if holds(middle) else (middle, passing)
    return passing


def _precision(digits: int) -> decimal.Context:
    """A context that owes nothing to the caller's settings."""
    return decimal.Context(digits, decimal.ROUND_HALF_EVEN, -999_999, 999_999, clamp=0, traps=[])


def _all_set(clear: list[decimal.Decimal]) -> list[float]:
    """From the chances that j given bits are all clear, the chances that they are all set."""
    chances = []
    while clear:
        chances.append(float(clear[0]))
        clear = [a - b for a, b in itertools.pairwise(clear)]
    return chances


@functools.lru_cache(maxsize=1024)  # filters of one size are often made by the thousand
def _blocked_rate(blocks: float, count: float, block_bits: int) -> float:
    """In a block that takes one key in ``blocks``."""
    if not count:
        return 0.0
    with decimal.localcontext(_precision(57)):
        n, miss = decimal.Decimal(count), 1 - 1 / decimal.Decimal(block_bits // _BLOCK_WORDS)
        one_in = decimal.Decimal(blocks)
        clear = [(1 - (1 - miss**j) / one_in) ** n for j in range(_BLOCK_WORDS + 1)]
        rate = max(_all_set(clear)[-1], 0.0)
    # All eight bits come from 32 bits of hash, which a key in the same block may share.
    return rate + (1 - rate) * -math.expm1(-count / blocks / 2**32)


def _split_rate(blocks: int, count: float) -> float:
    each, larger = divmod(2**32, blocks)  # the hashes for a block, and the blocks with one more
    rate = sum(
        number * hashes / 2**32 * _blocked_rate(2**32 / hashes, count, _SPLIT_BITS)
        for hashes, number in ((each, blocks - larger), (each + 1, larger))
        if hashes and number
    )
    return min(rate + count / 2**_SPLIT_HASH_BITS, 1.0)
