"""What Linux and its control groups, such as a container's, leave to this process."""

import contextlib
import functools
import math
from collections.abc import Iterator
from pathlib import Path

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
_MEMORY_INFO = Path("/proc/meminfo")
# These go by where each version of control groups is mounted. The files of quota and period:
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}
# The file of the limit, and the entries of memory.stat that cannot be dropped to make room:
_MEMORY_NAMES = {
    "": ("memory.max", "anon", "shmem"),
    "memory": ("memory.limit_in_bytes", "total_rss", "total_shmem"),
}
_NO_LIMIT = (OSError, ValueError, KeyError)  # not mounted here, or "max"


@functools.cache
def processor_quota() -> int | None:
    limits = []
    for mount, folder in _groups("cpu"):
        with contextlib.suppress(*_NO_LIMIT):
            texts = [(folder / name).read_text() for name in _QUOTA_FILES[mount]]
            quota, period = map(int, " ".join(texts).split())
            limits += [math.ceil(quota / period)] if quota > 0 and period > 0 else []
    return min(limits, default=None)


def require_memory(size: int, purpose: str) -> None:
    """Linux lends more memory than it has, and kills the process that then uses it."""
    if size > (free := free_memory()):
        raise MemoryError(f"{purpose} would take {size:,} more bytes, and {free:,} are free")


def free_memory() -> float:
    """In bytes, or infinity if the system does not say."""
    free = []
    with contextlib.suppress(*_NO_LIMIT):
        free.append(1024 * _figures(_MEMORY_INFO)["MemAvailable:"])
    for mount, folder in _groups("memory"):
        limit, *held = _MEMORY_NAMES[mount]
        with contextlib.suppress(*_NO_LIMIT):
            most, used = int((folder / limit).read_text()), _figures(folder / "memory.stat")
            free.append(most - sum(used[name] for name in held))
    return min(free, default=math.inf)


def _groups(controller: str) -> Iterator[tuple[str, Path]]:
    """The mount and the folder of this process's control group, and of those above it."""
    with contextlib.suppress(OSError, ValueError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            own = Path(group.lstrip("/"))
            for mount in {"", controller} & set(controllers.split(",")):
                yield from ((mount, _GROUPS / mount / one) for one in (own, *own.parents))


def _figures(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value, *_ in map(str.split, path.read_text().splitlines())}
