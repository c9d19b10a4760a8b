"""Near-duplicates in one pass: bands propose the kept texts that are alike, and sketches decide."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bloomx._arguments import check_capacity, check_error_rate, check_int, check_seed
from bloomx._engine.locking import Hold
from bloomx._errors import FormatError, IncompatibleFiltersError, plural
from bloomx._files.format import Spec, field_to_float
from bloomx._keys.key_type import of_shingles
from bloomx._keys.spelling import Rules, Spelling
from bloomx._memory import allocate
from bloomx._types import Keys, Mask
from bloomx.similarity import _sketch_odds as odds
from bloomx.similarity._banding import check_score, check_threshold
from bloomx.similarity._kept_texts import MAX_ROWS, KeptTexts, are_in_order, first_fields
from bloomx.similarity._shingling import Shingle, Shingling
from bloomx.similarity._sketcher import TO_JUDGE, Sketcher
from bloomx.similarity._sketches import MAX_KEPT, SKETCH


class Sifted(NamedTuple):
    """For each text: whether to ``keep`` it, and for one that goes the ``kept_row`` that it
    resembles and their estimated ``similarity``. Other texts have -1 and NaN there.

    >>> keep, kept_row, similarity = bloomx.similarity.SeenTexts(10).sift(["cat", "dog", "dog"])
    >>> keep.tolist(), kept_row.tolist(), similarity.tolist()
    ([True, True, False], [-1, -1, 1], [nan, nan, 1.0])
    """

    keep: Mask
    kept_row: NDArray[np.int64]
    similarity: NDArray[np.float64]


class SeenTexts(KeptTexts):
    """Tells which texts of a stream resemble none that it has kept, in under 400 bytes for each.

    It has a sketch of each kept text, by which it verifies a match and says which text it was.

    Parameters
    ----------
    capacity : int
        How many texts it is expected to keep. It grows as they come, up to 2**32 - 1.
    threshold : float
        A Jaccard similarity. A text goes if its estimated similarity to a kept one reaches this.
        :meth:`recall_at` gives the chance of that for any true similarity.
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
        check_int("capacity", capacity, 1, MAX_KEPT)
        odds.require_beyond_chance(threshold, error_rate)
        shingling = Shingling.checked(shingle, lowercase)
        fields = first_fields(threshold, shingling.fields, error_rate)
        spec = Spec(
            self._KIND, seed, fields, capacity, error_rate, spelling=Spelling.named(spelling)
        )
        self._set_contents(spec, [allocate(0)], of_shingles(shingling.shingles))

    @property
    def threshold(self) -> float:
        """The estimated similarity from which a text goes."""
        return field_to_float(self._settings.fields[0])

    @property
    def num_rows(self) -> int:
        """How many texts it has been given, kept or not. That is the number of the next row."""
        return self._num_rows

    def recall_at(self, score: float) -> float:
        """The chance that a text is dropped for one kept text of this similarity.

        >>> seen = bloomx.similarity.SeenTexts(1000)
        >>> [round(seen.recall_at(score), 3) for score in (0.7, 0.8, 0.9)]
        [0.0, 0.518, 1.0]
        """
        band_size = self._settings.fields[2]
        return odds.chance_to_drop(check_score("score", score), band_size, self._least_matches)

    def add_many(self, texts: Keys, *, threads: int | None = None) -> Mask:
        """For each text in order, True if it resembles no kept one, and so is kept itself.

        Texts without a shingle are always True. If a text is refused, none is added.

        >>> seen = bloomx.similarity.SeenTexts(1000)
        >>> seen.add_many(["cat", "dog", ""]).tolist(), seen.add_many(["dog", ""]).tolist()
        ([True, True, True], [False, True])
        """
        return self.sift(texts, threads=threads).keep

    def sift(self, texts: Keys, *, threads: int | None = None) -> Sifted:
        """:meth:`add_many`, with the reason for each drop. Rows count from 0, through all calls.

        >>> seen = bloomx.similarity.SeenTexts(1000)
        >>> seen.sift(["cat", "dog"]).keep.tolist(), seen.sift(["dog", "eel"]).kept_row.tolist()
        ([True, True], [1, -1])
        """
        with self._writing():  # the texts may come only once, so refuse before them
            pass
        return self._add(sketcher_of(self).sketch(texts, threads))

    def contains_many(self, texts: Keys, *, threads: int | None = None) -> Mask:
        """For each text, True if it resembles a kept one. Nothing is added.

        >>> seen = bloomx.similarity.SeenTexts(1000)
        >>> seen.add_many(["cat"]).tolist(), seen.contains_many(["cat", "dog", "dog"]).tolist()
        ([True], [True, False, False])
        """
        with self._reading():
            pass
        sketches = sketcher_of(self).sketch(texts, threads)
        with Hold(write=self), self._reading():  # the store may have to make its index
            return ~self._judge(sketches, np.arange(len(sketches)), len(sketches), False).keep

    def merge(self, other: Self) -> Sifted:
        """Take in a state of the same settings, as if its texts came next.

        The result has all of its rows. ``keep`` is False for those that it had kept and that go
        now, so combine that with the mask that it gave.

        >>> a, b = bloomx.similarity.SeenTexts(1000), bloomx.similarity.SeenTexts(1000)
        >>> a.add_many(["cat", "dog"]).tolist(), b.add_many(["eel", "eel", "dog"]).tolist()
        ([True, True], [True, False, True])
        >>> a.merge(b).kept_row.tolist(), a.num_rows
        ([-1, -1, 1], 5)
        """
        self._require_same(other, "threshold")
        with self._writing(other):
            if self._old or other._old:
                raise IncompatibleFiltersError(
                    "a state that bloomx 1.1.0 began has no sketches to merge: clean its texts anew"
                )
            sketches = other._store.section.view(SKETCH).copy()
            rows = sketches["row"].copy()
            if not are_in_order(rows, other._num_rows):  # as it was loaded with verify=False
                raise FormatError("the rows of the state's texts are out of order")
            sketches["row"] = TO_JUDGE
            return self._judge(sketches, rows, other._num_rows, True)

    def _add(self, sketches: NDArray[Any]) -> Sifted:
        with self._writing():
            return self._judge(sketches, np.arange(len(sketches)), len(sketches), True)

    def _judge(
        self, sketches: NDArray[Any], rows: NDArray[np.int64], count: int, adds: bool
    ) -> Sifted:
        """The sketches are of these among so many rows. The lock is held."""
        sifted = Sifted(np.ones(count, np.bool_), np.full(count, -1), np.full(count, np.nan))
        sifted.keep[rows] = sketches["row"] == 0
        if not (is_open := sketches["row"] == TO_JUDGE).all():
            sketches, rows = sketches[is_open], rows[is_open]
        kept_before, rows_before = self._count, self._num_rows
        check_int("the number of rows", rows_before + count, 0, MAX_ROWS)
        try:
            kept_rows, matches = self._store.sift(sketches, rows + rows_before if adds else None)
            sifted.keep[rows], sifted.kept_row[rows] = kept_rows < 0, kept_rows
            sifted.similarity[rows] = np.where(kept_rows < 0, np.nan, odds.similarity_of(matches))
            self._num_rows += count * adds
            return sifted
        except BaseException:  # the caller never learns which were kept
            self._store.cut_back(kept_before)
            self._num_rows = rows_before
            raise

    def _summary(self) -> str:
        texts = plural(self._count, "kept text") + " and the bands of 1.1.0" * bool(self._old)
        return f"{self.nbytes:,} bytes, {texts}, threshold {self.threshold:g}"


def sketcher_of(seen: SeenTexts) -> Sketcher:
    spelling, band_size = seen._settings.spelling, seen._settings.fields[2]
    return Sketcher(seen._shingling, spelling, seen.seed, band_size, seen._old)


def sift_sketches(seen: SeenTexts, parts: Sequence[NDArray[Any]]) -> Sifted:
    return seen._add(np.concatenate(parts))
