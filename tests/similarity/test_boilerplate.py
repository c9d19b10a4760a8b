"""Texts that share most of their words, so that nearly all pairs are candidates."""

import random
import sys

import networkx
import numpy as np
import pytest

from bloomx.similarity import _search, near_duplicates

from support import similarity as reference
from support.children import run_python

WORDS = ("word", 1)


def crawl(seed, count):
    """A few templates, each with up to 24 other words, of which some recur."""
    chance = random.Random(seed)
    return [
        " ".join(
            [f"t{site}w{n}" for n in range(chance.randrange(2), 40)]
            + [str(chance.randrange(chance.choice([30, 10**9]))) for _ in range(own)]
        )
        for site, own in ((chance.randrange(2), chance.randrange(25)) for _ in range(count))
    ]


@pytest.mark.parametrize(("count", "counts_lone_words"), [(12, False), (300, True)])
@pytest.mark.parametrize("threshold", [0.6, 0.8, 0.9])
@pytest.mark.parametrize("seed", range(3))
def test_every_way_agrees_with_brute_force(seed, threshold, count, counts_lone_words, monkeypatch):
    texts, counted, count_lone = crawl(seed, count), [], _search.lone_counts
    monkeypatch.setattr(
        _search, "lone_counts", lambda *sets: counted.append(1) or count_lone(*sets)
    )
    truth = reference.exact_pairs([reference.shingles(text, WORDS) for text in texts], threshold)
    graph = networkx.empty_graph(count)
    graph.add_edges_from(truth)
    leaders = {"components": [0] * count, "representative": []}
    for rows in networkx.connected_components(graph):
        for row in rows:
            leaders["components"][row] = min(rows)
    for row in range(count):
        chosen = leaders["representative"]
        chosen.append(min((n for n in graph[row] if n < row and chosen[n] == n), default=row))

    for clustering, expected in leaders.items():
        options = {"shingle": WORDS, "recall": 1 - 1e-9, "clustering": clustering}
        listed = near_duplicates(texts, threshold, **options)
        bare = near_duplicates(iter(texts), threshold, pairs=False, threads=1, **options)
        assert bare.labels.tolist() == np.unique(expected, return_inverse=True)[1].tolist()
        assert (bare.labels == listed.labels).all() and (bare.keep == listed.keep).all()
        assert bare.pairs.shape == (0, 2) and bare.scores.shape == (0,)
        copies = {high for (_, high), score in truth.items() if score == 1}
        distinct = {pair: s for pair, s in truth.items() if copies.isdisjoint(pair)}
        assert distinct.items() <= reference.as_dict(listed).items() <= truth.items()
    assert counted or not counts_lone_words


@pytest.mark.parametrize("clustering", ["components", "representative"])
def test_missed_pairs_are_missed_alike(clustering):
    texts = crawl(0, 1500)
    found = near_duplicates(texts, shingle=WORDS, recall=0.3, clustering=clustering, pairs=False)
    pairs = near_duplicates(texts, shingle=WORDS, recall=0.3).pairs.tolist()
    leaders = list(range(len(texts)))
    if clustering == "representative":
        firsts = {}
        originals = [firsts.setdefault(frozenset(text.split()), n) for n, text in enumerate(texts)]
        for low, high in pairs:
            if leaders[low] == low and leaders[high] == high:
                leaders[high] = low
        leaders = [leaders[row] for row in originals]
    else:
        for rows in networkx.connected_components(networkx.Graph(pairs)):
            for row in rows:
                leaders[row] = min(rows)
    assert found.labels.tolist() == np.unique(leaders, return_inverse=True)[1].tolist()
    assert "pairs" not in repr(found)


@pytest.mark.unsanitized
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("count", "own", "shown", "lines"), [(20_000, 1, "keep", 1), (6000, 30, "pairs", 0)]
)
def test_the_command_needs_little_memory(count, own, shown, lines, tmp_path):
    shared = " ".join(f"w{n}" for n in range(170))
    texts = (" ".join([shared, *map(str, range(own * n, own * n + own))]) for n in range(count))
    (tmp_path / "crawl").write_text("\n".join(texts))
    code = """
        from bloomx._cli import main
        assert not main(["near-dups", *sys.argv[1:]])
        print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
    """
    *printed, peak = run_python(code, tmp_path / "crawl", "--print", shown).splitlines()
    assert len(printed) == lines and 1024 * int(peak) < 300e6
