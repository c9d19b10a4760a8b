"""How many threads a call may use, and two ways to use them."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from itertools import chain, islice
from typing import Any, TypeVar

from bloomx._arguments import check_int
from bloomx._resources import processor_quota

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")

MAX_THREADS = 32


def thread_count(threads: Any) -> int:
    """How many threads a call with ``threads=`` may use."""
    if threads is not None:
        return min(check_int("threads", threads, 1, 2**31), MAX_THREADS)
    cap = os.environ.get("BLOOMX_NUM_THREADS", "").strip() or str(MAX_THREADS)
    if not cap.isdecimal() or int(cap) < 1:
        raise ValueError(f"BLOOMX_NUM_THREADS must be a positive whole number, not {cap!r}")
    return min(usable_processors(), int(cap), MAX_THREADS)


def map_blocks(
    work: Callable[[_Block], _Result], blocks: Iterable[_Block], threads: int | None
) -> Generator[_Result, None, None]:
    """``map``, in order. Blocks are drawn in the caller's thread, and only a few ahead."""
    workers, blocks = thread_count(threads), iter(blocks)
    first = list(islice(blocks, 2))
    if workers == 1 or len(first) < 2:
        yield from map(work, chain(first, blocks))
        return
    from concurrent.futures import Future, ThreadPoolExecutor  # slow to import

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


def run_together(work: Callable[[int], None], count: int, is_over: threading.Event) -> None:
    """``work`` for each number below ``count``, side by side. It must return once ``is_over``."""
    from concurrent.futures import ThreadPoolExecutor  # slow to import

    with ThreadPoolExecutor(count - 1, thread_name_prefix="bloomx") as pool:
        try:
            others = [pool.submit(work, number) for number in range(1, count)]
            work(0)
            for other in others:
                other.result()
        finally:
            is_over.set()


def usable_processors() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    count = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min(count, processor_quota() or count)
