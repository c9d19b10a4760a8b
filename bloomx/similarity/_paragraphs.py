"""Removes the paragraphs of a stream that mostly repeat earlier ones.

As in AllenAI's bff, a paragraph's n-grams are counted before any is added, and those of a paragraph
that goes are not added. Unlike there, false positives alone do not remove a paragraph: it needs
more matches than chance would give, and one with too few n-grams for that must repeat whole.
"""

import functools
import itertools
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from bloomx._arguments import check_capacity, check_error_rate, check_seed
from bloomx._errors import IncompatibleFiltersError, at_index
from bloomx._files.format import Spec, field_to_float, float_to_field
from bloomx._files.structure import key_type_of, spec_of
from bloomx._filters.chains.scalable import (
    FastScalableFilter,
    ScalableBloomFilter,
    fewer_probes,
    merge_first_stages,
)
from bloomx._keys.key_type import KeyType, excludes, of_shingles, union
from bloomx._keys.pieces import pieces
from bloomx._keys.spelling import Rules, Spelling
from bloomx._kinds import Kind
from bloomx._lines import join_lines
from bloomx._threads import map_blocks
from bloomx._types import Keys, Mask
from bloomx.similarity._banding import check_score
from bloomx.similarity._blocks import join
from bloomx.similarity._ngrams import Collector, as_keys, sift_paragraphs
from bloomx.similarity._shingling import Shingle, Shingling, recorded_shinglings
from bloomx.similarity._text_filter import TextFilter
from bloomx.similarity._texts import SizedBlock, checked_texts, sized_blocks

_NGRAM_RATE, _TIGHTENING = 0.01, 0.7
# The stored keys depend on it, so it cannot follow the rates. At 1% these give 1e-12 together.
_WHOLE_KEYS = 6
_TABLED = 256


class _NgramFilter(FastScalableFilter):
    @staticmethod
    def _stage_geometry(capacity: int, error_rate: float) -> tuple[int, int]:
        return fewer_probes(capacity, error_rate, least=4, share=0.4)


