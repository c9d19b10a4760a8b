"""Which part of a row a state's keys are. It is kept in the state, as the flags that say so.

The marks of the files that it cleaned in place follow those, as far as there is room.
"""

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterator
from typing import Any, cast

import click

from bloomx._cli.read_options import layout_options
from bloomx._files.key_record import MAX_NOTES_BYTES
from bloomx._tables import Layout
from bloomx._tables.columns import loose_name
from bloomx._tables.layout import TEXT_COLUMN

# These say how to read a file. A run that names its key may have another kind of file.
_OF_THE_FILE = ("no_header", "delimiter", "quotes", "format", "zero_terminated")
_CLEANED = "--cleaned="


def to_notes(layout: Layout, with_spelling: bool) -> str:
    """The spelling is for a state whose key type does not record one."""
    flags = _key_flags(layout) + [f"--{rule}" for rule in layout.spelling.rules if with_spelling]
    flags += [f"--type={name}" for name in layout.types]
    flags += [
        f"--{name}={value}" for name in ("delimiter", "format") if (value := getattr(layout, name))
    ]
    flags += ["--no-header"] * layout.no_header + ["-z"] * layout.zero_terminated
    flags += [] if layout.quotes is None else ["--quotes" if layout.quotes else "--no-quotes"]
    if len(notes := _written(flags)) > MAX_NOTES_BYTES:
        raise ValueError(f"a state can record only {MAX_NOTES_BYTES:,} bytes of column names")
    return notes


def with_marks(notes: str, marks: list[str]) -> str:
    """The oldest are the first to go."""
    flags, room = json.loads(notes), MAX_NOTES_BYTES - len(notes) - len(f',"{_CLEANED}"')
    count = room // (len(marks[0]) + 1) if marks else 0
    return _written([*flags, _CLEANED + ",".join(marks[-count:])]) if count > 0 else notes


def marks_in(notes: str, state: str) -> list[str]:
    last = "".join(_flags_in(notes, state)[-1:]) if notes else ""
    return re.findall("[0-9a-f]{12}", last) if last.startswith(_CLEANED) else []


def continued(layout: Layout, notes: str, state: str, is_text: bool) -> Layout:
    """The layout with what the state's earlier runs said. Another key is an error."""
    earlier = _from_notes(notes, state)
    given: dict[str, Any] = {"comment": layout.comment or earlier.comment}
    given |= {
        rule: True for rule in earlier.spelling.rules if rule != "trim" or layout.trim is None
    }
    if not (layout.part_names or layout.word):
        given |= {name: getattr(layout, name) or getattr(earlier, name) for name in _OF_THE_FILE}
        given["quotes"] = earlier.quotes if layout.quotes is None else layout.quotes
        given |= {"word": earlier.word, "columns": earlier.columns, "fields": earlier.fields}
    later = dataclasses.replace(layout, **given)
    if _key_of(later, is_text) != _key_of(earlier, is_text):
        held, asked = (_describe_key(one, is_text) for one in (earlier, later))
        raise ValueError(
            f"{state} remembers rows by {held}, not by {asked}: use another state, or pass "
            "--renamed if it is the same key under a new name"
        )
    return dataclasses.replace(later, types=layout.types or earlier.types)


def key_difference(ours: str, theirs: str, state: str, is_text: bool) -> str | None:
    """In words, if two states have notes of different keys."""
    if not (ours and theirs):
        return None
    one, other = _from_notes(ours, state), _from_notes(theirs, state)
    if _key_of(one, is_text=True) == _key_of(other, is_text=True):
        return None
    return f"by {_describe_key(one, is_text)} and by {_describe_key(other, is_text)}"


def describe_notes(notes: str, state: str, is_text: bool) -> str:
    return _describe_key(_from_notes(notes, state), is_text)


def _describe_key(layout: Layout, is_text: bool) -> str:
    default = f"--field {TEXT_COLUMN}, or their whole line" if is_text else "their whole line"
    return " ".join(flag.replace("=", " ", 1) for flag in _key_flags(layout)) or default


def _key_flags(layout: Layout) -> list[str]:
    flags = [f"--{'field' if layout.fields else 'column'}={name}" for name in layout.part_names]
    return flags + [
        f"--{name}={value}" for name in ("word", "comment") if (value := getattr(layout, name))
    ]


def _key_of(layout: Layout, is_text: bool) -> object:
    """A column is found in any case, and may be a field in the next file."""
    names = list(map(loose_name, layout.part_names))
    return names or [TEXT_COLUMN] * (is_text and not layout.word), layout.word, layout.comment


@click.command(add_help_option=False)
@layout_options()
def _parser(layout: Layout) -> Layout:
    return layout


def _written(flags: list[str]) -> str:
    return json.dumps(flags, separators=(",", ":"))


def _flags_in(notes: str, state: str) -> list[str]:
    with _explaining_damage(state):
        flags = json.loads(notes)
        if not isinstance(flags, list) or not all(isinstance(flag, str) for flag in flags):
            raise ValueError("it is no list of flags")
        return flags


def _from_notes(notes: str, state: str) -> Layout:
    flags = [flag for flag in _flags_in(notes, state) if not flag.startswith(_CLEANED)]
    with _explaining_damage(state):
        return cast(Layout, _parser.invoke(_parser.make_context("dedup", flags)))


@contextlib.contextmanager
def _explaining_damage(state: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError, click.ClickException) as error:
        raise ValueError(
            f"{state} names its key in a way that is damaged, or from a newer bloomx: {error}"
        ) from None
