"""Finished tools for the classic jobs of Bloom filters."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from bloomx.apps._addresses import AddressList
from bloomx.apps._documents import DocumentComparer, Resemblance
from bloomx.apps._emails import EmailList
from bloomx.apps._flows import HeavyFlows
from bloomx.apps._guard import GuardStats, StoreGuard
from bloomx.apps._learned import LearnedFilter
from bloomx.apps._scanner import SignatureScanner, SignatureStream
from bloomx.apps._search_client import SearchClient
from bloomx.apps._search_server import SearchServer
from bloomx.apps._spelling import SpellChecker

__all__ = [
    "AddressList", "DocumentComparer", "EmailList", "GuardStats", "HeavyFlows", "LearnedFilter",
    "Resemblance", "SearchClient", "SearchServer", "SignatureScanner", "SignatureStream",
    "SpellChecker", "StoreGuard",
]  # fmt: skip

if TYPE_CHECKING:
    from bloomx.apps import network as network
else:

    def __getattr__(name):
        """The network models load on first use."""
        if name == "network":
            return _import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


# Pickles and tracebacks name the public home, so that private modules are free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
