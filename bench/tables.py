"""The rows of the manual's tables of measurements. The pages have the headers and the method."""

import re

from boost import RIVALS_OF
from results import number, race, races, stored

OURS = SPLIT, BLOCKED, CLASSIC = tuple(RIVALS_OF)
CALLS = ("insert", "lookup")


def code(name):
    return f"`{name}`" if name.endswith(("Filter", "Sketch", "set", "isin")) else name


def shown(name):
    return name.replace("fast_multiblock32<8>", "`fast_multiblock32<8>`").replace(
        "fast_multiblock64<8>", "`fast_multiblock64<8>`"
    )


def side_by_side(columns):
    names = dict.fromkeys(name for column in columns for name in column.ns)
    return [[shown(code(name)), *(column.time(name) for column in columns)] for name in names]


def headline():
    columns = [race("core", f"int64 array: {call}") for call in CALLS]

    def fastest(label, names):
        times = [min(column.ns[name] for name in names) for column in columns]
        return [label, *map(number, times)]

    return [
        *(fastest(code(name), [name]) for name in OURS),
        fastest("Boost.Bloom in C++, its fastest blocked filter", RIVALS_OF[BLOCKED]),
        fastest("Boost.Bloom in C++, its classic filter", RIVALS_OF[CLASSIC]),
        fastest("zpds", ["zpds"]),
        fastest(
            "the fastest of abloom, rbloom, fastbloom-rs and pybloomfiltermmap3",
            ["abloom", "rbloom", "fastbloom-rs", "pybloomfiltermmap3"],
        ),
    ]


def batches():
    texts = [race("columns", rf"^{call} .*\(Arrow\)") for call in ("Insert", "Look up")]
    return side_by_side([*(race("core", f"int64 array: {call}") for call in CALLS), *texts])


def single_calls():
    calls = [
        race("core", f"keys: {call}, {key}") for key in ("str", "int") for call in ("add", "in")
    ]
    rows = side_by_side([*calls, race("core", "Making a filter")])
    return [row for row in rows if row[1]]


def key_types():
    """Two to a row, as there are many."""
    cells = []
    for lookups in races("key_types", "^Key types.*lookup"):
        plainest, *others = lookups.ns
        cells += [
            (name, f"{number(lookups.ratio(name, plainest))} × {plainest}") for name in others
        ]
    half = (len(cells) + 1) // 2
    return [
        [*left, *right]
        for left, right in zip(cells[:half], [*cells[half:], ("", "")], strict=False)
    ]


def against_boost():
    def speed(found, names):
        boost = [name for name in found.ns if name.startswith("Boost")]
        return f"{max(min(found.ratio(rival, name) for rival in boost) for name in names):.2f}"

    def row(label, kind, tier, entrant):
        found = races("boost", f"^{kind}, .*, {tier}:")
        speeds = [
            speed(one, [name for name in one.ns if name.startswith(entrant)]) for one in found
        ]
        return [label, *map(" / ".join, zip(speeds[::2], speeds[1::2], strict=True))]

    rows = []
    for tier in dict.fromkeys(re.search(r"(\w+):", one.title)[1] for one in races("boost", "")):
        rows += [row(f"{code(kind)}, `{tier}`", kind, tier, kind) for kind in OURS]
        rows.insert(-2, row("its floor", SPLIT, tier, "floor"))
    return rows


def at_scale():
    rows = []
    for kind in OURS:
        threads = race("core", f"^{kind}: one and two")
        calls = "update", "add_many", "contains_many"
        gains = [threads.ratio(f"{call}, 1", f"{call}, 2") for call in calls]
        large = [
            next(one for one in races("limit", f"1.2 GB: {call}") if kind in one.ns)
            for call in CALLS
        ]
        times = [
            f"{one.time(kind)} ({float(one.noted(kind, '([0-9.]+)× the')):.1f})" for one in large
        ]
        rows.append([code(kind), *map(number, gains), *times])
    return rows


def billion():
    names = ("size", "rate", "build", "check", "peak memory", "peak disk", "false negatives")
    return [[code(kind), *map(found.get, names)] for kind, found in stored("billion").items()]


