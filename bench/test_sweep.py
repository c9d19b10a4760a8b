"""Every feature through each of its interfaces, on ten keys and on ten million, worst gap first.

A table yields rows of a path's name, its neighbour's name, and a `step`. A path's gap is its time
over that of its neighbour, the nearest thing that does as much work. Calls use one thread.
"""

import datetime
import pickle
import shutil
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scale import scaled
from sweep_engines import commands, engines
from sweep_inputs import asked, ids, joined, skewed, texts, urls, words
from sweep_steps import NEXT_RACE, ONE, each, filled, fresh, maker, step, timed

import bloomx
from bloomx import BloomFilter, apps, interop, ring, similarity
from bloomx._kinds import Kind
from bloomx.apps import network

FILTERS = [kind.cls for kind in Kind if issubclass(kind.cls, bloomx.Filter)]
CLASSIC = "BloomFilter"


def batches(n, _):
    for kind in FILTERS:
        name, f = kind.__name__, filled(kind, ids(n))
        yield f"{name} build", f"{CLASSIC} build", step(filled, kind, ids(n))
        for call, like, prepare in [
            ("add_many", "add_many", fresh(maker(kind, n), "add_many", ids(n), **ONE)),
            ("remove_many", "add_many", fresh(f.copy, "remove_many", ids(n), **ONE)),
            (
                "contains_many",
                "contains_many",
                fresh(lambda f=f: f, "contains_many", asked(n), **ONE),
            ),
            ("count_many", "contains_many", fresh(lambda f=f: f, "count_many", asked(n), **ONE)),
        ]:
            if hasattr(f, call):
                yield f"{name}.{call}", f"{CLASSIC}.{like}", prepare
    index = bloomx.FilterIndex()
    for number, keys in enumerate(np.array_split(ids(n), 8)):
        index.add(str(number), keys)
    yield (
        "FilterIndex.add",
        f"{CLASSIC} build",
        fresh(bloomx.FilterIndex, "add", "a", ids(n), **ONE),
    )
    for call in (index.candidates, index.matches, bloomx.estimate_distinct):
        yield call.__qualname__, f"{CLASSIC}.contains_many", step(call, asked(n), **ONE)


def single_calls(n, _):
    keys, queries = ids(n).tolist(), asked(n).tolist()
    yield "set.add", None, each(partial(set), "add", keys)
    yield "set.__contains__", None, each(set(keys), "__contains__", queries)
    for kind in FILTERS:
        f = filled(kind, keys)
        rival = "set" if kind is BloomFilter else CLASSIC
        for call, like, subject, items in [
            ("add", "add", maker(kind, n), keys),
            ("remove", "add", partial(f.copy), keys),
            ("__contains__", "__contains__", f, queries),
            ("count", "__contains__", f, queries),
        ]:
            if hasattr(f, call):
                yield f"{kind.__name__}.{call}", f"{rival}.{like}", each(subject, call, items)
    nodes, chord = ring.HashRing([*"abcdefg"]), ring.ChordNetwork([*"abcdefg"])
    lookup, node = f"{CLASSIC}.__contains__", next(iter(chord.nodes.values()))
    guard = apps.StoreGuard(filled(BloomFilter, keys), dict.fromkeys)
    learned = apps.LearnedFilter(lambda keys: [0] * len(keys), 1, filled(BloomFilter, keys))
    yield "HashRing.owner", lookup, each(nodes, "owner", queries)
    yield "HashRing.replicas", lookup, each(nodes, "replicas", queries, 3)
    yield "ChordNode.lookup", "HashRing.owner", each(node, "lookup", queries)
    yield "ChordNode.put", "ChordNode.lookup", each(node, "put", queries, 1)
    yield "StoreGuard.get", lookup, each(guard, "get", queries)
    yield "in LearnedFilter", lookup, each(learned, "__contains__", queries)
    yield "in SpellChecker", lookup, each(apps.SpellChecker(words(n)), "__contains__", words(n))
    yield "HeavyFlows.add", "CountMinSketch.add", each(partial(apps.HeavyFlows, 9), "add", keys)


def storage_steps(f, path):
    f.save(path)
    yield "to_bytes", step(f.to_bytes)
    yield "from_bytes", step(bloomx.from_bytes, f.to_bytes())
    yield "save", step(f.save, path.with_suffix(".new"))
    yield "load", step(bloomx.load, path)
    yield "load, mapped", step(bloomx.load, path, "r")
    yield "pickle", step(lambda: pickle.loads(pickle.dumps(f, 5)))
    yield "copy", step(f.copy)
    yield "==", step(f.__eq__, f.copy())
    if isinstance(f, bloomx.Filter):
        yield "estimated_count", step(f.estimated_count)
    if hasattr(f, "merge"):
        yield "merge", fresh(lambda: emptied(f), "merge", f)


