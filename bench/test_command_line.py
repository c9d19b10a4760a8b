"""The command against awk and grep, as whole processes, on files of e-mail addresses."""

import filecmp
import os
import resource
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from scale import SCALE

LINES = int(10_000_000 * SCALE)
BLOOMX = f"{shlex.quote(sys.executable)} -P -m bloomx"
AWK = "mawk" if shutil.which("mawk") else "awk"  # the fastest one

# A child's peak memory starts at its parent's, so a small process in between runs the command.
LAUNCHER = """
import os, resource, sys
status = os.system(sys.argv[1])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status != 0)
"""
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def write_addresses(path, numbers):
    # Short ones, as grep needs about 70 bytes of memory for each byte of a key.
    domains = ["a.test", "bc.test", "def.test"]
    with open(path, "w") as file:
        for part in np.array_split(numbers, 100):
            scrambled = (part * 2654435761 % 2**32).tolist()
            file.writelines(f"{n:x}@{domains[n % 3]}\n" for n in scrambled)


def write_files(folder, lines):
    """Nearly all lines of ``keys`` are distinct, and half of ``queries`` are among them."""
    rng = np.random.default_rng(0)
    keys = rng.integers(0, 10 * lines, lines) * 2
    write_addresses(folder / "keys", keys)
    write_addresses(folder / "queries", rng.permutation(keys) + rng.integers(0, 2, lines))
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("lines"), LINES)
    yield folder
    shutil.rmtree(folder)


def shell_entrants(folder, commands):
    """The entrants of a race, and the peak bytes of each, which running them fills in."""
    peaks = {}

    def call(name):
        launch = [sys.executable, "-S", "-c", LAUNCHER, commands[name]]
        environment = os.environ | {"LC_ALL": "C"}  # the fastest for awk and grep
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        peaks[name] = RSS_UNIT * int(subprocess.check_output(launch, cwd=folder, env=environment))

    return {name: lambda name=name: lambda: call(name) for name in commands}, peaks


def test_dedup(race, folder):
    awk = f"{AWK} '!s[$0]++'"
    entrants, peaks = shell_entrants(
        folder,
        {
            "bloomx dedup": f"{BLOOMX} dedup -q keys > ours",
            "bloomx dedup, from a pipe": f"cat keys | {BLOOMX} dedup -q > piped",
            awk: f"{awk} keys > theirs",
        },
    )
    notes = dict.fromkeys(entrants, "")
    race(
        f"First occurrences among {LINES:,} lines",
        entrants,
        items=LINES,
        unit="line",
        rounds=3,
        once=[awk],
        targets=[("bloomx dedup", awk, 5), ("bloomx dedup, from a pipe", awk, 5)],
        notes=notes,
    )
    for name, peak in peaks.items():
        share = "" if name == awk else f", {peak / peaks[awk]:.2f} of awk's"
        notes[name] = f"peak {peak / 1e6:,.0f} MB{share}"
    for output in ("ours", "piped"):
        assert filecmp.cmp(folder / output, folder / "theirs", shallow=False)


def children_cpu_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def test_cpu_time_of_dedup(race, folder):
    subprocess.run(f"{BLOOMX} build keys -o known", shell=True, cwd=folder, check=True)
    commands = {
        "check": f"{BLOOMX} check known queries > ours",
        "dedup": f"{BLOOMX} dedup -q keys > ours",
        "dedup, with a new state": f"rm -f state; {BLOOMX} dedup -q --state state keys > ours",
        "dedup, from a pipe": f"cat keys | {BLOOMX} dedup -q > ours",
        "check, from a pipe": f"cat queries | {BLOOMX} check known > ours",
    }
    entrants, peaks = shell_entrants(folder, commands)
    notes = {}
    race(
        "CPU time of dedup and check",
        entrants,
        items=LINES,
        unit="line",
        rounds=7,
        clock=children_cpu_time,
        notes=notes,
        targets=[
            ("dedup", "check", 1 / 1.5),
            ("dedup, from a pipe", "check, from a pipe", 1 / 1.5),
        ],
    )
    notes.update({name: f"peak {peak / 1e6:,.0f} MB" for name, peak in peaks.items()})


def test_build_and_check(race, tmp_path):
    lines = LINES // 4  # with all of them, grep would take 11 GB
    folder = write_files(tmp_path, lines)
    ours, grep = "bloomx build, then check", "grep -Fxf"
    entrants, peaks = shell_entrants(
        folder,
        {
            ours: f"{BLOOMX} build keys -o f && {BLOOMX} check f queries > ours",
            f"{ours} (--kind bloom)": (
                f"{BLOOMX} build keys -o f --kind bloom && {BLOOMX} check f queries > classic"
            ),
            grep: f"{grep} keys queries > theirs",
        },
    )
    notes = dict.fromkeys(entrants, "")
    race(
        f"Which of {lines:,} lines are among {lines:,} others",
        entrants,
        items=lines,
        unit="line",
        rounds=3,
        once=[grep],
        targets=[(ours, grep, 40)],
        notes=notes,
    )
    with open(folder / "ours", "rb") as found, open(folder / "theirs", "rb") as exact:
        assert all(line in found for line in exact)  # both are in input order
    extra = count_lines(folder / "ours") - (present := count_lines(folder / "theirs"))
    notes.update({name: f"peak {peak / 1e6:,.0f} MB" for name, peak in peaks.items()})
    notes[ours] += f", {extra / (lines - present):.2%} of absent lines match"


def count_lines(path):
    with open(path, "rb") as file:
        return sum(1 for _ in file)


@pytest.mark.parametrize(("source", "target"), [("parquet", "jsonl"), ("jsonl", "parquet")])
def test_dedup_into_another_format(race, tmp_path, source, target):
    duckdb, rows = pytest.importorskip("duckdb"), LINES // 10
    ids = f"select hash(range) % {rows} as id from range({rows})"
    table = f"select id, id / 2 as x, id::text as s from ({ids})"
    duckdb.sql(f"copy ({table}) to '{tmp_path}/in.{source}'")
    query = f"copy (select distinct on (id) * from 'in.{source}') to 'theirs.{target}'"
    commands = {
        "bloomx dedup": f"{BLOOMX} dedup -q in.{source} --column id -o ours.{target}",
        "DuckDB": shlex.join([sys.executable, "-c", f"import duckdb; duckdb.sql({query!r})"]),
    }
    race(
        f"Distinct ids among {rows:,} rows of three columns, from {source} to {target}",
        shell_entrants(tmp_path, commands)[0],
        items=rows,
        unit="row",
        targets=[("bloomx dedup", "DuckDB", 2)],
    )
    ours, theirs = (f"from '{tmp_path}/{name}.{target}' order by id" for name in ("ours", "theirs"))
    assert duckdb.sql(ours).fetchall() == duckdb.sql(theirs).fetchall()
