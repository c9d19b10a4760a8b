"""A model in front of a small Bloom filter."""

import math
import numbers
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bloomx import BloomFilter
from bloomx._arguments import check_error_rate, check_fraction, check_seed
from bloomx._engine.evaluator import hasher
from bloomx._files.structure import add_key_type
from bloomx._filters.base import Filter
from bloomx._keys.builtin import builtin
from bloomx._keys.pieces import Piece, mask_by_piece, pieces
from bloomx._types import Keys, Mask

Scorer: TypeAlias = Callable[[list[Any]], ArrayLike]
Scores: TypeAlias = NDArray[np.float64]

_MAX_SCORE = 1e300
_RESCORED_KEYS = 64


class LearnedFilter:
    """Accepts a key if it scores at least ``threshold``, and otherwise asks ``backup``.

    ``scorer`` takes a list of keys and returns a number for each, and must always give a key the
    same score. Make one with :meth:`from_keys`; the constructor puts saved parts together again.

    >>> def scorer(keys):
    ...     return [key % 10 == 0 for key in keys]
    >>> f = bloomx.apps.LearnedFilter(scorer, 0.5, bloomx.BloomFilter.from_keys([7]))
    >>> 20 in f, 7 in f, 8 in f
    (True, True, False)
    """

    def __init__(self, scorer: Scorer, threshold: float, backup: Filter) -> None:
        if not callable(scorer):
            raise TypeError("scorer must be a function that takes a list of keys")
        if not isinstance(backup, Filter):
            raise TypeError(f"backup must be a bloomx filter, not {type(backup).__name__}")
        self._scorer, self._threshold, self._backup = scorer, _check_threshold(threshold), backup

    @classmethod
    def from_keys(
        cls,
        keys: Keys,
        error_rate: float = 0.01,
        *,
        scorer: Scorer,
        absent_keys: Keys | None = None,
        threshold: float | None = None,
        tolerance: float = 1e-4,
        seed: int = 0,
    ) -> Self:
        """A filter in which every one of ``keys`` is found, however poor the scorer is.

        Give ``absent_keys``, a sample of typical absent queries that the model was not trained
        on: the threshold is then the one with the smallest backup that keeps such queries within
        ``error_rate``. Or give ``threshold``, and ``error_rate`` is that of the backup alone.

        Scores may drift by ``tolerance`` (relative, for scores beyond 1), as floating-point sums
        do between batch sizes and machines: keys that near the threshold go in the backup too.

        >>> keys = [*range(10_000), 77_777]
        >>> f = bloomx.apps.LearnedFilter.from_keys(
        ...     keys, scorer=lambda keys: -np.array(keys), absent_keys=range(10_000, 70_000)
        ... )
        >>> bool(f.contains_many(keys).all()), f.backup.nbytes < 100
        (True, True)
        """
        error_rate = check_error_rate(error_rate)
        tolerance, seed = check_fraction("tolerance", tolerance), check_seed(seed)
        threshold = None if threshold is None else _check_threshold(threshold)
        if (absent_keys is None) == (threshold is None):
            raise TypeError("give either absent_keys or threshold")
        members: list[Any] = []
        parts, hashing = [np.zeros(0)], hasher()
        for piece in pieces(keys):
            with piece.locating_errors():
                # This also refuses what is not a key, even if it scores high.
                hashing.values(piece.keys)
            members += piece.values()
            parts.append(_score(scorer, members[piece.start :]))
        scores = np.concatenate(parts)
        _check_repeatable(scorer, members, scores, tolerance)
        if absent_keys is None:
            cut, backup_rate = _check_threshold(threshold), error_rate
        else:
            absent = [np.zeros(0), *(_score(scorer, part.values()) for part in pieces(absent_keys))]
            cut, backup_rate = _best_split(scores, np.concatenate(absent), error_rate, tolerance)
        doubtful = np.flatnonzero(scores < _raised(cut, tolerance)).tolist()
        backup = BloomFilter.from_keys([members[at] for at in doubtful], backup_rate, seed=seed)
        add_key_type(backup, hashing.key_type)  # its KeyTypeWarning speaks for all members
        return cls(scorer, cut, backup)

    @property
    def threshold(self) -> float:
        """The lowest score that is accepted outright; infinite if the model is of no use."""
        return self._threshold

    @property
    def backup(self) -> Filter:
        """The filter of the keys that score too low."""
        return self._backup

    def __contains__(self, key: object, /) -> bool:
        return key in self._backup or bool(
            _score(self._scorer, [builtin(key)])[0] >= self._threshold
        )

    def contains_many(self, keys: Keys, *, threads: int | None = None) -> Mask:
        """Whether each key may be present.

        >>> f = bloomx.apps.LearnedFilter.from_keys([1, 50], scorer=np.array, threshold=10)
        >>> f.contains_many([1, 2, 50]).tolist()
        [True, False, True]
        """

        def accepted(piece: Piece) -> Mask:
            mask = self._backup.contains_many(piece.keys, threads=threads)
            rest = np.flatnonzero(~mask)
            if len(rest) and self._threshold < math.inf:
                mask[rest] = _score(self._scorer, piece.values(rest)) >= self._threshold
            return mask

        return mask_by_piece(keys, accepted)

    def __repr__(self) -> str:
        return f"<LearnedFilter, threshold {self._threshold:.6g}, backup {self._backup!r}>"


