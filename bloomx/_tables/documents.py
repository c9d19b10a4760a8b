"""Whole files as documents."""

from collections.abc import Sequence

from bloomx._errors import warn
from bloomx._files.place import Entry, Listing, Place
from bloomx._keys.spelling import fold
from bloomx._tables.decoding import read_utf8
from bloomx._tables.folders import expanded
from bloomx._tables.lakes.finding import require_no_table
from bloomx._tables.layout import Layout
from bloomx._tables.sources import Source

MAX_DOCUMENT_BYTES = 256 << 20


def find_files(places: Sequence[Place]) -> dict[object, Place]:
    """By their identities: the files that are named or lie under a folder, in order of name."""
    files: dict[object, Place] = {}
    for place, _ in expanded(places):
        found = place.entry()
        listing = place.files(_hides) if found.is_folder else Listing({"": found}, {})
        require_no_table(place, listing)
        for name, entry in listing.files.items():
            if not entry.is_file:
                raise ValueError(f"{place} is not an ordinary file")
            files.setdefault((file := place / name).identity(entry), file)
    return files


def _hides(name: str, entry: Entry) -> bool:
    """Keeping a link and dropping its target would lose the text."""
    return name.startswith(".") or entry.is_link or not (entry.is_file or entry.is_folder)


def read_document(file: Place, layout: Layout) -> bytes:
    """As UTF-8. One that cannot be read is empty, so that it matches nothing."""
    pieces, size = [], 0
    try:
        with file.open() as opened:
            for piece in read_utf8(Source(str(file), opened), layout):
                pieces.append(piece)
                if (size := size + len(piece)) > MAX_DOCUMENT_BYTES:
                    break
    except (OSError, ValueError) as error:
        reason = f"{file}: {error.strerror}" if isinstance(error, OSError) else error
        warn(f"not compared: {reason}")
        return b""
    if size > MAX_DOCUMENT_BYTES:
        raise ValueError(
            f"{file} has more than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB of text "
            "for one document"
        )
    text = b"".join(pieces).replace(b"\r\n", b"\n")
    return fold(text, lowercase=False, compose=True) if layout.normalize else text
