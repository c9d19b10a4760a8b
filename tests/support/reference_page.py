"""Makes docs/reference.md from the code. Run it after changing a public name or its docstring."""

import importlib
import inspect
import re
from pathlib import Path

import click

from bloomx._cli import _bloomx

PAGE = Path(__file__).parents[2] / "docs/reference.md"
MANUAL = {
    "bloomx": "[Using a filter](filters.md) and [Choosing a filter](choosing.md)",
    "bloomx.sizing": "[Sizing](sizing.md)",
    "bloomx.polars": "[Dataframes](dataframes.md)",
    "bloomx.duckdb": "[DuckDB](duckdb.md)",
    "bloomx.interop": "[Parquet, Spark and Guava](interop.md) and [Redis](redis.md)",
    "bloomx.spark": "[Spark](spark.md)",
    "bloomx.dask": "[Dask](dask.md)",
    "bloomx.similarity": "[Similarity](similarity.md)",
    "bloomx.ring": "[Consistent hashing](ring.md) and [Chord](chord.md)",
    "bloomx.apps": "[Applications](applications.md) and [Encrypted search](encrypted-search.md)",
    "bloomx.apps.network": "[Network models](network-models.md)",
}
OPERATORS = {
    "__contains__": "in", "__len__": "len", "__iter__": "iter", "__getitem__": "[]",
    "__bool__": "bool", "__eq__": "==", "__enter__": "with", "__or__": "|", "__and__": "&",
    "__add__": "+",
}  # fmt: skip
INTRODUCTION = """# Reference

Every public name, with its signature and the first sentence of its docstring. `help()` on a name
gives the rest, with an example. A class lists what it adds to its base, so the members that all
filters share stand under [`Filter`](#filter) and [`MutableFilter`](#mutablefilter). This page is
made from the code. Names that are not here are private.
"""
WITHOUT_CONSTRUCTOR = (
    "Filter",
    "MutableFilter",
    "BinaryFuseFilter",
    "RibbonFilter",
    "ParquetIndex",
    "ShardedFilter",
)
TABLE_HEAD = "| name | what it is |\n|---|---|"


def sentence(thing):
    paragraph = " ".join((inspect.getdoc(thing) or "").partition("\n\n")[0].split())
    first = re.split(r"(?<=\.)(?<!et al\.) (?=[A-Z`:])", paragraph)[0]
    return re.sub(r":\w+:`~?", "`", first).replace("``", "`")


def call(name, thing):
    signature = inspect.signature(thing)
    parameters = [
        each
        for each in signature.parameters.values()
        if each.name != "self" and each.name[0] != "_"
    ]
    bare = [each.replace(annotation=each.empty) for each in parameters]
    shown = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return name + re.sub(r"<(?:class '|built-in function )([\w.]+)'?>", r"\1", shown)


def row(name, text):
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in (f"`{name}`", text)) + " |"


def own_members(cls):
    """The names that bloomx gives a class, less those that a public base has in the same form."""
    base = next((base for base in cls.__mro__[1:] if base.__module__ in MANUAL), None)
    owners = [each for each in cls.__mro__ if each.__module__.startswith("bloomx")]
    names = {name for owner in owners for name in vars(owner)} - set(getattr(cls, "_fields", ()))
    inherited = {name for owner in getattr(base, "__mro__", ())[:-1] for name in vars(owner)}
    changed = {
        name
        for name in names & inherited
        if name[0] != "_"
        and callable(member := getattr(cls, name))
        and call(name, member) != call(name, getattr(base, name))
    }
    return base, sorted(names - inherited | changed)


def member_row(cls, name):
    member = getattr(cls, name)
    if not callable(member):
        return row(name, sentence(member))
    is_on_class = isinstance(inspect.getattr_static(cls, name), classmethod | staticmethod)
    return row(call(f"{cls.__name__}.{name}" if is_on_class else name, member), sentence(member))


def class_section(cls):
    base, names = own_members(cls)
    facts = [sentence(cls)]
    if base:
        facts.append(f"It is a `{base.__name__}`.")
    if operators := [f"`{sign}`" for name, sign in OPERATORS.items() if name in names]:
        facts.append(f"It supports {', '.join(operators)}.")
    if hasattr(cls, "_fields"):
        facts.append("It is a named tuple.")
    yield f"### {cls.__name__}"
    if cls.__name__ not in WITHOUT_CONSTRUCTOR:
        yield f"`{call(cls.__name__, cls)}`"
    yield " ".join(facts)
    if rows := [member_row(cls, name) for name in names if not name.startswith("_")]:
        yield "\n".join([TABLE_HEAD, *rows])


def module_section(name):
    module = importlib.import_module(name)
    rows, classes = [], []
    for member in module.__all__:
        thing = getattr(module, member)
        if inspect.isclass(thing) and issubclass(thing, Exception):
            bases = ", ".join(base.__name__ for base in thing.__bases__)
            rows.append(row(f"class {member}({bases})", sentence(thing)))
        elif inspect.isclass(thing):
            classes.append(thing)
        elif callable(thing):
            rows.append(row(call(member, thing), sentence(thing)))
    yield f"## {name}"
    yield f"See {MANUAL[name]}."
    if rows:
        yield "\n".join([TABLE_HEAD, *sorted(rows, key=lambda row: row.startswith("| `class "))])
    for cls in sorted(classes, key=lambda cls: cls.__name__ not in ("Filter", "MutableFilter")):
        yield from class_section(cls)


def commands_section():
    yield "## Commands"
    yield "See [The command line](command-line.md). `bloomx COMMAND --help` explains each option."
    context, rows = click.Context(_bloomx), []
    for name in _bloomx.list_commands(context):
        options = [
            one for one in _bloomx.get_command(context, name).params if one.opts[0][0] == "-"
        ]
        flags = (f"`{flag}`" for one in options for flag in (*one.opts, *one.secondary_opts))
        rows.append(row(name, " ".join(flags)))
    yield "\n".join(["| command | options |\n|---|---|", *rows])


def page():
    contents = ", ".join(f"[`{name}`](#{name.replace('.', '')})" for name in MANUAL)
    sections = [paragraph for name in MANUAL for paragraph in module_section(name)]
    start = [INTRODUCTION.strip(), f"Modules: {contents}. The [commands](#commands) come last."]
    return "\n\n".join([*start, *sections, *commands_section()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
