"""from_keys must know how many keys there are before it can insert them."""

import array
import collections
import tracemalloc

import pytest

import bloomx

from support.children import run_python

COUNT = 100_000
CONTAINERS = {
    "dict keys": lambda keys: dict.fromkeys(keys).keys(),
    "dict values": lambda keys: dict(enumerate(keys)).values(),
    "deque": collections.deque,
    "Counter": collections.Counter,
    "array": lambda keys: array.array("q", keys),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_container_that_knows_its_length_is_not_copied(container):
    keys = CONTAINERS[container](range(COUNT))
    tracemalloc.start()
    try:
        f = bloomx.BloomFilter.from_keys(keys)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert f == bloomx.BloomFilter.from_keys(range(COUNT))
    assert peak < f.nbytes + 4 * COUNT


def test_ctrl_c_is_heard_while_an_iterator_is_counted():
    # These iterators are all in C, so the signal waits until bloomx looks for it.
    code = """
        import _thread, itertools, operator, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        before, after = itertools.repeat(7, 100_000), itertools.repeat(7, 20_000_000)
        keys = itertools.chain(before, map(_thread.interrupt_main, [signal.SIGINT]), after)
        try:
            bloomx.BloomFilter.from_keys(keys)
        except KeyboardInterrupt:
            print(operator.length_hint(before), operator.length_hint(after) > 19_000_000)
    """
    assert run_python(code) == "0 True"
