"""The tools of bloomx.apps beside the plain ways of doing their jobs."""

import gzip
import ipaddress
import random
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scale import SCALE

import bloomx
from bloomx import apps


def scaled(count):
    return max(int(count * SCALE), 1000)


def ready(function, *arguments, **options):
    """An entrant with nothing to set up."""
    return lambda: lambda: function(*arguments, **options)


def word_list(name):
    path = Path("/usr/share/dict", name)
    if not path.exists():
        pytest.skip(f"{path} is not installed")
    return path.read_text("utf-8").split()


def files_joined(folder, pattern, size):
    """The starts of some installed files."""
    paths = sorted(path for path in Path(folder).glob(pattern) if not path.is_symlink())
    random.Random(0).shuffle(paths)
    joined = bytearray()
    for path in filter(Path.is_file, paths):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            joined += file.read(100_000)
        if len(joined) >= size:
            return bytes(joined[:size])
    pytest.skip(f"too few files in {folder}")


SCANNED = {
    "4 bytes": [4],
    "12 bytes": [12],
    "16 bytes": [16],
    "256 bytes": [256],
    "12 to 40 bytes": range(12, 41),
    "four short ones among long ones": range(12, 41),
    "packets of 1,500 bytes": range(12, 41),
    "changelogs": range(12, 41),
    "programs": range(12, 41),
    "zeros": range(12, 41),
}


def scanner_inputs(case, size):
    """The signatures come from other data of the same kind, and a hundred from the data itself."""
    rng = random.Random(0)
    if case == "changelogs":
        source = files_joined("/usr/share/doc", "*/*.gz", 2 * size)
    elif case in ("programs", "zeros"):
        source = files_joined("/usr/bin", "*", 2 * size)
    else:
        source = rng.randbytes(2 * size)
    signatures = {b"MZ\x90", b"\x7fELF", b"%PDF-", b"\xff\xd8"} if "short" in case else set()
    for draw in range(100_000):
        at = rng.randrange(size - 256) + size * (draw >= 100)
        signature = source[at : at + rng.choice(SCANNED[case])]
        if len(set(signature)) >= 4 and len(signatures) < 10_000:  # padding is no signature
            signatures.add(signature)
    return sorted(signatures), bytes(size) if case == "zeros" else source[:size]


@pytest.mark.parametrize("case", SCANNED)
def test_scanner(race, case):
    hyperscan = pytest.importorskip("hyperscan")
    signatures, data = scanner_inputs(case, scaled(8_000_000))
    step = 1500 if "packets" in case else len(data)
    buffers = [data[at : at + step] for at in range(0, len(data), step)]
    threads = None if "packets" in case else 1  # which is one too, for so few bytes
    scanner, database = apps.SignatureScanner(signatures), hyperscan.Database()
    # The binding cuts a literal at a zero byte. Patterns of escapes also compile to literals.
    literal = not any(0 in signature for signature in signatures)
    escaped = [b"".join(b"\\x%02x" % byte for byte in signature) for signature in signatures]
    ids = list(range(len(signatures)))
    database.compile(signatures if literal else escaped, ids=ids, literal=literal)

    def with_hyperscan():
        ends = []

        def note(index, _start, end, _flags, _context):
            ends.append((end, index))

        for buffer in buffers:
            database.scan(buffer, note)
        return ends

    def with_bloomx():
        return [scanner.scan(buffer, threads=threads) for buffer in buffers]

    def in_chunks():
        stream = scanner.stream()
        return [stream.feed(data[at : at + 65536]) for at in range(0, len(data), 65536)]

    found = sorted(match for matches in with_bloomx() for match in matches)
    assert found == sorted((end - len(signatures[i]), signatures[i]) for end, i in with_hyperscan())
    race(
        f"Scanning for 10,000 signatures on one thread: {case}",
        {
            "SignatureScanner.scan": ready(with_bloomx),
            "SignatureStream.feed, 64 KiB chunks": ready(in_chunks),
            "Hyperscan": ready(with_hyperscan),
        },
        items=len(data),
        unit="byte",
        targets=[("SignatureScanner.scan", "Hyperscan", 1)] if min(SCANNED[case]) >= 12 else [],
        notes={"SignatureScanner.scan": f"{len(found):,} matches"},
    )


