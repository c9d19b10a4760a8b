"""From bytes or a file to checked sections. Sizes are checked before anything is allocated."""

import mmap
import os
import stat
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from bloomx._errors import FormatError, UnclosedFileWarning, warn
from bloomx._files import format as file_format
from bloomx._files.format import Header, Spec
from bloomx._files.geometry import remembered
from bloomx._files.locks import has_writer
from bloomx._files.structure import Structure
from bloomx._keys.key_type import KeyType
from bloomx._kinds import Kind
from bloomx._memory import MAX_BYTES, allocate, copy_of
from bloomx._types import Readable, Section

_READ_BYTES = 64 << 20  # Ctrl-C is heard between reads
_STREAM_BYTES = 2 << 20
_ATTEMPTS = 100
_TO_RENEW = "save it anew, or open it for writing and close it"


Contents: TypeAlias = tuple[type[Structure], Spec, tuple[Section, ...], KeyType]
ClassFinder: TypeAlias = Callable[[Kind], type[Structure]]


def read_bytes(data: bytes | bytearray | memoryview, find_class: ClassFinder) -> Contents:
    whole: bytes | memoryview
    if type(data) is bytes:
        whole = start = data
    else:
        view = memoryview(data)
        whole = np.frombuffer(view if view.c_contiguous else view.tobytes(), np.uint8).data
        start = whole[: file_format.MAX_HEADER_BYTES].tobytes()
    header = file_format.parse_header(start, len(whole))
    kind, sizes = _layout(header, find_class)
    contents = _contents(
        header, copy_of(whole, len(whole) - header.payload_size), sizes, kind, True
    )
    if header.dirty:
        warn_unclosed("this data")
    return contents


def read_stream(file: Readable, name: str, find_class: ClassFinder, verify: bool) -> Contents:
    """The structure that starts at the file's position. Nothing after it is read."""
    header = read_stream_header(file)
    kind, sizes = _layout(header, find_class)
    payload, done = allocate(header.payload_size), 0  # its pages cost nothing until they are filled
    while done < len(payload):
        if not (data := _read_up_to(file, min(len(payload) - done, _STREAM_BYTES))):
            raise FormatError(
                f"the data has {header.size + done:,} bytes instead of "
                f"{header.size + len(payload):,}"
            )
        payload[done : done + len(data)] = np.frombuffer(data, np.uint8)
        done += len(data)
    contents = _contents(header, payload, sizes, kind, verify)
    if header.dirty:
        warn_unclosed(name)
    return contents


def read_stream_header(file: Readable) -> Header:
    start = _read_up_to(file, file_format.LEAST_HEADER_BYTES)
    if not start:
        raise FormatError("not a bloomx file: it is empty, or has been read to its end already")
    start += _read_up_to(file, file_format.header_size_in(start) - len(start))
    return file_format.parse_header(start, None)


def _read_up_to(file: Readable, size: int) -> bytes:
    pieces = []
    while size > 0 and (data := file.read(size)) != b"":
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(
                f"the file gave {type(data).__name__}, not bytes: it must be binary and blocking"
            )
        pieces.append(data)
        size -= len(data)
    return b"".join(pieces)


def read_header(file: BinaryIO) -> Header:
    status = os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        raise FormatError("not a regular file: open it, and load from the file object")
    start = os.pread(file.fileno(), file_format.MAX_HEADER_BYTES, 0)
    return file_format.parse_header(start, status.st_size)


def read_file(
    file: BinaryIO, find_class: ClassFinder, access: int | None, verify: bool, warns: bool = True
) -> Contents:
    """The file's contents: mapped with one of mmap's ``ACCESS_*`` modes, or else copied."""
    for attempts_left in reversed(range(_ATTEMPTS)):
        before = _version(file)
        try:
            header = read_header(file)
            kind, sizes = _layout(header, find_class)
            payload = _copy(file, header) if access is None else _map(file, header, access)
            contents = _contents(header, payload, sizes, kind, verify)
            break
        except FormatError:
            payload = allocate(0)  # or two copies would be held at once
            # It is no damage if a writer began or ended meanwhile.
            if _version(file) == before or not attempts_left:
                raise
    abandoned = warns and header.dirty and (access == mmap.ACCESS_WRITE or not has_writer(file))
    if abandoned and _version(file) == before:
        warn_unclosed(os.fsdecode(file.name))
    return contents


def _version(file: BinaryIO) -> tuple[bytes, int] | None:
    """Changes when a writer opens or closes the file."""
    status = os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        return None
    return os.pread(file.fileno(), 64, 0), status.st_mtime_ns


def warn_unclosed(name: str, advice: str = _TO_RENEW) -> None:
    warn(
        f"{name} was not closed by its last writer, so it cannot be verified. It holds every key, "
        f"or if the machine failed, those that were flushed; {advice}",
        UnclosedFileWarning,
    )


def check_layout(header: Header) -> None:
    _layout(header, lambda kind: kind.cls)


def _layout(header: Header, find_class: ClassFinder) -> tuple[type[Structure], Sequence[int]]:
    """The class for a header, and the sizes of its sections."""
    spec, _, payload_size, _, dirty, _ = header
    sizes, total = _checked_sizes(kind := find_class(spec.kind), spec, dirty)
    if total != payload_size or total > MAX_BYTES:
        raise FormatError("the size of the payload does not fit the geometry in the header")
    return kind, sizes


@remembered
def _checked_sizes(kind: type[Structure], spec: Spec, dirty: bool) -> tuple[Sequence[int], int]:
    if not kind._accepts(spec, dirty):
        raise FormatError(f"the header's kind ({spec.kind.name}), scheme and flags do not agree")
    try:
        sizes = kind._section_sizes(spec)
    except ValueError as error:
        raise FormatError(f"the header describes no valid {spec.kind.name}: {error}") from None
    return sizes, file_format.payload_size(sizes)


def _copy(file: BinaryIO, header: Header) -> Section:
    payload, done = allocate(header.payload_size), 0
    while done < len(payload):
        count = os.preadv(file.fileno(), [payload[done:][:_READ_BYTES].data], header.size + done)
        if not count:
            raise FormatError("the file was cut short while it was being read")
        done += count
    return payload


def _map(file: BinaryIO, header: Header, access: int) -> Section:
    pages = mmap.mmap(file.fileno(), header.size + header.payload_size, access=access)
    return np.frombuffer(pages, np.uint8)[header.size :]


def map_behind(sections: Sequence[Section]) -> mmap.mmap:
    """The map of the whole file, for sections that were mapped."""
    whole: Any = sections[0].base
    pages: mmap.mmap = whole.base.obj  # the array, its memoryview, the map
    return pages


def _contents(
    header: Header, payload: Section, sizes: Sequence[int], kind: type[Structure], verify: bool
) -> Contents:
    spec, _, _, checksum, dirty, _ = header
    if verify and not dirty and file_format.payload_checksum([payload]) != checksum:
        raise FormatError("the payload is damaged: its checksum does not match")
    sections = file_format.split_payload(payload, sizes)
    if verify:
        try:
            kind._check_sections(spec, sections)
        except ValueError as error:
            raise FormatError(f"the payload is no valid {spec.kind.name}: {error}") from None
    return kind, spec, sections, header.known_key_type()
