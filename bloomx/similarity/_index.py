"""The LSH index."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from bloomx._arguments import check_fraction
from bloomx._engine.locking import Hold
from bloomx._files.format import Spec
from bloomx._files.geometry import field
from bloomx._files.key_record import of_families
from bloomx._files.stored import Stored
from bloomx._kinds import Kind
from bloomx._memory import allocate
from bloomx._threads import map_blocks
from bloomx._types import Section
from bloomx.similarity._banding import check_score, check_threshold, choose_bands
from bloomx.similarity._blocks import join, slices
from bloomx.similarity._hash_family import HashFamily, Signatures, check_family
from bloomx.similarity._index_shape import IndexShape, check_bands, widest_band
from bloomx.similarity._search import MAX_ROWS, SEARCHED_ROWS, Matches, sorted_matches

if TYPE_CHECKING:  # without a default, what `load` returns would need an annotation
    from typing_extensions import TypeVar as _TypeVar

    _F = _TypeVar("_F", bound=HashFamily, default=Any)
else:
    _F = TypeVar("_F")
_LINKS_AT_ONCE = 1 << 20


class LSHIndex(Stored, Generic[_F]):
    """Finds the stored signatures that are similar to others, without comparing them all.

    It cuts signatures into bands, and those that agree on a whole band are candidates. The bands
    are as wide as they can be while a pair at ``threshold`` is a candidate with a chance of at
    least ``recall``. Thresholds and scores are the family's similarity: Jaccard for
    :class:`MinHash` and :class:`FastMinHash`, cosine for :class:`Hyperplanes`, the share of equal
    bits for :class:`BitSampling`. Rows are numbered from 0 in the order in which they were added.

    >>> minhash = bloomx.similarity.MinHash(shingle=("char", 3))
    >>> index = bloomx.similarity.LSHIndex(minhash, threshold=0.7)
    >>> index.update(minhash.sign_texts(["ACME Corporation", "Globex Limited"]))
    >>> index.save("names.bloomx")
    >>> mapped = bloomx.load("names.bloomx", mmap_mode="r")
    >>> mapped.query(mapped.family.sign_texts(["Globex Limited."])).pairs.tolist()
    [[0, 1]]
    """

    _KIND = Kind.LSHIndex
    _OWN = Stored._OWN | {"_shape", "_reserve"}

    num_bands = field(1, "The number of bands.")
    band_size = field(2, "The components in each band.")

    _shape: IndexShape
    # The sections are the starts of these, so that small batches cost no copy of the whole.
    _reserve: Sequence[Section] = ()

    def __init__(self, family: _F, threshold: float = 0.8, *, recall: float = 0.99) -> None:
        check_family(family)
        threshold, recall = check_threshold(threshold), check_fraction("recall", recall)
        agreement = family._agreement(threshold)
        bands = choose_bands(agreement, recall, family.num_hashes, widest_band(family))
        if bands is None:
            raise ValueError(
                f"{family.num_hashes} hashes cannot give a recall of {recall} at threshold "
                f"{threshold}: use a family with a larger num_hashes"
            )
        self._create(IndexShape(family, bands, threshold).to_spec())

    @classmethod
    def from_size(cls, family: _F, num_bands: int, band_size: int) -> Self:
        """An empty index with exactly these bands.

        >>> bloomx.similarity.LSHIndex.from_size(bloomx.similarity.MinHash(100), 20, 5)
        <LSHIndex, 0 rows of MinHash, 20 bands of 5, 80 bytes>
        """
        check_family(family)
        bands = check_bands(family, num_bands, band_size)
        return cls._from_spec(IndexShape(family, bands, None).to_spec())

    @property
    def family(self) -> _F:
        """What makes the signatures for this index. It is saved with it."""
        return cast(_F, self._shape.family)

    @property
    def threshold(self) -> float | None:
        """The similarity that the bands were chosen for, or None if they were given."""
        return self._shape.threshold

    @property
    def signatures(self) -> Signatures[_F]:
        """A read-only view of the rows so far."""
        with self._reading():
            matrix = self._sections[0].view(self.family._dtype).reshape(-1, self.family._width)
        matrix.flags.writeable = False
        return Signatures(self.family, matrix)

    def __len__(self) -> int:
        return self._shape.num_rows

    def _summary(self) -> str:
        rows = f"{len(self):,} rows of {type(self.family).__name__}"
        return f"{rows}, {self.num_bands} bands of {self.band_size}, {self.nbytes:,} bytes"

    def recall_at(self, score: float) -> float:
        """The chance that a pair of this true similarity is a candidate.

        >>> index = bloomx.similarity.LSHIndex(bloomx.similarity.MinHash(), threshold=0.8)
        >>> round(index.recall_at(0.8), 3), round(index.recall_at(0.3), 3)
        (0.998, 0.015)
        """
        score = check_score("score", score, self.family._LOWEST_SCORE)
        return self._shape.bands.recall(self.family._agreement(score))

    def update(self, signatures: Signatures[_F]) -> None:
        """Add rows, numbered from ``len(index)`` on. If the call fails, none is added.

        >>> index = bloomx.similarity.LSHIndex(bloomx.similarity.MinHash())
        >>> index.update(index.family.sign_sets([[1, 2, 3], [4, 5]]))
        >>> len(index)
        2
        """
        new_rows = self.family._matrix_of(signatures).view(np.uint8).reshape(-1)
        with self._writing():
            old, old_sections, reserve = self._shape, self._sections, self._reserve
            new = old._replace(num_rows=old.num_rows + len(signatures))
            if new.num_rows > MAX_ROWS:
                raise ValueError(f"an index holds at most {MAX_ROWS:,} rows")
            in_place = bool(reserve) and new.num_buckets == old.num_buckets
            if not in_place:
                reserve = [allocate(size) for size in new.section_sizes(2 * new.num_buckets)]
                reserve[0][: len(old_sections[0])] = old_sections[0]
            sizes = new.section_sizes(new.num_rows)
            sections = [whole[:size] for whole, size in zip(reserve, sizes, strict=True)]
            sections[0][len(old_sections[0]) :] = new_rows
            try:
                _link(new, sections, old.num_rows if in_place else 0)
                self._set_contents(new.to_spec(), sections)
            except BaseException:
                if in_place:  # after Ctrl-C, some heads already name rows that are not to stay
                    _unlink(new, sections, old.num_rows)
                self._set_contents(old.to_spec(), old_sections)
                raise
            self._reserve = reserve

    def query(
        self,
        signatures: Signatures[_F],
        *,
        min_score: float | None = None,
        threads: int | None = None,
    ) -> Matches:
        """The candidates of each signature, as pairs of (its number, a row), best first for each.

        Scores are estimates, so about half of the pairs right at the threshold score below it.
        That is why all candidates are returned, unless ``min_score`` is given.

        >>> index = bloomx.similarity.LSHIndex(bloomx.similarity.MinHash())
        >>> index.update(index.family.sign_texts(["cat", "dog"]))
        >>> pairs, scores = index.query(index.family.sign_texts(["dog", "eel", "cat"]))
        >>> pairs.tolist(), scores.tolist()
        ([[0, 1], [2, 0]], [1.0, 1.0])
        """
        queries = self.family._matrix_of(signatures).view(np.uint8)
        min_matches = self._min_matches(min_score)

        def find(part: slice) -> NDArray[np.int64]:
            found = table.query(queries[part], part.start, min_matches)
            return found.take(np.lexsort((found[:, 1], -found[:, 2], found[:, 0])), axis=0)

        with self._reading():
            table = self._shape.table(self._sections)
            parts = slices(len(queries), SEARCHED_ROWS)
            found = join(map_blocks(find, parts, threads), np.int64, 3)
        return Matches(found[:, :2].copy(), self.family._score(found[:, 2]))

    def pairs(self, *, min_score: float | None = None, threads: int | None = None) -> Matches:
        """All pairs of rows that are candidates, sorted, with the lower row first.

        Scores and ``min_score`` are as for :meth:`query`.

        >>> index = bloomx.similarity.LSHIndex(bloomx.similarity.MinHash())
        >>> index.update(index.family.sign_texts(["cat", "dog", "cat", "cat"]))
        >>> index.pairs().pairs.tolist()
        [[0, 2], [0, 3], [2, 3]]
        """
        min_matches = self._min_matches(min_score)

        def find(part: slice) -> NDArray[np.int64]:
            return table.query_earlier(np.arange(part.start, part.stop), min_matches)

        with self._reading():
            table = self._shape.table(self._sections)
            found = join(map_blocks(find, slices(len(self), SEARCHED_ROWS), threads), np.int64, 3)
        return sorted_matches(found[:, 0], found[:, 1], self.family._score(found[:, 2]))

    def clear(self) -> None:
        """Forget every row.

        >>> index = bloomx.similarity.LSHIndex(bloomx.similarity.MinHash())
        >>> index.update(index.family.sign_texts(["cat"]))
        >>> index.clear()
        >>> len(index)
        0
        """
        with self._writing():
            self._create(self._shape._replace(num_rows=0).to_spec())

    def close(self) -> None:
        super().close()
        self._reserve = ()

    def _min_matches(self, min_score: float | None) -> int:
        if min_score is None:
            return 0
        min_score = check_score("min_score", min_score, self.family._LOWEST_SCORE)
        scores = self.family._score(np.arange(self.family.num_hashes + 1))
        return int(np.searchsorted(scores, min_score))

    @classmethod
    def _section_sizes(cls, spec: Spec) -> Sequence[int]:
        shape = IndexShape.from_spec(spec)
        return shape.section_sizes(shape.num_rows)

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        shape = IndexShape.from_spec(spec)
        table, (_, links, heads) = shape.table(sections), shape.arrays(sections)
        right_heads = np.zeros_like(heads)
        for part in slices(len(links), _LINKS_AT_ONCE // shape.bands.num_bands):
            right_links = np.empty_like(links[part])
            table.link(part.start, right_links, right_heads)
            if not np.array_equal(links[part], right_links):
                raise ValueError("the links between rows do not match their signatures")
        if not np.array_equal(heads, right_heads):
            raise ValueError("the buckets do not match the signatures")

    def _set_contents(
        self,
        spec: Spec,
        sections: Sequence[Section],
        key_type: Any = None,
        *parts: Any,
        **more: Any,
    ) -> None:
        """It takes signatures, so it has no key type."""
        shape = IndexShape.from_spec(spec)
        with Hold(write=self):
            super()._set_contents(spec, sections, of_families(0), *parts, **more)
            self._shape, self._reserve = shape, ()


def _link(shape: IndexShape, sections: Sequence[Section], first: int) -> None:
    """Chain the rows from ``first`` on."""
    table, (_, links, heads) = shape.table(sections), shape.arrays(sections)
    for part in slices(len(links) - first, _LINKS_AT_ONCE // shape.bands.num_bands):
        table.link(first + part.start, links[first:][part], heads)


def _unlink(shape: IndexShape, sections: Sequence[Section], first: int) -> None:
    """Take the rows from ``first`` on out of their chains, where they stand at the front."""
    _, links, heads = shape.arrays(sections)
    bands, buckets = np.nonzero(heads > first)
    while len(bands):
        heads[bands, buckets] = links[heads[bands, buckets] - 1, bands]
        left = heads[bands, buckets] > first
        bands, buckets = bands[left], buckets[left]
