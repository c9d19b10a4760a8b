"""E-mail addresses in an Arrow or Polars column, on one thread. Everyone starts from the column."""

import functools
import os
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from peers import PEERS
from scale import SCALE

import bloomx

KEYS = int(10_000_000 * SCALE)
RATE = 0.01
TARGETS = {bloomx.SplitBlockBloomFilter: 10, bloomx.BlockedBloomFilter: 10, bloomx.BloomFilter: 4}
LIST_PEERS = tuple(name for name, peer in PEERS.items() if not peer.reads_arrays)
RATIOS = [(kind.__name__, LIST_PEERS, ratio) for kind, ratio in TARGETS.items()]
WIDTH = 48  # no address is longer
DOMAINS = ["example.com", "example.org", "mail.example.net", "staff.university.example"]
FORMS = {"Polars": lambda series: series, "Arrow": lambda series: pa.array(series, pa.string())}


def addresses(start):
    """Distinct addresses, whose lengths follow no pattern."""
    number = pl.int_range(start, start + KEYS)
    name = pl.lit("firstname.lastname").str.slice(number.hash(1) % 8, 2 + number.hash(2) % 12)
    domain = pl.lit(pl.Series(DOMAINS)).gather(number.hash(3) % len(DOMAINS))
    return pl.select(address=pl.format("{}{}@{}", name, number, domain)).to_series().rechunk()


@pytest.fixture(scope="module")
def members():
    return addresses(0)


@pytest.fixture(scope="module")
def queries():
    """Half of them are members, in no order."""
    shuffled = addresses(KEYS // 2).shuffle(seed=0)
    # Shuffling moves only the views. This lays the text out in order, as reading a file does.
    return pl.Series("address", pa.array(shuffled, pa.string())).rechunk()


def fastest_to_list(column):
    """The quickest of the ways from this column to a list."""
    routes = [
        lambda keys: pl.Series(keys).to_list(),
        lambda keys: pl.Series(keys).to_numpy().tolist(),
        lambda keys: pa.array(keys).to_pylist(),
        lambda keys: pa.array(keys).to_numpy(zero_copy_only=False).tolist(),
    ]

    def seconds(route):
        start = time.process_time()
        route(column[:200_000])
        return time.process_time() - start

    return min(routes, key=lambda route: min(seconds(route) for _ in range(3)))


def padded(keys):
    """Bytes of one width, which is the only text that zpds reads without Python objects."""
    texts = pc.ascii_rpad(pa.array(keys, pa.large_string()), WIDTH, " ")
    return np.frombuffer(texts.buffers()[2], f"S{WIDTH}", len(texts))


def in_slices(column):
    """Gives a peer short lists or arrays, which it finds still in the cache."""
    to_list = fastest_to_list(column)

    def slices(peer):
        convert = padded if peer.reads_arrays else to_list
        return (convert(column[start : start + 8192]) for start in range(0, KEYS, 8192))

    return slices


@pytest.mark.parametrize("form", FORMS)
def test_insert(race, members, form):
    column = FORMS[form](members)
    lists = in_slices(column)

    def ours(kind):
        kind(KEYS, RATE).update(column, threads=1)  # or the round's first kind pays for cold memory
        return functools.partial(kind(KEYS, RATE).update, column, threads=1)

    def theirs(peer):
        target = peer.make(KEYS, RATE)
        return lambda: [peer.update(target, keys) for keys in lists(peer)]

    entrants = {kind.__name__: functools.partial(ours, kind) for kind in TARGETS}
    entrants |= {name: functools.partial(theirs, peer) for name, peer in PEERS.items()}
    title = f"Insert {KEYS:,} e-mail addresses from a column ({form})"
    race(title, entrants, items=KEYS, rounds=3, targets=RATIOS, once=["pybloomfiltermmap3"])


@pytest.fixture(scope="module")
def filled(members):
    filters = {kind.__name__: kind.from_keys(members, RATE) for kind in TARGETS}
    lists = in_slices(members)
    for name, peer in PEERS.items():
        filters[name] = peer.make(KEYS, RATE)
        for keys in lists(peer):
            peer.update(filters[name], keys)
    return filters


@pytest.mark.parametrize("form", FORMS)
def test_lookup(race, filled, queries, form):
    column = FORMS[form](queries)
    lists = in_slices(column)

    def look_up(name):
        if name not in PEERS:
            return filled[name].contains_many(column, threads=1)
        peer = PEERS[name]
        return np.concatenate([peer.contains(filled[name], keys) for keys in lists(peer)])

    assert 0.5 <= look_up("zpds").mean() < 0.52
    entrants = {name: lambda name=name: functools.partial(look_up, name) for name in filled}
    title = f"Look up {KEYS:,} e-mail addresses from a column ({form}), half of them present"
    race(title, entrants, items=KEYS, rounds=3, targets=RATIOS, once=["pybloomfiltermmap3"])


# Polars fixes its number of threads at import, and a fresh process shows the peak of memory.
QUERY = """
import sys, polars as pl, bloomx
from pathlib import Path

def kilobytes(field):
    return int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0])

members, queries = (pl.read_parquet(path).rechunk() for path in sys.argv[2:])
Path("/proc/self/clear_refs").write_text("5")
before = kilobytes("VmRSS")
print(flush=True)
for _ in sys.stdin:
    if sys.argv[1] == "exact":
        found = pl.col("address").is_in(members.to_series().implode())
    else:
        wanted = getattr(bloomx, sys.argv[1]).from_keys(members.to_series(), threads=1)
        found = bloomx.polars.is_in(wanted, "address", threads=1)
    hits = queries.select(found.sum()).item()
    print(hits, kilobytes("VmHWM") - before, flush=True)
    found = wanted = None
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_beside_exact_is_in(race, members, queries, tmp_path):
    paths = [tmp_path / "members.parquet", tmp_path / "queries.parquet"]
    for column, path in zip((members, queries), paths, strict=True):
        column.to_frame().write_parquet(path, compression="lz4")
    environment = {
        **os.environ,
        "POLARS_MAX_THREADS": "1",
        "_RJEM_MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0",  # no freed memory to hide in
    }
    methods = {kind.__name__: kind.__name__ for kind in TARGETS} | {"Polars is_in (exact)": "exact"}
    present, notes, children = KEYS - KEYS // 2, {}, []

    def prepare(name):
        command = [sys.executable, "-c", QUERY, methods[name], *paths]
        pipe = subprocess.PIPE
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, text=True)
        children.append(child)
        child.stdout.readline()

        def run():
            print(file=child.stdin, flush=True)
            hits, kilobytes = map(int, child.stdout.readline().split())
            child.stdin.close()
            assert hits >= present
            wrong = (hits - present) / (KEYS - present)
            notes[name] = f"{kilobytes / 1024:,.0f} MB beyond the columns, {wrong:.2%} false hits"

        return run

    entrants = {name: functools.partial(prepare, name) for name in methods}
    title = f"Polars: build from {KEYS:,} e-mail addresses, then look up as many"
    race(title, entrants, items=KEYS, rounds=1, notes=notes)
    assert [child.wait() for child in children] == [0] * len(children)
