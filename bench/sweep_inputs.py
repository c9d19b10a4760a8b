"""The sweep's inputs. They are untidy in ways that no other benchmark's are."""

import functools
import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

HOSTS = ["example.org/p/", "例え.example/記事?id=", "cdn.example.net/assets/2031/thumbnails/large/"]


@functools.lru_cache(maxsize=2)
def ids(count):
    """Distinct and rising: a time in the high bits, and a shard in the low ones."""
    rng = np.random.default_rng(count)
    return (rng.geometric(0.01, count).cumsum() + 2**40) << 22 | rng.integers(0, 5, count) << 12


@functools.lru_cache(maxsize=2)
def asked(count):
    """A third of them are among the ids, in no order."""
    rng = np.random.default_rng(count + 1)
    return rng.permutation(ids(count)) + (rng.random(count) < 2 / 3)


def skewed(count):
    """Numbers of which a few are common, and most are rare."""
    return (count ** np.random.default_rng(count).random(count)).astype(np.int64)


def joined(*parts):
    return pc.binary_join_element_wise(*(pc.cast(part, pa.string()) for part in parts), "")


@functools.lru_cache(maxsize=2)
def urls(count):
    """They repeat, a third are not ASCII, and they come in uneven chunks."""
    numbers = skewed(count)
    whole = joined("https://", pa.array(HOSTS).take(numbers % 3), numbers * 7919)
    cuts = [0, *np.sort(np.random.default_rng(0).integers(0, count, count // 50_000)), count]
    return pa.chunked_array([whole[start:end] for start, end in itertools.pairwise(cuts)])


@functools.lru_cache(maxsize=2)
def words(count):
    letters = str.maketrans("0123456789", "etaoinsrßé")
    return [str(number * 37).translate(letters) for number in skewed(count).tolist()]


@functools.lru_cache(maxsize=2)
def texts(count):
    """Of 100 words on average, in lines. Every fifth is the one before it with a word more."""
    stock, ends = words(100 * count), np.random.default_rng(0).integers(20, 180, count).tolist()
    found = []
    for i, length in enumerate(ends):
        own = stock[100 * i : 100 * i + length]
        lines = (" ".join(own[start : start + 30]) + "." for start in range(0, len(own), 30))
        found.append(f"{found[-1]} Again." if i % 5 == 4 else "\n".join(lines))
    return found
