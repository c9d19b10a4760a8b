"""All pairs of sets above a Jaccard threshold: bands propose them, and the sets decide.

The sets are read twice. The first pass keeps a short digest of each; the second keeps the members
of only those that are in some candidate pair.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bloomx._arguments import check_fraction
from bloomx._threads import map_blocks
from bloomx.similarity._banding import Bands, check_threshold, choose_bands, fewest_matches
from bloomx.similarity._blocks import join, slices
from bloomx.similarity._matches import MAX_ROWS, Matches, sorted_matches
from bloomx.similarity._signers import MAX_HASHES, DigestSigner, SetKeeper, Signer
from bloomx.similarity._tables import BandTable, exact_jaccard

SEARCHED_ROWS = 256
_VERIFIED_PAIRS = 1024
_CACHED_ROWS = 2048
_HALF = np.uint64(32)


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
    threads: int | None,
    min_size: int = 1,
) -> tuple[Matches, NDArray[np.int64]]:
    """The matches among distinct sets, and for each row the first row with the same set.

    ``feed`` hands all ``count`` sets to a signer. A set of under ``min_size`` is like no other.
    """
    if count > MAX_ROWS:
        raise ValueError(f"one search takes at most {MAX_ROWS:,} rows, not {count:,}")
    signer = DigestSigner(seed, count, plan.num_hashes, *plan.bands)
    feed(signer)
    digests, sizes = signer.digests, np.where(signer.sizes < min_size, 0, signer.sizes)
    originals = _find_originals(digests, sizes, plan.bands)
    distinct = np.flatnonzero((originals == np.arange(count)) & (sizes > 0))
    candidates = _find_candidates(digests, sizes, distinct, plan, threads)
    del signer, digests

    needed = np.zeros(count, np.int64)
    needed[candidates] = sizes[candidates]
    sets = SetKeeper(needed)
    if len(candidates):
        feed(sets)

    def verify(part: slice) -> NDArray[np.float64]:
        return exact_jaccard(sets.hashes, sets.offsets, candidates[part], plan.threshold)

    scores = join(map_blocks(verify, slices(len(candidates), _VERIFIED_PAIRS), threads), np.float64)
    passed = scores >= plan.threshold
    return sorted_matches(candidates[passed, 0], candidates[passed, 1], scores[passed]), originals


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


def _find_candidates(
    digests: NDArray[np.uint8],
    sizes: NDArray[np.int64],
    rows: NDArray[np.int64],
    plan: SearchPlan,
    threads: int | None,
) -> NDArray[np.int64]:
    """Pairs of (later, earlier) among ``rows``, grouped by the later one."""
    num_bands = plan.bands.num_bands
    links = np.zeros((len(digests), num_bands), np.uint32)
    is_linked = np.zeros(len(digests), np.bool_)
    keys, numbers = np.empty((num_bands, len(rows)), np.uint32), rows.astype(np.uint64)
    for part in slices(len(rows), _CACHED_ROWS):
        keys[:, part] = digests.view(np.uint32)[rows[part], :num_bands].T
    # Sorting each band runs through memory in order, where a hash table would jump about.
    for band in range(num_bands):
        entries = keys[band].astype(np.uint64) << _HALF | numbers
        entries.sort()
        ordered_rows, ordered_keys = entries.view(np.uint32).reshape(-1, 2).T
        repeats = np.flatnonzero(ordered_keys[1:] == ordered_keys[:-1])
        links[ordered_rows[repeats + 1], band] = ordered_rows[repeats] + 1
        is_linked[ordered_rows[repeats + 1]] = True
    no_heads = np.zeros((num_bands, 1), np.uint32)
    table = BandTable(
        digests, links, no_heads, band_bits=32, component_bits=8, scored_from=4 * num_bands + 8
    )
    linked = np.flatnonzero(is_linked)

    def find(part: slice) -> NDArray[np.int64]:
        pairs = table.query_earlier(linked[part], plan.min_matches)[:, :2]
        one, other = sizes[pairs].T
        can_match = np.minimum(one, other) / np.maximum(one, other) >= plan.threshold
        return np.compress(can_match, pairs, axis=0)

    return join(map_blocks(find, slices(len(linked), SEARCHED_ROWS), threads), np.int64, 2)
