"""Streaming deduplication against Dolma, datasketch and rensa, on one thread, and boilerplate.

The text is Webster's dictionary of 1913, from Debian's dict-gcide. Dolma needs NumPy 1, so it has
an environment of its own, whose Python is $DOLMA_PYTHON:

    python -m venv dolma && dolma/bin/pip install --no-deps dolma==1.2.1

The race of languages needs the packages that corpora.py lists.
"""

import functools
import gzip
import json
import os
import random
import re
import resource
import string
import subprocess
import sys
import time
from pathlib import Path

import corpora
import numpy as np
import pytest
from exact import WORD
from scale import scaled

from bloomx import BloomFilter
from bloomx.similarity import SeenTexts, overlap, shingles

os.environ["RAYON_NUM_THREADS"] = "1"  # read by rensa's thread pool
DICTIONARY = Path("/usr/share/dictd/gcide.dict.dz")
# Its compiled deduper alone, which spares it the start-up of its command line.
DOLMA = """
import glob, importlib.util, sys, sysconfig
(path,) = glob.glob(sysconfig.get_path("platlib") + "/dolma/dolma.*.so")
spec = importlib.util.spec_from_file_location("dolma", path)
importlib.util.module_from_spec(spec).deduper_entrypoint(sys.argv[1])
"""
PEAK = """
import sys
from bloomx._cli import main
assert not main(sys.argv[1:])
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0], file=sys.stderr)
"""
ONE_THREAD = os.environ | {
    "BLOOMX_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "RUST_LOG": "off",
}


@functools.cache
def documents():
    """Texts of about 3 kB, and the rows of the tenth that are earlier ones with a word changed."""
    blocks = re.split(r"\n\s*\n", gzip.decompress(DICTIONARY.read_bytes()).decode("latin-1"))
    paragraphs = [" ".join(block.split()) for block in blocks[: scaled(len(blocks))]]
    chance, texts, copies = random.Random(0), [], []
    for start in range(0, len(paragraphs) - 20, 20):
        texts.append("\n".join(paragraphs[start : start + 20]))
        if chance.random() < 1 / 9:
            words = chance.choice(texts).split(" ")
            words[chance.randrange(len(words))] = "changed"
            copies.append(len(texts))
            texts.append(" ".join(words))
    return texts, copies


def enlarged(times):
    """More text of the same shape, by shifting the alphabet."""
    letters = string.ascii_lowercase
    for shift in range(times):
        table = str.maketrans(letters, letters[shift:] + letters[:shift])
        yield from (text.translate(table) for text in documents()[0])


def write_corpus(path, times):
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        for number, text in enumerate(enlarged(times)):
            print(json.dumps({"id": str(number), "text": text}), file=file)
    return path


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def command(notes, name, *arguments):
    def run():
        words = [sys.executable, "-c", PEAK, *map(str, arguments)]
        done = subprocess.run(
            words, env=ONE_THREAD, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
        )
        *said, peak = done.stderr.decode().splitlines()
        notes[name] = f"peak {int(peak) * 1024 / 1e6:.0f} MB; {said[-1]}"

    return lambda: run


