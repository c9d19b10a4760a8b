"""Web caches that share summaries of their contents, after Fan, Cao, Almeida and Broder."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import bloomx
from bloomx._arguments import check_capacity, check_int
from bloomx.apps.network._graphs import Graph, Node, check_node, read_links
from bloomx.apps.network._summaries import apply_message, shortest_message, whole_message


class SummaryCache:
    """One proxy: the ``capacity`` documents it used last, and a summary from each neighbour.

    A counting filter follows what is stored and evicted, and neighbours get its bits. Publishing
    is due after ``publish_interval`` new documents, by default 1% of the capacity.

    >>> a, b = bloomx.apps.network.SummaryCache(1000), bloomx.apps.network.SummaryCache(1000)
    >>> b.store("/index.html", b"<html>")
    >>> a.receive("b", b.publish())
    True
    >>> a.candidates("/index.html")
    ['b']
    """

    def __init__(
        self,
        capacity: int,
        error_rate: float = 0.01,
        *,
        publish_interval: int | None = None,
        seed: int = 0,
    ) -> None:
        self._capacity = check_capacity(capacity)
        if publish_interval is None:
            publish_interval = max(self._capacity // 100, 1)
        self._publish_interval = check_int("publish_interval", publish_interval, 1, 2**63)
        self._urls = bloomx.CountingBloomFilter(capacity, error_rate, seed=seed)
        self._documents: OrderedDict[str, bytes] = OrderedDict()
        self._summaries: dict[Node, bloomx.BloomFilter] = {}
        self._published: bytes | None = None
        self._num_unpublished = 0

    def __len__(self) -> int:
        return len(self._documents)

    def __contains__(self, url: str) -> bool:
        return url in self._documents

    @property
    def publish_due(self) -> bool:
        """Whether ``publish_interval`` documents are new since :meth:`publish`."""
        return self._num_unpublished >= self._publish_interval

    def get(self, url: str) -> bytes | None:
        """The document if it is here, for a client or a neighbour. It then counts as just used.

        >>> bloomx.apps.network.SummaryCache(10).get("/index.html") is None
        True
        """
        if _check_url(url) not in self._documents:
            return None
        self._documents.move_to_end(url)
        return self._documents[url]

    def store(self, url: str, document: bytes) -> None:
        """Keep a document. A full cache evicts the one that was used longest ago.

        >>> cache = bloomx.apps.network.SummaryCache(1)
        >>> cache.store("/a", b"A"); cache.store("/b", b"B")
        >>> cache.get("/a"), cache.get("/b")
        (None, b'B')
        """
        if not isinstance(document, bytes):
            raise TypeError(f"a document must be bytes, not {type(document).__name__}")
        if self.get(url) is None:
            if len(self._documents) == self._capacity:
                self._urls.remove(self._documents.popitem(last=False)[0])
            self._urls.add(url)
            self._num_unpublished += 1
        self._documents[url] = document

    def publish(self) -> bytes:
        """The next message to send: the changes since the last, or the whole summary if shorter.

        >>> cache = bloomx.apps.network.SummaryCache(1000)
        >>> whole = cache.publish()
        >>> cache.store("/a", b"A")
        >>> len(cache.publish()) < len(whole) / 10
        True
        """
        summary = self._urls.to_bloom_filter().to_bytes()
        message = shortest_message(self._published, summary)
        self._published, self._num_unpublished = summary, 0
        return message

    def summary(self) -> bytes:
        """The whole summary as last published, for a neighbour that is new or missed a message.

        >>> from bloomx.apps.network import SummaryCache
        >>> SummaryCache(1000).receive("b", SummaryCache(1000).summary())
        True
        """
        return self.publish() if self._published is None else whole_message(self._published)

    def receive(self, neighbour: Node, /, message: bytes) -> bool:
        """Apply a neighbour's message. False means that one was missed: get its :meth:`summary`.

        A message that cannot be applied changes nothing.

        >>> a, b = bloomx.apps.network.SummaryCache(1000), bloomx.apps.network.SummaryCache(1000)
        >>> lost = b.publish()
        >>> b.store("/a", b"A")
        >>> a.receive("b", b.publish()), a.receive("b", b.summary())
        (False, True)
        """
        summary = apply_message(self._summaries.get(neighbour), message)
        if summary is not None:
            self._summaries[neighbour] = summary
        return summary is not None

    def forget(self, neighbour: Node, /) -> None:
        """Drop the summary of a neighbour that has gone.

        >>> bloomx.apps.network.SummaryCache(1000).forget("b")
        """
        self._summaries.pop(neighbour, None)

    def candidates(self, url: str) -> list[Node]:
        """The neighbours worth asking for a URL, by their last summaries.

        >>> bloomx.apps.network.SummaryCache(1000).candidates("/index.html")
        []
        """
        _check_url(url)
        return [neighbour for neighbour, summary in self._summaries.items() if url in summary]


def _check_url(url: str) -> str:
    if not isinstance(url, str):
        raise TypeError(f"a URL must be a str, not {type(url).__name__}")
    return url


class CacheStats(NamedTuple):
    """What happened in a :class:`CacheNetwork`. Each request counts in one of the first three.

    A false hit is a question to a neighbour that lacked the document, through a false positive or
    an eviction since it published. A stale miss is an origin fetch although a neighbour had the
    document, stored since it published. Messages count once for each neighbour that gets them.

    >>> bloomx.apps.network.CacheNetwork({"a": []}, str.encode, capacity=10).stats.false_hits
    0
    """

    local_hits: int = 0
    neighbour_hits: int = 0
    origin_fetches: int = 0
    false_hits: int = 0
    stale_misses: int = 0
    messages: int = 0
    message_bytes: int = 0


class CacheNetwork:
    """A :class:`SummaryCache` at each node, which shares summaries along its links.

    ``origin`` gives the document for a URL that no cache supplies. Options go to the caches.

    >>> from bloomx.apps.network import CacheNetwork
    >>> network = CacheNetwork({"a": ["b"], "b": ["a"]}, str.encode, capacity=100)
    >>> network.request("a", "/index.html") == network.request("b", "/index.html")
    True
    >>> network.stats.origin_fetches, network.stats.neighbour_hits
    (1, 1)
    """

    def __init__(
        self,
        graph: Graph,
        origin: Callable[[str], bytes],
        capacity: int,
        error_rate: float = 0.01,
        **options: Any,
    ) -> None:
        if not callable(origin):
            raise TypeError(f"origin must be a function of a URL, not {type(origin).__name__}")
        self._links, self._origin = read_links(graph), origin
        self._caches = {node: SummaryCache(capacity, error_rate, **options) for node in self._links}
        self._counts: Counter[str] = Counter()

    @property
    def nodes(self) -> Mapping[Node, SummaryCache]:
        """The cache at each node."""
        return MappingProxyType(self._caches)

    @property
    def stats(self) -> CacheStats:
        """The counts so far."""
        return CacheStats(**self._counts)

    def request(self, node: Node, url: str) -> bytes:
        """Serve a client at a node: from its cache, a neighbour that matches, or the origin.

        >>> from bloomx.apps.network import CacheNetwork
        >>> CacheNetwork({"a": []}, str.encode, capacity=10).request("a", "/index.html")
        b'/index.html'
        """
        cache = self._caches[check_node(self._links, node)]
        document = cache.get(url)
        if document is not None:
            self._counts["local_hits"] += 1
            return document
        document = self._fetch(node, url)
        cache.store(url, document)
        if cache.publish_due:
            self._publish(node)
        return document

    def _fetch(self, node: Node, url: str) -> bytes:
        for neighbour in self._caches[node].candidates(url):
            document = self._caches[neighbour].get(url)
            if document is not None:
                self._counts["neighbour_hits"] += 1
                return document
            self._counts["false_hits"] += 1
        document = self._origin(url)
        self._counts["origin_fetches"] += 1
        # No cache can know this: it takes a view of them all.
        self._counts["stale_misses"] += any(
            url in self._caches[neighbour] for neighbour in self._links[node]
        )
        return document

    def _publish(self, node: Node) -> None:
        cache = self._caches[node]
        message = cache.publish()
        for neighbour in self._links[node]:
            if not self._deliver(node, neighbour, message):
                self._deliver(node, neighbour, cache.summary())

    def _deliver(self, sender: Node, neighbour: Node, message: bytes) -> bool:
        self._counts.update(messages=1, message_bytes=len(message))
        return self._caches[neighbour].receive(sender, message)
