"""Near-duplicate search and MinHash signatures beside rensa and datasketch, on one thread."""

import ctypes
import functools
import multiprocessing
import os
import re
from pathlib import Path

import numpy as np
import pytest
from scale import SCALE

from bloomx.similarity import FastMinHash, LSHIndex, MinHash, near_duplicates

os.environ["RAYON_NUM_THREADS"] = "1"  # read by rensa's thread pool
datasketch, rensa = pytest.importorskip("datasketch"), pytest.importorskip("rensa")
sparse = pytest.importorskip("scipy.sparse")  # comes with datasketch
csgraph = pytest.importorskip("scipy.sparse.csgraph")

DOCUMENTS, WORDS = int(100_000 * SCALE), 200
THRESHOLD, NUM_HASHES = 0.8, 128


def shingles(text):
    """The fastest plain Python that we know for runs of five words."""
    w = text.split()
    return list(map(" ".join, zip(w, w[1:], w[2:], w[3:], w[4:], strict=False))) or [" ".join(w)]


def with_bloomx(texts):
    found = near_duplicates(texts, THRESHOLD, threads=1)
    return found.pairs, found.labels


def with_rensa(texts):
    """Candidates are checked by their estimates, which is all that rensa offers."""
    sketches = []
    for start in range(0, len(texts), 100):  # while the shingles are still in cache
        some = [shingles(text) for text in texts[start : start + 100]]
        sketches += rensa.RMinHash.from_token_sets(some, NUM_HASHES, 1)
    index = rensa.RMinHashLSH(THRESHOLD, NUM_HASHES, 16)
    index.insert_many(sketches)
    return clustered(sketches, index.query_all(sketches))


def with_datasketch(texts):
    encoded = ([shingle.encode() for shingle in shingles(text)] for text in texts)
    sketches = list(datasketch.MinHash.generator(encoded, num_perm=NUM_HASHES))
    index = datasketch.MinHashLSH(THRESHOLD, NUM_HASHES)
    for row, sketch in enumerate(sketches):
        index.insert(row, sketch, check_duplication=False)
    return clustered(sketches, map(index.query, sketches))


def clustered(sketches, candidates):
    pairs = [
        (low, high)
        for high, rows in enumerate(candidates)
        for low in rows
        if low < high and sketches[low].jaccard(sketches[high]) >= THRESHOLD
    ]
    pairs = np.array(pairs, np.int64).reshape(-1, 2)
    graph = sparse.coo_array((np.ones(len(pairs)), pairs.T), (len(sketches),) * 2)
    return pairs, csgraph.connected_components(graph, directed=False)[1]


PIPELINES = {
    "bloomx near_duplicates": with_bloomx,
    "rensa, Python shingling": with_rensa,
    "datasketch, Python shingling": with_datasketch,
}