@pytest.mark.skipif("DOLMA_PYTHON" not in os.environ, reason="set DOLMA_PYTHON")
def test_paragraphs_against_dolma(race, tmp_path):
    corpus, notes = write_corpus(tmp_path / "documents/corpus.jsonl", 3), {}
    ngrams = {"ngram_length": 13, "stride": 1, "overlap_threshold": 0.8}
    config = {
        "documents": [str(corpus)],
        "work_dir": {"input": str(tmp_path / "in"), "output": str(tmp_path / "out")},
        "dedupe": {
            "name": "repeats",
            "paragraphs": {"attribute_name": "spans", "by_ngram": ngrams},
            "skip_empty": True,
        },
        "bloom_filter": {
            "file": str(tmp_path / "filter"),
            "read_only": False,
            "size_in_bytes": 0,
            "estimated_doc_count": corpus.stat().st_size // 7,
            "desired_false_positive_rate": 0.01,
        },
        "processes": 1,
    }

    def dolma():
        for old in tmp_path / "filter", tmp_path / "attributes/repeats/corpus.jsonl":
            old.unlink(missing_ok=True)
        words = [os.environ["DOLMA_PYTHON"], "-c", DOLMA, json.dumps(config)]
        return functools.partial(subprocess.run, words, env=ONE_THREAD, check=True)

    ours = command(notes, "bloomx", "dedup", corpus, "--paragraphs")
    race(
        "Paragraphs of JSON Lines, in CPU time",
        {"bloomx": ours, "Dolma": dolma},
        items=corpus.stat().st_size,
        unit="byte",
        rounds=3,
        targets=[("bloomx", "Dolma", 10)],
        notes=notes,
        clock=children_cpu,
    )
    with (tmp_path / "attributes/repeats/corpus.jsonl").open() as marks:
        count = sum(len(json.loads(line)["attributes"]["spans"]) for line in marks)
    notes["Dolma"] = f"marked {count:,} paragraphs"


@pytest.mark.parametrize("way", ["--paragraphs", "--near=0.8"])
def test_ten_times_the_corpus(race, tmp_path, way):
    notes = {}
    small, large = (write_corpus(tmp_path / f"{times}.jsonl", times) for times in (2, 20))
    race(
        f"dedup {way} on {small.stat().st_size / 1e6:.0f} MB, and on ten times that",
        {path.name: command(notes, path.name, "dedup", path, way) for path in (small, large)},
        items=small.stat().st_size,
        unit="byte",
        rounds=3,
        targets=[(large.name, small.name, 1 / 12)],
        notes=notes,
        clock=children_cpu,
    )


def runs_of_five(text):
    w = text.encode().split()
    return map(b" ".join, zip(w, w[1:], w[2:], w[3:], w[4:], strict=False))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # that its filters are not saved
def test_seen_texts_against_datasketch_and_rensa(race):
    datasketch, rensa = pytest.importorskip("datasketch"), pytest.importorskip("rensa")
    (texts, copies), notes = documents(), {}

    def ours():
        return SeenTexts(len(texts)).add_many(texts, threads=1)

    def with_datasketch():
        index, new = datasketch.MinHashLSHBloom(0.8, 128, len(texts), 1e-6), []
        runs = ([*runs_of_five(text)] for text in texts)
        for sketch in datasketch.MinHash.generator(runs, num_perm=128):
            new.append(not index.query(sketch))
            index.insert(sketch)
        return np.array(new)

    def with_rensa():
        """Sketching in batches is slower, and so is CMinHashDeduplicator, which has no index."""
        index = rensa.RMinHashDeduplicator(0.8, 128, use_lsh=True)
        entries = ((str(row), runs_of_five(text)) for row, text in enumerate(texts))
        return np.array(index.add_pairs(entries))

    def noting(name, call):
        def run():
            dropped = ~call()
            found, others = dropped[copies].mean(), dropped.sum() - dropped[copies].sum()
            notes[name] = f"drops {found:.1%} of the copies, and {others} other texts"

        return lambda: run

    calls = {
        "SeenTexts": ours,
        "MinHashLSHBloom": with_datasketch,
        "RMinHashDeduplicator": with_rensa,
    }
    race(
        "Near-duplicates in one pass",
        {name: noting(name, call) for name, call in calls.items()},
        items=len(texts),
        unit="text",
        rounds=3,
        targets=[("SeenTexts", "MinHashLSHBloom", 30), ("SeenTexts", "RMinHashDeduplicator", 2)],
        notes=notes,
    )


