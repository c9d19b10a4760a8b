"""The notation for what lies within a record: ``a.b``, ``a[]``, ``a[0]`` and ``a[-1]``."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from bloomx._tables.columns import list_columns, loose_name

Step: TypeAlias = str | int | None  # a member, one item, or EVERY item
EVERY = None

_ITEM = re.compile(r"\[(-?[0-9]{1,9})?\]")
_PART = re.compile(rf"([^\[\]]+)((?:{_ITEM.pattern})*)")
_LIKELY_TEXTS = "content", "text", "value"  # only ever suggested


class FieldPath(NamedTuple):
    """One that is malformed has only names, as a member may well be called ``price [USD]``."""

    field: str
    steps: tuple[Step, ...]
    is_malformed: bool = False

    @property
    def head(self) -> str:
        return str(self.steps[0])

    @property
    def has_items(self) -> bool:
        return self.is_in_list(len(self.steps))

    def is_in_list(self, at: int) -> bool:
        """Whether a step comes after one into a list."""
        return not all(isinstance(step, str) for step in self.steps[:at])

    def takes_string(self, at: int) -> bool:
        """Whether a string will do in place of the object of a step. Chats mix such items."""
        return not isinstance(self.steps[at - 1], str)

    def before(self, at: int) -> str:
        return _written(self.steps[:at])[1:]

    def no_list(self, at: int) -> str:
        return f"{self.before(at)!r} is not a list, so it has no {_written([self.steps[at]])}"

    def no_object(self, at: int) -> str:
        better = f"{self.before(at)}[]{_written(self.steps[at:])}"
        return f"{self.before(at)!r} is a list: try --field {better}"

    def malformed(self) -> str:
        return f"{self.field!r} is not a path such as a.b, a[].b or a[0]"

    def to_member(self, depth: int, names: Sequence[str]) -> str:
        """Advice for a path that ends at objects, which lie so many lists deep."""
        if not names:
            return ""
        name = min(names, key=lambda name: loose_name(name) not in _LIKELY_TEXTS)
        better = self.field + _written([*[EVERY] * depth, name])
        return f"; its members are {list_columns(names)}: try --field {better}"


@functools.lru_cache
def parse_path(field: str) -> FieldPath:
    steps: list[Step] = []
    for part in (parts := field.split(".")):
        if not (found := _PART.fullmatch(part)):
            return FieldPath(field, tuple(parts), is_malformed=True)
        steps += [found[1], *(int(one) if one else EVERY for one in _ITEM.findall(found[2]))]
    return FieldPath(field, tuple(steps))


def _written(steps: Sequence[Step]) -> str:
    return "".join(
        f".{step}" if isinstance(step, str) else "[]" if step is EVERY else f"[{step}]"
        for step in steps
    )