def command_line():
    rows = []
    for found in races("command_line", "^Distinct (lines|values)|^Which"):
        ours = next(name for name in found.ns if name.startswith("bloomx"))
        for name in found.ns:
            job, peak = found.title * (name == ours), found.noted(name, "peak ([0-9,]+)")
            rows.append([job, name, found.time(name), number(found.ratio(name, ours)), peak])
    return rows


def exact():
    def row(one):
        rival = min((name for name in one.ns if name != "bloomx"), key=one.ns.get)
        call, _, job = one.title.partition(": ")
        speed = min(one.ratio(name, "bloomx") for name in one.ns if name != "bloomx")
        return [f"`{call}`: {job}", one.time("bloomx"), rival, one.time(rival), number(speed)]

    return list(map(row, races("exact", "^is")))


def similarity():
    corpora = races("similarity", "^Text to clusters")
    figures = ("recall ([0-9.]{5})", "precision ([0-9.]{5})", "peak ([0-9,]+)")
    return [
        [
            name.partition(",")[0].replace("near_duplicates", "`near_duplicates`"),
            *(
                cell
                for found in corpora
                for cell in (found.time(name, 1000), *(found.noted(name, one) for one in figures))
            ),
        ]
        for name in corpora[0].ns
    ]


# The job, its race, our entrant, the rival, and what to call that.
_JOBS = [
    (
        "`CountingBloomFilter`: a lookup",
        "kinds",
        "fastbloom-rs: lookup",
        "CountingBloomFilter",
        "fastbloom-rs",
        None,
    ),
    (
        "`CuckooFilter`: a lookup",
        "kinds",
        "pyprobables: lookup",
        "CuckooFilter",
        "pyprobables",
        None,
    ),
    (
        "`ScalableBloomFilter`: a lookup",
        "kinds",
        "pybloom-live: lookup",
        "ScalableBloomFilter",
        "pybloom-live",
        None,
    ),
    (
        "`open_shared`: `add` of one id, in an `ExpiringBloomFilter` at 1e-6",
        "services",
        "^Ids",
        "shared add",
        "Redis",
        "`SET NX EX` in Redis, on loopback",
    ),
    (
        "Polars `is_in`: build from 10M texts, look up as many",
        "columns",
        "^Polars: build",
        BLOCKED,
        "Polars is_in (exact)",
        "Polars' exact `is_in`",
    ),
    (
        "DuckDB: `WHERE known(id)` on 10M `BIGINT`, one thread",
        "duckdb",
        "BIGINT.*threads = 1",
        BLOCKED,
        "an Arrow function that does nothing",
        None,
    ),
    (
        "`RedisFilter`: build from a list of 2M texts, and upload",
        "redis",
        "list of text",
        "build and upload",
        "redis-py, 10,000 keys a call",
        "sending the keys with redis-py and hiredis, to a command that ignores them",
    ),
    (
        "Parquet's own filters: 100,000 `int64` keys against 10M rows",
        "parquet",
        "int64",
        "bloomx, open and probe",
        "pyarrow, read the column and match",
        "pyarrow, reading and matching the column",
    ),
    (
        "`FilterIndex`: 1,000 keys against 5,000 sets of up to 3,000, at 1e-6",
        "index",
        "^1,000 keys",
        "FilterIndex",
        CLASSIC,
        "a loop over a `BloomFilter` for each set",
    ),
    ("the same", "index", "^1,000 keys", "FilterIndex", BLOCKED, "a loop over blocked filters"),
    (
        "`dedup --paragraphs`: 120 MB of JSON Lines, in CPU time",
        "corpus",
        "^Paragraphs",
        "bloomx",
        "Dolma",
        "Dolma 1.2.1's deduper, which only marks them",
    ),
    (
        "`SeenTexts`: texts of 3 kB",
        "corpus",
        "^Near-dup",
        "SeenTexts",
        "MinHashLSHBloom",
        "datasketch's `MinHashLSHBloom`, with shingles from Python",
    ),
    (
        "the same",
        "corpus",
        "^Near-dup",
        "SeenTexts",
        "RMinHashDeduplicator",
        "rensa's `RMinHashDeduplicator`, with shingles from Python",
    ),
    (
        "`sign_sets`: 128 hashes of a ready-made list of 196 tokens",
        "similarity",
        "^Signatures",
        "bloomx sign_sets",
        "rensa digest_matrix_from_token_sets",
        "rensa",
    ),
    (
        "`FastMinHash.sign_sets`: 128 hashes of a list of 20,000 words",
        "similarity",
        "^Large sets: 128 .* 20,000 words",
        "bloomx FastMinHash",
        "rensa from_token_sets",
        "rensa",
    ),
    (
        "the same with shingles of five words",
        "similarity",
        "^Large sets: 128 .* 20,000 shingles",
        "bloomx FastMinHash",
        "rensa from_token_sets",
        "the same",
    ),
    (
        "`HashRing.owners`: text keys on 100 nodes",
        "ring",
        "",
        "bloomx owners, one thread",
        "uhashring get_node",
        "uhashring",
    ),
    (
        "`StoreGuard.get_many`: 1M rows in SQLite, 1% of keys present",
        "apps",
        " 1% present",
        "StoreGuard.get_many",
        "SQLite, 500 keys a query",
        "SQLite alone, 500 keys a query",
    ),
    (
        "the same with half of the keys present",
        "apps",
        "50% present",
        "StoreGuard.get_many",
        "SQLite, 500 keys a query",
        "the same",
    ),
    (
        "`SignatureScanner`: 10,000 signatures of 16 bytes",
        "apps",
        ": 16 bytes",
        "SignatureScanner.scan",
        "Hyperscan",
        "Hyperscan",
    ),
    (
        "the same with 12 to 40 bytes, in real text",
        "apps",
        ": changelogs",
        "SignatureScanner.scan",
        "Hyperscan",
        "the same",
    ),
    (
        "`AddressList`: packed IPv6 addresses, 50,000 ranges",
        "apps",
        "^IPv6",
        "AddressList, packed",
        "Python sets, parsed beforehand",
        "a `set` for each prefix length",
    ),
    (
        "`HeavyFlows`: Zipf traffic",
        "apps",
        "^Heavy",
        "HeavyFlows",
        "Counter",
        "`collections.Counter`",
    ),
    (
        "`SpellChecker.contains_many`: 356,000 German words",
        "apps",
        "^Spelling",
        "SpellChecker.contains_many",
        "Python set, casefold only",
        "a `set`, which only folds case",
    ),
]


