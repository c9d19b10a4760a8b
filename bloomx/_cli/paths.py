"""What the commands need to know of a path or a URL."""

import contextlib
import io
import os
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bloomx._cli.messages import CommandError
from bloomx._files.places import locate
from bloomx._files.remote import Remote, is_url


class Status(NamedTuple):
    identity: tuple[object, ...]  # the same for all names of one file
    is_file: bool  # an ordinary one, which can be read again
    is_folder: bool
    size: int | None  # of an ordinary file


def status(path: str | int) -> Status:
    """Of a path, a URL or a descriptor. OSError if there is nothing."""
    place = path if isinstance(path, int) else locate(path)
    if isinstance(place, Remote):
        is_folder, size, _ = place.entry()
        return Status(place.identity, not is_folder, is_folder, size)
    return status_from(os.stat(place))


def status_from(found: os.stat_result) -> Status:
    is_file, identity = stat.S_ISREG(found.st_mode), (found.st_dev, found.st_ino)
    return Status(
        identity, is_file, stat.S_ISDIR(found.st_mode), found.st_size if is_file else None
    )


def exists(path: str) -> bool:
    """A store that does not answer is an error, and not a store without the file."""
    try:
        status(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def is_folder(path: str) -> bool:
    return exists(path) and status(path).is_folder


def identity(path: str) -> tuple[object, ...]:
    """The same for two paths that lead to one file, which need not exist yet."""
    if isinstance(place := locate(path), Remote):
        return place.identity
    with contextlib.suppress(OSError):
        return status(place).identity
    return (os.path.realpath(place),)


def open_binary(path: str, seekable: bool = False) -> io.BufferedIOBase:
    place = locate(path)
    return place.open(seekable) if isinstance(place, Remote) else open(place, "rb")


def starts_with(path: str, signature: bytes) -> bool:
    with open_binary(path) as file:
        return file.read(len(signature)) == signature


def expanded(paths: Iterable[str]) -> Iterator[str]:
    """With the matches in place of each URL that has a *, which no shell can fill in."""
    for path in paths:
        if not is_url(path) or "*" not in path:
            yield path
        elif matches := Remote(path, {}).matches():
            yield from map(str, matches)
        else:
            raise CommandError(f"nothing matches {path}")


def files_under(folder: Remote) -> Iterator[tuple[list[str], str, Status]]:
    """The steps from the folder, the URL and the status of each file, from one listing."""
    found = folder.files()
    for steps in sorted(name.split("/") for name in found):
        file = folder / (name := "/".join(steps))
        yield steps, file.url, Status(file.identity, True, False, found[name].size)
