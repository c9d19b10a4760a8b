"""The arithmetic of variable increments: which counters pass a probe, and the rate that follows."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from bloomx._engine.probes import MAX_HASHES
from bloomx._types import Section

_MAX_LOAD = 64  # a counter with more increments than this is taken to pass every probe


class IncrementSums:
    """What follows from a set of increments and a counter width."""

    def __init__(self, increments: tuple[int, ...], counter_bits: int) -> None:
        self._size = size = 1 << counter_bits
        self._increments = increments
        sums = 1  # bit s: some increments, with repeats, add up to s
        for increment in increments:
            for doubling in range(counter_bits):
                if increment << doubling < size:
                    sums = (sums | sums << (increment << doubling)) & ((1 << size) - 1)
        packed = np.frombuffer(sums.to_bytes(size // 8, "little"), np.uint8)
        self.reachable: Section = np.unpackbits(packed, bitorder="little")

    @functools.cached_property
    def pass_by_value(self) -> NDArray[np.float64]:
        """For each value of a counter, the chance that an absent key's probe passes."""
        chances = self._plus_increment(self.reachable.astype(np.float64)).round(12)
        chances[-1] = 1.0  # saturated
        return chances

    @functools.cached_property
    def _fail_by_load(self) -> list[float]:
        """For each number of increments in a counter, the chance that such a probe fails."""
        values = np.zeros(self._size)
        values[0] = 1.0
        chances = [1.0]
        while len(chances) <= _MAX_LOAD and chances[-1] > 1e-10:
            values = self._plus_increment(values)
            chances.append(round(float((values * (1 - self.pass_by_value)).sum()), 12))
        return chances

    def _plus_increment(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """A distribution after one more random increment, less what overflows."""
        shares = np.zeros(2 * self._size)
        shares[list(self._increments)] = 1 / len(self._increments)
        product = np.fft.rfft(values, len(shares)) * np.fft.rfft(shares)
        return np.fft.irfft(product)[: self._size].clip(0, 1)

    def rate(self, num_counters: int, num_hashes: int, count: int) -> float:
        """The false-positive rate with ``count`` keys, taking probes as independent."""
        probes = num_hashes * count
        if num_counters == 1:
            return 1.0
        share, failing = math.exp(probes * math.log1p(-1 / num_counters)), 0.0
        for load, fail in enumerate(self._fail_by_load[: probes + 1]):
            failing += share * fail  # share is the binomial chance of this load
            share *= (probes - load) / (load + 1) / (num_counters - 1)
        return max(1 - failing, 0.0) ** num_hashes

    def smallest_geometry(self, capacity: int, error_rate: float) -> tuple[int, int]:
        """The fewest counters, and their number of hashes, whose rate is at most ``error_rate``."""
        if error_rate < 2.0**-MAX_HASHES:
            raise ValueError(f"error_rate {error_rate} may need more than {MAX_HASHES} hashes")
        # Sets of increments want from about a half to all of a Bloom filter's hashes.
        guess = math.ceil(-0.7 * math.log2(error_rate))
        best = self._fewest_counters(guess, capacity, error_rate), guess
        for side in range(guess - 1, 0, -1), range(guess + 1, MAX_HASHES + 1):
            for num_hashes in side:
                counters = self._fewest_counters(num_hashes, capacity, error_rate)
                if counters > best[0]:
                    break
                best = min(best, (counters, num_hashes))
        return best

    def _fewest_counters(self, num_hashes: int, capacity: int, error_rate: float) -> int:
        low, high = 1, 2**56  # beyond any memory
        while high - low > 1:
            middle = max(math.isqrt(low * high), low + 1)
            if self.rate(middle, num_hashes, capacity) <= error_rate:
                high = middle
            else:
                low = middle
        return high


increment_sums = functools.lru_cache(maxsize=8)(IncrementSums)
