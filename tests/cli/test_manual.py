"""The shell sessions in the manual print what it says they do."""

import re
import shlex
import subprocess
from pathlib import Path

from support.command import run

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [DOCS / name for name in ("../README.md", "command-line.md", "tables.md", "corpus.md")]


def test_the_examples_are_true():
    sessions = "".join(
        re.findall(r"```console\n(.*?)```", "".join(map(Path.read_text, PAGES)), re.DOTALL)
    )
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", sessions, re.MULTILINE)
    assert len(steps) > 10
    for line, shown in steps:
        words, stdin = shlex.split(line), b""
        if words[0] == "printf":
            _, text, operator, *words = words
            stdin = re.sub(r"\\([n\\])", lambda found: found[1].replace("n", "\n"), text).encode()
            if operator in (">", ">>"):
                with open(*words, "wb" if operator == ">" else "ab") as file:
                    file.write(stdin)
                continue
        if words[0] == "bloomx":
            assert run(*words[1:], stdin=stdin) == (0, shown.encode(), ""), line
        else:
            assert subprocess.check_output(words, text=True) == shown, line
