"""What 1.1.0 kept of its texts: a key for each band of MinHash, in a filter."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from bloomx._arguments import check_error_rate, check_int
from bloomx._files.format import Spec
from bloomx._filters.chains.scalable import ScalableBloomFilter
from bloomx._keys.key_type import NO_KEYS
from bloomx._kinds import Kind
from bloomx._types import Mask, Section
from bloomx.similarity._signers import MAX_HASHES, BandSigner
from bloomx.similarity._text_filter import TextFilter
from bloomx.similarity._texts import SizedBlock


class OldBands(TextFilter):
    """It takes no more texts."""

    _KIND = Kind.SeenTexts
    _SETTING_COUNT = 6  # the threshold, the bands, and the shingling

    @classmethod
    def _held_for(cls, settings: Spec) -> tuple[type[ScalableBloomFilter], int, float]:
        num_bands, band_size = settings.fields[1:3]
        check_int("the number of hashes", num_bands * band_size, 1, MAX_HASHES)
        assert settings.capacity and settings.error_rate
        rate = check_error_rate(settings.error_rate / num_bands)
        return ScalableBloomFilter, settings.capacity * num_bands, rate

    @classmethod
    def over(cls, spec: Spec, sections: Sequence[Section]) -> Self:
        return cls._from_parts(spec, sections, NO_KEYS, writable=False)

    def holds_a_band(self, block: SizedBlock) -> Mask:
        num_bands, band_size = self._settings.fields[1:3]
        keys = np.zeros((block.column.length, num_bands), np.uint64)
        self._shingling.feed(block, self.seed, BandSigner(self.seed, keys, band_size), 0)
        return np.asarray(self._held.contains_many(keys, threads=1).any(axis=1) & (keys[:, 0] > 0))
