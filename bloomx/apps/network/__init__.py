"""Models of four network protocols that carry Bloom filters.

Each has a node class, which sees only its own state and the messages it gets, and a network
class, which passes the messages along the links of a networkx graph. Nothing opens a socket.
"""

from bloomx.apps.network._caches import CacheNetwork, CacheStats, SummaryCache
from bloomx.apps.network._graphs import Trip
from bloomx.apps.network._loops import LoopGuard, LoopHeader, LoopNetwork, false_drop_rate
from bloomx.apps.network._resources import ResourceNetwork, ResourceRouter
from bloomx.apps.network._traceback import TracebackNetwork, TracebackRouter, TraceRequest

__all__ = [
    "CacheNetwork", "CacheStats", "LoopGuard", "LoopHeader", "LoopNetwork", "ResourceNetwork",
    "ResourceRouter", "SummaryCache", "TraceRequest", "TracebackNetwork", "TracebackRouter", "Trip",
    "false_drop_rate",
]  # fmt: skip

# Pickles name the public home, so that private modules are free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
