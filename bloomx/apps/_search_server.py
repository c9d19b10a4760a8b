"""The side of encrypted search that holds no key and sees no word."""

from collections.abc import Iterable, Iterator

from bloomx._keys.pieces import convert_all
from bloomx.apps._search_format import Sealed, parse_trapdoor, position


class SearchServer:
    """Keeps the documents that a :class:`SearchClient` sealed, and searches them by trapdoor.

    All that goes in or out is bytes. Iterating gives the sealed documents, to store or move.

    >>> client = bloomx.apps.SearchClient(bytes(32))
    >>> server = bloomx.apps.SearchServer([client.seal("a note")])
    >>> len(bloomx.apps.SearchServer(server))
    1
    """

    def __init__(self, documents: Iterable[bytes] = ()) -> None:
        self._documents: dict[bytes, Sealed] = {}
        self.update(documents)

    def add(self, document: bytes, /) -> bool:
        """Keep a sealed document, and return whether it is new.

        >>> server = bloomx.apps.SearchServer()
        >>> sealed = bloomx.apps.SearchClient(bytes(32)).seal("a note")
        >>> server.add(sealed), server.add(sealed)
        (True, False)
        """
        sealed = Sealed.parse(document)
        kept = self._documents.setdefault(sealed.id, sealed)
        if kept != sealed:
            raise ValueError("another document has this identifier: seal a changed text anew")
        return kept is sealed

    def update(self, documents: Iterable[bytes]) -> None:
        """:meth:`add` for each document.

        >>> server = bloomx.apps.SearchServer()
        >>> server.update(bloomx.apps.SearchClient(bytes(32)).seal_many(["one", "two"]))
        >>> len(server)
        2
        """
        convert_all(documents, self.add)

    def remove(self, document: bytes, /) -> bool:
        """Drop a sealed document, and return whether it was kept.

        >>> sealed = bloomx.apps.SearchClient(bytes(32)).seal("a note")
        >>> bloomx.apps.SearchServer([sealed]).remove(sealed)
        True
        """
        return self._documents.pop(Sealed.parse(document).id, None) is not None

    def search(self, trapdoor: bytes) -> list[bytes]:
        """Every sealed document that has the trapdoor's words, and by chance a few others.

        >>> client = bloomx.apps.SearchClient(bytes(32))
        >>> server = bloomx.apps.SearchServer([client.seal("a note")])
        >>> [client.unseal(found) for found in server.search(client.trapdoor("note"))]
        ['a note']
        """
        words = parse_trapdoor(trapdoor)
        documents = list(self._documents.values())
        return [sealed.pack() for sealed in documents if _may_have(sealed, words)]

    def __len__(self) -> int:
        return len(self._documents)

    def __iter__(self) -> Iterator[bytes]:
        return map(Sealed.pack, list(self._documents.values()))

    def __repr__(self) -> str:
        return f"<SearchServer, {len(self):,} documents>"


def _may_have(sealed: Sealed, words: list[list[bytes]]) -> bool:
    for tokens in words:
        # Clients of one key share their first tokens, whatever error rate each has chosen.
        for token in tokens[: sealed.num_hashes]:
            bit = position(sealed.id, token, 8 * len(sealed.bits))
            if not sealed.bits[bit >> 3] >> (bit & 7) & 1:
                return False
    return True
