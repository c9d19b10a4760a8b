"""Where a dataset is, which files it has now, and how to tell that one has changed."""

import errno
import glob
import io
import itertools
import os
import re
import stat
import time
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from bloomx._files.folders import is_hidden, walk
from bloomx._files.places import Place, locate
from bloomx._files.remote import Entry, Remote
from bloomx._threads import map_blocks
from bloomx._types import StorageOptions

_SUFFIXES = (".parquet", ".parq", ".pq")
_WILDCARD = re.compile(r"[*?[]")
_REQUESTS_AT_ONCE = 16


class Version(NamedTuple):
    """If either part differs, so may the contents."""

    portable: str | None  # it survives a move; None if the store does not tell
    # The inode's change time, which no program can set back. It says nothing after a move.
    changed: int | None = None

    def still_holds(self, now: "Version") -> bool:
        return self.portable is not None and (self == now or self == (now.portable, None))


class Pattern(NamedTuple):
    path: str  # of a file or folder, from the root
    wildcards: str  # what to match in that folder, if not everything


class Dataset(NamedTuple):
    """Files are named by their paths from the root, so that only the root changes in a move."""

    root: str
    patterns: tuple[Pattern, ...]

    @classmethod
    def of(cls, source: Any, options: StorageOptions) -> "Dataset":
        """From a folder, file or glob, or several. Each must exist."""
        items: Any = [source] if isinstance(source, str | bytes | os.PathLike) else source
        if not isinstance(items, Iterable):
            raise TypeError(f"source must be a path, a URL or a list, not {type(source).__name__}")
        found = [_parsed(locate(item, options)) for item in items]
        if len({str(top) for top, _, _ in found}) != 1:
            raise ValueError("the source must have some paths, all on this machine or in one store")
        top, levels = found[0][0], zip(*(steps for _, steps, _ in found), strict=False)
        common = [same[0] for same in itertools.takewhile(lambda at: len(set(at)) == 1, levels)]
        if not _is_folder(_under(top, "/".join(common))):
            common.pop()
        while common and "=" in common[-1]:  # a partition's folder is part of a file's name
            common.pop()
        patterns = {Pattern("/".join(steps[len(common) :]), rest) for _, steps, rest in found}
        return cls(str(_under(top, "/".join(common))), tuple(sorted(patterns)))

    def paths(self, names: Iterable[str], options: StorageOptions) -> list[Place]:
        root = locate(self.root, options)
        return [_under(root, name) for name in names]

    def files(
        self, options: StorageOptions, known: Collection[str] = (), strict: bool = False
    ) -> dict[str, Version]:
        """The Parquet files, in order. Unless ``strict``, a pattern may find nothing."""
        root = locate(self.root, options)

        def find(pattern: Pattern) -> list[tuple[str, Version]]:
            base, prefix = _under(root, pattern.path), pattern.path and f"{pattern.path}/"
            files = [
                (name, version)
                for rest, version in _find(base, pattern.wildcards)
                if (name := (prefix + rest).rstrip("/")) in known
                or not rest
                or _is_parquet(_under(base, rest))
            ]
            if strict and not files:
                where = str(_under(base, pattern.wildcards))
                raise FileNotFoundError(errno.ENOENT, "No Parquet file is there", where)
            return files

        threads = _REQUESTS_AT_ONCE if isinstance(root, Remote) else 1
        files = dict(sorted(itertools.chain(*map_blocks(find, self.patterns, threads))))
        if not files and not _exists(root):
            advice = "The dataset is gone; if it has moved, give the index its new place"
            raise FileNotFoundError(errno.ENOENT, advice, self.root)
        return files


def outwait(versions: Iterable[Version]) -> None:
    """File times move in ticks, so a write in the tick of the last would not show. Let that end."""
    newest = max((version.changed or 0 for version in versions), default=0)
    tick = 0.02 if newest % 10**9 else 2  # some file systems keep only even seconds
    time.sleep(min(max(newest / 1e9 + tick - time.time(), 0), tick))


def open_file(place: Place) -> io.BufferedIOBase:
    return place.open(seekable=True) if isinstance(place, Remote) else open(place, "rb")


def _parsed(place: Place) -> tuple[Place, list[str], str]:
    """The top of its store, the steps from there up to any wildcard, and the rest."""
    top: Place
    if isinstance(place, Remote):
        place.require_direct()
        top, path = place.split()
        steps = path.rstrip("/").split("/")
        plain = list(itertools.takewhile(lambda step: "*" not in step, steps))
    else:
        # After a link, ".." leads elsewhere than abspath assumes.
        absolute = os.path.realpath if ".." in place.split("/") else os.path.abspath
        top, steps = "/", absolute(place).split("/")[1:]
        plain = steps[:]
        while _WILDCARD.search(path := "/" + "/".join(plain)) and not os.path.lexists(path):
            plain.pop()  # a name that exists means itself, even if it has brackets
    return top, plain, "/".join(steps[len(plain) :])


def _under(place: Place, name: str) -> Place:
    if not name:
        return place
    return place / name if isinstance(place, Remote) else os.path.join(place, name)


def _is_folder(place: Place) -> bool:
    if isinstance(place, Remote):
        return not place.name or place.entry().is_folder
    return stat.S_ISDIR(os.stat(place).st_mode)


def _exists(place: Place) -> bool:
    try:
        return _is_folder(place)
    except FileNotFoundError:
        return False


def _is_parquet(place: Place) -> bool:
    """Hive's files have no suffix, and a folder may hold notes or the index itself."""
    if (place.name if isinstance(place, Remote) else place).lower().endswith(_SUFFIXES):
        return True
    try:
        with open_file(place) as file:
            return file.read(4) == b"PAR1"
    except FileNotFoundError:
        return False


def _find(base: Place, wildcards: str) -> Iterator[tuple[str, Version]]:
    """Files by their paths from the base, which is "" for the base itself."""
    if isinstance(base, Remote):
        for name, entry in _remote_matches(base, wildcards).items():
            inner = (base / name if name else base).files() if entry.is_folder else {"": entry}
            for rest, file in inner.items():
                if not any(map(is_hidden, rest.split("/"))):
                    yield f"{name}/{rest}".strip("/"), Version(file.version)
        return
    for name in glob.glob(wildcards, root_dir=base, recursive=True) if wildcards else [""]:
        top = (name.rstrip("/"),) if name else ()
        for steps, _, found in walk(os.path.join(base, name) if name else base, top):
            yield (
                "/".join(steps),
                Version(f"{found.st_size} {found.st_mtime_ns}", found.st_ctime_ns),
            )


def _remote_matches(base: Remote, wildcards: str) -> dict[str, Entry]:
    try:
        return base.glob(wildcards) if wildcards else {"": base.entry()}
    except FileNotFoundError:
        return {}
