"""Near-duplicates on many workers: they sketch the texts, and the client judges those in order."""

import zlib
from typing import TYPE_CHECKING, Any

import dask
import numpy as np
from numpy.typing import NDArray

from bloomx._engine.evaluator import hash_keys
from bloomx._extras import require
from bloomx._tables.paths import parse_path
from bloomx._types import Keys, Mask
from bloomx.dask._graphs import Collection, Graph, form_of, partitions_of

if TYPE_CHECKING:
    from bloomx.similarity import SeenTexts, Sifted
    from bloomx.similarity._sketcher import Sketcher


def sift(seen: "SeenTexts", texts: Collection, on: Any = None) -> "tuple[Collection, Sifted]":
    """The rows that ``seen.sift`` would keep in one pass, as a lazy collection, and its answer.

    ``texts`` is a series, a bag, or a dataframe whose column ``on`` (by default "text") has the
    texts. A bag's items are the texts, or with ``on`` they hold them under that key. ``on`` may
    be a path, as for ``texts_in``. This reads them once, and changes ``seen``. The result does not
    depend on partitions or scheduling.

    >>> import dask.bag as db, bloomx.dask
    >>> texts = db.from_sequence(["cat", "dog", "cat"], npartitions=3)
    >>> kept, sifted = bloomx.dask.sift(bloomx.similarity.SeenTexts(10), texts)
    >>> kept.compute(scheduler="threads"), sifted.kept_row.tolist()
    (['cat', 'dog'], [-1, -1, 0])
    """
    from bloomx.similarity import SeenTexts
    from bloomx.similarity._seen import sift_sketches, sketcher_of

    if not isinstance(seen, SeenTexts):
        raise TypeError(f"sift takes a SeenTexts first, not {type(seen).__name__}")
    if (form := form_of(texts)) == "array":
        raise TypeError("texts must be a Dask series, dataframe or bag, not an array")
    if form == "dataframe":
        on = _column(texts, on)
    seen.sift([])  # a closed or read-only state is refused before the work
    parts, graph = partitions_of(texts), Graph()
    sketcher = dask.delayed(sketcher_of(seen), traverse=False, pure=False)
    sketches, checksums = zip(
        *graph.compute([graph.add("sketch", _sketch, sketcher, part, on) for part in parts]),
        strict=True,
    )
    sifted = sift_sketches(seen, sketches)
    masks, graph = np.split(sifted.keep, np.cumsum(list(map(len, sketches)))[:-1]), Graph()
    chosen = graph.to_delayed(
        [graph.add("keep", _keep, *each, on) for each in zip(parts, masks, checksums, strict=True)]
    )
    if form == "bag":
        return dask.bag.from_delayed(chosen), sifted
    return dask.dataframe.from_delayed(chosen, meta=texts, verify_meta=False), sifted


def _column(frame: Collection, on: Any) -> Any:
    if frame.ndim == 1:
        if on is not None:
            raise ValueError("a series has no columns: leave out on=")
        return None
    if _head(on := "text" if on is None else on, frame.columns) not in frame.columns:
        raise ValueError(f"there is no column {on!r} among {list(frame.columns)}: pass on=")
    return on


def _head(on: Any, names: Any) -> Any:
    """The column or key that it is, or in which it starts as a path."""
    return parse_path(on).head if isinstance(on, str) and on not in names else on


def _texts_in(partition: Any, on: Any) -> Any:
    from bloomx.similarity import texts_in

    if on is None or (isinstance(partition, list) and not partition):
        return partition
    is_bag = isinstance(partition, list)
    head = _head(on, partition[0] if is_bag else partition.columns)
    values = [record[head] for record in partition] if is_bag else partition[head]
    if head == on:
        return values
    arrow = require("pyarrow", "arrow")
    return texts_in(arrow.table({head: arrow.array(values, from_pandas=True)}), on)


def _checksum(texts: Keys) -> int:
    return zlib.crc32(hash_keys(texts, threads=1).data)


def _sketch(sketcher: "Sketcher", partition: Any, on: Any) -> tuple[NDArray[Any], int]:
    return sketcher.sketch(_texts_in(partition, on), threads=1), _checksum(_texts_in(partition, on))


def _keep(partition: Any, keep: Mask, checksum: int, on: Any) -> Any:
    if _checksum(_texts_in(partition, on)) != checksum:
        raise ValueError(
            "the texts have changed or come in another order since they were sifted, as after a "
            "shuffle: persist() the collection first, and sift it with a fresh state"
        )
    if isinstance(partition, list):
        return [partition[row] for row in np.flatnonzero(keep).tolist()]
    return partition[keep]
