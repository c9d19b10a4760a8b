"""The layers of docs/architecture.md hold for ``import``, ``cimport`` and ``#include`` alike."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "bloomx"
SOURCES = {
    path.relative_to(PACKAGE).as_posix(): path.read_text()
    for path in sorted(PACKAGE.rglob("*"))
    if path.suffix in (".py", ".pyi", ".pyx", ".pxd", ".c", ".h") and path.stem != "_cython"
}
_PYTHON_IMPORT = re.compile(
    r"^ *(?:from (bloomx[\w.]*) c?import (\([^)]*\)|.*)|c?import (bloomx[\w.]*))", re.MULTILINE
)
_C_FILE = re.compile(
    r'(?:#include|extern from) "([\w/.]+)"|^# distutils: sources = (.*)', re.MULTILINE
)


def read_layers():
    """Each place in the page's table, with the number of its row."""
    section = (ROOT / "docs/architecture.md").read_text().split("## Layers")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {
        place.rstrip("/"): row
        for row, cell in enumerate(cells)
        for place in re.findall(r"`(.*?)`", cell)
    }


LAYERS = read_layers()


def place_of(path):
    """The longest place that a path or module lies in. Names in ``bloomx`` itself are its own."""
    parts = re.sub(r"\.\w+$", "", path).split("/")
    prefixes = ("/".join(parts[:end]) for end in range(len(parts), 0, -1))
    return next((prefix for prefix in prefixes if prefix in LAYERS), "__init__")


def used_by(path, text):
    for module, names, whole in _PYTHON_IMPORT.findall(text):
        folder = (module or whole).split(".")[1:]
        for name in re.findall(r"(\w+)(?: as \w+)?", names.partition("#")[0]) or [""]:
            yield "/".join([*folder, name])
    for header, sources in _C_FILE.findall(text):
        for name in [header] if header else sources.split():
            for base in (PACKAGE / Path(path).parent, PACKAGE, ROOT):
                if (base / name).is_file():
                    yield (base / name).resolve().relative_to(PACKAGE.resolve()).as_posix()
                    break


def upward_uses(path, text):
    row = LAYERS[place_of(path)]
    return sorted({place_of(used) for used in used_by(path, text) if LAYERS[place_of(used)] > row})


def test_the_table_and_the_tree_have_the_same_places():
    assert {place_of(path) for path in SOURCES} == LAYERS.keys()
    assert [path for path in SOURCES if place_of(path) == "__init__"] == ["__init__.py"]


def test_nothing_uses_a_later_layer():
    found = {path: uses for path, text in SOURCES.items() if (uses := upward_uses(path, text))}
    # These are for type checkers. At run time they load on first use.
    lazy = ["apps", "dask", "duckdb", "interop", "polars", "ring", "similarity", "spark"]
    assert found.pop("__init__.py") == lazy
    assert found == {}


@pytest.mark.parametrize(
    ("path", "line", "place"),
    [
        ("_keys/new.py", "    from bloomx._filters.base import Filter", "_filters"),
        ("_keys/new.py", "from bloomx import (\n    _errors,\n    apps as tools,\n)", "apps"),
        ("_files/new.py", "from bloomx import BloomFilter", "__init__"),
        ("_files/new.py", "import bloomx", "__init__"),
        ("ring/new.py", "import bloomx._cli.options", "_cli"),
        ("_keys/new.pyx", "from bloomx._engine.driver cimport Driver", "_engine"),
        ("_engine/new.pxd", "cimport bloomx._core", "_core"),
        ("_core.pyx", 'cdef extern from "_filters/src/packed.h" nogil:', "_filters"),
        ("_core.pyx", "# distutils: sources = bloomx/similarity/src/bands.c", "similarity"),
        ("_engine/src/new.h", '#include "../../_keys/src/chunk.h"', "_keys"),
    ],
)
def test_each_way_of_breaking_a_layer_is_seen(path, line, place):
    assert upward_uses(path, line) == [place]


def modules_used_by(path):
    """Other Python and Cython modules of the package, also those that are imported lazily."""
    modules = {re.sub(r"(/__init__)?\.\w+$", "", one) for one in SOURCES}
    used = used_by(path, SOURCES[path])
    return {
        name if name in modules else name.rpartition("/")[0] for name in used if "." not in name
    }


@pytest.mark.parametrize("package", ["_files", "_filters", "_tables", "_cli"])
def test_a_package_has_no_import_circle(package):
    graph = {
        re.sub(r"(/__init__)?\.py$", "", path): modules_used_by(path)
        for path in SOURCES
        if path.startswith(f"{package}/") and path.endswith(".py")
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > len(graph) > 10


def test_commands_call_the_public_library_and_only_they_know_click():
    commands = [path for path in SOURCES if path.startswith("_cli/")]
    used = set().union(*map(modules_used_by, commands))
    assert {"similarity", "sizing"} <= used
    assert [name for name in used if name.startswith(("_filters", "similarity/"))] == []
    assert {path for path, text in SOURCES.items() if "import click" in text} <= set(commands)


def private_names(sources):
    """The private names that these sources define, and those that they read from other objects."""
    defined, read = set(), set()
    for node in (node for text in sources for node in ast.walk(ast.parse(text))):
        if isinstance(node, ast.FunctionDef):
            defined.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defined.add(node.id)
        elif isinstance(node, ast.Attribute) and re.match("_[a-zA-Z]", node.attr):
            if ast.unparse(node.value) not in ("self", "cls", "super()"):
                read.add(node.attr)
            elif isinstance(node.ctx, ast.Store):
                defined.add(node.attr)
    return defined, read


@pytest.mark.parametrize("place", [name for name in LAYERS if LAYERS[name] > LAYERS["__init__"]])
def test_an_upper_package_touches_no_private_field_of_another(place):
    python = [path for path in SOURCES if path.endswith((".py", ".pyi"))]
    defined, read = private_names(SOURCES[path] for path in python if place_of(path) == place)
    # Public despite the underscore, in named tuples and Dask. _OWN is for subclasses to extend.
    assert read - defined - {"_replace", "_asdict", "_fields", "_meta", "_OWN"} == set()
