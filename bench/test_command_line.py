"""The command against DuckDB, Polars and ripgrep, as whole processes, on e-mail addresses."""

import functools
import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
import sysconfig

import duckdb
import numpy as np
import polars as pl
import pytest
from scale import SCALE

from bloomx._files.local import LocalPath
from bloomx._tables import Inputs, Layout
from bloomx._threads import thread_count

LINES = int(10_000_000 * SCALE)
RECORDS = LINES // 4
BLOOMX = shlex.quote(os.path.join(sysconfig.get_path("scripts"), "bloomx"))
# Neither rival sniffs a format, minds quotes, or keeps the order of the lines.
DUCKDB_LINES = "read_csv('{}', columns={{line: 'text'}}, header=false, auto_detect=false, quote='')"

# A child's peak memory starts at its parent's, so a small process in between runs the command.
LAUNCHER = """
import os, resource, sys
status = os.system(sys.argv[1])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status != 0)
"""
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def write_addresses(path, numbers):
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
        environment = dict(os.environ)
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        peaks[name] = RSS_UNIT * int(subprocess.check_output(launch, cwd=folder, env=environment))

    def warmed(name):
        call(name)  # a virtual machine may have given idle memory back to its host
        return lambda: call(name)

    return {name: functools.partial(warmed, name) for name in commands}, peaks


def race_commands(race, folder, title, commands, **options):
    """Returns the notes, which have each command's peak memory."""
    (entrants, peaks), notes = shell_entrants(folder, commands), {}
    race(title, entrants, notes=notes, **{"unit": "line", "items": LINES} | options)
    notes.update({name: f"peak {peak / 1e6:,.0f} MB" for name, peak in peaks.items()})
    return notes


def by_duckdb(query, target="'duckdb' (header false, quote '')"):
    script = "set preserve_insertion_order = false; set enable_progress_bar = false; "
    script += f"copy ({query}) to {target}"
    return shlex.join([sys.executable, "-c", f"import duckdb; duckdb.sql({script!r})"])


def by_polars(frame, sink="sink_csv('polars', include_header=False, quote_style='never')"):
    return shlex.join([sys.executable, "-c", f"import polars as pl; {frame}.{sink}"])


def lines_of(path):
    return pl.read_lines(path).to_series()


def test_dedup(race, folder):
    ours, piped, exact = "bloomx dedup", "bloomx dedup, from a pipe", "bloomx dedup --error-rate 0"
    commands = {
        ours: f"{BLOOMX} dedup -q keys > ours",
        piped: f"cat keys | {BLOOMX} dedup -q > piped",
        exact: f"{BLOOMX} dedup -q --error-rate 0 keys > exact",
        "DuckDB DISTINCT": by_duckdb(f"select distinct line from {DUCKDB_LINES.format('keys')}"),
        "Polars unique": by_polars("pl.scan_lines('keys').unique()"),
    }
    targets = [
        (ours, "DuckDB DISTINCT", 4),
        (ours, "Polars unique", 1),
        (exact, "DuckDB DISTINCT", 2),
    ]
    race_commands(race, folder, f"Distinct lines among {LINES:,}", commands, targets=targets)
    firsts = lines_of(folder / "keys").unique(maintain_order=True)
    for output in "ours", "piped", "exact":
        assert lines_of(folder / output).equals(firsts)
    for output in "duckdb", "polars":
        assert lines_of(folder / output).sort().equals(firsts.sort())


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
    race_commands(
        race,
        folder,
        "CPU time of dedup and check",
        commands,
        rounds=7,
        clock=children_cpu_time,
        targets=[
            ("dedup", "check", 1 / 1.5),
            ("dedup, from a pipe", "check, from a pipe", 1 / 1.5),
        ],
    )