def other_jobs():
    return [
        [job, label or rival, number(race(part, title).ratio(rival, ours))]
        for job, part, title, ours, rival, label in _JOBS
    ]


def rows_of_a_key():
    def row(one):
        def against(ours, rival):
            return number(min(one.ratio(name, ours) for name in one.ns if name.startswith(rival)))

        count, shape = re.search(r"(\d+) ids in (\w+)", one.title).groups()
        return [
            f"{shape}, {count}",
            one.time("bloomx", 1e6),
            against("bloomx", "DuckDB"),
            against("bloomx, Delta", "deltalake"),
            against("bloomx, Iceberg", "pyiceberg"),
            against("bloomx", "Lance"),
            one.time("bloomx, verifying the index", 1e6),
        ]

    return list(map(row, races("rows", "^The rows")))


def kinds():
    """Each kind's lookup and insert, in times of the blocked filter's."""
    columns = [race("kinds", f"Every kind: {call}") for call in reversed(CALLS)]
    return {name: [number(one.ratio(name, BLOCKED)) for one in columns] for name in columns[0].ns}


# By page, and by the first cell of each table's header.
TABLES = {
    "README.md": {"ns per key": headline},
    "docs/performance.md": {
        "ns per key": batches,
        "ns per call": single_calls,
        "keys": key_types,
        "insert / look up": against_boost,
        "filter": at_scale,
        "a billion keys": billion,
        "exact job": exact,
        "task": command_line,
        "library": similarity,
        "files and keys": rows_of_a_key,
        "job": other_jobs,
    },
}
