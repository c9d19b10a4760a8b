"""Writing to a file that need not seek, and may take only a part of what it is given."""

import errno
import io
from collections.abc import Sequence

from bloomx._files import format as file_format
from bloomx._files.format import Header, Spec
from bloomx._keys.key_type import KeyType
from bloomx._types import Section, Writable

_COPY_BYTES = 2 << 20


def write_stream(
    file: Writable, spec: Spec, key_type: KeyType, sections: Sequence[Section], is_live: bool
) -> None:
    """The checksum comes first, so sections that another process may change are copied to disk."""
    if is_live:
        import tempfile  # slow to import

        with tempfile.TemporaryFile() as copy:
            file_format.write(copy, spec, key_type, sections)
            copy.seek(0)
            while data := copy.read(_COPY_BYTES):
                _write_all(file, data)
        return
    size = file_format.payload_size([len(section) for section in sections])
    header = Header(spec, key_type, size, file_format.payload_checksum(sections))
    _write_all(file, file_format.pack_header(header))
    for piece in file_format.payload_pieces(sections):
        _write_all(file, bytes(piece))  # the file may keep what it is given


def _write_all(file: Writable, data: bytes) -> None:
    while data:
        count = file.write(data)
        if count is None and not isinstance(file, io.RawIOBase):
            return  # many wrappers report nothing
        if not count:
            raise BlockingIOError(errno.EAGAIN, "the file takes no more data: it must be blocking")
        data = data[count:]
