"""Near-duplicates in one pass, with the bands of MinHash in a filter."""

from typing import Any, cast

import numpy as np

from bloomx._arguments import check_capacity, check_error_rate, check_int, check_seed
from bloomx._files.format import Spec, field_to_float, float_to_field
from bloomx._filters.chains.scalable import ScalableBloomFilter
from bloomx._keys.key_type import of_shingles
from bloomx._keys.spelling import Rules, Spelling
from bloomx._kinds import Kind
from bloomx._threads import map_blocks
from bloomx._types import Counts, Keys, Mask
from bloomx.similarity._banding import Bands, check_score, check_threshold
from bloomx.similarity._blocks import join
from bloomx.similarity._shingling import Shingle, Shingling
from bloomx.similarity._signers import MAX_HASHES, BandSigner
from bloomx.similarity._text_filter import TextFilter
from bloomx.similarity._texts import SizedBlock, sized_blocks

_NUM_HASHES = 256
_TIGHTENING = 0.5  # the first stage often takes all, so it gets half of the error rate


class SeenTexts(TextFilter):
    """Tells which texts of a stream resemble no earlier one, in under 100 bytes a text.

    It keeps no text, so it can neither verify a match nor say which text it was.

    Parameters
    ----------
    capacity : int
        How many texts to expect. Beyond that it grows, and keeps its error rate.
    threshold : float
        A Jaccard similarity. At least half of the pairs right at it are caught, and 99.5% of those
        halfway from there to 1. :meth:`recall_at` gives the chance for any similarity.
    shingle, lowercase, seed
        As for :func:`near_duplicates`.
    error_rate : float
        The ceiling on the chance that a text with no shingle in common with any other is dropped.
    spelling
        As for :class:`~bloomx.BloomFilter`. It applies to each text before it is cut up.

    Examples
    --------
    >>> text = " ".join(map(str, range(100)))
    >>> seen = bloomx.similarity.SeenTexts(1000)
    >>> seen.add_many([text, "something else", text + " and more"]).tolist()
    [True, True, False]
    """

    _KIND = Kind.SeenTexts
    _SETTING_COUNT = 6  # the threshold, the bands, and the shingling

    def __init__(
        self,
        capacity: int,
        threshold: float = 0.8,
        *,
        shingle: Shingle = ("word", 5),
        lowercase: bool = False,
        error_rate: float = 1e-6,
        seed: int = 0,
        spelling: Rules = (),
    ) -> None:
        capacity, threshold = check_capacity(capacity), check_threshold(threshold)
        error_rate, seed = check_error_rate(error_rate), check_seed(seed)
        shingling = Shingling.checked(shingle, lowercase)
        fields = float_to_field(threshold), *_bands_for(threshold), *shingling.fields
        settings = Spec(
            self._KIND, seed, fields, capacity, error_rate, spelling=Spelling.named(spelling)
        )
        kind, *size_and_rate = self._held_for(settings)
        held = cast(Any, kind)(*size_and_rate, seed=seed, tightening=_TIGHTENING)
        self._start(settings, held, of_shingles(shingling.shingles))

    @classmethod
    def _held_for(cls, settings: Spec) -> tuple[type[ScalableBloomFilter], int, float]:
        threshold, num_bands, band_size, *shingling = settings.fields
        check_threshold(field_to_float(threshold))
        check_int("the number of hashes", num_bands * band_size, 1, MAX_HASHES)
        Shingling.from_fields(shingling)
        if not settings.capacity or not settings.error_rate:
            raise ValueError("it needs a capacity and an error rate")
        rate = check_error_rate(settings.error_rate / num_bands)
        return ScalableBloomFilter, settings.capacity * num_bands, rate

    @property
    def threshold(self) -> float:
        """The similarity that its bands were chosen for."""
        return field_to_float(self._settings.fields[0])

    def recall_at(self, score: float) -> float:
        """The chance that a text is dropped for one earlier text of this similarity.

        >>> seen = bloomx.similarity.SeenTexts(1000)
        >>> [round(seen.recall_at(score), 3) for score in (0.5, 0.8, 0.9)]
        [0.002, 0.658, 0.996]
        """
        return self._bands.recall(check_score("score", score))

    def add_many(self, texts: Keys, *, threads: int | None = None) -> Mask:
        """For each text in order, True if it resembles no earlier one, kept or not.

        Empty and missing texts are always True. If a text is refused, none is added.

        >>> seen = bloomx.similarity.SeenTexts(1000)
        >>> seen.add_many(["cat", "dog", ""]).tolist(), seen.add_many(["dog", ""]).tolist()
        ([True, True, True], [False, True])
        """
        shingling, (num_bands, band_size) = self._shingling, self._bands
        seed = self._settings.seed
        with self._writing():  # the texts may come only once, so refuse before them
            pass

        def sign(block: SizedBlock) -> Counts:
            keys = np.zeros((block.column.length, num_bands), np.uint64)
            shingling.feed(block, seed, BandSigner(seed, keys, band_size), 0)
            return keys

        blocks = sized_blocks(texts, self._settings.spelling)
        keys = join(map_blocks(sign, blocks, threads), np.uint64, num_bands)
        is_new: Mask = keys[:, 0] == 0
        keys = keys[~is_new] if is_new.any() else keys
        with self._writing():
            is_new[~is_new] = self._held.add_many(keys, threads=threads).all(axis=1)
        return is_new

    @property
    def _bands(self) -> Bands:
        return Bands(*self._settings.fields[1:3])

    def _summary(self) -> str:
        count = self._held.estimated_count() / self._bands.num_bands
        return f"{self.nbytes:,} bytes, about {count:,.0f} texts, threshold {self.threshold:g}"


def _bands_for(threshold: float) -> Bands:
    """The widest bands that meet the promise, as those drop the fewest under the threshold."""
    for band_size in range(_NUM_HASHES, 0, -1):
        for num_bands in range(1, _NUM_HASHES // band_size + 1):
            bands = Bands(num_bands, band_size)
            if bands.recall(threshold) >= 0.5 and bands.recall((1 + threshold) / 2) >= 0.995:
                return bands
    raise ValueError(f"threshold {threshold} is too low to be reached")