@functools.cache
def generated(count):
    """Texts and the groups of rows that stem from one. A tenth are copies with 0 to 6 new words."""
    rng = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    vocabulary = ["".join(rng.choice(letters, size)) for size in rng.integers(2, 11, 30_000)]
    rows = rng.integers(0, len(vocabulary), (count, WORDS), np.int32)
    order, groups = rng.permutation(count).tolist(), {}
    for copy in order[: count // 10]:
        source, edits = order[rng.integers(count // 10, count)], rng.integers(0, 7)
        rows[copy] = rows[source]
        rows[copy, rng.integers(0, WORDS, edits)] = rng.integers(0, len(vocabulary), edits)
        groups.setdefault(source, [source]).append(copy)
    texts = [" ".join(map(vocabulary.__getitem__, row.tolist())) for row in rows]
    return texts, [sorted(group) for group in groups.values()]


def exact_truth(texts, groups):
    """The first row with each row's shingles, and all true pairs among those within the groups."""
    originals, pairs = np.arange(len(texts)), set()
    for group in groups:
        firsts = {}
        for row in group:
            originals[row] = firsts.setdefault(frozenset(shingles(texts[row])), row)
        for a, low in firsts.items():
            for b, high in firsts.items():
                if low < high and min(len(a), len(b)) / max(len(a), len(b)) >= THRESHOLD:
                    shared = len(a & b)
                    if shared / (len(a) + len(b) - shared) >= THRESHOLD:
                        pairs.add((low, high))
    pairs |= {(int(first), row) for row, first in enumerate(originals) if first != row}
    return originals, pairs


def recall_and_precision(pairs, originals, truth):
    """Each copy counts as one pair, so that a large group of copies cannot outweigh the rest."""
    found = set()
    for pair, (low, high) in zip(pairs.tolist(), np.sort(originals[pairs]).tolist(), strict=True):
        found.add((low, max(pair) if low == high else high))
    return len(found & truth) / len(truth), len(found & truth) / len(found)


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def run_apart(pipeline, texts):
    """The pairs, and the peak memory beyond the input, from a forked process."""

    def measure():
        ctypes.CDLL(None).malloc_trim(0)  # or memory that the parent freed would be used unseen
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = resident_bytes("VmRSS")
        pairs, _ = pipeline(texts)
        peak = resident_bytes("VmHWM") - before
        results.put((pairs, peak))

    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=measure)
    child.start()
    outcome = results.get(timeout=900)
    child.join()
    return outcome


def race_to_clusters(race, title, texts, groups):
    originals, truth = exact_truth(texts, groups)
    quality, notes = {}, {}

    def assess(name):
        pairs, peak = run_apart(PIPELINES[name], texts)
        quality[name] = recall, precision = recall_and_precision(pairs, originals, truth)
        notes[name] = f"recall {recall:.4f}, precision {precision:.4f}, peak {peak / 1e6:,.0f} MB"

    ours, rival, slow = PIPELINES
    assess(ours)
    assess(rival)
    race(
        f"Text to clusters: {title}, {len(truth):,} true pairs",
        {
            ours: lambda: lambda: with_bloomx(texts),
            rival: lambda: lambda: with_rensa(texts),
            slow: lambda: lambda: assess(slow),  # too slow to run twice; the fork hardly counts
        },
        items=len(texts),
        unit="document",
        rounds=3,
        targets=[(ours, rival, 10)],
        once=[slow],
        notes=notes,
    )
    assert quality[ours][0] >= 0.99 and quality[ours][1] == 1


def test_real_text_to_clusters(race):
    paths = sorted(Path("/usr/share/doc").glob("*/copyright"))
    texts = [path.read_text("utf-8", "replace") for path in paths if path.is_file()]
    texts = [text for text in texts[: max(int(len(texts) * SCALE), 200)] if text.strip()]
    if len(texts) < 100:
        pytest.skip("too few copyright files under /usr/share/doc")
    title = f"{len(texts):,} copyright files ({sum(map(len, texts)) / 1e6:.0f} MB)"
    race_to_clusters(race, title, texts, [range(len(texts))])


def test_generated_text_to_clusters(race):
    race_to_clusters(race, f"{DOCUMENTS:,} documents of {WORDS} words", *generated(DOCUMENTS))


def rensa_entrants(token_lists, num_hashes):
    """Its "rho" sketches sample the tokens, so they are no signatures of the sets."""

    def entrant(name):
        call = functools.partial(getattr(rensa.RMinHash, name), token_lists, num_hashes, 1)
        return lambda: call

    names = "digest_matrix_from_token_sets", "from_token_sets"
    return {f"rensa {name}": entrant(name) for name in names}


def signing(family, sets):
    return lambda: lambda: family.sign_sets(sets, threads=1)


def test_signatures_from_token_lists(race):
    token_lists = [shingles(text) for text in generated(DOCUMENTS)[0][: DOCUMENTS // 10]]

    def datasketch_bulk():
        encoded = [[token.encode() for token in tokens] for tokens in token_lists]
        return lambda: datasketch.MinHash.bulk(encoded, num_perm=NUM_HASHES)

    rivals = rensa_entrants(token_lists, NUM_HASHES)
    race(
        f"Signatures of {NUM_HASHES} hashes from {len(token_lists):,} lists of {WORDS - 4} tokens",
        {
            "bloomx sign_sets": signing(MinHash(NUM_HASHES), token_lists),
            "bloomx FastMinHash": signing(FastMinHash(NUM_HASHES), token_lists),
            **rivals,
            "datasketch bulk": datasketch_bulk,
        },
        items=len(token_lists),
        unit="list",
        targets=[(ours, tuple(rivals), 1) for ours in ("bloomx sign_sets", "bloomx FastMinHash")],
        once=["datasketch bulk"],
    )


@pytest.mark.parametrize("num_hashes", [128, 512])
@pytest.mark.parametrize("size", [2000, 20_000])
@pytest.mark.parametrize("tokens", ["words", "shingles"])
def test_signatures_of_large_sets(race, tokens, size, num_hashes):
    texts, step = generated(DOCUMENTS)[0][: max(DOCUMENTS // 20, 100)], size // WORDS
    cut = str.split if tokens == "words" else shingles
    token_lists = [cut(" ".join(texts[at : at + step])) for at in range(0, len(texts), step)]
    rivals = rensa_entrants(token_lists, num_hashes)
    race(
        f"Large sets: {num_hashes} hashes from lists of {size:,} {tokens}",
        {
            "bloomx FastMinHash": signing(FastMinHash(num_hashes), token_lists),
            "bloomx MinHash": signing(MinHash(num_hashes), token_lists),
            **rivals,
        },
        items=sum(map(len, token_lists)),
        unit="token",
        targets=[("bloomx FastMinHash", tuple(rivals), 2)],
    )


def test_index(race):
    signatures = MinHash(NUM_HASHES).sign_texts(generated(DOCUMENTS)[0])

    def build():
        index = LSHIndex(signatures.family, THRESHOLD)
        index.update(signatures)
        return index

    index = build()
    growth = index.nbytes / signatures.matrix.nbytes
    race(
        f"An LSH index of {DOCUMENTS:,} signatures",
        {
            "bloomx update": lambda: build,
            "bloomx query": lambda: lambda: index.query(signatures, threads=1),
            "bloomx pairs": lambda: lambda: index.pairs(threads=1),
        },
        items=DOCUMENTS,
        unit="signature",
        notes={"bloomx update": f"{growth:.2f} times the size of its signatures"},
    )
    assert growth < 2


def test_ten_times_the_documents(race):
    few, many = generated(DOCUMENTS // 10)[0], generated(DOCUMENTS)[0]
    large, small = f"bloomx, {len(many):,} documents", f"bloomx, {len(few):,} documents ten times"
    race(
        "Ten times the documents",
        {
            large: lambda: lambda: with_bloomx(many),
            small: lambda: lambda: [with_bloomx(few) for _ in range(10)],
        },
        items=len(many),
        unit="document",
        targets=[(large, small, 10 / 12)],
    )
