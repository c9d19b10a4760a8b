"""The one rule by which a column or a field is found by its name."""

from collections.abc import Sequence


def find_column(wanted: str, names: Sequence[str], source: str) -> int | None:
    """Its position. Case and outer spaces matter only if several names fit."""
    loose = loose_name(wanted)
    found = [i for i, name in enumerate(names) if name == wanted] or [
        i for i, name in enumerate(names) if loose_name(name) == loose
    ]
    if found[1:]:
        raise ValueError(f"{source} has {len(found)} columns named {wanted!r}")
    return found[0] if found else None


def find_columns(wanted: Sequence[str], names: Sequence[str], source: str) -> list[int] | None:
    """None unless all are there."""
    if not set(map(loose_name, wanted)) <= set(map(loose_name, names)):
        return None
    return [find_column(one, names, source) or 0 for one in wanted]


def named_like(names: Sequence[str], earlier: Sequence[str]) -> list[str]:
    """The names, as another file spells those that it has too."""
    exact = set(names) & set(earlier)
    theirs = {loose_name(name): name for name in earlier if name not in exact}
    return [name if name in exact else theirs.pop(loose_name(name), name) for name in names]


def loose_name(name: object) -> str:
    return str(name).strip().casefold()


def list_columns(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + (", ..." if names[20:] else "")


def missing_columns(wanted: Sequence[str], names: Sequence[str], source: str) -> str:
    absent = [column for column in wanted if find_column(column, names, source) is None]
    return f"{source} has no column {list_columns(absent)}; it has {list_columns(names)}"
