"""Follows a path through parsed JSON."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from bloomx._tables.columns import find_column, list_columns
from bloomx._tables.paths import EVERY, parse_path

MembersMet: TypeAlias = set[tuple[str, int]]  # a field, and the place of a step in its path


class Items(list[Any]):
    """What a ``[]`` leads to, with None for each item in which it leads nowhere."""


class JsonField:
    """An item of a list may lack a member. If none has had it so far, it is taken for a typo."""

    def __init__(self, name: str, met: MembersMet) -> None:
        self.name, self.path, self._met = name, parse_path(name), met
        self._marks, self._row = [(name, at) for at in range(len(self.path.steps))], 0
        self._lacking: dict[int, tuple[dict[int, None], dict[str, None]]] = {}  # rows and names

    def in_row(self, record: dict[str, Any], row: int) -> Any:
        self._row = row
        return self.value(record)

    def value(self, record: dict[str, Any]) -> Any:
        if self.name in record:
            return record[self.name]
        if self.path.steps[0] not in record and (own := _own_name(self.name, record)) is not None:
            return record[own]
        return self._follow(record, 0)

    def note_met(self, steps: int) -> None:
        """A row that was read elsewhere had the members of so many steps."""
        self._met.update(self._marks[:steps])

    def typos(self) -> Iterator[tuple[int, str]]:
        """Each row that lacked a member which no row has had, with the problem."""
        for at, (rows, names) in self._lacking.items():
            if self._marks[at] not in self._met:
                problem = self._no_member(list(names))
                yield from ((row, problem) for row in rows)

    def strings(self, value: Any) -> list[str]:
        """Those in a value of this field, which may hold nothing else but lists and nulls."""
        found = list(leaves(value))
        if others := [(one, depth) for one, depth in found if not isinstance(one, str)]:
            names = {name: None for one, _ in others if isinstance(one, dict) for name in one}
            advice = self.path.to_member(others[0][1], list(names))
            raise ValueError(f"the field {self.name!r} is not a string{advice}")
        return [one for one, _ in found]

    def _follow(self, value: Any, start: int) -> Any:
        steps = self.path.steps
        for at in range(start, len(steps)):
            if value is None:
                break
            if isinstance(step := steps[at], str):
                if type(value) is dict and step in value and self._marks[at] in self._met:
                    value = value[step]
                elif type(value) is str and self.path.takes_string(at):
                    break
                else:
                    value = self._member(value, step, at)
                continue
            items = [value] if type(value) is str else value
            if not isinstance(items, list):
                raise ValueError(self.path.no_list(at))
            if step is EVERY:
                return Items([self._follow(item, at + 1) for item in items])
            value = items[step] if -len(items) <= step < len(items) else None
        return value

    def _member(self, value: Any, name: str, at: int) -> Any:
        if isinstance(value, list) and not self.path.is_malformed:
            raise ValueError(self.path.no_object(at))
        members = value if isinstance(value, dict) else {}
        if (own := name if name in members else _own_name(name, members)) is not None:
            self._met.add(self._marks[at])
            return members[own]
        if not self.path.is_in_list(at):
            raise ValueError(self._no_member(list(members)))
        if self._marks[at] not in self._met:
            rows, names = self._lacking.setdefault(at, ({}, {}))
            rows[self._row] = None
            names |= dict.fromkeys(members)
        return None

    def _no_member(self, names: list[str]) -> str:
        advice = self.path.malformed() if self.path.is_malformed else "name one with --field"
        return f"no field {self.name!r} among [{list_columns(names)}]: {advice}"


def leaves(value: Any) -> Iterator[tuple[Any, int]]:
    """All but the lists and nulls, in order, each with the number of the record's lists above."""
    waiting = [(iter([value]), 0)]
    while waiting:
        items, depth = waiting[-1]
        for item in items:
            if isinstance(item, list):
                waiting.append((iter(item), depth + (not isinstance(item, Items))))
                break
            if item is not None:
                yield item, depth
        else:
            waiting.pop()


def _own_name(name: str, members: dict[str, Any]) -> str | None:
    at = find_column(name, names := list(members), "the record")
    return None if at is None else names[at]
