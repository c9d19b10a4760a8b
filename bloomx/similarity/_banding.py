"""How to cut a signature into bands, so that pairs at a threshold are found with a given recall."""

import math
from typing import Any, NamedTuple

from bloomx._arguments import check_number


class Bands(NamedTuple):
    num_bands: int
    band_size: int

    def recall(self, agreement: float) -> float:
        """The chance to share a band, if each component agrees with chance ``agreement``."""
        return 1 - (1 - agreement**self.band_size) ** self.num_bands


def choose_bands(agreement: float, recall: float, num_hashes: int, widest: int) -> Bands | None:
    """The widest bands that give the recall, as those let the fewest other pairs through."""
    for band_size in range(min(widest, num_hashes), 0, -1):
        bands = Bands(num_hashes // band_size, band_size)
        if bands.recall(agreement) >= recall:
            return bands
    return None


def fewest_matches(agreement: float, num_hashes: int, risk: float) -> int:
    """The most equal components that can be demanded of a pair while losing it with ``risk``."""
    if agreement == 1:
        return num_hashes
    log_chance, below = num_hashes * math.log1p(-agreement), 0.0
    for matches in range(num_hashes):
        below += math.exp(log_chance)
        if below >= risk:
            return matches
        log_chance += math.log((num_hashes - matches) / (matches + 1) * agreement / (1 - agreement))
    return num_hashes


def check_score(name: str, value: Any, lowest: float = 0) -> float:
    """``value`` as a float from ``lowest`` to 1."""
    check_number(name, value)
    if value < lowest or not value <= 1:
        raise ValueError(f"{name} must be from {lowest:g} to 1, not {value!r}")
    return float(value)


def check_threshold(value: Any) -> float:
    threshold = check_score("threshold", value)
    if threshold == 0:
        raise ValueError("threshold must be above 0")
    return threshold
