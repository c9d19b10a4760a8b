import math

import networkx as nx
import numpy as np
import pytest

import bloomx
from bloomx.apps.network import CacheNetwork, SummaryCache


def urls(numbers):
    return [f"https://example.org/page/{number}" for number in numbers]


def store_all(cache, numbers):
    for url in urls(numbers):
        cache.store(url, url.encode())


def browse(publish_interval, requests=1200):
    """Zipf traffic at five proxies. Returns the network, and the outcomes as seen from outside."""
    fetched, rng = [], np.random.default_rng(1)
    network = CacheNetwork(
        nx.complete_graph(5),
        lambda url: fetched.append(url) or url.encode(),
        capacity=80,
        publish_interval=publish_interval,
    )
    seen = dict.fromkeys(["local_hits", "origin_fetches", "false_hits", "stale_misses"], 0)
    for node, url in zip(
        rng.integers(5, size=requests), urls(rng.zipf(1.1, requests)), strict=True
    ):
        holders = {name for name, cache in network.nodes.items() if url in cache}
        asked = network.nodes[node].candidates(url)
        fetched.clear()
        assert network.request(node, url) == url.encode()
        seen["origin_fetches"] += len(fetched)
        seen["stale_misses"] += bool(fetched and holders)
        if node in holders:
            seen["local_hits"] += 1
        else:
            seen["false_hits"] += [*(peer in holders for peer in asked), True].index(True)
    return network, seen


def test_the_counts_are_what_happened_and_staleness_is_the_price_of_fewer_messages():
    stats = {}
    for interval in (1, 10, 60):
        network, seen = browse(interval)
        stats[interval] = counted = network.stats
        assert {name: getattr(counted, name) for name in seen} == seen
        assert counted.local_hits + counted.neighbour_hits + counted.origin_fetches == 1200
        assert {len(cache) for cache in network.nodes.values()} == {80}
    assert 0 == stats[1].stale_misses < stats[10].stale_misses < stats[60].stale_misses
    assert stats[1].false_hits < stats[60].false_hits
    assert stats[1].message_bytes > stats[10].message_bytes > stats[60].message_bytes


def test_with_fresh_summaries_false_hits_are_peers_times_the_error_rate():
    network = CacheNetwork(nx.star_graph(8), str.encode, 1000, 0.02, publish_interval=1000)
    for peer in range(1, 9):
        for url in urls(range(peer * 1000, peer * 1000 + 1000)):
            network.request(peer, url)
    for url in urls(range(-5000, 0)):
        network.request(0, url)
    expected = 5000 * 8 * 0.02
    assert abs(network.stats.false_hits - expected) < 4 * math.sqrt(expected)


def test_changes_keep_a_peer_equal_to_a_filter_of_what_is_cached():
    cache, peer = SummaryCache(500, 0.05), SummaryCache(1)
    store_all(cache, range(500))
    whole = cache.publish()
    assert peer.receive("c", whole)
    for end in range(505, 700, 5):
        store_all(cache, range(end - 5, end))
        message = cache.publish()
        assert len(message) < len(whole) / 2
        assert peer.receive("c", message) and peer.receive("c", message)  # repeats are harmless
    reference = bloomx.BloomFilter.from_keys(urls(range(end - 500, end)), 0.05)
    asked = urls(range(3000))
    assert [bool(peer.candidates(url)) for url in asked] == reference.contains_many(asked).tolist()


def test_many_changes_go_as_a_whole_summary():
    cache = SummaryCache(500)
    cache.publish()
    store_all(cache, range(500))
    assert cache.publish() == cache.summary()


def test_a_missed_or_late_message_is_noticed_and_a_summary_mends_it():
    cache, peer, messages = SummaryCache(500, 1e-6), SummaryCache(1), []
    for number in range(4):
        store_all(cache, [number])
        messages.append(cache.publish())

    def known():
        return [bool(peer.candidates(url)) for url in urls(range(4))]

    assert [peer.receive("c", messages[n]) for n in (0, 2)] == [True, False]
    assert known() == [True, False, False, False]
    assert peer.receive("c", cache.summary())
    assert not peer.receive("c", messages[1])
    assert known() == [True] * 4
    peer.forget("c")
    assert known() == [False] * 4


def test_the_network_mends_a_peer_that_lost_its_summary():
    network = CacheNetwork(nx.path_graph(2), str.encode, 500, publish_interval=1)
    network.request(0, "/a")
    network.nodes[1].forget(0)
    network.request(0, "/b")
    assert network.nodes[1].candidates("/a") == [0]


def test_damaged_messages_change_nothing():
    cache, peer = SummaryCache(100), SummaryCache(1)
    whole = cache.publish()
    cache.store("/a", b"A")
    changes = cache.publish()
    for message in (whole, changes):
        for at in range(len(message)):
            assert peer.receive("c", whole)
            damaged = message[:at] + bytes([message[at] ^ 0x10]) + message[at + 1 :]
            try:
                applied = peer.receive("c", damaged)
            except bloomx.FormatError:
                applied = False
            assert not applied and not peer.candidates("/a")
    with pytest.raises(bloomx.FormatError, match="CountingBloomFilter"):
        peer.receive("c", whole[:1] + bloomx.CountingBloomFilter(10).to_bytes())


def test_the_least_recently_used_document_goes_and_a_repeat_is_stored_once():
    cache, peer = SummaryCache(2, 1e-6), SummaryCache(1)
    for url in ["/a", "/b", "/b", "/a", "/c"]:
        cache.store(url, b"")
    peer.receive("c", cache.publish())
    assert [cache.get(url) for url in ("/a", "/b", "/c")] == [b"", None, b""]
    assert [peer.candidates(url) for url in ("/a", "/b", "/c")] == [["c"], [], ["c"]]


def test_bad_input_is_refused():
    with pytest.raises(TypeError, match="URL"):
        SummaryCache(1).store(17, b"")
    with pytest.raises(TypeError, match="document"):
        SummaryCache(1).store("/a", None)
    with pytest.raises(TypeError, match="message"):
        SummaryCache(1).receive("c", "text")
    with pytest.raises(ValueError, match="publish_interval"):
        SummaryCache(1, publish_interval=0)
    with pytest.raises(TypeError, match="origin"):
        CacheNetwork(nx.path_graph(2), 100, 0.01)
