"""Runs the bloomx command: quickly inside this process, or as a process of its own."""

import contextlib
import importlib
import io
import subprocess
import sys
import tempfile
from typing import NamedTuple
from unittest import mock

from bloomx._cli import main

zstd = importlib.import_module(
    "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
)


class Result(NamedTuple):
    code: int
    out: bytes
    err: str

    @property
    def lines(self):
        return self.out.decode().splitlines()

    @property
    def error(self):
        """The message of a run that failed as it should: in one line, with exit code 2."""
        assert self.code == 2, self
        assert self.err.startswith("bloomx: ") and self.err.count("\n") == 1, self.err
        assert "unexpected" not in self.err.split()[1], self.err
        return self.err


def run(*arguments, stdin=b""):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with (
        tempfile.TemporaryFile("w+") as given,
        mock.patch.object(sys, "stdin", given),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        given.buffer.write(stdin)
        given.seek(0)
        code = main([str(argument) for argument in arguments])
    return Result(code, out.buffer.getvalue(), err.getvalue())


def start(*arguments, **options):
    """The command as a process, with pipes for the streams that ``options`` do not set."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # -P: the source folder must not hide an installed copy.
    command = [sys.executable, "-P", "-m", "bloomx", *map(str, arguments)]
    return subprocess.Popen(command, **pipes | options)
