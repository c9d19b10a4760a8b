"""The shell sessions in the manual print what it says they do."""

import re
import shlex
from pathlib import Path

from support.command import run

MANUAL = Path(__file__).parents[2] / "docs" / "command-line.md"


def test_the_examples_are_true():
    sessions = "".join(re.findall(r"```console\n(.*?)```", MANUAL.read_text(), re.DOTALL))
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", sessions, re.MULTILINE)
    assert len(steps) > 10
    for line, shown in steps:
        words, stdin = shlex.split(line), b""
        if words[0] == "printf":
            _, text, operator, *words = words
            stdin = text.replace(r"\n", "\n").encode()
            if operator == ">":
                Path(*words).write_bytes(stdin)
                continue
        assert words[0] == "bloomx"
        assert run(*words[1:], stdin=stdin) == (0, shown.encode(), ""), line
