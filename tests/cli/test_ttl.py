"""dedup --ttl."""

import json
import random
from pathlib import Path

import pytest

import bloomx
from bloomx._cli.dedup.keys import ByKey
from bloomx._filters.expiring import base

from support.clock import Clock
from support.command import run

STATE = ("dedup", "-q", "--state", "s.bloomx", "--capacity", "1000")


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """For new filters, and for loaded ones."""
    clock = Clock()
    monkeypatch.setattr(base, "_DEFAULT_CLOCK", clock)
    for kind in bloomx.ExpiringBloomFilter, bloomx.ExpiringHashSetFilter:
        monkeypatch.setitem(kind.__init__.__kwdefaults__, "clock", clock)
    return clock


def test_a_state_forgets_between_runs_and_a_repeat_refreshes(clock):
    assert run(*STATE, "--ttl", "24h", stdin=b"a\nb\na\n").lines == ["a", "b"]
    clock.now += 24 * 3600
    assert run(*STATE, "--ttl", "1d", stdin=b"a\n") == (0, b"", "")
    clock.now += 5 * 3600
    assert run(*STATE, stdin=b"a\nb\n").lines == ["b"]
    assert json.loads(run("info", "--json", "s.bloomx").out)["ttl"] == 86400
    assert ["ttl", "1d"] in [line.split() for line in run("info", "s.bloomx").lines]


def test_without_a_state_keys_expire_during_the_run(clock, monkeypatch):
    def add_and_wait(*arguments, add=ByKey._add):
        is_new = add(*arguments)
        clock.now += next(waits)
        return is_new

    waits = iter([60, 72, 0])
    monkeypatch.setattr(ByKey, "_add", add_and_wait)
    Path("in").write_text("a\na\n")
    result = run("dedup", "--ttl", "1m", "in", "in", "in")
    assert result.lines == ["a", "a"]
    assert "kept 2 of 6 rows" in result.err


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("90s", 90), ("1.5h", 5400), ("1h30m", 5400), ("1h 30m", 5400), ("24H", 86400),
     ("24 h", 86400), ("2w", 1209600), ("250ms", 0.25)],
)  # fmt: skip
def test_spans(text, seconds):
    assert run(*STATE, "--ttl", text).code == 0
    assert bloomx.load("s.bloomx").ttl == seconds


def test_what_is_no_span_is_refused():
    for text in ("", "h", "0", "-1h", "1M", "1h30", "1y", "nan", "1e3", "1,5h", "9" * 40, "1 1"):
        assert "ttl" in run("dedup", "--ttl", text).error
    chance = random.Random(0)
    for _ in range(300):
        text = "".join(chance.choices("0159.msShdw -٣\n", k=chance.randrange(7)))
        result = run("dedup", "-q", "--capacity", "1", "--ttl", text)
        assert result.code == 0 or "ttl" in result.error


def test_a_state_keeps_its_ttl():
    run(*STATE, stdin=b"a\n")
    assert "made without --ttl" in run(*STATE, "--ttl", "1h").error
    Path("s.bloomx").unlink()
    run(*STATE, "--ttl", "90m", stdin=b"a\n")
    assert "ttl of 90m" in run(*STATE, "--ttl", "1h").error


def numbered(start, count):
    return b"".join(b"%d\n" % number for number in range(start, start + count))


def test_a_state_grows_with_daily_bursts_and_shrinks_after_them(clock):
    for day in range(3):
        rows = numbered(90_000 * day, 90_000)
        assert run(*STATE, "--ttl", "24h", "--capacity", "100k", stdin=rows) == (0, rows, "")
        clock.now += 23 * 3600
        assert run(*STATE, stdin=rows) == (0, b"", "")
    assert Path("s.bloomx").stat().st_size > 2_000_000
    clock.now += 48 * 3600
    assert run(*STATE).code == 0
    assert Path("s.bloomx").stat().st_size < 5000


def test_a_fixed_state_goes_on_to_grow_and_forgets_no_key(clock):
    flags = "--kind", "expiring", "--ttl", "1h", "--error-rate", "1e-9"
    assert run("build", "-o", "s.bloomx", *flags, stdin=numbered(0, 500)).code == 0
    assert run(*STATE, stdin=numbered(0, 20_000)) == (0, numbered(500, 19_500), "")
    assert run(*STATE, stdin=numbered(0, 20_000)) == (0, b"", "")
    clock.now += 2 * 3600
    assert run(*STATE, stdin=numbered(0, 9)) == (0, numbered(0, 9), "")


def test_a_steady_repeat_can_be_printed_once_in_each_span(clock):
    printed = {(): 0, ("--no-refresh",): 0}
    for _ in range(25):
        for flags in printed:
            arguments = "dedup", "--state", f"s{len(flags)}", "--ttl", "1s", *flags
            printed[flags] += len(run(*arguments, stdin=b"disk full\n").lines)
        clock.now += 0.2
    assert list(printed.values()) == [1, 5]
    assert "needs --ttl" in run("dedup", "--no-refresh").error


def test_build_and_size_know_the_expiring_kind():
    assert "needs a --ttl" in run("build", "-o", "f", "--kind", "expiring").error
    assert "do not expire" in run("build", "-o", "f", "--kind", "bloom", "--ttl", "1h").error
    assert run("build", "-o", "f", "--ttl", "1h", stdin=b"a\n").code == 0
    planned = json.loads(run("size", "--kind", "expiring", "--capacity", 1000, "--json").out)
    assert (bloomx.load("f").ttl, bloomx.load("f").nbytes) == (3600, planned["nbytes"])


def test_a_state_that_a_service_has_open_is_refused_before_any_output():
    with bloomx.open_shared("s.bloomx", bloomx.ExpiringBloomFilter(100, ttl=60)) as live:
        live.add("a")
        result = run(*STATE, stdin=b"b\n")
        assert ("open_shared" in result.error, result.out) == (True, b"")
        assert run("check", "s.bloomx", stdin=b"a\nb\n") == (0, b"a\n", "")
