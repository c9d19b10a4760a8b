"""The README, the manual and the docstrings: every example runs, and every link leads somewhere."""

import doctest
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bloomx

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SUBMODULES = ["sizing", "polars", "interop", "dask", "similarity", "apps", "apps.network", "ring"]


def public_things():
    """Each public name with its object. An inherited method comes once."""
    seen = set()
    for module in (bloomx, *(importlib.import_module(f"bloomx.{name}") for name in SUBMODULES)):
        for name in module.__all__:
            thing = getattr(module, name)
            if callable(thing):
                yield f"{module.__name__}.{name}", thing
            for owner in getattr(thing, "__mro__", ()):
                for member, value in vars(owner).items() if "bloomx" in owner.__module__ else ():
                    is_method = inspect.isroutine(value) or isinstance(value, property)
                    if is_method and member[0] != "_" and "_tuplegetter" not in repr(value):
                        found = getattr(thing, member)
                        if (key := (member, inspect.getdoc(found) or name)) not in seen:
                            seen.add(key)
                            yield f"{module.__name__}.{name}.{member}", found


PUBLIC = dict(public_things())


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_docstring_whose_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(PUBLIC[name])
    assert text
    test = doctest.DocTestParser().get_doctest(text, {"bloomx": bloomx, "np": np}, name, None, 0)
    assert test.examples or isinstance(PUBLIC[name], property)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed == 0


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, tmp_path):
    script = tmp_path / "examples.py"
    script.write_text("\n".join(python_blocks(page)))
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_links_lead_somewhere_and_every_page_is_linked():
    linked = {
        (page.parent / target).resolve()
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text())
    }
    assert [target for target in linked if not target.exists()] == []
    assert [page for page in PAGES[1:] if page.resolve() not in linked] == []