@pytest.mark.parametrize("present", [0.01, 0.5])
def test_guard_on_sqlite(race, tmp_path, present):
    rng, rows, queries = np.random.default_rng(0), scaled(1_000_000), scaled(100_000)
    ids = np.sort(rng.integers(0, 2**62, rows))
    asked = rng.integers(0, 2**62, queries)
    asked = np.where(rng.random(queries) < present, rng.choice(ids, queries), asked).tolist()
    with closing(sqlite3.connect(tmp_path / "store.db")) as db:
        db.execute("pragma cache_size = -200000")
        db.execute("create table t (id integer primary key, value text)")
        db.executemany("insert into t values (?, 'some value')", zip(ids.tolist()))
        db.commit()
        db.execute("begin")  # spares every query the file lock

        def fetch(keys):
            marks = ",".join("?" * len(keys))
            return db.execute(f"select id, value from t where id in ({marks})", keys)

        def unguarded_batches():
            found = {}
            for at in range(0, queries, 500):
                found.update(fetch(asked[at : at + 500]))
            return list(map(found.get, asked))

        def unguarded_single():
            query = "select value from t where id = ?"
            return [db.execute(query, (key,)).fetchone() for key in asked]

        guard = apps.StoreGuard(bloomx.BloomFilter.from_keys(ids), fetch)
        assert guard.get_many(asked) == unguarded_batches()
        race(
            f"Lookups in a cached SQLite file of {rows:,} rows, {present:.0%} present",
            {
                "StoreGuard.get_many": ready(guard.get_many, asked, threads=1),
                "SQLite, 500 keys a query": ready(unguarded_batches),
                "StoreGuard.get": ready(lambda: [guard.get(key) for key in asked]),
                "SQLite, one key a query": ready(unguarded_single),
            },
            items=queries,
            notes={"StoreGuard.get_many": f"{guard.stats.skipped / queries:.1%} skipped"},
        )


def test_address_list(race):
    rng, count = random.Random(0), scaled(200_000)
    base, lengths = int(ipaddress.ip_address("2001:db8::")), [56, 64, 96, 128]
    ranges = [(base | rng.getrandbits(96), rng.choice(lengths)) for _ in range(scaled(50_000))]
    listed = apps.AddressList(ipaddress.ip_network(pair, strict=False) for pair in ranges)
    tables = {n: {start >> 128 - n for start, length in ranges if length == n} for n in lengths}
    numbers = [base | rng.getrandbits(96) for _ in range(count)]
    texts = [str(ipaddress.ip_address(number)) for number in numbers]
    packed = np.frombuffer(b"".join(number.to_bytes(16) for number in numbers), "V16")

    def by_sets():
        return [any(number >> 128 - n in tables[n] for n in lengths) for number in numbers]

    assert listed.contains_many(texts).tolist() == by_sets()
    race(
        f"IPv6 addresses against {len(ranges):,} ranges of 4 lengths",
        {
            "AddressList, packed": ready(listed.contains_many, packed, threads=1),
            "AddressList, text": ready(listed.contains_many, texts, threads=1),
            "Python sets, parsed beforehand": ready(by_sets),
        },
        items=count,
        unit="address",
    )


def test_heavy_flows(race):
    count = scaled(2_000_000)
    packets, threshold = np.random.default_rng(0).zipf(1.1, count), count // 1000
    notes = {}

    def sketched():
        flows = apps.HeavyFlows(threshold)
        flows.update(packets, threads=1)
        notes["HeavyFlows"] = f"{len(flows.report()):,} reported"

    def counted():
        counts = Counter(packets.tolist())
        heavy = [flow for flow, weight in counts.items() if weight > threshold]
        notes["Counter"] = f"{len(heavy):,} heavy; its table has {sys.getsizeof(counts):,} bytes"

    entrants = {"HeavyFlows": ready(sketched), "Counter": ready(counted)}
    race("Heavy flows in Zipf traffic", entrants, items=count, unit="packet", notes=notes)


def test_spelling(race):
    words = word_list("ngerman")
    checker, table = apps.SpellChecker(words), set(map(str.casefold, words))
    asked = random.Random(0).choices(words, k=scaled(300_000))
    table_bytes = sys.getsizeof(table) + sum(map(sys.getsizeof, table))
    race(
        f"Spelling with {len(words):,} German words",
        {
            "SpellChecker.contains_many": ready(checker.contains_many, asked, threads=1),
            "SpellChecker.check": ready(checker.check, " ".join(asked)),
            "Python set, casefold only": ready(lambda: [w.casefold() in table for w in asked]),
        },
        items=len(asked),
        unit="word",
        notes={
            "SpellChecker.contains_many": f"{checker.nbytes:,} bytes",
            "Python set, casefold only": f"{table_bytes:,} bytes",
        },
    )
