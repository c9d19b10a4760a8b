"""Runs ``dedup --state`` as a scheduler would, with mishaps: ``scheduler.py SEED JOBS``.

It prints what happened as JSON, and fails if a row is in no output. Each run is a fork, as starting
Python would take most of the time. A signal comes at a seeded count of calls, not at a time.
"""

import collections
import itertools
import json
import os
import random
import resource
import signal
import sys
import tempfile
from pathlib import Path

from bloomx._cli import main
from bloomx._cli.dedup import checkpoints
from bloomx._tables import sources

ROWS = 400
MISHAPS = "SIGKILL", "SIGTERM", "full disk", "reader dies"


def fork(work):
    if pid := os.fork():
        return pid
    try:
        os._exit(work() or 0)
    finally:
        os._exit(99)


def wait(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def signal_at(count, number):
    """Counts the calls that reach the system or a filter, between which a signal can matter."""

    def count_down(frame, event, function):
        nonlocal count
        if event in ("c_call", "c_return") and (
            function.__module__ in ("posix", "fcntl", "io", "_io", "select")
            or function.__name__ in ("add_many", "write", "flush", "read1")
        ):
            count -= 1
            if not count:
                os.kill(os.getpid(), number)

    sys.setprofile(count_down)


class Run:
    """One attempt at a day's rows, from a file or a pipe to a file or a pipe."""

    names = itertools.count()

    def __init__(self, chance, flags, day, mishap, output=None):
        self.mishap, self.taken = mishap, Path(f"out-{next(self.names)}")
        sink = "pipe" if mishap == "reader dies" else chance.choice(["-o", "-o", "file", "pipe"])
        is_piped, moment = chance.random() < 0.5, chance.random()
        arguments = ["dedup", "-q", "--state", "state", *flags, *([] if is_piped else [day])]
        arguments += ["-o", output or str(self.taken)] if sink == "-o" else []
        self.others, saves_often = [], chance.random() < 0.5
        stdin = self._from_cat(day) if is_piped else os.open(os.devnull, os.O_RDONLY)
        stdout = self._to_reader(moment) if sink == "pipe" else self._to_file(sink)

        def dedup():
            os.dup2(stdin, 0)
            os.dup2(stdout, 1)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            checkpoints.SAVE_SECONDS = 0 if saves_often else 60
            checkpoints._SAVES_APART, sources.BLOCK_BYTES = 0, 1024
            if mishap == "full disk":
                resource.setrlimit(resource.RLIMIT_FSIZE, (int(moment * 12_000),) * 2)
            elif mishap in ("SIGKILL", "SIGTERM"):
                calls = 900 if is_piped and saves_often and sink != "-o" else 330
                signal_at(1 + int(moment * calls), getattr(signal, mishap))
            return main(arguments)

        self.pid = fork(dedup)
        os.close(stdin)
        os.close(stdout)

    def _to_file(self, sink):
        return os.open(self.taken if sink == "file" else os.devnull, os.O_WRONLY | os.O_CREAT)

    def _from_cat(self, day):
        reading, writing = os.pipe()
        os.write(writing, Path(day).read_bytes())  # it fits
        os.close(writing)
        return reading

    def _to_reader(self, moment):
        reading, writing = os.pipe()

        def read():
            os.close(writing)
            with open(reading, "rb", 0) as pipe:
                # It takes what has come, as head does, and uses only the start of that.
                dies = self.mishap == "reader dies"
                data = pipe.read(4096)[: int(moment * 1000)] if dies else pipe.read()
            self.taken.write_bytes(data)

        self.others.append(fork(read))
        os.close(reading)
        return writing

    def finish(self):
        code = wait(self.pid)
        assert [wait(pid) for pid in self.others] == [0] * len(self.others)
        assert code in (0, 2, 141, -signal.SIGKILL, -signal.SIGTERM), code
        return code


def delivered():
    lines = (path.read_bytes().split(b"\n")[:-1] for path in Path().glob("out-*"))
    return collections.Counter(itertools.chain.from_iterable(lines))


def job(chance, outcomes):
    flags = ["--capacity", "50", *chance.choice([[], ["--ttl", "52w"], ["--error-rate", "1e-12"]])]
    is_calm, wanted = chance.random() < 0.15, set()
    for day in range(2):
        rows = [b"row %d" % chance.randrange(ROWS * (day + 1)) for _ in range(ROWS)]
        Path(f"day-{day}").write_bytes(b"\n".join([*rows, b""]))
        wanted.update(rows)
        for _ in range(2):
            mishaps = [
                None if is_calm else chance.choice(MISHAPS) for _ in range(chance.randint(1, 2))
            ]
            # A retry asks for the same output again.
            runs = [Run(chance, flags, f"day-{day}", one, f"out-day-{day}") for one in mishaps]
            outcomes.update(f"{run.mishap}: {run.finish()}" for run in runs)
            outcomes["at once"] += len(runs) > 1
        assert Run(chance, flags, f"day-{day}", None).finish() == 0
        assert delivered().keys() == wanted, wanted ^ delivered().keys()
    assert not is_calm or max(delivered().values()) == 1


if __name__ == "__main__":
    seed, jobs = map(int, sys.argv[1:])
    from bloomx._cli.commands import dedup  # noqa: F401 (once, and not in every fork)

    outcomes = collections.Counter()
    for number in range(jobs):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            job(random.Random(f"{seed} {number}"), outcomes)
    print(json.dumps(outcomes))