def test_seen_texts_under_boilerplate(race):
    """Any two texts are 60% alike, so they often share a band, yet none should be dropped."""
    shared, notes = " ".join(f"shared{n}" for n in range(154)), {}
    texts = [
        " ".join([shared, *map(str, range(50 * row, 50 * row + 50))])
        for row in range(10**5, 10**5 + scaled(200_000))
    ]

    def entrant(name, some):
        def run():
            kept = SeenTexts(len(some)).add_many(some, threads=1)
            notes[name] = f"drops {1 - kept.mean():.2%}"

        return lambda: run

    parts = {f"{len(some):,} texts": some for some in (texts[: len(texts) // 10], texts)}
    small, large = parts
    race(
        "SeenTexts on texts that share 154 words of 204, and on ten times as many",
        {name: entrant(name, some) for name, some in parts.items()},
        items=len(parts[small]),
        unit="text",
        rounds=3,
        targets=[(large, small, 1 / 12)],
        notes=notes,
    )


def test_languages(race):
    size, entrants, notes = scaled(6_000_000), {}, {}

    def entrant(call, encoded):
        # New strings each round, as an old one may have cached its UTF-8.
        return lambda: functools.partial(call, [*map(bytes.decode, encoded)], threads=1)

    def seen_texts(texts, threads):
        return SeenTexts(len(texts)).add_many(texts, threads=threads)

    for language in corpora.LANGUAGES:
        encoded = [text.encode() for text in corpora.pages(language)]
        random.Random(0).shuffle(encoded)
        encoded = encoded[: np.searchsorted(np.cumsum([*map(len, encoded)]), size) + 1]
        tests = BloomFilter.from_keys(shingles(map(bytes.decode, encoded[::20])), error_rate=1e-9)
        calls = {"SeenTexts": seen_texts, "overlap": functools.partial(overlap, tests)}
        entrants |= {f"{name}, {language}": entrant(call, encoded) for name, call in calls.items()}
        beyond = np.mean(np.frombuffer(b"".join(encoded), np.uint8) > 127)
        notes[f"SeenTexts, {language}"] = f"{beyond:.0%} of the bytes are not ASCII"
    race(f"Languages, {size / 1e6:g} MB of each", entrants, items=size, unit="byte", notes=notes)


def test_the_curve_of_drops():
    """Pairs of real texts of known similarity: the second lacks the end of the first."""
    texts, rows = [WORD.findall(text) for text in enlarged(1)], []
    copies = set(documents()[1])
    texts = [words[:204] for row, words in enumerate(texts) if row not in copies and words[204:]]
    for percent in 60, 70, 75, 80, 85, 90, 95:
        seen = SeenTexts(2 * len(texts))
        seen.add_many(map(" ".join, texts))
        dropped = seen.contains_many(" ".join(words[: 4 + 2 * percent]) for words in texts)
        rows.append(f"{percent / 100}: {dropped.mean():.2%} ({seen.recall_at(percent / 100):.2%})")
        assert dropped.mean() == pytest.approx(seen.recall_at(percent / 100), abs=0.03)
    print(f"\nDropped, of {len(texts):,} pairs (predicted)", *rows, sep="\n")


def test_boilerplate(race, tmp_path):
    words, notes = documents()[0][9].split() * 2, {}
    shared, chance = " ".join(f"{word}{n}" for n, word in enumerate(words[:170])), random.Random(0)
    lines = {
        "20,000 variants": (f"{shared} {n}" for n in range(scaled(20_000))),
        **{
            f"{count:,} texts, 85% alike": (
                " ".join([shared, *map(str, chance.choices(range(10**6), k=30))])
                for _ in range(scaled(count))
            )
            for count in (6000, 60_000)
        },
    }
    for name, texts in lines.items():
        (tmp_path / name).write_text("\n".join(texts))
    entrants = {
        name: command(notes, name, "near-dups", tmp_path / name, "--print", "keep")
        for name in lines
    }
    race(
        "near-dups on boilerplate",
        entrants,
        items=1,
        unit="run",
        notes=notes,
        clock=time.perf_counter,
    )
