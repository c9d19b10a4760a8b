"""What the hash families share."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from bloomx._arguments import check_int, check_seed
from bloomx._errors import IncompatibleFiltersError
from bloomx._threads import map_blocks
from bloomx._types import Keys
from bloomx.similarity._blocks import join, slices
from bloomx.similarity._sets import SetBlock, set_blocks
from bloomx.similarity._shingling import Shingle, Shingling, Words
from bloomx.similarity._signers import MAX_HASHES, Signer
from bloomx.similarity._texts import TextBlock, text_blocks

_F = TypeVar("_F", bound="HashFamily", covariant=True)
_COMPARED_ROWS = 4096


@dataclasses.dataclass(frozen=True)
class HashFamily:
    """A way to make signatures whose components agree more often the more similar things are.

    A family is an immutable value, and signatures compare only if their families are equal.
    """

    _COMPONENT_BITS: ClassVar[int] = 1
    # Whether the signature of all ones stands for an input that is similar to nothing.
    _HAS_BLANK: ClassVar[bool] = True
    _LOWEST_SCORE: ClassVar[int] = 0

    num_hashes: int
    seed: int

    def _set(self, **fields: object) -> None:
        vars(self).update(fields)

    def _set_size_and_seed(self, num_hashes: int, seed: int) -> None:
        num_hashes = check_int("num_hashes", num_hashes, 1, MAX_HASHES)
        if self._COMPONENT_BITS == 1 and num_hashes % 64:
            raise ValueError(f"num_hashes must be a multiple of 64, not {num_hashes}")
        self._set(num_hashes=num_hashes, seed=check_seed(seed))

    def _agreement(self, score: float) -> float:
        """The chance that a component agrees at this similarity."""
        return score

    def _score(self, matches: NDArray[np.int64]) -> NDArray[np.float64]:
        """The similarity that this many equal components suggest."""
        return np.true_divide(matches, self.num_hashes, dtype=np.float64)

    @property
    def _row_bytes(self) -> int:
        return self.num_hashes * self._COMPONENT_BITS // 8

    @property
    def _dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self._COMPONENT_BITS == 1 else np.uint32)

    @property
    def _width(self) -> int:
        return self._row_bytes // self._dtype.itemsize

    def _joined(
        self, parts: Iterable[NDArray[Any]], batch: object = (), of_texts: bool = False
    ) -> "Signatures[Self]":
        expected = len(batch) if isinstance(batch, list | tuple) else 0
        made = Signatures(self, join(parts, self._dtype, self._width, expected_rows=expected))
        made._may_be_of_texts = of_texts
        return made

    def _matrix_of(self, signatures: object) -> NDArray[Any]:
        """The matrix of signatures that this family could have made."""
        if not isinstance(signatures, Signatures):
            raise TypeError(
                f"expected Signatures, not {type(signatures).__name__}: sign the data first, or "
                "wrap a stored matrix as Signatures(family, matrix)"
            )
        if name := _difference(self, signatures):
            ours, theirs = _settings(self), _settings(signatures.family)
            advice = f'; give both families words="{ours[name]}"' * (name == "words")
            raise IncompatibleFiltersError(
                f"the signatures differ in {name}: {ours[name]} and {theirs.get(name)}{advice}"
            )
        return signatures.matrix

    def _aligned(self, a: object, b: object) -> tuple[NDArray[Any], ...]:
        """Two matrices of one length; a single signature stands for any number."""
        one, other = self._matrix_of(a), self._matrix_of(b)
        if len(one) != len(other) and 1 not in (len(one), len(other)):
            raise ValueError(
                f"cannot pair {len(one):,} signatures with {len(other):,}: give equally many, or "
                "one on either side"
            )
        return tuple(np.broadcast_arrays(one, other))

    def _matches(self, a: object, b: object) -> NDArray[np.int64]:
        """The equal components, row by row; -1 where a signature is blank."""
        one, other = self._aligned(a, b)
        matches = np.empty(len(one), np.int64)
        for rows in slices(len(one), _COMPARED_ROWS):
            if self._COMPONENT_BITS == 1:
                matches[rows] = np.bitwise_count(~one[rows] ^ other[rows]).sum(axis=1)
            else:
                matches[rows] = (one[rows] == other[rows]).sum(axis=1)
            if self._HAS_BLANK:
                matches[rows][~(~one[rows]).any(axis=1) | ~(~other[rows]).any(axis=1)] = -1
        return matches


def _settings(family: HashFamily) -> dict[str, object]:
    return {"family": type(family).__name__, **dataclasses.asdict(family)}


def _difference(family: HashFamily, signatures: "Signatures[Any]") -> str | None:
    """The first setting that keeps them apart. How words are found matters only to texts."""
    if signatures.family == family:
        return None
    ours, theirs = _settings(family), _settings(signatures.family)
    matters = (name for name in ours if name != "words" or signatures._may_be_of_texts)
    return next((name for name in matters if ours[name] != theirs.get(name)), None)


@dataclasses.dataclass(frozen=True)
class SetHashFamily(HashFamily):
    """A family that signs sets, and texts as the sets of their shingles."""

    shingle: Shingle
    lowercase: bool
    words: Words

    def _set_shingling(self, shingle: Shingle, lowercase: bool, words: Words) -> None:
        shingle, lowercase, _ = Shingling.checked(shingle, lowercase, words)
        words = words if shingle[0] == "word" else "unicode"  # so that such families are equal
        self._set(shingle=shingle, lowercase=lowercase, words=words)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)
        self._set_shingling(self.shingle, self.lowercase, state.get("words", "spaces"))

    @property
    def _shingling(self) -> Shingling:
        return Shingling.checked(self.shingle, self.lowercase, self.words)

    def _signer(self, out: NDArray[Any]) -> Signer:
        raise NotImplementedError

    def sign_texts(self, texts: Keys, *, threads: int | None = None) -> "Signatures[Self]":
        """A signature for the shingles of each text, from a list, a column or any iterable.

        >>> bloomx.similarity.MinHash().sign_texts(["one text", "and another"]).matrix.shape
        (2, 128)
        """
        shingling = self._shingling

        def sign(block: TextBlock) -> NDArray[Any]:
            out = np.empty((block.column.length, self._width), self._dtype)
            shingling.feed(block, self.seed, self._signer(out), 0)
            return out

        return self._joined(map_blocks(sign, text_blocks(texts), threads), texts, of_texts=True)

    def sign_sets(self, sets: Keys, *, threads: int | None = None) -> "Signatures[Self]":
        """A signature for each set of tokens, which may be any keys. Order and repeats are ignored.

        ``sets`` is an iterable of collections, an Arrow or Polars list column, or a 2-d array.

        >>> signatures = bloomx.similarity.MinHash().sign_sets([["a", "b"], ["b", "a", "a"]])
        >>> signatures[0] == signatures[1]
        True
        """

        def sign(block: SetBlock) -> NDArray[Any]:
            out = np.empty((len(block.offsets) - 1, self._width), self._dtype)
            self._signer(out).sign_sets(0, *block)
            return out

        return self._joined(map_blocks(sign, set_blocks(sets, self.seed), threads), sets)


class Signatures(Generic[_F]):
    """A matrix with one signature in each row, and the family that made it.

    The family goes along so that mixing seeds or sizes is an error. Indexing selects rows.

    >>> from bloomx.similarity import MinHash, Signatures
    >>> signatures = MinHash(64).sign_sets([[1, 2], [3]])
    >>> np.save("signatures.npy", signatures.matrix)
    >>> Signatures(MinHash(64), np.load("signatures.npy")) == signatures
    True
    """

    _may_be_of_texts = True

    def __init__(self, family: _F, matrix: ArrayLike) -> None:
        check_family(family)
        matrix = np.asarray(matrix)
        if matrix.dtype.newbyteorder("=") != family._dtype:
            raise TypeError(f"the matrix must be of {family._dtype}, not {matrix.dtype}")
        if matrix.shape[1:] != (family._width,):
            raise ValueError(
                f"the matrix must have the shape (n, {family._width}), not {matrix.shape}"
            )
        self._family, self._matrix = family, np.ascontiguousarray(matrix, family._dtype)

    @property
    def family(self) -> _F:
        """The hash family that made them, such as a :class:`MinHash`."""
        return self._family

    @property
    def matrix(self) -> NDArray[Any]:
        """A ``uint32`` for each hash of either MinHash; else bits in ``uint8``, lowest first."""
        return self._matrix

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._matrix, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self._matrix)

    def __getitem__(self, rows: Any) -> "Signatures[_F]":
        if isinstance(rows, tuple):
            raise TypeError("signatures are selected by row; index .matrix for their components")
        chosen = Signatures(self._family, np.atleast_2d(self._matrix[rows]))
        chosen._may_be_of_texts = self._may_be_of_texts
        return chosen

    def __iter__(self) -> Iterator["Signatures[_F]"]:
        return map(self.__getitem__, range(len(self)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Signatures):
            return NotImplemented
        is_apart = _difference(self._family, other) and _difference(other._family, self)
        return not is_apart and np.array_equal(self._matrix, other._matrix)

    __hash__: ClassVar[None] = None  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._family, self._matrix), {"_may_be_of_texts": self._may_be_of_texts}

    def __repr__(self) -> str:
        return f"<Signatures, {len(self):,} of {self._family!r}>"


def check_family(family: object) -> None:
    if not isinstance(family, HashFamily):
        raise TypeError(
            f"family must be a MinHash, FastMinHash, Hyperplanes or BitSampling, not {family!r}"
        )