def emptied(f):
    made = f.copy()
    getattr(made, "clear", int)()
    return made


def storage(n, folder):
    """Each against a classic filter of as many bytes."""
    index, few = bloomx.FilterIndex(), texts(max(n // 500, 10))
    index.add("a", ids(n))
    seen, lsh = similarity.SeenTexts(len(few)), similarity.LSHIndex(similarity.MinHash())
    paragraphs = similarity.SeenParagraphs(100 * len(few))
    seen.add_many(few), paragraphs.clean(few), lsh.update(lsh.family.sign_texts(few))
    for f in [*(filled(kind, ids(n)) for kind in FILTERS), index, seen, paragraphs, lsh]:
        name, plain = type(f).__name__, BloomFilter.from_size(8 * f.nbytes, 1)
        plain.update(ids(n))
        theirs = dict(storage_steps(plain, folder / f"plain-{name}"))
        for call, prepare in storage_steps(f, folder / name):
            yield (like := f"{call}, as many bytes as {name}"), None, theirs[call]
            yield f"{name} {call}", like, prepare
        for call in ("double", "shrink", "rotate", "to_bloom_filter"):
            if hasattr(f, call):
                yield f"{name}.{call}", f"{name} copy", fresh(f.copy, call)
        yield NEXT_RACE


def lookups(count, forms):
    for name, (like, keys) in forms.items():
        f = bloomx.BlockedBloomFilter(count)
        f.update(keys)
        yield name, like, step(f.contains_many, keys, **ONE)


def columns(n, _):
    numbers, text, gaps = ids(n), urls(n), skewed(n) % 7 == 0
    arrow = {
        "integers": pa.array(numbers),
        "integers with nulls": pa.array(numbers, mask=gaps),
        "booleans": pa.array(gaps),
        "floats": pa.array(numbers / 3e9),
        "times with a zone": pa.array(numbers >> 20, pa.timestamp("ms", "Asia/Tokyo")),
        "decimals": pa.array(numbers >> 20).cast(pa.decimal128(21, 2)),
        "categories": joined("c", skewed(n) % 1000).dictionary_encode(),
        "text": text,
        "rows": pa.table({"a": numbers, "b": text}),
    }
    nullable = {pa.int64(): pd.Int64Dtype()}.get
    for name, data in arrow.items():
        like = "Arrow text" if name in ("text", "rows") else "NumPy integers"
        pandas = data.to_pandas(types_mapper=nullable if "nulls" in name else None)
        forms = {f"Arrow {name}": (like, data), f"Polars {name}": (like, pl.from_arrow(data))}
        yield from lookups(
            n, forms | ({} if name == "decimals" else {f"pandas {name}": (like, pandas)})
        )
    odd = {"strided": np.repeat(numbers, 2)[::2], "big-endian": numbers.astype(">i8")}
    odd |= {"integers": numbers, "masked": np.ma.masked_array(numbers, gaps), "booleans": gaps}
    odd["in Fortran's order"] = numbers[: n // 2 * 2].reshape(2, -1).T
    yield from lookups(n, {f"NumPy {name}": ("NumPy integers", keys) for name, keys in odd.items()})


def objects(n, _):
    text, numbers = urls(n).to_pylist(), (ids(n) >> 22).tolist()
    moments = list(pd.to_datetime(numbers, unit="ms", utc=True))
    forms = {
        "list of str": text,
        "tuple of bytes": tuple(map(str.encode, text)),
        "dict of int": dict.fromkeys(numbers),
        "list of mixed types": [
            [t, i, None, i / 7][i % 4] for t, i in zip(text, numbers, strict=True)
        ],
        "list of Decimal": [Decimal(number).normalize() for number in numbers],
        "list of timedelta": [datetime.timedelta(milliseconds=number) for number in numbers],
        "list of pd.Timestamp": moments,
        "list of (pd.Timestamp, str)": list(zip(moments, text, strict=True)),
        "list of 1-tuples": list(zip(text, strict=True)),
        "pandas objects": pd.Series(text, dtype=object),
        "NumPy U array": np.array(text),
        "NumPy StringDType": np.array(text, "T"),
    }
    yield from lookups(n, {name: ("list of str", keys) for name, keys in forms.items()})
    spelled = bloomx.BlockedBloomFilter.from_keys(text, spelling=("trim", "lowercase", "normalize"))
    yield "list of str, spelled", "list of str", step(spelled.contains_many, text, **ONE)
    plain = bloomx.BlockedBloomFilter.from_keys(text)
    yield "iterator of str", "list of str", step(lambda: plain.contains_many(iter(text), **ONE))


def documents(n, _):
    """Texts of 100 words, against putting their n-grams into a filter."""
    docs, minhash, like = texts(n), similarity.MinHash(), "shingles into a filter"
    sets, signatures = [text.split() for text in docs], minhash.sign_texts(docs)
    grams = similarity.shingles(docs, ("word", 5), **ONE)
    f, index = BloomFilter.from_keys(grams), similarity.LSHIndex(minhash)
    index.update(signatures)
    vectors = np.random.default_rng(0).standard_normal((n, 100), np.float32)
    baskets = pa.table({"basket": np.arange(10 * n) // 10, "item": skewed(10 * n)})
    planes, speller = similarity.Hyperplanes(dimensions=100), apps.SpellChecker(words(n))
    scanner = apps.SignatureScanner([text.encode()[:16] for text in docs[:10_000]])
    seen, paragraphs = partial(similarity.SeenTexts, n), partial(similarity.SeenParagraphs, 100 * n)
    yield like, None, fresh(partial(BloomFilter, 100 * n), "update", grams, **ONE)
    for name, prepare in {
        "overlap": step(similarity.overlap, f, docs, **ONE),
        "MinHash.sign_texts": step(minhash.sign_texts, docs, **ONE),
        "MinHash.sign_sets": step(minhash.sign_sets, sets, **ONE),
        "FastMinHash.sign_texts": step(similarity.FastMinHash().sign_texts, docs, **ONE),
        "MinHash.estimated_jaccard": step(minhash.estimated_jaccard, signatures, signatures),
        "Hyperplanes.sign_texts": step(similarity.Hyperplanes().sign_texts, docs, **ONE),
        "Hyperplanes.sign_vectors": step(planes.sign_vectors, vectors, **ONE),
        "BitSampling.sign_vectors": step(
            similarity.BitSampling(dimensions=100).sign_vectors, vectors > 0, **ONE
        ),
        "LSHIndex.update": fresh(partial(similarity.LSHIndex, minhash), "update", signatures),
        "LSHIndex.query": step(index.query, signatures, **ONE),
        "LSHIndex.pairs": step(index.pairs, **ONE),
        "near_duplicates": step(similarity.near_duplicates, docs, **ONE),
        "similar_items": step(similarity.similar_items, baskets, **ONE),
        "SeenTexts.sift": fresh(seen, "sift", docs, **ONE),
        "SeenParagraphs.clean": fresh(paragraphs, "clean", docs, **ONE),
        "DocumentComparer.summarize": each(apps.DocumentComparer(200), "summarize", docs),
        "SpellChecker.check": each(speller, "check", docs),
        "SignatureScanner.scan": step(scanner.scan, "".join(docs).encode(), **ONE),
    }.items():
        yield name, like, prepare


def rings_interop_and_applications(n, folder):
    keys, text, like = asked(n), urls(n), f"{CLASSIC}.contains_many"
    f, nodes = filled(BloomFilter, ids(n)), ring.HashRing([f"node{i}" for i in range(100)])
    pq.write_table(
        pa.table({"id": ids(n)}),
        path := folder / "t.parquet",
        bloom_filter_options={"id": {"ndv": n}},
    )
    index, filters = interop.ParquetIndex.build(path, "id"), interop.ParquetFilters(path, "id")
    learned = apps.LearnedFilter(lambda keys: np.zeros(len(keys)), 1, f)
    guard, mails = apps.StoreGuard(f, dict.fromkeys), joined("U", skewed(n), "@example.org")
    addresses = joined("10.", keys % 251, ".", keys % 241, ".", keys % 239)
    yield like, None, step(f.contains_many, keys, **ONE)
    for name, call, items in [
        ("HashRing.owners", nodes.owners, keys),
        ("HashRing.replicas_many", partial(nodes.replicas_many, count=3), keys),
        ("ParquetFilters.contains_many", filters.contains_many, keys),
        ("ParquetFilters.row_groups", filters.row_groups, keys),
        ("ParquetIndex.files", index.files, keys),
        ("ParquetIndex.read", index.read, keys),
        ("ParquetIndex.build", partial(interop.ParquetIndex.build, path), "id"),
        ("StoreGuard.contains_many", guard.contains_many, keys),
        ("LearnedFilter.contains_many", learned.contains_many, keys),
        ("AddressList.contains_many", apps.AddressList(["10.7.0.0/16"]).contains_many, addresses),
        ("EmailList.contains_many", apps.EmailList(["u7@example.org"]).contains_many, mails),
        ("SpellChecker.contains_many", apps.SpellChecker(words(n)).contains_many, words(n)),
    ]:
        yield name, like, step(call, items, **ONE)
    yield (
        "HeavyFlows.update",
        like,
        fresh(partial(apps.HeavyFlows, n // 100), "update", text, **ONE),
    )
    yield "spark_xxhash64", like, step(interop.spark_xxhash64, keys)
    yield (
        "RedisFilter, text",
        like,
        step(filled(interop.RedisFilter, text).contains_many, text, **ONE),
    )
    yield "to and from bytes", None, step(lambda: bloomx.from_bytes(f.to_bytes()))
    for system, scheme, back in [
        ("spark", {"scheme": "spark_v2"}, interop.from_spark),
        (
            "guava",
            {"scheme": "guava", "key_type": "long"},
            partial(interop.from_guava, key_type="long"),
        ),
        ("redis", None, interop.from_redis),
    ]:
        theirs = (
            BloomFilter.from_keys(ids(n), **scheme)
            if scheme
            else filled(interop.RedisFilter, ids(n))
        )
        there = getattr(interop, f"to_{system}")
        yield f"contains_many, as {system}", like, step(theirs.contains_many, keys, **ONE)
        yield (
            f"to and from {system}",
            "to and from bytes",
            step(lambda *a: a[0](a[1](a[2])), back, there, theirs),
        )


def models(n, _):
    """Python that shows a protocol, against single calls on the filter that it rests on."""
    keys, like = urls(n).to_pylist(), "CountingBloomFilter.add"
    line = {node: {max(node - 1, 0), min(node + 1, 3)} - {node} for node in range(4)}
    client, routes = apps.SearchClient(bytes(32), 10), [range(4)] * n
    server, trace = apps.SearchServer(client.seal_many(words(n))), network.TracebackNetwork(line)
    caches, resources = network.CacheNetwork(line, str.encode, n), network.ResourceNetwork(line, n)
    yield like, None, each(partial(bloomx.CountingBloomFilter, n), "add", keys)
    yield "SearchClient.seal_many", like, step(client.seal_many, words(n))
    yield "SearchServer.search", like, step(server.search, client.trapdoor("tea"))
    yield (
        "AddressList.add",
        like,
        each(partial(apps.AddressList), "add", [f"10.0.{i >> 8}.{i & 255}" for i in range(n)]),
    )
    yield (
        "CacheNetwork.request",
        like,
        step(lambda: [caches.request(len(url) % 4, url) for url in keys]),
    )
    yield "ResourceNetwork.find", like, step(lambda: [resources.find(0, url) for url in keys])
    yield "LoopNetwork.send", like, each(network.LoopNetwork(line), "send", routes)
    yield (
        "TracebackNetwork.trace",
        like,
        step(lambda: [trace.trace(3, trace.send(route)) for route in routes]),
    )


# Each table's larger size. Python loops and whole texts get fewer items.
TABLES = dict.fromkeys([batches, storage, columns, engines, commands], 10_000_000)
TABLES |= {objects: 1_000_000, rings_interop_and_applications: 1_000_000}
TABLES |= {single_calls: 200_000, documents: 100_000, models: 10_000}
GAPS = []


@pytest.fixture(scope="module", autouse=True)
def _report(request):
    class Report:
        @pytest.hookimpl(trylast=True)
        def pytest_terminal_summary(self, terminalreporter):
            terminalreporter.section("Gaps, worst first")
            for gap, count, name, like, seconds in sorted(GAPS, reverse=True):
                line = f"{gap:8.1f}  {name} / {like}: {seconds * 1e6:,.1f} µs for {count:,}"
                terminalreporter.line(line)

    request.config.pluginmanager.register(Report())


@pytest.mark.filterwarnings("ignore::bloomx.CapacityWarning")
@pytest.mark.parametrize("size", ["ten", "many"])
@pytest.mark.parametrize("rows", TABLES, ids=lambda rows: rows.__name__)
def test_sweep(rows, size, tmp_path):
    count = 10 if size == "ten" else max(scaled(TABLES[rows]), 100)
    left = rows(count, tmp_path)
    while race := list(iter(partial(next, left, NEXT_RACE), NEXT_RACE)):
        best = timed(race)
        assert len(best) == len(race), "two rows have one name"
        for name, like, _ in race:
            if like not in (None, name):
                GAPS.append((best[name] / best[like], count, name, like, best[name]))
    shutil.rmtree(tmp_path)
