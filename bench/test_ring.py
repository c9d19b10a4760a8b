"""Batch placement on a ring, against uhashring with the same nodes and points."""

import numpy as np
import uhashring
from scale import SCALE

from bloomx.ring import HashRing

COUNT = int(500_000 * SCALE)
NODES = [f"cache-{i}.internal:11211" for i in range(100)]


def test_owners(race):
    numbers = np.random.default_rng(0).integers(0, 2**62, COUNT)
    keys = [f"user:{number >> number % 50}" for number in numbers.tolist()]
    ours, theirs = HashRing(NODES), uhashring.HashRing(NODES)
    ours.owner(0)  # both rings are laid out before the clock starts
    race(
        f"Owners of {COUNT:,} text keys on a ring of 100 nodes with 160 points each",
        {
            "bloomx owners, one thread": lambda: lambda: ours.owners(keys, threads=1),
            "bloomx owner, key by key": lambda: lambda: list(map(ours.owner, keys)),
            "uhashring get_node": lambda: lambda: list(map(theirs.get_node, keys)),
        },
        items=COUNT,
        targets=[("bloomx owners, one thread", "uhashring get_node", 20)],
    )
