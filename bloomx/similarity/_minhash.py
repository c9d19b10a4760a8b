"""MinHash: signatures for Jaccard similarity."""

from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from bloomx.similarity._hash_family import SetHashFamily, Signatures
from bloomx.similarity._shingling import Shingle, Words
from bloomx.similarity._signers import FastMinHashSigner, MinHashSigner, Signer


class JaccardFamily(SetHashFamily):
    """A family in which each component is the least of some values of a set's members."""

    _COMPONENT_BITS = 32

    def __init__(
        self,
        num_hashes: int = 128,
        *,
        seed: int = 0,
        shingle: Shingle = ("word", 5),
        lowercase: bool = False,
        words: Words = "unicode",
    ) -> None:
        self._set_size_and_seed(num_hashes, seed)
        self._set_shingling(shingle, lowercase, words)

    def estimated_jaccard(
        self, a: "Signatures[Self]", b: "Signatures[Self]", /
    ) -> NDArray[np.float64]:
        """The Jaccard similarity row by row, or of one signature with many. An empty set gives 0.

        It is unbiased, and its standard deviation is at most ``sqrt(J * (1 - J) / num_hashes)``.

        >>> minhash = bloomx.similarity.MinHash()
        >>> signatures = minhash.sign_texts(["cat", "dog", "cat", ""])
        >>> minhash.estimated_jaccard(signatures[0], signatures).tolist()
        [1.0, 0.0, 1.0, 0.0]
        """
        return self._score(np.maximum(self._matches(a, b), 0))

    def union(self, a: "Signatures[Self]", b: "Signatures[Self]", /) -> "Signatures[Self]":
        """The signatures of the sets' unions, row by row, or of one set with each of many.

        >>> minhash = bloomx.similarity.MinHash()
        >>> a, b, both = minhash.sign_sets([[1, 2], [2, 3], [1, 2, 3]])
        >>> minhash.union(a, b) == both
        True
        """
        least = np.minimum(*self._aligned(a, b))
        return self._joined([least], of_texts=a._may_be_of_texts or b._may_be_of_texts)


@final
class MinHash(JaccardFamily):
    """Signatures of sets and texts, whose components agree as often as the Jaccard similarity.

    ``shingle`` and ``lowercase`` say how :meth:`sign_texts` turns a text into a set. With
    ``words="spaces"`` only white space separates words.

    >>> minhash = bloomx.similarity.MinHash(num_hashes=1024)
    >>> a, b = minhash.sign_sets([range(0, 75), range(25, 100)])
    >>> minhash.estimated_jaccard(a, b).round(1).tolist()
    [0.5]
    """

    def _signer(self, out: NDArray[Any]) -> Signer:
        return MinHashSigner(self.seed, out)


@final
class FastMinHash(JaccardFamily):
    """As :class:`MinHash`, but the time grows with the members plus the hashes, not their product.

    Prefer it for sets of a hundred members or more. Its signatures are not those of a ``MinHash``,
    and the two cannot be compared.

    >>> fast = bloomx.similarity.FastMinHash(num_hashes=1024)
    >>> a, b = fast.sign_sets([range(0, 7500), range(2500, 10_000)])
    >>> fast.estimated_jaccard(a, b).round(1).tolist()
    [0.5]
    """

    def _signer(self, out: NDArray[Any]) -> Signer:
        return FastMinHashSigner(self.seed, out)
