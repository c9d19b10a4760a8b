"""The fixtures: ``race`` times several entrants in turn and reports ratios, and ``server``."""

import faulthandler
import gc
import shutil
import socket
import subprocess
import time

import pytest
from ratios import time_ratio

_RACES = []


@pytest.fixture(autouse=True)
def _no_time_limit():
    """Slow rivals pass the limit that catches a hanging test."""
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture
def server(tmp_path):
    """A client of a real Redis, on loopback."""
    import redis

    if not shutil.which("redis-server"):
        pytest.skip("no redis-server")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        try:
            client = None
            while client is None:
                assert process.poll() is None
                try:
                    client = redis.Redis("127.0.0.1", port, single_connection_client=True)
                except redis.ConnectionError:
                    time.sleep(0.05)
            yield client
        finally:
            process.terminate()


@pytest.fixture
def race(benchmark):
    """Time entrants in turn, round after round, and keep each one's best time.

    ``entrants`` maps a name to a function that does the untimed set-up and returns the call to
    time. ``targets`` lists ``(name, rival, ratio)``: name should be that many times as fast as
    rival, which may be a tuple of names to take the fastest of. ``once`` names entrants too slow
    to repeat. ``notes`` maps a name to further figures, such as memory, and is read after the run.
    """

    def run(
        title,
        entrants,
        *,
        items,
        unit="key",
        rounds=5,
        targets=(),
        once=(),
        notes=None,
        clock=time.perf_counter,
    ):
        times = {name: [] for name in entrants}

        def one_round():
            for name, prepare in entrants.items():
                if name in once and times[name]:
                    continue
                call = prepare()
                gc.disable()
                try:
                    start = clock()
                    result = call()
                    times[name].append(clock() - start)
                finally:
                    gc.enable()
                del call, result

        benchmark.pedantic(one_round, rounds=rounds)
        best = {name: min(seconds) for name, seconds in times.items()}
        outcome = {
            "title": title,
            "unit": unit,
            "ns": {name: seconds / items * 1e9 for name, seconds in best.items()},
            "rounds": times,
            "targets": [_judge(times, *target) for target in targets],
            "notes": {} if notes is None else notes,
        }
        benchmark.extra_info.update(outcome)
        _RACES.append(outcome)
        return best

    return run


def _judge(times, name, rivals, wanted):
    rival = min([rivals] if isinstance(rivals, str) else rivals, key=lambda one: min(times[one]))
    return {
        "name": name,
        "rival": rival,
        "ratio": time_ratio(times, rival, name),
        "of_best": min(times[rival]) / min(times[name]),
        "wanted": wanted,
    }


def _in_words(name, rival, ratio, of_best, wanted):
    words = "is {:.2f} times as fast as"
    if wanted < 0.8:
        words, ratio, of_best, wanted = (
            "takes {:.2f} times as long as",
            1 / ratio,
            1 / of_best,
            1 / wanted,
        )
    return f"{name} {words.format(ratio)} {rival} (best rounds: {of_best:.2f}); target {wanted:.3g}"


def pytest_terminal_summary(terminalreporter):
    for outcome in _RACES:
        terminalreporter.section(outcome["title"])
        for name, ns in outcome["ns"].items():
            note = outcome["notes"].get(name, "")
            terminalreporter.line(f"{name:44}{ns:14,.1f} ns/{outcome['unit']}  {note}")
        for target in outcome["targets"]:
            verdict = "met" if target["ratio"] >= target["wanted"] else "MISSED"
            terminalreporter.line(f"{_in_words(**target)}: {verdict}")