@pytest.mark.parametrize("count", [LINES // 2, 50_000, 1000])
def test_check(race, folder, count):
    keys = lines_of(folder / "keys").head(count)
    keys.to_frame().write_csv(folder / "list", include_header=False)
    ours, inexact = "bloomx check --keys", "bloomx build, then check"
    tables = map(DUCKDB_LINES.format, ["queries", "list"])
    commands = {
        ours: f"{BLOOMX} check --keys list queries > ours",
        inexact: f"{BLOOMX} build list -o f && {BLOOMX} check f queries > inexact",
        "DuckDB semi join": by_duckdb("from {} a semi join {} b using (line)".format(*tables)),
        "Polars semi join": by_polars(
            "pl.scan_lines('queries').join(pl.scan_lines('list'), on='line', how='semi')"
        ),
    }
    outputs, targets = (
        ["duckdb", "polars"],
        [(ours, "DuckDB semi join", 2), (ours, "Polars semi join", 1)],
    )
    if count <= 1000 and shutil.which("rg"):  # with 50,000 it needs over 200 µs a line
        commands["rg -Fxf"] = "rg -Fxf list queries > rg"
        outputs.append("rg")
        targets.append((ours, "rg -Fxf", 2))
    title = f"Which of {LINES:,} lines are among {count:,} others"
    race_commands(race, folder, title, commands, rounds=5, targets=targets)
    queries, found = lines_of(folder / "queries"), lines_of(folder / "inexact")
    present = queries.filter(queries.is_in(keys.implode()))
    assert lines_of(folder / "ours").equals(present)
    assert found.filter(found.is_in(keys.implode())).equals(present)
    for output in outputs:
        assert lines_of(folder / output).sort().equals(present.sort())


@pytest.fixture(scope="module")
def records(folder):
    """JSON Lines of about 100 bytes, with an address at the top and within an object."""
    with open(folder / "in.jsonl", "w") as file:
        for number, key in enumerate(lines_of(folder / "keys").head(RECORDS)):
            record = {"id": number, "email": key, "user": {"email": key, "score": number / 8}}
            print(json.dumps(record), file=file)
    return folder / "in.jsonl"


@pytest.mark.parametrize("threads", sorted({1, thread_count(None)}))
@pytest.mark.parametrize("field", ["email", "user.email"])
def test_reading_a_field(race, records, monkeypatch, field, threads):
    """In this process, and with nothing done to the keys."""
    monkeypatch.setenv("BLOOMX_NUM_THREADS", str(threads))
    connection, sizes = duckdb.connect(config={"threads": threads}), set()
    column = "user: 'struct(email text)'" if "." in field else "email: 'text'"
    table = f"read_json('{records}', columns={{{column}}}, format='newline_delimited')"

    def ours():
        with Inputs([LocalPath(str(records))], Layout(fields=(field,))) as inputs:
            sizes.add(sum(block.cells[0].spans.nbytes for block in inputs.blocks()))

    def theirs():
        sizes.update(connection.sql(f"select sum(strlen({field})) from {table}").fetchall()[0])

    race(
        f"Reading the field {field} of {RECORDS:,} lines of JSON, threads: {threads}",
        {"bloomx --field": lambda: ours, "DuckDB read_json": lambda: theirs},
        items=RECORDS,
        unit="line",
        targets=[("bloomx --field", "DuckDB read_json", 1)],
    )
    assert len(sizes) == 1


def test_dedup_by_a_field(race, folder, records):
    ours, rivals = "bloomx dedup --field", ("DuckDB DISTINCT ON", "Polars unique")
    table = "read_json('in.jsonl', format='newline_delimited')"
    commands = {
        ours: f"{BLOOMX} dedup -q in.jsonl --field email > ours",
        rivals[0]: by_duckdb(
            f"select distinct on (email) * from {table}", "'duckdb' (format json)"
        ),
        rivals[1]: by_polars("pl.scan_ndjson('in.jsonl').unique('email')", "sink_ndjson('polars')"),
    }
    title = f"Distinct values of a field among {RECORDS:,} lines of JSON"
    targets = [(ours, rival, 1) for rival in rivals]
    race_commands(race, folder, title, commands, items=RECORDS, targets=targets)
    firsts = pl.read_ndjson(records).unique("email", keep="first", maintain_order=True)
    assert pl.read_ndjson(folder / "ours").equals(firsts)
    for output in "duckdb", "polars":
        assert pl.read_ndjson(folder / output)["email"].sort().equals(firsts["email"].sort())


@pytest.mark.parametrize(("source", "target"), [("parquet", "jsonl"), ("jsonl", "parquet")])
def test_dedup_into_another_format(race, tmp_path, source, target):
    rows = LINES // 10
    ids = f"select hash(range) % {rows} as id from range({rows})"
    table = f"select id, id / 2 as x, id::text as s from ({ids})"
    duckdb.sql(f"copy ({table}) to '{tmp_path}/in.{source}'")
    query = f"select distinct on (id) * from 'in.{source}'"
    commands = {
        "bloomx dedup": f"{BLOOMX} dedup -q in.{source} --column id -o ours.{target}",
        "DuckDB": by_duckdb(query, f"'theirs.{target}'"),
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
