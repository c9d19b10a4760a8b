"""Builds a filter by a tree of merges.

Filters travel in small pieces, so Spark's limits on a value and on a job's results do not apply.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from bloomx._extras import require
from bloomx._files.loading import from_bytes
from bloomx._filters.exact import ExactSet
from bloomx._filters.mixins import SupportsMerge
from bloomx._filters.partials import F, blanks_like, check_template
from bloomx.spark._padding import char_parts, unpadded
from bloomx.spark._requirements import check_key_types, context_of

if TYPE_CHECKING:
    from pyspark import RDD
    from pyspark.sql import DataFrame

_MERGED_AT_ONCE = 4
_PIECE_BYTES = 2**20
_PIECES_IN_A_RESULT = 32

# The number of a filter within its level of the tree, a place in that filter, and the bytes there.
Piece: TypeAlias = tuple[tuple[int, int], bytes]
Blanks: TypeAlias = Callable[[], SupportsMerge]


def build(template: F, frame: "DataFrame") -> F:
    """A new filter that equals ``template`` after ``update`` with the frame's rows.

    ``template`` is a filter of any kind that merges, and is not changed. A row of one column is
    that column's value, and a row of several is a tuple. Each partition fills a filter of its own,
    and the executors merge these. A row with a padded ``char(n)`` also goes in without the padding.

    >>> from pyspark.sql import SparkSession
    >>> ids = SparkSession.builder.getOrCreate().range(1000)
    >>> f = bloomx.spark.build(bloomx.BloomFilter(1000), ids)
    >>> f == bloomx.BloomFilter.from_keys(range(1000))
    True
    """
    sql = require("pyspark.sql", "spark")
    check_template(template)
    if not isinstance(frame, sql.DataFrame):
        raise TypeError(
            "frame must be a Spark DataFrame, such as frame.select('id'), not "
            f"{type(frame).__module__.partition('.')[0]}'s {type(frame).__name__}"
        )
    context_of(frame.sparkSession)
    check_key_types(frame.schema)
    built, blank = template.copy(), blanks_like(template)
    # mapInArrow looks its columns up by name, which fails for repeats and dots.
    keys = frame.toDF(*(f"part_{number}" for number in range(len(frame.columns))))
    rows = keys.mapInArrow(partial(_fill, blank, char_parts(frame.schema)), "piece binary").rdd
    pieces = rows.mapPartitionsWithIndex(lambda part, rows: _numbered(part, (r[0] for r in rows)))
    while (count := pieces.getNumPartitions()) > 1:
        groups = pieces.repartitionAndSortWithinPartitions(
            math.ceil(count / _MERGED_AT_ONCE), lambda key: key[0] // _MERGED_AT_ONCE
        )
        pieces = groups.mapPartitionsWithIndex(partial(_merge, blank))
    fetched = _fetch_grown(pieces) if isinstance(built, ExactSet) else _fetch(pieces, built.nbytes)
    built.merge(*_filters(fetched))  # which warns if it is overfull
    return built


def _fill(blank: Blanks, char_places: list[int], batches: Iterable[Any]) -> Iterator[Any]:
    """From Arrow batches of keys to Arrow batches of one piece each."""
    pa, filled = require("pyarrow", "spark"), None
    for batch in batches:
        if filled is None:  # an empty partition sends nothing
            filled = blank()
        filled.update(batch, threads=1)  # the cluster already runs a task on each core
        if char_places:
            filled.update(unpadded(batch, char_places)[1], threads=1)
    if filled is not None:
        yield from (pa.record_batch({"piece": [piece]}) for piece in _cut(filled))


def _merge(blank: Blanks, part: int, pieces: Iterable[Piece]) -> Iterator[Piece]:
    merged = None
    for other in _filters(pieces):
        if merged is None:
            merged = blank()
        merged.merge(other)
    if merged is not None:
        yield from _numbered(part, _cut(merged))


def _fetch(pieces: "RDD[Piece]", nbytes: int) -> list[Piece]:
    """The pieces of one filter, in order. A job of its own fetches each partition."""
    if (count := math.ceil(nbytes / (_PIECE_BYTES * _PIECES_IN_A_RESULT))) > 1:
        size = _PIECES_IN_A_RESULT
        # The header may spill into one more piece.
        pieces = pieces.partitionBy(count, lambda key: min(key[1] // size, count - 1))
    return sorted(pieces.toLocalIterator())


def _fetch_grown(pieces: "RDD[Piece]") -> list[Piece]:
    """Only the pieces themselves tell the size, and they are not to be made twice."""
    pieces.persist(require("pyspark", "spark").StorageLevel.DISK_ONLY)
    try:
        return _fetch(pieces, pieces.count() * _PIECE_BYTES)
    finally:
        pieces.unpersist()


def _cut(filter: SupportsMerge) -> Iterator[bytes]:
    data = filter.to_bytes()
    return (data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES))


def _numbered(part: int, pieces: Iterable[bytes]) -> Iterator[Piece]:
    return (((part, place), piece) for place, piece in enumerate(pieces))


def _filters(pieces: Iterable[Piece]) -> Iterator[Any]:
    """The filters that sorted pieces make up. Loading checks each against its checksum."""
    for _, own in itertools.groupby(pieces, lambda piece: piece[0][0]):
        yield from_bytes(b"".join(data for _, data in own))
