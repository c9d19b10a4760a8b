"""Consistent hashing: a ring that places keys on nodes, and a model of the Chord protocol."""

from bloomx.ring._chord_network import ChordNetwork
from bloomx.ring._chord_node import ChordNode, Lookup
from bloomx.ring._hash_ring import HashRing

__all__ = ["ChordNetwork", "ChordNode", "HashRing", "Lookup"]

# Pickles name the public home, so that private modules are free to move.
ChordNetwork.__module__ = ChordNode.__module__ = HashRing.__module__ = Lookup.__module__ = __name__
