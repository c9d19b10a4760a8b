"""From texts to clusters of near-duplicates, in one call."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bloomx._arguments import check_seed
from bloomx._keys.native import native
from bloomx._threads import map_blocks
from bloomx._types import Keys, Mask
from bloomx.similarity._characters import word_pattern
from bloomx.similarity._search import Matches, all_matches, make_plan, search
from bloomx.similarity._shingling import Shingle, Shingling
from bloomx.similarity._signers import Signer
from bloomx.similarity._texts import TextBlock, text_blocks

_LONG_TEXT = 2048


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class NearDuplicates:
    """What :func:`near_duplicates` found.

    ``pairs`` is a sorted n by 2 array of row numbers, the lower first, and ``scores`` has their
    exact Jaccard similarity. Both are listed only when one is first read, as n variants of one text
    make about n * n / 2 pairs. ``labels`` gives each text's cluster, numbered from 0 in order of
    appearance. ``keep`` is True for the first text of each cluster.

    >>> found = bloomx.similarity.near_duplicates(["cat", "dog", "cat", ""])
    >>> found
    <NearDuplicates, 4 texts, 3 to keep>
    >>> found.pairs.tolist(), found.scores.tolist(), found.labels.tolist()
    ([[0, 2]], [1.0], [0, 1, 0, 2])
    """

    labels: NDArray[np.int64]
    keep: Mask
    _listing: "_Listing"

    @property
    def pairs(self) -> NDArray[np.int64]:
        """Every pair of rows that match."""
        return self._listing.matches().pairs

    @property
    def scores(self) -> NDArray[np.float64]:
        """The similarity of each pair."""
        return self._listing.matches().scores

    def clusters(self) -> list[NDArray[np.int64]]:
        """The rows of each cluster of two or more texts, all in ascending order.

        >>> found = bloomx.similarity.near_duplicates(["cat", "dog", "cat", "eel", "dog"])
        >>> [rows.tolist() for rows in found.clusters()]
        [[0, 2], [1, 4]]
        """
        sizes = np.bincount(self.labels)
        rows = np.flatnonzero(sizes[self.labels] > 1)
        rows = rows[np.argsort(self.labels[rows], kind="stable")]
        return np.split(rows, np.cumsum(sizes[sizes > 1]))[:-1]

    def __repr__(self) -> str:
        return f"<NearDuplicates, {len(self.keep):,} texts, {self.keep.sum():,} to keep>"

    def __getstate__(self) -> dict[str, Any]:
        self._listing.matches()  # the sets cannot be pickled
        return vars(self)


class _Listing:
    """Holds on to the sets until it has listed their matches."""

    def __init__(self, source: Matches | Callable[[], Matches]) -> None:
        self._source = source

    def matches(self) -> Matches:
        if callable(source := self._source):
            self._source = source = source()
        return source


def near_duplicates(
    texts: Keys,
    threshold: float = 0.8,
    *,
    shingle: Shingle = ("word", 5),
    recall: float = 0.99,
    lowercase: bool = False,
    clustering: Literal["components", "representative"] = "representative",
    seed: int = 0,
    threads: int | None = None,
    pairs: bool = True,
) -> NearDuplicates:
    """Find the texts whose sets of shingles have a Jaccard similarity of at least ``threshold``.

    ``texts`` is a list, a column or any iterable of ``str`` or UTF-8 ``bytes``. A shingle is a run
    of words, in any script, or with ``("char", 10)`` a run of characters. A text that is shorter
    than that is one shingle. Texts without a shingle match nothing, and are kept.

    Every pair reported is verified. A pair right at the threshold is found with a chance of at
    least ``recall``, and closer pairs more surely. A text with the very same shingles as an
    earlier one is paired only with the first such text, so copies cost linear time.

    Every member of a cluster matches its first text, which is the one to keep. With
    ``clustering="components"`` matches chain, so A and C may share a cluster through B alone.

    The result holds what it needs to list the pairs. ``pairs=False`` frees that memory, and leaves
    ``pairs`` and ``scores`` empty.

    >>> text = "the quick brown fox jumps over the lazy dog and then runs far away into the woods"
    >>> found = bloomx.similarity.near_duplicates([text, "something else", text + " again"])
    >>> found.pairs.tolist(), found.scores.round(2).tolist(), found.keep.tolist()
    ([[0, 2]], [0.93], [True, True, False])
    """
    plan = make_plan(threshold, recall)
    seed, shingling = check_seed(seed), Shingling.checked(shingle, lowercase)
    if clustering not in ("components", "representative"):
        raise ValueError(f'clustering must be "components" or "representative", not {clustering!r}')
    # A list is read anew for each pass, which spares an encoded copy of the texts beyond ASCII.
    if isinstance(texts, list | tuple) and native(texts) is texts:
        texts, known_copies = _without_long_copies(texts)
        held, count = None, len(texts)
    else:
        held, known_copies = list(text_blocks(texts)), {}
        count = sum(block.column.length for block in held)

    def feed(signer: Signer) -> None:
        def sign(block: TextBlock) -> None:
            shingling.feed(block, seed, signer, block.first)

        list(map_blocks(sign, text_blocks(texts) if held is None else held, threads))

    buckets, originals = search(plan, count, feed, seed)
    originals[list(known_copies)] = originals[list(known_copies.values())]
    leaders, rows = buckets.leaders(clustering == "components")[originals], np.arange(count)
    keep, copies = leaders == rows, rows[originals != rows]
    listing = _Listing(Matches(np.empty((0, 2), np.int64), np.empty(0)))
    if pairs:
        equal = originals[copies], copies
        listing = _Listing(functools.partial(all_matches, buckets, count, threads, equal))
    return NearDuplicates((np.cumsum(keep) - 1)[leaders], keep, listing)


def _without_long_copies(texts: Sequence[object]) -> tuple[list[object], dict[int, int]]:
    """The texts with None for plain copies of long ones, and the earlier row for each of those.

    The search would find them too, but only after encoding and shingling each.
    """
    remaining, copies = list(texts), {}
    first_like: dict[tuple[int, str], int] = {}
    for row, text in enumerate(remaining):
        if type(text) is str and len(text) >= _LONG_TEXT:
            first = first_like.setdefault((len(text), text[:: len(text) // 32]), row)
            if first != row and text == remaining[first] and word_pattern().search(text):
                remaining[row], copies[row] = None, first
    return remaining, copies
