"""How many threads a call may use, and a map that uses them."""

import contextlib
import functools
import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from bloomx._arguments import check_int

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")

MAX_THREADS = 32
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
# Where each version of control groups is mounted, and the files that give quota and period.
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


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


def usable_processors() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    count = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min(count, _quota() or count)


@functools.cache
def _quota() -> int | None:
    """The tightest limit on this control group or those above it, as a container sets one."""
    limits = []
    with contextlib.suppress(OSError, ValueError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            for mount in _QUOTA_FILES.keys() & controllers.split(","):
                own = Path(group.lstrip("/"))
                limits += [_limit(mount, folder) for folder in (own, *own.parents)]
    return min(filter(None, limits), default=None)


def _limit(mount: str, group: Path) -> int | None:
    try:
        texts = [(_GROUPS / mount / group / name).read_text() for name in _QUOTA_FILES[mount]]
        quota, period = map(int, " ".join(texts).split())
    except (OSError, ValueError):  # not mounted here, or "max"
        return None
    return math.ceil(quota / period) if quota > 0 and period > 0 else None
