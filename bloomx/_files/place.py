"""Where a file or folder is, and the one listing of folders and globs."""

import contextlib
import fnmatch
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple, Self, TypeAlias

WILDCARD = re.compile(r"[*?[]")


class Entry(NamedTuple):
    """What is at a place. A pipe or a device is neither a file nor a folder."""

    is_file: bool
    is_folder: bool = False
    size: int | None = None  # of a file; a web server need not tell
    version: str | None = None  # it changes with the contents, and survives a move
    changed: int | None = None  # when the store last saw a change, in nanoseconds
    inode: tuple[int, int] | None = None
    is_link: bool = False


FOLDER = Entry(is_file=False, is_folder=True)
Hides: TypeAlias = Callable[[str, Entry], bool]


class Listing(NamedTuple):
    """Both have paths from the folder, in order of name."""

    files: dict[str, Entry]
    hidden: dict[str, Entry]  # files, and folders that were not entered


def is_hidden(name: str, entry: Entry) -> bool:
    """As for Spark and pyarrow: such as _SUCCESS, _temporary and checksums."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


class Place:
    """A path, a URL or an open file, from ``locate``. ``str`` gives its name without any secret.

    Every failure is an OSError that names it, and only absence is a FileNotFoundError.
    """

    path: str | None  # on this machine, where files can be locked and mapped

    def __truediv__(self, name: str) -> Self:
        raise NotImplementedError

    @property
    def parent(self) -> Self:
        raise NotImplementedError

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def address(self) -> str:
        """What opens it, with any password or signature."""
        return str(self)

    @property
    def options(self) -> dict[str, Any]:
        """What else it takes to reach its store."""
        return {}

    @property
    def resolved(self) -> Self:
        """From the top of its store, and without links."""
        return self

    @property
    def location(self) -> tuple[object, ...]:
        """Its store and the steps from there, which are the same for any spelling."""
        return (self,)

    def identity(self, entry: Entry | None = None) -> object:
        """The same for two places that lead to one file, which need not exist yet."""
        with contextlib.suppress(OSError):
            return (entry or self.entry()).inode or self.location
        return self.location

    def entry(self) -> Entry:
        raise NotImplementedError

    def find(self) -> Entry | None:
        """None if nothing is there. A store that does not answer is an error."""
        try:
            return self.entry()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def open(self, seekable: bool = False) -> contextlib.AbstractContextManager[io.BufferedIOBase]:
        """For reading from start to end in large requests, or else just what is asked for."""
        raise NotImplementedError

    def read_range(self, start: int, size: int) -> bytes:
        """Fewer bytes if the file ends sooner."""
        with self.open(seekable=True) as file:
            file.seek(start)
            return file.read(size)

    def replacing(self, size: int | None = None) -> contextlib.AbstractContextManager[BinaryIO]:
        """A file of about ``size`` bytes, which is published if the block ends without an error."""
        raise NotImplementedError

    def require_replaceable(self) -> None:
        """Fail before the work, and not after it, if no file can be saved here."""
        raise OSError(f"cannot save to {self}: give the name of an ordinary file")

    def require_direct(self) -> None:
        """A cache would go on giving the old file after a change, and an archive cannot change."""

    def open_stream(self) -> contextlib.AbstractContextManager[BinaryIO] | None:
        """For writing, if it is a device, a pipe or an open file, which cannot be replaced."""
        return None

    def make_folder(self) -> None:
        """With those above it, unless the store has no need of folders."""

    def unlink(self) -> None:
        raise NotImplementedError

    def split_glob(self) -> tuple[Self, str]:
        """The part before any wildcard, from the top of its store, and the pattern after that."""
        return self, ""

    def children(self) -> list[tuple[str, Entry]]:
        """What is directly in this folder, in order. A store may have two things of one name."""
        raise NotImplementedError

    def files(self, hides: Hides = is_hidden) -> Listing:
        """The files at any depth in this folder. Links are followed."""
        listing = Listing({}, {})
        for name, entry, is_shown in self._tree(hides, "", ()):
            if is_shown and not entry.is_file:
                (self / name).entry()  # which names a link that leads nowhere
                raise OSError(f"{self / name} is not an ordinary file")
            (listing.files if is_shown else listing.hidden)[name] = entry
        return listing

    def glob(self, pattern: str) -> Iterator[tuple[str, Entry]]:
        """The files and folders in this folder that match, as in a shell. ** is any depth."""
        step, _, rest = pattern.rstrip("/").partition("/")
        if step == "**":
            yield from self._deep_matches(pattern.rstrip("/").split("/"))
            return
        try:
            is_plain = not WILDCARD.search(step)
            there = [(step, (self / step).entry())] if is_plain else self.children()
        except (FileNotFoundError, NotADirectoryError):
            return
        found = [(name, entry) for name, entry in there if _fits(name, step)]
        for name, entry in found:
            if not rest:
                yield name, entry
            elif entry.is_folder:
                yield from ((f"{name}/{inner}", one) for inner, one in (self / name).glob(rest))

    def _deep_matches(self, steps: list[str]) -> Iterator[tuple[str, Entry]]:
        def is_out_of_reach(name: str, entry: Entry) -> bool:
            return name.startswith(".") and not any(_fits(name, step) for step in steps)

        folders: set[str] = set()
        for name, entry, is_shown in self._tree(is_out_of_reach, "", ()):
            names = name.split("/")
            if is_shown and _all_fit(names, steps):
                yield name, entry
            elif is_shown:
                above = (names[:end] for end in range(1, len(names)))
                folder = "/".join(next((one for one in above if _all_fit(one, steps)), ()))
                if folder and folder not in folders:
                    folders.add(folder)
                    yield folder, FOLDER

    def _tree(
        self, hides: Hides, prefix: str, above: tuple[object, ...]
    ) -> Iterator[tuple[str, Entry, bool]]:
        """All but the folders that it enters, each with whether it is shown."""
        for name, entry in self.children():
            is_shown = not hides(name, entry)
            if not (is_shown and entry.is_folder):
                yield prefix + name, entry, is_shown
            elif entry.inode and entry.inode in above:
                raise OSError(f"{self / name} is a link to a folder that it lies in")
            else:
                yield from (self / name)._tree(hides, f"{prefix}{name}/", (*above, entry.inode))


def _fits(name: str, step: str) -> bool:
    """A name with brackets also means itself."""
    is_reached = step.startswith(".") or not name.startswith(".")
    return name == step or (is_reached and fnmatch.fnmatchcase(name, step))


def _all_fit(names: Sequence[str], steps: Sequence[str]) -> bool:
    ends = {0}  # how many of the names the steps so far can have used up
    for step in steps:
        if step == "**":
            for end in range(min(ends, default=len(names)), len(names)):
                ends |= {end + 1} if end in ends and _fits(names[end], "*") else set()
        else:
            ends = {end + 1 for end in ends if end < len(names) and _fits(names[end], step)}
    return len(names) in ends
