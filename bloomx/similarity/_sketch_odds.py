"""The chances that two texts' sketches agree, and the settings that follow from them."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bloomx.similarity._banding import Bands
from bloomx.similarity._sketches import COMPONENTS, LANES, MOST_IN_BAND, NUM_BANDS

WIDEST_BAND = COMPONENTS // NUM_BANDS
_BY_CHANCE = 1 / 16  # that the digits of two different components agree
_BAND_RECALL = 0.9  # at the threshold, where the digits then decide


def band_size_for(threshold: float) -> int:
    """The widest that gives the recall, as it lets the fewest other texts through."""
    sizes = range(1, WIDEST_BAND + 1)
    return max(n for n in sizes if n == 1 or Bands(NUM_BANDS, n).recall(threshold) >= _BAND_RECALL)


def least_matches_for(threshold: float, error_rate: float) -> int:
    """As many as give an estimate of ``threshold``, and more than unrelated texts could have."""
    reaching = int(similarity_of(np.arange(COMPONENTS + 1)).searchsorted(threshold))
    return max(reaching, _beyond_chance(error_rate))


def require_beyond_chance(threshold: float, error_rate: float) -> None:
    if threshold <= (lowest := float(similarity_of(np.array(_beyond_chance(error_rate) - 1)))):
        raise ValueError(
            f"threshold {threshold} is too low to be told from chance at the error_rate "
            f"{error_rate}: it must be above {lowest:.3f}"
        )


def _beyond_chance(error_rate: float) -> int:
    lane = COMPONENTS // LANES  # one accident of 32 bits makes so many components agree
    tails = _tails(COMPONENTS - lane, _BY_CHANCE) * NUM_BANDS * MOST_IN_BAND
    return min(lane + int(np.count_nonzero(tails > error_rate)), COMPONENTS)


def similarity_of(matches: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray((matches / COMPONENTS - _BY_CHANCE) / (1 - _BY_CHANCE))


def chance_to_drop(similarity: float, band_size: int, least_matches: int) -> float:
    """That two texts share a band, and enough digits."""
    chances = _binomial(COMPONENTS, similarity) @ _drops_by_equal_components(
        band_size, least_matches
    )
    return min(float(chances), 1.0)


@functools.lru_cache(16)
def _drops_by_equal_components(band_size: int, least_matches: int) -> NDArray[np.float64]:
    def share_band(equal: int) -> float:
        """By inclusion and exclusion, as the equal components are a random choice."""
        return -math.fsum(
            (-1) ** bands
            * math.comb(NUM_BANDS, bands)
            * (math.comb(equal, bands * band_size) / math.comb(COMPONENTS, bands * band_size))
            for bands in range(1, NUM_BANDS + 1)
        )

    def agree_enough(equal: int) -> float:
        return float(_tails(COMPONENTS - equal, _BY_CHANCE)[max(least_matches - equal, 0)])

    return np.array([share_band(equal) * agree_enough(equal) for equal in range(COMPONENTS + 1)])


def _binomial(trials: int, chance: float) -> NDArray[np.float64]:
    ways, hits = [float(math.comb(trials, n)) for n in range(trials + 1)], np.arange(trials + 1)
    return np.asarray(ways * chance**hits * (1 - chance) ** (trials - hits))


def _tails(trials: int, chance: float) -> NDArray[np.float64]:
    """For each number, the chance of at least so many."""
    return np.cumsum(_binomial(trials, chance)[::-1])[::-1]
