"""The README, the manual and the docstrings: every example runs, and every link leads somewhere."""

import doctest
import importlib
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bloomx
from bloomx._files.geometry import Figure
from bloomx._kinds import Kind

from support import reference_page
from support.kinds import KINDS
from support.libraries import skip_where_absent

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def public_things():
    """Each public name with its object. An inherited method comes once."""
    seen = set()
    for module in map(importlib.import_module, reference_page.MANUAL):
        for name in module.__all__:
            thing = getattr(module, name)
            if callable(thing):
                yield f"{module.__name__}.{name}", thing
            for owner in getattr(thing, "__mro__", ()):
                for member, value in vars(owner).items() if "bloomx" in owner.__module__ else ():
                    is_method = inspect.isroutine(value) or isinstance(value, property | Figure)
                    if is_method and member[0] != "_" and "_tuplegetter" not in repr(value):
                        found = getattr(thing, member)
                        if (key := (member, inspect.getdoc(found) or name)) not in seen:
                            seen.add(key)
                            yield f"{module.__name__}.{name}.{member}", found


PUBLIC = dict(public_things())


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_docstring_whose_example_runs(name, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(PUBLIC[name])
    assert text
    if name.startswith("bloomx.spark."):
        assert ">>>" in text  # tests/spark runs it, in its one session
        return
    names = {"bloomx": bloomx, "np": np}
    if "_redis(client" in text:
        names["client"] = request.getfixturevalue("redis_server").client()
    test = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    assert test.examples or isinstance(PUBLIC[name], property | Figure), "add a >>> example"
    skip_where_absent("".join(example.source for example in test.examples))
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed == 0


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if python_blocks(page) and page.name != "spark.md"],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_examples_of_a_page_run(page, tmp_path):
    script = tmp_path / "examples.py"
    script.write_text("\n".join(python_blocks(page)))
    skip_where_absent(script.read_text())
    if page.name == "recipes.md":  # its Python reads what its commands write
        commands = "\n".join(re.findall(r"^\$ (.*)", page.read_text(), re.MULTILINE))
        shell = f'bloomx() {{ "$0" -m bloomx "$@"; }}\n{commands}'
        subprocess.run(["sh", "-ec", shell, sys.executable], cwd=tmp_path, check=True)
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=offline, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_the_example_that_needs_a_redis_server_runs(redis_server):
    text = (ROOT / "docs/redis.md").read_text().replace("redis.Redis()", "connect()")
    blocks = re.findall(r"^```py\w*\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    exec("\n".join(blocks), {"connect": redis_server.client})
    assert b"late" in redis_server.filters[b"seen"]


def test_links_lead_somewhere_and_every_page_is_linked():
    linked = {
        (page.parent / target).resolve()
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text())
    }
    assert [target for target in linked if not target.exists()] == []
    assert [page for page in PAGES[1:] if page.resolve() not in linked] == []


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_to_sections_lead_to_a_heading():
    broken = [
        (page.name, target, anchor)
        for page in PAGES
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]*)\)", page.read_text())
        if anchor not in anchors(page.parent / target if target else page)
    ]
    assert broken == []


def test_the_reference_is_up_to_date():
    advice = "run: python tests/support/reference_page.py"
    assert reference_page.PAGE.read_text() == reference_page.page(), advice


def test_the_manual_names_every_kind():
    choosing, commands = (
        (ROOT / "docs" / name).read_text() for name in ("choosing.md", "command-line.md")
    )
    assert [kind.name for kind in KINDS if f"`{kind.name}`" not in choosing] == []
    assert [kind.name for kind in Kind if kind.option and f"`{kind.option}`" not in commands] == []