class SeenParagraphs(TextFilter):
    """Removes the paragraphs that mostly repeat earlier ones, in under 2 bytes a word.

    A paragraph that is shorter than one n-gram always stays. One with fewer than six n-grams goes
    only if it repeats a whole earlier one.

    Parameters
    ----------
    capacity : int
        How many words to expect, or with shingles of characters how many of those. It grows.
    min_overlap : float
        A paragraph goes if this share of its distinct n-grams were in paragraphs that stayed.
    error_rate : float
        The ceiling on the chance that an unrelated paragraph is removed; at least 1e-12.
    shingle, lowercase, seed, spelling
        As for :class:`SeenTexts`.

    Examples
    --------
    >>> seen = bloomx.similarity.SeenParagraphs(1000, shingle=("word", 5))
    >>> seen.clean(["Ants.\\nSign up for our letter!", "Bees.\\nSign up for our letter!"])
    ['Ants.\\nSign up for our letter!', 'Bees.']
    """

    _KIND = Kind.SeenParagraphs
    _SETTING_COUNT = 5  # the least overlap, the filter's error rate, and the shingling

    def __init__(
        self,
        capacity: int,
        min_overlap: float = 0.8,
        *,
        shingle: Shingle = ("word", 13),
        lowercase: bool = False,
        error_rate: float = 1e-9,
        seed: int = 0,
        spelling: Rules = (),
    ) -> None:
        shingling, rules = Shingling.checked(shingle, lowercase), Spelling.named(spelling)
        held = _NgramFilter(
            check_capacity(capacity), _NGRAM_RATE, seed=check_seed(seed), tightening=_TIGHTENING
        )
        self._take(held, min_overlap, error_rate, shingling, rules, key_type_of(held))

    @classmethod
    def from_filter(
        cls,
        seen: "ScalableBloomFilter | SeenParagraphs",
        min_overlap: float | None = None,
        *,
        shingle: Shingle | None = None,
        lowercase: bool = False,
        error_rate: float | None = None,
    ) -> Self:
        """One that starts with a copy of a filter of :func:`shingles`, or of another of these.

        Settings that are left out are those of ``seen``, as far as it records them.

        >>> from bloomx.similarity import SeenParagraphs, shingles
        >>> f = bloomx.ScalableBloomFilter.from_keys(shingles(["a b c d e f g h"], ("word", 2)))
        >>> SeenParagraphs.from_filter(f).add_many(["a b c d e f g h i", "x y"]).tolist()
        [False, True]
        """
        if not isinstance(seen, ScalableBloomFilter | SeenParagraphs):
            raise TypeError(f"expected a ScalableBloomFilter, not {type(seen).__name__}")
        copy, made = seen.copy(), cls.__new__(cls)
        shingle = shingle and Shingling.checked(shingle, lowercase).shingle
        known = recorded_shinglings(key_type_of(copy), shingle, lowercase or None)
        if len({one.shingle for one in known}) != 1:
            known = [Shingling.checked(shingle or ("word", 13), lowercase)]
        held, defaults = copy, (0.8, 1e-9)
        if isinstance(copy, SeenParagraphs):
            held, defaults = copy._filter(), (copy.min_overlap, copy.error_rate)
        made._take(
            cast(ScalableBloomFilter, held),
            defaults[0] if min_overlap is None else min_overlap,
            defaults[1] if error_rate is None else error_rate,
            known[-1],
            spec_of(copy).spelling,
            key_type_of(copy),
        )
        return made

    def _filter(self) -> ScalableBloomFilter:
        return self._held

    def _take(
        self,
        held: ScalableBloomFilter,
        min_overlap: float,
        error_rate: float,
        shingling: Shingling,
        spelling: Any,
        key_type: KeyType,
    ) -> None:
        if excludes(key_type, ours := of_shingles(shingling.shingles)):
            raise IncompatibleFiltersError(f"the filter holds {key_type}, and not {ours}")
        shares = check_score("min_overlap", min_overlap), held.error_rate or _NGRAM_RATE
        fields = *map(float_to_field, shares), *shingling.fields
        settings = Spec(self._KIND, held.seed, fields, held.capacity, check_error_rate(error_rate))
        self._start(settings._replace(spelling=spelling), held, union(key_type, ours))

    @classmethod
    def _held_for(cls, settings: Spec) -> tuple[type[ScalableBloomFilter], int, float]:
        min_overlap, filter_rate = map(field_to_float, settings.fields[:2])
        check_score("min_overlap", min_overlap)
        Shingling.from_fields(settings.fields[2:])
        if not settings.capacity or not settings.error_rate:
            raise ValueError("it needs a capacity and an error rate")
        # Below this, even a short paragraph that repeats whole would have to be kept.
        if settings.error_rate < (
            least := float(f"{check_error_rate(filter_rate) ** _WHOLE_KEYS:.12g}")
        ):
            raise ValueError(f"for paragraphs, the error rate must be at least {least:.2g}")
        return _NgramFilter, settings.capacity, filter_rate

    @property
    def min_overlap(self) -> float:
        """The share of a paragraph's n-grams that must have come before for it to go."""
        return field_to_float(self._settings.fields[0])

    def add_many(self, paragraphs: Keys, *, threads: int | None = None) -> Mask:
        """For each paragraph in order, True if it stays. Empty and missing ones always do.

        >>> seen = bloomx.similarity.SeenParagraphs(1000, shingle=("word", 5))
        >>> seen.add_many(["a b c d e", "a b c d e"]).tolist()
        [True, False]
        """
        shingling = self._shingling

        def collect(block: SizedBlock) -> Collector:
            return shingling.collect(block, _WHOLE_KEYS, shingling.shingle[1])

        with self._writing():  # the paragraphs may come only once, so refuse before them
            blocks = map_blocks(collect, sized_blocks(paragraphs, self._settings.spelling), threads)
        return join((self._judge(sets, threads) for sets in blocks), np.bool_)

    def clean(self, texts: Keys, *, threads: int | None = None) -> list[str | None]:
        """Each text without its repeated paragraphs, which are its lines. None stays None.

        A text that loses all but its blank lines becomes "".

        >>> seen = bloomx.similarity.SeenParagraphs(1000, shingle=("word", 5))
        >>> seen.clean(["a b c d e\\nf", "a b c d e\\n", None])
        ['a b c d e\\nf', '', None]
        """
        values = [text for piece in pieces(checked_texts(texts)) for text in piece.values()]
        for row, text in enumerate(values):
            if not isinstance(text, str | None):
                raise at_index(TypeError(f"text {row:,} is not a str: give one text column"), row)
        paragraphs = [(text or "").split("\n") for text in values]
        every = itertools.chain.from_iterable(paragraphs)
        stays = iter(self.add_many(every, threads=threads).tolist())
        for row, lines in enumerate(paragraphs):
            if not all(keep := list(itertools.islice(stays, len(lines)))):
                rest = join_lines(lines, keep, "\r", "\n")
                values[row] = rest if rest.strip() else ""
        return values

    def merge(self, other: Self) -> None:
        """Take in the paragraphs that a state of the same settings has kept.

        Both need the same ``capacity``, which must be enough for all their words together.

        >>> a, b = (bloomx.similarity.SeenParagraphs(1000, shingle=("word", 2)) for _ in "ab")
        >>> b.clean(["to be"]), a.merge(b), a.clean(["to be"])
        (['to be'], None, [''])
        """
        self._require_same(other, "min_overlap", "capacity")
        with self._writing(other):
            merge_first_stages(self._held, other._filter())

    def _judge(self, sets: Collector, threads: int | None) -> Mask:
        judged = np.where(sets.is_whole, _WHOLE_KEYS, np.diff(sets.offsets))
        table = _beyond_chance(self._held.error_rate, self.error_rate)
        chance = table[np.minimum(judged, _TABLED)] * np.maximum(judged / _TABLED, 1)
        share = np.where(sets.is_whole, 1, self.min_overlap) * judged
        enough = np.ceil(np.maximum(chance, share) - 1e-9).astype(np.int64)
        with self._writing():
            held = self._held.contains_many(as_keys(sets.hashes), threads=threads).view(np.uint8)
            kept, new = sift_paragraphs(sets.hashes, sets.offsets, held, judged, enough)
            self._held.update(as_keys(new), threads=threads)
        return kept

    def _summary(self) -> str:
        return f"{self.nbytes:,} bytes, about {self._held.estimated_count():,.0f} n-grams"


@functools.lru_cache(16)
def _beyond_chance(filter_rate: float, error_rate: float) -> NDArray[np.int64]:
    """For each number of absent keys, the fewest matches that come at most at the error rate."""
    table, chances = [1], np.ones(1)
    for _ in range(_TABLED):
        chances = np.convolve(chances, [1 - filter_rate, filter_rate])
        tails = np.cumsum(chances[::-1])
        table.append(max(int(np.count_nonzero(tails > error_rate * (1 + 1e-9))), 1))
    return np.array(table, np.int64)
