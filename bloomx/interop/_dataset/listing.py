"""Where a dataset is, which files it has now, and how to tell that one has changed."""

import errno
import itertools
import os
import time
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from bloomx._files.locate import locate
from bloomx._files.place import FOLDER, Listing, Place, is_hidden
from bloomx._files.remote import REQUESTS_AT_ONCE
from bloomx._files.transfers import public_url
from bloomx._tables.folders import Parts, parquet_parts
from bloomx._tables.formats import PARQUET, format_of
from bloomx._tables.inputs import is_parquet
from bloomx._tables.lakes.finding import (
    require_no_table_above,
    require_no_table_around,
    require_no_table_holding,
)
from bloomx._threads import map_blocks
from bloomx._types import StorageOptions

_CLOCKS_DIFFER = 86_400  # at most; some servers give their local time as UTC


class Version(NamedTuple):
    """If either part differs, so may the contents."""

    portable: str | None  # it survives a move; None if the store does not tell
    changed: int | None = None  # it says nothing after a move

    @property
    def size(self) -> int | None:
        size = (self.portable or "").partition(" ")[0]
        return int(size) if size.isdecimal() else None


class Pattern(NamedTuple):
    path: str  # of a file or folder, from the root
    wildcards: str  # what to match in that folder, if not everything


WHOLE = (Pattern("", ""),)


class Access(NamedTuple):
    """What it takes to reach a dataset, and may be secret."""

    options: StorageOptions
    urls: dict[str, str]  # those with a password or a signature, by their paths from the root


class Dataset(NamedTuple):
    """Files are named by their paths from the root, so that only the root changes in a move."""

    root: str
    patterns: tuple[Pattern, ...]

    @classmethod
    def of(cls, source: Any, options: StorageOptions) -> tuple["Dataset", Access]:
        """From a folder, file or glob, or several. Each must exist."""
        items: Any = [source] if isinstance(source, str | bytes | os.PathLike | Place) else source
        if not isinstance(items, Iterable):
            raise TypeError(f"source must be a path, a URL or a list, not {type(source).__name__}")
        found = [locate(item, options).split_glob() for item in items]
        paths = [str(base).rstrip("/").split("/") for base, _ in found]
        if len({steps[0] for steps in paths}) != 1:
            raise ValueError("the source must have some paths, all on this machine or in one store")
        levels, root = zip(*paths, strict=False), found[0][0]
        depth = len(list(itertools.takewhile(lambda steps: len(set(steps)) == 1, levels)))
        root.require_direct()
        depth -= all(len(steps) == depth for steps in paths) and not root.entry().is_folder
        while "=" in paths[0][depth - 1]:  # a partition's folder is part of a file's name
            depth -= 1
        for _ in paths[0][depth:]:
            root = root.parent
        patterns, urls = set(), {"": root.address}
        for (base, wildcards), steps in zip(found, paths, strict=True):
            patterns.add(Pattern(path := "/".join(filter(None, steps[depth:])), wildcards))
            if urls.setdefault(path, base.address) != base.address:
                raise ValueError(f"{base} is given twice, with different queries or passwords")
        urls = {path: url for path, url in urls.items() if url != public_url(url)}
        return cls(str(root), tuple(sorted(patterns))), Access(options, urls)

    def places(self, names: Iterable[str], access: Access) -> list[Place]:
        root = locate(access.urls.get("", self.root), access.options)

        def place(name: str) -> Place:
            head = name if access.urls else ""
            while head and head not in access.urls:
                head = head.rpartition("/")[0]
            base = locate(access.urls[head], access.options) if head else root
            return base / name[len(head) :].lstrip("/")

        return list(map(place, names))

    def parts(self, access: Access, known: Collection[str] = (), strict: bool = False) -> Parts:
        """The Parquet files, in order. Unless ``strict``, a pattern may find nothing."""
        root, *bases = self.places(["", *(path for path, _ in self.patterns)], access)

        def find(pair: tuple[Pattern, Place]) -> Parts:
            (path, wildcards), base = pair
            listing, prefix = _matching(base, wildcards), f"{path}/" if path else ""
            if "" in listing.files:  # a file that was named is never passed over
                return Parts({path: listing.files[""]}, [])
            ours = {name for name in listing.files if prefix + name in known}
            if (new := listing.files.keys() - ours) and wildcards:
                require_no_table_around(base, new)
            if strict or (new and base.path):
                require_no_table_above(base, new)
            files, others, _ = parquet_parts(base, listing, ours)
            if strict and not files:
                where = str(base / wildcards)
                raise FileNotFoundError(errno.ENOENT, "No Parquet file is there", where)
            named = {prefix + name: entry for name, entry in files.items()}
            return Parts(named, [prefix + name for name in others])

        pairs = zip(self.patterns, bases, strict=True)
        found = list(map_blocks(find, pairs, 1 if root.path else REQUESTS_AT_ONCE))
        files = dict(sorted(itertools.chain(*(one.files.items() for one in found))))
        named = zip(self.patterns, bases, strict=True) if strict else ()
        require_no_table_holding(base for (path, _), base in named if path in files)
        if not files and not root.find():
            advice = "The dataset is gone; if it has moved, give the index its new place"
            raise FileNotFoundError(errno.ENOENT, advice, str(root))
        return Parts(files, sorted({name for one in found for name in one.passed_over} - {*files}))

    def would_have(self, file: Place, access: Access) -> bool:
        """Whether a file there would be one of its own, or might be."""
        steps = file.location
        is_data = format_of(file) == PARQUET or bool(file.find() and is_parquet(file))
        tops = (base.location for base in self.places([path for path, _ in self.patterns], access))
        inner = (steps[len(top) :] for top in tops if steps[: len(top)] == top)
        return is_data and any(not any(is_hidden(str(at), FOLDER) for at in one) for one in inner)

    def files(
        self, access: Access, known: Collection[str] = (), strict: bool = False
    ) -> dict[str, Version]:
        found = self.parts(access, known, strict).files
        return {name: Version(entry.version, entry.changed) for name, entry in found.items()}


def outwait(versions: Iterable[Version], is_local: bool) -> None:
    """File times move in ticks, so a write in the tick of the last would not show. Let that end."""
    newest = max((version.changed or 0 for version in versions), default=0)
    tick = 0.02 if newest % 10**9 else 2  # some file systems keep only even seconds
    behind = 0 if is_local else _CLOCKS_DIFFER
    time.sleep(min(max(newest / 1e9 + behind + tick - time.time(), 0), tick))


def _matching(base: Place, wildcards: str) -> Listing:
    """The files that match, and those under folders that do. The base itself is ""."""
    found, listing = base.find(), Listing({}, {})
    for name, entry in base.glob(wildcards) if found and wildcards else [("", found)]:
        if entry and entry.is_folder:
            prefix = f"{name}/" if name else ""
            for ours, theirs in zip(listing, (base / name).files(), strict=True):
                ours.update({prefix + inner: one for inner, one in theirs.items()})
        elif entry:
            listing.files[name] = entry
    return listing
