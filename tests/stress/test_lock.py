"""The one lock of filters, tools and rings: forks, Ctrl-C, queues and fairness."""

import signal
import threading

import pytest

import bloomx
from bloomx.apps import StoreGuard

from support.children import run_python
from support.effort import EFFORT

# For each thing with a lock: how to make it, a long use, and a single call that returns True.
THINGS = {
    "filter": ("bloomx.BloomFilter(10**6)", "x.update(np.arange(300_000))", "x.add(5) or 5 in x"),
    "addresses": (
        "bloomx.apps.AddressList(['0.0.0.0/24'])",
        "x.contains_many(np.arange(100_000)); x.update(range(2000))",
        "5 in x",
    ),
    "emails": (
        "bloomx.apps.EmailList(['@b.org'])",
        "x.contains_many(['a@b.org'] * 3000)",
        "'a@b.org' in x",
    ),
    "flows": ("bloomx.apps.HeavyFlows(0)", "x.update(np.zeros(100_000, int))", "x.add(0)"),
    "guard": (
        "bloomx.apps.StoreGuard(bloomx.BloomFilter(10**6), lambda keys: {}, len)",
        "x.add_many(np.arange(5000))",
        "x.add(5)",
    ),
    "ring": (
        "bloomx.ring.HashRing(range(30))",
        "x.add(7, 2); x.owner(1)",
        "x.add(8) or x.owner(5) in x",
    ),
}


@pytest.mark.parametrize("name", THINGS)
def test_a_child_forked_during_use_has_a_working_copy(name):
    make, work, call = THINGS[name]
    code = f"""
        import os, signal, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        x, running, started = {make}, True, threading.Event()

        def work():
            while running:
                {work}
                started.set()

        workers = [threading.Thread(target=work) for _ in range(2)]
        for worker in workers:
            worker.start()
        started.wait()
        codes = []
        for _ in range(8):
            if (child := os.fork()) == 0:
                signal.alarm(30)  # ends a child that hangs
                {work}
                os._exit(0 if {call} else 1)
            codes.append(os.waitpid(child, 0)[1])
        running = False
        print(set(codes))
    """
    assert run_python(code) == "{0}"


@pytest.mark.parametrize("name", THINGS)
def test_plain_use_starts_no_import_for_a_fork_to_cut_short(name):
    make, work, call = THINGS[name]
    code = f"""
        x, before = {make}, set(sys.modules)
        {work}
        {call}
        print(sorted(set(sys.modules) - before))
    """
    assert run_python(code) == "[]"


@pytest.mark.parametrize("fork", ["fork()", "guard.add(FORK)"], ids=["beside", "inside"])
def test_a_child_forked_while_threads_hand_a_guard_on_can_insert(fork):
    code = f"""
        import os, signal, threading, time, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        FORK, running, child, codes = 9, True, None, []

        def fork():
            global child
            child = os.fork()

        def insert(pairs):
            if pairs[0][0] == FORK:
                fork()

        def work():
            while running:
                guard.add(7)

        guard = bloomx.apps.StoreGuard(bloomx.BloomFilter(100), lambda keys: {{}}, insert)
        for _ in range(3):
            threading.Thread(target=work).start()
        while len(codes) < 100 and not any(codes):
            time.sleep(0.001)  # so that the others are under way again
            {fork}
            if child == 0:
                os._exit(0 if guard.add(5) and guard.add(6) else 1)
            # From here, since a child may hang in the fork itself.
            (watchdog := threading.Timer(30, os.kill, [child, signal.SIGKILL])).start()
            codes.append(os.waitpid(child, 0)[1])
            watchdog.cancel()
            watchdog.join()
        running = False
        print(set(codes))
    """
    assert run_python(code) == "{0}"


def test_a_fork_does_not_wait_for_a_store_that_waits_for_the_fork():
    code = """
        import os, signal, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        inside, forked, parent = threading.Event(), threading.Event(), os.getpid()

        def insert(pairs):
            inside.set()
            if os.getpid() == parent:
                forked.wait()

        guard = bloomx.apps.StoreGuard(bloomx.BloomFilter(100), lambda keys: {}, insert)
        threading.Thread(target=guard.add, args=["a"]).start()
        inside.wait()
        threading.Thread(target=guard.add, args=["b"]).start()
        if (child := os.fork()) == 0:
            signal.alarm(30)
            os._exit(0 if guard.add("c") else 1)
        forked.set()
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(code) == "0"


def test_ctrl_c_is_heard_while_waiting_for_another_threads_store():
    inside, done = threading.Event(), threading.Event()
    guard = StoreGuard(bloomx.BloomFilter(100), lambda _: {}, lambda _: (inside.set(), done.wait()))
    holder = threading.Thread(target=guard.add, args=["a"])
    holder.start()
    inside.wait()
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            guard.add("b")
    finally:
        signal.signal(signal.SIGALRM, before)
        done.set()
        holder.join()
    assert guard.add("b")


@pytest.mark.parametrize("threads", [16] if EFFORT == 1 else [16, 64])
@pytest.mark.parametrize("call", ["5 in f", "f.add(5)", "f.contains_many([5])"])
def test_the_queue_behind_a_batch_drains(call, threads):
    """In a queue that never drains, every call sleeps."""
    code = f"""
        import resource, threading
        f, batch_over, start = bloomx.BloomFilter(10**6), False, threading.Barrier({threads} + 1)

        def ask():
            start.wait()
            while not batch_over:
                {call}
            for _ in range(400_000 // {threads}):
                {call}

        askers = [threading.Thread(target=ask) for _ in range({threads})]
        for asker in askers:
            asker.start()
        start.wait()
        f.update(np.arange(500_000))
        before, batch_over = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw, True
        for asker in askers:
            asker.join()
        print(resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - before)
    """
    assert int(run_python(code)) < 400_000


@pytest.mark.parametrize("name", THINGS)
def test_a_single_call_gets_in_between_endless_batches(name):
    make, work, call = THINGS[name]
    code = f"""
        import threading
        x, running = {make}, True

        def work():
            while running:
                {work}

        for _ in range(2):
            threading.Thread(target=work).start()
        print(all([{call} for _ in range(10)]))
        running = False
    """
    assert run_python(code) == "True"


def test_a_fork_does_not_wait_for_a_clock_that_waits_for_the_fork():
    code = """
        import os, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        inside, forked = threading.Event(), threading.Event()
        blocked = bloomx.apps.AddressList(clock=lambda: inside.set() or forked.wait())
        threading.Thread(target=len, args=[blocked]).start()
        inside.wait()
        if os.fork() == 0:
            os._exit(0)
        forked.set()
        print(os.wait()[1])
    """
    assert run_python(code) == "0"
