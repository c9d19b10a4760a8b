import math
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import bloomx
from bloomx.apps import HeavyFlows


def zipf_packets(count, num_flows, seed=0):
    shares = 1 / np.arange(1, num_flows + 1)
    return np.random.default_rng(seed).choice(num_flows, count, p=shares / shares.sum())


def assert_none_missed(report, truth, threshold):
    assert {flow for flow, weight in truth.items() if weight > threshold} <= set(report)
    assert all(weight >= truth[flow] and weight > threshold for flow, weight in report.items())
    assert list(report.values()) == sorted(report.values(), reverse=True)


@pytest.mark.parametrize(("conservative", "flagged"), [(False, 880), (True, 117)])
def test_the_figure_for_2000_counters_and_zipf_traffic(conservative, flagged, monkeypatch):
    # The figure judges every flow at the end. In smaller pieces, fewer are flagged by mistake.
    monkeypatch.setattr("bloomx._keys.pieces.PIECE_KEYS", 100_000)
    counts = []
    for seed in range(5):
        packets = zipf_packets(100_000, 10_000, seed)
        truth = Counter(packets.tolist())
        # Four rows of 500 counters.
        flows = HeavyFlows(100, math.e / 499.5, 0.02, seed=seed, conservative=conservative)
        flows.update(packets)
        assert 90 < sum(weight > 100 for weight in truth.values()) < 115
        assert_none_missed(flows.report(), truth, 100)
        counts.append(len(flows.report()))
    assert np.mean(counts) == pytest.approx(flagged, rel=0.1)


def test_weighted_rows_of_a_table():
    ids = zipf_packets(80_000, 5000)
    table = pd.DataFrame(
        {
            "source": [f"192.0.2.{n % 256}" for n in ids],
            "destination": [f"198.51.100.{n // 256}" for n in ids],
            "size": np.random.default_rng(1).integers(40, 1500, len(ids)),
        }
    )
    truth = table.groupby(["source", "destination"])["size"].sum().to_dict()
    flows = HeavyFlows(200_000)
    flows.update(table[["source", "destination"]], table["size"])
    assert_none_missed(flows.report(), truth, 200_000)
    assert flows.total == table["size"].sum()
    assert min(truth[flow] for flow in flows.report()) > 200_000 - 1e-4 * flows.total


def test_single_packets_are_flagged_as_they_cross():
    flows, truth = HeavyFlows(30), Counter()
    for flow in zipf_packets(2000, 100).tolist():
        truth[flow] += 3
        assert flows.add(flow, 3) == (truth[flow] > 30)
    assert flows.report() == {flow: weight for flow, weight in truth.items() if weight > 30}


def test_every_form_of_batch(form):
    flows = HeavyFlows(56)
    flows.update(form(["a", "b", "c"] * 6), range(18))
    assert flows.report() == {"c": 57}


def test_equal_keys_are_one_flow():
    flows = HeavyFlows(0)
    for key in ("a", b"a", float("nan"), None):
        flows.update([key])
    assert flows.report() == {b"a": 2, None: 2}


def test_weights_beyond_32_bits():
    flows = HeavyFlows(2**40)
    flows.update(["a", "a", "b"], [2**40, 1, 2**40])
    assert flows.report() == {"a": 2**40 + 1}


def test_a_failed_batch_reports_its_prefix(small_pieces):
    flows = HeavyFlows(8)
    with pytest.raises(TypeError) as caught:
        flows.update([*["a"] * 9, object(), "a"])
    assert (caught.value.index, flows.report()) == (9, {"a": 9})

    def broken():
        yield from ["b"] * 10
        raise OSError

    with pytest.raises(OSError):
        flows.update(broken())
    assert flows.report() == {"b": 10, "a": 9}


def test_bad_weights():
    flows = HeavyFlows(1)
    for packets, weights in [([1, 2], [1]), ([1], [1, 2]), (iter([1, 2]), [1]), ([1], [-1])]:
        with pytest.raises(ValueError, match="weight"):
            flows.update(packets, weights)
    assert flows.total == 0


def test_a_swamped_sketch_warns_once_in_an_interval():
    flows = HeavyFlows(10, epsilon=0.1)
    for _ in range(2):
        with pytest.warns(bloomx.CapacityWarning, match="epsilon"):
            flows.update(range(5000))
        flows.update(range(5000))
        flows.reset()


def test_no_packet_falls_between_intervals():
    flows = HeavyFlows(0)

    def count_and_reset(_):
        flows.update(["a"] * 100)
        return flows.reset().get("a", 0)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(count_and_reset, range(40))) == 4000


def test_a_pickle_goes_on_counting():
    flows = HeavyFlows(2)
    flows.update(["a", "a", "a", "b", "b"])
    copy = pickle.loads(pickle.dumps(flows))
    assert copy.add("b")
    assert (copy.report(), flows.report()) == ({"a": 3, "b": 3}, {"a": 3})


def test_endless_weights_are_read_only_as_far_as_the_flows(small_pieces):
    flows, weights = HeavyFlows(0), iter(range(10**6))
    with pytest.raises(ValueError, match="more weights than the 20 flows") as caught:
        flows.update(iter("a" * 20), weights)
    assert (caught.value.index, flows.report(), next(weights)) == (20, {"a": 190}, 21)


def test_streams_of_flows_and_weights_keep_in_step(small_pieces):
    flows = HeavyFlows(0)
    flows.update(iter("ab" * 10), iter(range(20)))
    assert flows.reset() == {"b": 100, "a": 90}
    with pytest.raises(ValueError, match="weight 9 is -1") as caught:
        flows.update(iter("a" * 10), iter([1] * 9 + [-1]))
    assert flows.total == caught.value.index == 7
