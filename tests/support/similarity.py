"""Plain-Python shingles, Jaccard and signatures, written from the manual, and test corpora."""

import functools
import itertools

import numpy as np

import bloomx

from support import words as word_rules

WORD = 2**64 - 1


@functools.lru_cache(1024)
def splitmix(seed, index):
    z = (seed + (index + 1) * 0x9E3779B97F4A7C15) & WORD
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & WORD
    z = (z ^ z >> 27) * 0x94D049BB133111EB & WORD
    return z ^ z >> 31


def key_hash(key, seed):
    if isinstance(key, str):
        key = key.encode("utf-8", "surrogatepass")
    elif isinstance(key, int):
        key = key.to_bytes(8, "little")
    zeros = -len(key) % 8
    return bloomx.murmur2_64a(key + bytes(zeros), splitmix(seed, 0) ^ zeros)


def runs(text, shingle=("word", 5), lowercase=False, rule=word_rules.UNICODE):
    """The shingles in order, with repeats."""
    unit, size = shingle
    units = word_rules.units(text, unit, lowercase, rule)
    starts = range(max(len(units) - size + 1, 1)) if units else ()
    return [tuple(units[start : start + size]) for start in starts]


def shingles(text, shingle=("word", 5), lowercase=False, rule=word_rules.UNICODE):
    return set(runs(text, shingle, lowercase, rule))


def member_hash(units, size, seed=0):
    x = 0
    for unit in units:
        x = (5 * x + key_hash(unit, seed)) & WORD
    if size > 1:
        x = (x ^ x >> 33) * 0xFF51AFD7ED558CCD & WORD
        x = (x ^ x >> 33) * 0xC4CEB9FE1A85EC53 & WORD
        x ^= x >> 33
    return x


def shingle_hashes(text, shingle, seed=0, lowercase=False, rule=word_rules.UNICODE):
    return [member_hash(units, shingle[1], seed) for units in runs(text, shingle, lowercase, rule)]


def leak_runs(text, shingle, lowercase):
    """As a leak check has them, for which lower case means folding."""
    return runs(text, shingle, lowercase, word_rules.FOLDED if lowercase else word_rules.UNICODE)


def leak_keys(text, shingle, lowercase):
    """The keys of a text in a filter, with the start of a short one."""
    least = {"word": 6, "char": 12}[shingle[0]]
    for units in leak_runs(text, shingle, lowercase):
        yield member_hash(units, shingle[1])
        if least <= len(units) < shingle[1]:
            yield member_hash(units[:least], least) ^ WORD


def minhash(hashes, num_hashes, seed=0):
    tops = [value >> 32 for value in hashes]
    words = [splitmix(seed, i + 1) for i in range(num_hashes)]
    return [
        min((((word | 1) * x + (word >> 32)) % 2**32 for x in tops), default=2**32 - 1)
        for word in words
    ]


def fast_minhash(hashes, num_hashes, seed=0):
    if not hashes:
        return [2**32 - 1] * num_hashes
    drawn = {}
    for turn in range(-(-num_hashes // 128)):
        for x in hashes:
            draw = splitmix(x, turn) if turn else x
            value = (128 + turn) * 2**24 + (draw >> 40) if turn else x >> 33
            component = draw % 2**32 * num_hashes >> 32
            drawn[component] = min(value, drawn.get(component, value))
    plain = minhash(hashes, num_hashes, seed) if len(drawn) < num_hashes else []
    return [drawn[i] if i in drawn else 3 * 2**30 + plain[i] // 4 for i in range(num_hashes)]


def jaccard(a, b):
    return len(a & b) / len(a | b) if a and b else 0.0


def exact_pairs(sets, threshold):
    """Each pair of row numbers at or above the threshold, with its score."""
    pairs = itertools.combinations(range(len(sets)), 2)
    return {(i, j): score for i, j in pairs if (score := jaccard(sets[i], sets[j])) >= threshold}


def as_dict(found):
    return dict(zip(map(tuple, found.pairs.tolist()), found.scores.tolist(), strict=True))


def planted_sets(pairs, shared, own):
    """Rows 2i and 2i + 1 have the Jaccard similarity shared / (shared + 2 * own)."""
    span = np.arange(pairs)[:, None] * (shared + 2 * own) + np.arange(shared + own)
    return np.stack([span, span + own], axis=1).reshape(2 * pairs, -1)


def edited_texts(originals, versions, words=60, seed=0):
    """Shuffled texts in groups, within which up to six words are replaced."""
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 5000, (originals, words)).repeat(versions, axis=0)
    for row in rows:
        places = rng.integers(0, words, rng.integers(0, 7))
        row[places] = rng.integers(0, 5000, len(places))
    return [" ".join(f"w{word}" for word in row) for row in rng.permutation(rows).tolist()]
