"""Market baskets: the items that are bought together, however seldom they are bought."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bloomx._arguments import check_int, check_seed
from bloomx._engine.evaluator import hash_keys
from bloomx._errors import at_index, reindexing
from bloomx._extras import require
from bloomx._keys.libraries import is_from
from bloomx._keys.native import each_batch
from bloomx._threads import map_blocks
from bloomx._types import Counts, Keys
from bloomx.similarity._blocks import join, refuse_mapping, slices
from bloomx.similarity._search import Matches, all_matches, make_plan, search, sorted_matches
from bloomx.similarity._sets import offset_slices
from bloomx.similarity._signers import Signer

_BLOCK_ROWS = 1 << 18
_NO_PAIRS = (str, bytes, dict, set, frozenset)  # they may unpack, but not as (basket, item)


def similar_items(
    rows: Keys,
    threshold: float = 0.8,
    *,
    recall: float = 0.99,
    min_baskets: int = 1,
    seed: int = 0,
    threads: int | None = None,
) -> Matches:
    """The pairs of items whose sets of baskets have a Jaccard similarity of at least ``threshold``.

    ``rows`` is any iterable of ``(basket, item)``, or a table or array of those two columns, in
    any order of rows. It is read once. Baskets and items may be any keys, and a repeated row
    counts once. Items in fewer than ``min_baskets`` baskets are left out.

    The result's ``pairs`` is an object array of items, in order of their first appearance, and
    ``scores`` is exact. A pair at the threshold is found with a chance of at least ``recall``.

    >>> rows = [(1, "milk"), (1, "gin"), (1, "tonic"), (2, "milk"), (3, "milk"), (3, "tea")]
    >>> bloomx.similarity.similar_items(rows).pairs.tolist()
    [['gin', 'tonic']]
    """
    plan, seed = make_plan(threshold, recall), check_seed(seed)
    min_baskets = check_int("min_baskets", min_baskets, 1, 2**62)
    items, baskets, offsets = _baskets_by_item(rows, seed, threads)

    def feed(signer: Signer) -> None:
        def sign(part: slice) -> None:
            signer.sign_sets(part.start, baskets, offsets[part.start : part.stop + 1])

        list(map_blocks(sign, offset_slices(offsets), threads))

    buckets, originals = search(plan, len(items), feed, seed, min_size=min_baskets)
    pairs, scores = _with_copies(all_matches(buckets, len(items), threads), originals)
    return Matches(np.fromiter(items, object, len(items))[pairs], scores)


class _RowBlock(NamedTuple):
    baskets: Any
    items: Any
    take: Callable[[Any, NDArray[np.intp]], list[Any]]  # some of the items, as Python objects


def _baskets_by_item(
    rows: Keys, seed: int, threads: int | None
) -> tuple[list[Any], Counts, NDArray[np.int64]]:
    """The items as they first appear, and the hashes of each one's baskets between two offsets."""
    items: list[Any] = []
    number_of: dict[int, int] = {}
    basket_parts, number_parts, first = [], [], 0
    for block in _row_blocks(rows):
        with reindexing(first.__add__, "This happened at row {}."):
            basket_parts.append(hash_keys(block.baskets, seed, threads=threads))
            item_hashes = hash_keys(block.items, seed, threads=threads)
        distinct, groups = np.unique(item_hashes, return_inverse=True)
        firsts = np.full(len(distinct), len(groups))
        np.minimum.at(firsts, groups, np.arange(len(groups)))
        order = np.argsort(firsts)
        numbers = np.empty(len(distinct), np.uint32)
        numbers[order] = [number_of.setdefault(h, len(number_of)) for h in distinct[order].tolist()]
        items += block.take(block.items, firsts[order][numbers[order] >= len(items)])
        number_parts.append(numbers[groups])
        first += len(groups)
    numbers, baskets = join(number_parts, np.uint32), join(basket_parts, np.uint64)
    del number_parts, basket_parts
    offsets = np.concatenate([[0], np.cumsum(np.bincount(numbers))], dtype=np.int64)
    return items, baskets[np.argsort(numbers)], offsets


