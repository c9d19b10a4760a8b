"""A span is some consecutive row groups of a file. It has one set in the index."""

import itertools
import re
from collections.abc import Iterable, Sequence

MOST_SPANS = 64  # of a file. They share its error rate, so each doubling costs 1.44 bits a key.
_LEAST_ROWS = 4096  # fewer are read in about the time that it takes to start on them
_NO_SPAN = re.compile(r"\0(?![0-9]{1,10}-[0-9]{1,10}\Z)")


def spans_for(group_rows: Sequence[int], most: int) -> list[range]:
    least = max(-(-sum(group_rows) // most), _LEAST_ROWS)
    starts, rows = [0], 0
    for group, count in enumerate(group_rows):
        if rows >= least and count:
            starts.append(group)
            rows = 0
        rows += count
    return list(itertools.starmap(range, itertools.pairwise([*starts, len(group_rows)])))


def set_name(file: str, span: range) -> str:
    """A set of a whole file has the file's own name."""
    return f"{file}\0{span.start}-{span.stop}"


def files_of(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([name.partition("\0")[0] for name in names]))


def are_set_names(names: Iterable[str]) -> bool:
    return not any(map(_NO_SPAN.search, names))


def spans_of(names: Iterable[str]) -> list[range] | None:
    """None if one of these sets is of a whole file."""
    texts = [name.partition("\0")[2] for name in names]
    return [range(*map(int, text.split("-"))) for text in texts] if all(texts) else None


def sets_by_file(names: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(name.partition("\0")[0], []).append(name)
    return found
