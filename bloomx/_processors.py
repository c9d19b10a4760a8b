"""How many processors this process may keep busy."""

import contextlib
import functools
import math
import os
from pathlib import Path

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
# Where each version of control groups is mounted, and the files that give quota and period.
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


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