def _row_blocks(rows: Any) -> Iterator[_RowBlock]:
    refuse_mapping(rows, "pass one (basket, item) pair for each item of each basket")
    for table in each_batch(rows, arrays_are_items=True):
        yield from _blocks_of(table)


def _blocks_of(rows: Any) -> Iterator[_RowBlock]:
    if isinstance(rows, np.ndarray) and (rows.ndim == 2 or rows.dtype.names):
        columns = [rows[name] for name in rows.dtype.names] if rows.dtype.names else list(rows.T)
        yield from _cut(columns, _take_from_array)
    elif hasattr(rows, "iloc") and rows.ndim == 2:  # pandas
        columns = [column.iloc for _, column in rows.items()]
        yield from _cut(columns, lambda items, places: items.iloc[places].tolist(), len(rows))
    elif hasattr(rows, "get_columns"):  # Polars
        yield from _cut(rows.get_columns(), lambda items, places: items.gather(places).to_list())
    elif is_from("pyarrow", rows, "Array", "ChunkedArray") and hasattr(rows.type, "value_type"):
        yield from _pair_blocks(row.as_py() for row in rows)
    elif hasattr(rows, "__arrow_c_stream__") and not hasattr(rows, "dtype"):
        for batch in require("pyarrow", "arrow").RecordBatchReader.from_stream(rows):
            yield from _cut(batch.columns, lambda items, places: items.take(places).to_pylist())
    else:
        yield from _pair_blocks(rows)


def _take_from_array(items: NDArray[Any], places: NDArray[np.intp]) -> list[Any]:
    is_time = items.dtype.kind in "mM"  # tolist could make ints of them
    return list(items[places] if is_time else items[places].tolist())


def _cut(
    columns: list[Any], take: Callable[[Any, Any], list[Any]], count: int | None = None
) -> Iterator[_RowBlock]:
    if len(columns) != 2:
        raise ValueError(f"expected two columns, basket and item, not {len(columns)}")
    for part in slices(len(columns[0]) if count is None else count, _BLOCK_ROWS):
        yield _RowBlock(columns[0][part], columns[1][part], take)


def _pair_blocks(rows: Iterable[Any]) -> Iterator[_RowBlock]:
    numbered = enumerate(rows)
    while True:
        baskets, items = [], []
        for number, row in islice(numbered, _BLOCK_ROWS):
            try:
                basket, item = [] if isinstance(row, _NO_PAIRS) else row
            except (TypeError, ValueError):
                error = TypeError(f"row {number:,} is not a (basket, item) pair: {row!r:.80}")
                raise at_index(error, number) from None
            baskets.append(basket)
            items.append(item)
        if not items:
            return
        yield _RowBlock(baskets, items, lambda items, places: [items[i] for i in places.tolist()])


def _with_copies(matches: Matches, originals: NDArray[np.int64]) -> Matches:
    """Every pair, given those among distinct sets: items may well be in just the same baskets."""
    members, sizes = np.argsort(originals), np.bincount(originals)
    starts, groups = np.cumsum(sizes) - sizes, np.flatnonzero(sizes > 1)
    one, other = (np.concatenate([side, groups]) for side in matches.pairs.T)
    counts = sizes[one] * sizes[other]
    pair = np.repeat(np.arange(len(counts)), counts)
    i, j = np.divmod(np.arange(len(pair)) - (np.cumsum(counts) - counts)[pair], sizes[other][pair])
    wanted = (one != other)[pair] | (i < j)
    pair, i, j = pair[wanted], i[wanted], j[wanted]
    scores = np.concatenate([matches.scores, np.ones(len(groups))])[pair]
    return sorted_matches(members[starts[one[pair]] + i], members[starts[other[pair]] + j], scores)
