"""Compares documents by Bloom filters of their shingles."""

import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bloomx import BloomFilter, murmur2_64a
from bloomx._arguments import check_seed
from bloomx._errors import IncompatibleFiltersError
from bloomx._keys.pieces import convert_all
from bloomx._types import Keys
from bloomx.apps._words import check_text
from bloomx.similarity._shingling import Shingle, Shingling


class Resemblance(NamedTuple):
    """Estimated shares of two documents' shingles, each from 0 to 1.

    >>> bloomx.apps.DocumentComparer().compare("a cat", "a cat")
    Resemblance(jaccard=1.0, a_in_b=1.0, b_in_a=1.0)
    """

    jaccard: float  # those in both, of those in either
    a_in_b: float  # those in both, of the first document's
    b_in_a: float


class DocumentComparer:
    """Sums up documents as filters of one size, and estimates their overlap from those alone.

    Estimates are corrected for the bits that unrelated documents share by chance. ``capacity``
    is the number of distinct shingles in the longest document. ``shingle`` is ``("word", n)`` or
    ``("char", n)``; a shorter text is one shingle.

    >>> comparer = bloomx.apps.DocumentComparer(shingle=("word", 1))
    >>> summary = comparer.summarize("one two three")
    >>> round(comparer.compare(summary, "two three four").jaccard, 2)
    0.5
    """

    def __init__(
        self,
        capacity: int = 10_000,
        error_rate: float = 0.01,
        *,
        shingle: Shingle = ("word", 5),
        lowercase: bool = False,
        seed: int = 0,
    ) -> None:
        self._rules: dict[int, tuple[Shingling, BloomFilter]] = {}
        for words in "spaces", "unicode":  # the first is for summaries that 1.1.0 made
            (unit, size), lowercase, rule = shingling = Shingling.checked(shingle, lowercase, words)
            # The seed carries the version and the settings, so unlike summaries cannot be compared.
            settings = f"document v{1 + rule} {unit} {size} {lowercase:d}"
            self._seed = murmur2_64a(settings, check_seed(seed))
            self._rules[self._seed] = shingling, BloomFilter(capacity, error_rate, seed=self._seed)

    def summarize(self, text: str) -> BloomFilter:
        """The filter of a text's shingles, which can be saved or sent in its place.

        >>> "a b" in bloomx.apps.DocumentComparer(shingle=("word", 2)).summarize("a  b c")
        True
        """
        return self._summary(check_text(text), self._seed)

    def compare(self, a: str | BloomFilter, b: str | BloomFilter, /) -> Resemblance:
        """How much two texts or summaries share.

        An empty document lies within any other, and two of them have a Jaccard of 1, not 0 as in
        :mod:`bloomx.similarity`. Summaries that together fill every bit give NaN.

        >>> comparer = bloomx.apps.DocumentComparer(shingle=("word", 1))
        >>> [round(share, 2) for share in comparer.compare("a b", "a b c d")]
        [0.5, 1.0, 0.5]
        """
        seed = self._seed_of([a, b])
        summaries = self._summary(a, seed), self._summary(b, seed)
        jaccard = summaries[0].estimated_jaccard(summaries[1])
        if math.isnan(jaccard):
            return Resemblance(jaccard, jaccard, jaccard)
        counts = [summary.estimated_count() for summary in summaries]
        common = jaccard * sum(counts) / (1 + jaccard)
        return Resemblance(jaccard, *(min(common / n, 1.0) if n else 1.0 for n in counts))

    def jaccard_matrix(self, documents: Keys, others: Keys | None = None) -> NDArray[np.float64]:
        """The Jaccard estimate of each text or summary with each of ``others``, or each other.

        >>> bloomx.apps.DocumentComparer().jaccard_matrix(["cat", "dog", "cat"]).round(1)[0]
        array([1., 0., 1.])
        """
        given = [convert_all(some, _checked) for some in (documents, others) if some is not None]
        seed = self._seed_of(itertools.chain(*given))
        summaries = [[self._summary(document, seed) for document in some] for some in given]
        rows, columns = summaries[0], summaries[-1]
        matrix = np.empty((len(rows), len(columns)))
        for at, summary in enumerate(rows):
            known = at if others is None else 0
            matrix[at, known:] = [summary.estimated_jaccard(other) for other in columns[known:]]
            if known:
                matrix[at, :known] = matrix[:known, at]
        return matrix

    def _seed_of(self, documents: Iterable[object]) -> int:
        """Texts are summed up as the summaries among them were."""
        seeds = {one.seed for one in documents if isinstance(one, BloomFilter)} or {self._seed}
        if not seeds <= self._rules.keys():
            raise IncompatibleFiltersError(
                "this filter is not a summary with the comparer's shingle, lowercase and seed"
            )
        if len(seeds) > 1:
            raise IncompatibleFiltersError(
                "a summary from bloomx 1.1.0 has other words than a later one: compare it with text"
            )
        return seeds.pop()

    def _summary(self, document: str | BloomFilter, seed: int) -> BloomFilter:
        if isinstance(document, BloomFilter):
            return document
        shingling, empty = self._rules[seed]
        summary = empty.copy()
        summary.update(shingling.spell_out(check_text(document)))
        return summary


def _checked(document: Any) -> str | BloomFilter:
    return document if isinstance(document, BloomFilter) else check_text(document)
