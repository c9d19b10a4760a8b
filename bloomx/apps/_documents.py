"""Compares documents by Bloom filters of their shingles."""

import math
from typing import NamedTuple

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
        self._shingling = (unit, size), lowercase = Shingling.checked(shingle, lowercase)
        # The seed carries the version and the settings, so unlike summaries cannot be compared.
        settings = f"document v1 {unit} {size} {lowercase:d}"
        self._empty = BloomFilter(
            capacity, error_rate, seed=murmur2_64a(settings, check_seed(seed))
        )

    def summarize(self, text: str) -> BloomFilter:
        """The filter of a text's shingles, which can be saved or sent in its place.

        >>> "a b" in bloomx.apps.DocumentComparer(shingle=("word", 2)).summarize("a  b c")
        True
        """
        summary = self._empty.copy()
        summary.update(self._shingling.spell_out(check_text(text)))
        return summary

    def compare(self, a: str | BloomFilter, b: str | BloomFilter, /) -> Resemblance:
        """How much two texts or summaries share.

        An empty document lies within any other, and two of them have a Jaccard of 1, not 0 as in
        :mod:`bloomx.similarity`. Summaries that together fill every bit give NaN.

        >>> comparer = bloomx.apps.DocumentComparer(shingle=("word", 1))
        >>> [round(share, 2) for share in comparer.compare("a b", "a b c d")]
        [0.5, 1.0, 0.5]
        """
        summaries = self._summary(a), self._summary(b)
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
        rows = convert_all(documents, self._summary)
        columns = rows if others is None else convert_all(others, self._summary)
        matrix = np.empty((len(rows), len(columns)))
        for at, summary in enumerate(rows):
            known = at if others is None else 0
            matrix[at, known:] = [summary.estimated_jaccard(other) for other in columns[known:]]
            if known:
                matrix[at, :known] = matrix[:known, at]
        return matrix

    def _summary(self, document: str | BloomFilter) -> BloomFilter:
        if not isinstance(document, BloomFilter):
            return self.summarize(document)
        if document.seed != self._empty.seed:
            raise IncompatibleFiltersError(
                "this filter is not a summary with the comparer's shingle, lowercase and seed"
            )
        return document
