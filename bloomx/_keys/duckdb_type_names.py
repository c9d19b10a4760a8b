"""Reads the text that DuckDB's ``typeof`` gives.

DuckDB's own parser needs a connection, and the one that asks is busy with its query.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_QUOTED_OR_MARK = re.compile(r"""'[^']*'|"[^"]*"|[(),]""")
# A row's parts may have no names, and the first word of TIME WITH TIME ZONE is not one.
_PART_NAME = re.compile(r"""^(?:(?:"[^"]*")+|[^ ("]+) (?!WITH |COLLATE )""")
_ALIASES = {"json": "varchar"}


@dataclass(frozen=True)
class NamedType:
    """As much of a ``DuckDBPyType`` as :func:`as_declared` needs."""

    id: str
    text: str
    children: tuple[tuple[int, "NamedType"], ...] = ()

    def __str__(self) -> str:
        return self.text


def parse_type(text: str) -> NamedType:
    if text.endswith("]"):  # lists are no keys, whatever they hold
        return NamedType("list", text)
    head, _, rest = text.partition("(")
    name = head.partition(" COLLATE ")[0].lower()
    if name in ("struct", "tuple") and rest:
        parts = (parse_type(_PART_NAME.sub("", part)) for part in _split(rest[:-1]))
        return NamedType(name, text, tuple(enumerate(parts)))
    return NamedType(_ALIASES.get(name, name), text)


def _split(parts: str) -> Iterator[str]:
    """At the commas that are outside brackets and quotes."""
    start = depth = 0
    for found in _QUOTED_OR_MARK.finditer(parts):
        depth += (found[0] == "(") - (found[0] == ")")
        if found[0] == "," and not depth:
            yield parts[start : found.start()].strip()
            start = found.end()
    yield parts[start:].strip()
