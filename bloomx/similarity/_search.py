"""All pairs of sets above a Jaccard threshold: bands propose them, and the sets decide.

The sets are read twice. The first pass keeps a short digest of each; the second keeps the members
of only those that share a band with another.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bloomx._arguments import check_fraction
from bloomx._threads import map_blocks
from bloomx.similarity._banding import Bands, check_threshold, choose_bands, fewest_matches
from bloomx.similarity._blocks import join, slices
from bloomx.similarity._buckets import PAIR, Buckets, lone_counts
from bloomx.similarity._signers import MAX_HASHES, DigestSigner, SetKeeper, Signer

MAX_ROWS = 2**32 - 1  # links between rows have 32 bits
SEARCHED_ROWS = 256
_CACHED_ROWS = 2048
_HALF = np.uint64(32)


class Matches(NamedTuple):
    """``pairs``, an n by 2 array, and ``scores``, the similarity of each pair.

    >>> rows = [(1, "gin"), (1, "tonic"), (2, "milk")]
    >>> pairs, scores = bloomx.similarity.similar_items(rows)
    >>> pairs.tolist(), scores.tolist()
    ([['gin', 'tonic']], [1.0])
    """

    pairs: NDArray[Any]
    scores: NDArray[np.float64]


def sorted_matches(
    one: NDArray[np.int64], other: NDArray[np.int64], scores: NDArray[np.float64]
) -> Matches:
    """Pairs of row numbers with the lower first, in ascending order."""
    low, high = np.minimum(one, other), np.maximum(one, other)
    order = np.argsort(low.astype(np.uint64) << _HALF | high.astype(np.uint64))
    return Matches(np.column_stack([low[order], high[order]]), scores[order])


class SearchPlan(NamedTuple):
    threshold: float
    num_hashes: int
    bands: Bands
    min_matches: int


def make_plan(threshold: float, recall: float) -> SearchPlan:
    threshold, recall = check_threshold(threshold), check_fraction("recall", recall)
    num_hashes = 128
    while num_hashes <= MAX_HASHES:
        bands = choose_bands(threshold, recall, num_hashes, num_hashes)
        # Bands of one or two components let so much through that more hashes are cheaper.
        if bands and (bands.band_size >= 3 or num_hashes >= 512):
            # Candidates whose signatures hardly agree are dropped unread, with recall to spare.
            risk = min(bands.recall(threshold) - recall, (1 - recall) / 1000)
            return SearchPlan(
                threshold, num_hashes, bands, fewest_matches(threshold, num_hashes, risk)
            )
        num_hashes *= 2
    raise ValueError(f"threshold {threshold} is too low to reach a recall of {recall}")


def search(
    plan: SearchPlan,
    count: int,
    feed: Callable[[Signer], None],
    seed: int,
    min_size: int = 1,
) -> tuple[Buckets, NDArray[np.int64]]:
    """The buckets of the distinct sets, and for each row the first row with the same set.

    ``feed`` hands all ``count`` sets to a signer. A set of under ``min_size`` is like no other.
    """
    if count > MAX_ROWS:
        raise ValueError(f"one search takes at most {MAX_ROWS:,} rows, not {count:,}")
    signer = DigestSigner(seed, count, plan.num_hashes, *plan.bands)
    feed(signer)
    digests, sizes = signer.digests, np.where(signer.sizes < min_size, 0, signer.sizes)
    originals = _find_originals(digests, sizes, plan.bands)
    distinct = np.flatnonzero((originals == np.arange(count)) & (sizes > 0))
    bands = list(_shared_buckets(digests, distinct, plan.bands.num_bands))

    needed, meetings = np.zeros(count, np.int64), 0
    for members, firsts in bands:
        needed[members] = sizes[members]
        meetings += int((np.arange(len(firsts)) - firsts).sum())
    sets, lone = SetKeeper(needed), np.zeros(count, np.uint32)
    if meetings:
        feed(sets)
    if meetings > len(sets.hashes):  # else counting would cost more than it saves
        lone = lone_counts(sets.hashes, sets.offsets)
        bands = [
            (members[np.lexsort((lone[members], firsts))], firsts) for members, firsts in bands
        ]
    return Buckets(bands, digests, sets, lone, plan.threshold, plan.min_matches), originals


def all_matches(
    buckets: Buckets, count: int, threads: int | None, copies: tuple[Any, Any] = ([], [])
) -> Matches:
    """``copies`` are further pairs, of equal sets."""
    equal = np.ones(len(copies[0]), PAIR)
    equal["row"], equal["other"] = copies
    parts = slices(count, SEARCHED_ROWS)
    matches = map_blocks(lambda part: buckets.pairs(part.start, part.stop), parts, threads)
    found = join(itertools.chain([equal], matches), PAIR)
    return sorted_matches(found["row"], found["other"], found["score"])


def _find_originals(
    digests: NDArray[np.uint8], sizes: NDArray[np.int64], bands: Bands
) -> NDArray[np.int64]:
    sums = digests[:, 4 * bands.num_bands :][:, :8].copy().view(np.uint64)[:, 0]
    _, firsts, groups = np.unique(sums, return_index=True, return_inverse=True)
    originals = firsts[groups].astype(np.int64)
    copies = np.flatnonzero(originals != np.arange(len(originals)))
    for part in slices(len(copies), _CACHED_ROWS):
        rows = copies[part]
        # Among 10**8 sets, two sums may well be equal by chance.
        differs = (digests[rows] != digests[originals[rows]]).any(axis=1) | (sizes[rows] == 0)
        originals[rows[differs]] = rows[differs]
    return originals


def _shared_buckets(
    digests: NDArray[np.uint8], rows: NDArray[np.int64], num_bands: int
) -> Iterator[tuple[NDArray[np.uint32], NDArray[np.uint32]]]:
    """For each band: the rows that share it, by buckets, and where each one's bucket starts."""
    keys, numbers = np.empty((num_bands, len(rows)), np.uint32), rows.astype(np.uint64)
    for part in slices(len(rows), _CACHED_ROWS):
        keys[:, part] = digests.view(np.uint32)[rows[part], :num_bands].T
    # Sorting each band runs through memory in order, where a hash table would jump about.
    for band in range(num_bands):
        entries = keys[band].astype(np.uint64) << _HALF | numbers
        entries.sort()
        ordered_rows, ordered_keys = entries.view(np.uint32).reshape(-1, 2).T
        repeats = np.zeros(len(rows) + 1, np.bool_)
        repeats[1:-1] = ordered_keys[1:] == ordered_keys[:-1]
        shared = np.flatnonzero(repeats[:-1] | repeats[1:])
        starts = np.arange(len(shared), dtype=np.uint32) * ~repeats[shared]
        yield ordered_rows[shared], np.maximum.accumulate(starts)
