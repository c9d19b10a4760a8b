"""Four real web workers tell new ids from old ones, and one of them is killed midway."""

import collections
import http.client
import itertools
import os
import random
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import bloomx

APP = """
import os
from datetime import timedelta
import bloomx

template = bloomx.ExpiringBloomFilter(100_000, 1e-9, ttl=timedelta(hours=24))
seen = bloomx.open_shared("seen.bloomx", template)

def app(environ, start_response):
    body = b"%d %d" % (seen.add(environ["PATH_INFO"][1:]), os.getpid())
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
"""
SETTINGS = """
workers = 4
timeout = graceful_timeout = 200
control_socket_disable = True

def post_worker_init(worker):
    open(f"{worker.pid}.ready", "w").close()
"""
IDS = [f"id-{number}" for number in range(600)]
REPEATS = 4


def ask(address, key):
    """Whether it was new, and the worker that said so. None if that died first."""
    connection = http.client.HTTPConnection(*address, timeout=200)
    try:
        connection.request("GET", f"/{key}")
        return tuple(map(int, connection.getresponse().read().split()))
    except (ConnectionError, http.client.HTTPException):
        return None
    finally:
        connection.close()


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", [[], ["--preload"]], ids=["after the fork", "before the fork"])
def test_no_id_is_new_twice_and_none_is_lost(tmp_path, flags):
    (tmp_path / "service.py").write_text(APP)
    (tmp_path / "gunicorn.conf.py").write_text(SETTINGS)
    # The repeats of an id follow each other, so that they reach several workers at once.
    keys = [key for key in random.Random(0).sample(IDS, len(IDS)) for _ in range(REPEATS)]
    sent = itertools.count()

    def send(key):
        answer = ask(address, key)
        if next(sent) == len(keys) // 2:
            os.kill(answer[1], signal.SIGKILL)
        return answer

    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, number = listener.getsockname(), listener.fileno()
        command = [sys.executable, "-m", "gunicorn", f"--bind=fd://{number}", *flags, "service:app"]
        server = subprocess.Popen(command, cwd=tmp_path, pass_fds=[number])

    def await_workers(count):
        while len(list(tmp_path.glob("*.ready"))) < count:
            assert server.poll() is None
            time.sleep(0.01)

    try:
        await_workers(4)
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(send, keys))
        await_workers(5)
    finally:
        server.terminate()
        server.wait(250)

    unanswered = [key for key, answer in zip(keys, answers, strict=True) if not answer]
    assert len(unanswered) <= 1
    times_new = collections.Counter(
        key for key, answer in zip(keys, answers, strict=True) if answer and answer[0]
    )
    assert set(times_new.values()) == {1}
    assert set(IDS) - set(times_new) <= set(unanswered)
    assert len({answer[1] for answer in answers if answer}) > 1
    assert bloomx.load(tmp_path / "seen.bloomx").contains_many(IDS).all()
    assert not (tmp_path / "seen.bloomx").read_bytes()[14]
