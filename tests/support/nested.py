"""Random nested records, and paths through them in plain Python."""

import random

import pyarrow as pa

STRINGS = ["", "a", "b\nc", "é😀\x7f", '"\\n\\', "\0\t\r\n", None]
SHAPES = {
    "list": (pa.list_, pa.string()),
    "large": (pa.large_list, pa.large_string()),
    "view": (pa.list_view, pa.string()),
    "dictionary": (pa.list_, pa.dictionary(pa.int32(), pa.string())),
}
PATHS = {
    "m.title": ["m", "title"],
    "m.tags[]": ["m", "tags", all],
    "M.Tags[-1]": ["m", "tags", -1],
    "turns[].say": ["turns", all, "say"],
    "turns[1].say": ["turns", 1, "say"],
    "turns[].parts[].text": ["turns", all, "parts", all, "text"],
    "turns[-2].parts[].text": ["turns", -2, "parts", all, "text"],
    "turns[].parts[0].text": ["turns", all, "parts", 0, "text"],
    "grid[][]": ["grid", all, all],
}


def schema_of(listed, string):
    turn = pa.struct({"n": pa.int8(), "say": string, "parts": listed(pa.struct({"text": string}))})
    meta = pa.struct({"title": string, "tags": listed(string)})
    return pa.schema({"m": meta, "turns": listed(turn), "grid": listed(listed(string))})


def random_records(count=80):
    rng = random.Random(1)

    def value(kind):
        if rng.random() < 0.15:
            return None
        if pa.types.is_struct(kind):
            return {field.name: value(field.type) for field in kind}
        if pa.types.is_list(kind):
            return [value(kind.value_type) for _ in range(rng.randrange(4))]
        return rng.choice(STRINGS) if kind == pa.string() else rng.randrange(100)

    schema = schema_of(*SHAPES["list"])
    return [{field.name: value(field.type) for field in schema} for _ in range(count)]


def follow(value, steps, change=lambda string: string, whole=False):
    """What the steps reach or, with ``whole``, the value with that changed."""
    if value is None or not steps:
        return None if value is None else change(value)
    step, *rest = steps
    if step is all:
        return [follow(item, rest, change, whole) for item in value]
    if isinstance(step, int) and not -len(value) <= step < len(value):
        return value if whole else None
    found, value = follow(value[step], rest, change, whole), value.copy()
    value[step] = found
    return value if whole else found


def strings_at(record, steps):
    found = []
    follow(record, steps, found.append)
    return found
