"""What is stored as a sample of each release, and from which keys."""

import datetime
import uuid

import numpy as np

import bloomx
from bloomx.ring import HashRing
from bloomx.similarity import (
    BitSampling,
    FastMinHash,
    Hyperplanes,
    LSHIndex,
    MinHash,
    SeenParagraphs,
    SeenTexts,
)

from support.kinds import KINDS

KEYS = [
    *range(-20, 20),
    *("", "é", "user42@example.com", b"\0\xff", 0.5, 2**70, None, ("a", 1)),
    *(uuid.UUID(int=7), datetime.date(9999, 12, 31), datetime.timedelta(seconds=90)),
]
TEXTS = ["the rent is due on friday", "the rent is due on monday", "lunch is at noon", "Straße"]
VECTORS = np.arange(32).reshape(4, 8) % 5 - 2
SEARCH_KEY = bytes(range(32))
LINES = b"".join(b"line %d\n" % number for number in range(300))
ROWS = b"id,shop\n" + b"".join(b"%d,shop %d\n" % (number, number % 7) for number in range(300))
# For each dedup state: its input, and the flags that say how to read it.
STATES = {
    "lines": (LINES, []),
    "rows": (ROWS, ["--column", "id", "--type", "int", "--column", "shop", "--type", "text"]),
    "exact": (ROWS, ["--column", "id", "--error-rate", "0"]),
}


def filters():
    return {
        str(kind): kind.holding(KEYS, 10 if kind.name == "ScalableBloomFilter" else 60, 0.02, 42)
        for kind in KINDS
    }


def signatures(words="unicode"):
    minhash = MinHash(32, shingle=("word", 2), lowercase=True, seed=3, words=words)
    return {
        "MinHash": minhash.sign_texts(TEXTS),
        "FastMinHash": FastMinHash(32, shingle=("word", 2), seed=3).sign_texts(TEXTS),
        "Hyperplanes": Hyperplanes(64, dimensions=8, seed=3, words=words).sign_vectors(VECTORS),
        "BitSampling": BitSampling(64, dimensions=8, seed=3).sign_vectors(VECTORS > 0),
    }


def indexes(words="unicode"):
    made = {}
    for name, signed in signatures(words).items():
        made[f"LSHIndex-{name}"] = index = LSHIndex.from_size(signed.family, 4, 8)
        index.update(signed)
    made["FilterIndex"] = sets = bloomx.FilterIndex(0.001, seed=3)
    for text in TEXTS:
        sets.add(text, text.split())
    made["SeenTexts"] = seen = SeenTexts(2, shingle=("word", 2), lowercase=True, seed=3)
    seen.add_many(TEXTS)
    made["SeenParagraphs"] = paragraphs = SeenParagraphs(20, shingle=("word", 2), seed=3)
    paragraphs.add_many(TEXTS)
    return made


def pickled(words="unicode"):
    """Everything whose pickles are promised to last."""
    return {
        **filters(),
        **indexes(words),
        **{name: signed.family for name, signed in signatures(words).items()},
        **{f"Signatures-{name}": signed for name, signed in signatures(words).items()},
        # What seed=3 meant before 2.0.
        "HashRing": HashRing({"a": 1, "b": 2.5, 7: 1}, virtual_nodes=20, seed=0x4861736852696E64),
    }
