"""Work in blocks: small enough to stay in cache and to answer Ctrl-C, and shared among threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bloomx._arguments import thread_count

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")
_Error = TypeVar("_Error", bound=Exception)


def slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def map_blocks(
    work: Callable[[_Block], _Result], blocks: Iterable[_Block], threads: int | None
) -> Iterator[_Result]:
    """``map``, in order. Blocks are drawn in the caller's thread, and only a few ahead."""
    workers, blocks = thread_count(threads), iter(blocks)
    first = list(islice(blocks, 2))
    if workers == 1 or len(first) < 2:
        yield from map(work, chain(first, blocks))
        return
    pool = ThreadPoolExecutor(workers, thread_name_prefix="bloomx")
    pending: deque[Future[_Result]] = deque()
    try:
        for block in chain(first, blocks):
            pending.append(pool.submit(work, block))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_blocks(
    work: Callable[[_Block], None], blocks: Iterable[_Block], threads: int | None
) -> None:
    deque(map_blocks(work, blocks, threads), maxlen=0)


def join(
    parts: Iterable[NDArray[Any]], dtype: DTypeLike, *row_shape: int, expected_rows: int = 0
) -> NDArray[Any]:
    """``np.concatenate`` that never holds the parts and their copy at once."""
    joined, count = np.empty((expected_rows, *row_shape), dtype), 0
    for part in parts:
        if count + len(part) > len(joined):
            joined.resize((count + max(len(part), count // 4), *row_shape), refcheck=False)
        joined[count : count + len(part)] = part
        count += len(part)
    joined.resize((count, *row_shape), refcheck=False)
    return joined


def refuse_mapping(batch: object, advice: str) -> None:
    """Iterating over it would quietly give its keys, such as the names of documents."""
    if isinstance(batch, Mapping):
        raise TypeError(f"a {type(batch).__name__} is not a batch: {advice}")


def at_row(error: _Error, row: int) -> _Error:
    """The error, with the ``index`` that every batch call gives."""
    error.index = int(row)  # type: ignore[attr-defined]
    return error


def locate(error: Exception, noun: str, row: int) -> None:
    """Give a reader's error its place in the whole batch, instead of that in a block."""
    at_row(error, row).__notes__ = [f"This happened at {noun} {row:,}."]