def _check_threshold(threshold: object) -> float:
    if not isinstance(threshold, numbers.Real):
        raise TypeError(f"threshold must be a number, not {type(threshold).__name__}")
    if not float(threshold) > -math.inf:
        raise ValueError(f"threshold must be a number above minus infinity, not {threshold}")
    return float(threshold)


def _score(scorer: Scorer, keys: list[Any]) -> Scores:
    """Finite scores; NaN counts as the lowest."""
    count = len(keys)
    scores = np.asarray(scorer(keys), np.float64)
    if scores.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"the scorer must return one number for each key: {count:,} keys gave the shape "
            f"{scores.shape}"
        )
    return np.fmin(np.fmax(scores.reshape(-1), -_MAX_SCORE), _MAX_SCORE)


def _raised(scores: Any, tolerance: float) -> Any:
    return scores + tolerance * np.maximum(np.abs(scores), 1)


def _check_repeatable(scorer: Scorer, keys: list[Any], scores: Scores, tolerance: float) -> None:
    """Catches dropout left on, or scaling by the batch, before it costs a false negative."""
    step = max(len(keys) // _RESCORED_KEYS, 2)
    if keys:
        pair = scores[::-step], _score(scorer, keys[::-step])
        if (np.maximum(*pair) > _raised(np.minimum(*pair), tolerance)).any():
            raise ValueError(
                "the scorer gave the same keys different scores in another batch, so keys could "
                "be lost: make it deterministic, or raise tolerance"
            )


def _best_split(
    scores: Scores, absent: Scores, error_rate: float, tolerance: float
) -> tuple[float, float]:
    """The threshold and the backup's rate that meet ``error_rate`` with the fewest bits."""
    if not len(absent):
        raise ValueError("absent_keys is empty")
    # A threshold just above the j-th highest absent score passes about j of them. The share of
    # future queries is put three standard errors higher, as the sample is finite.
    ranks = np.arange(1, len(absent) + 1)
    model_rates = (ranks + 3 * np.sqrt(ranks) + 3) / len(absent)
    model_rates = model_rates[model_rates < 0.99 * error_rate]
    cuts = _raised(np.sort(absent)[::-1][: len(model_rates)], tolerance)
    cuts, model_rates = np.append(math.inf, cuts), np.append(0.0, model_rates)
    backup_rates = (error_rate - model_rates) / (1 - model_rates)
    doubtful = np.sort(scores).searchsorted(_raised(cuts, tolerance))
    best = np.argmin(doubtful * -np.log(backup_rates))
    return float(cuts[best]), float(backup_rates[best])
