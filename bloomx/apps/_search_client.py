"""The side of encrypted search that holds the key: Goh's secure index (Z-IDX) and an AEAD."""

import math
import re
import secrets
from collections.abc import Iterable
from typing import Any

import numpy as np

from bloomx._arguments import check_error_rate, check_int
from bloomx._errors import FormatError
from bloomx._extras import require
from bloomx._keys.pieces import convert_all
from bloomx._types import Keys
from bloomx.apps._search_format import (
    ID_BYTES,
    MAX_HASHES,
    NONCE_BYTES,
    Sealed,
    pack_trapdoor,
    position,
    prf,
)
from bloomx.apps._words import check_text, fold, letters

_KEY_BYTES = 32
_MAX_WORDS = 2**20
_SEALING_LABEL = b"bloomx seal v1"  # the index keys come from 4-byte messages, so none is reused


class SearchClient:
    """Seals documents so that a :class:`SearchServer` can search them without reading them.

    ``key`` is 32 secret random bytes. ``capacity`` is the most distinct words in a document, and
    ``error_rate`` the share of documents that the server returns in vain. The server learns which
    documents match, which queries repeat, and each document's length. This code is unaudited.
    Sealing and unsealing need the ``crypto`` extra.

    >>> client = bloomx.apps.SearchClient(bloomx.apps.SearchClient.generate_key())
    >>> server = bloomx.apps.SearchServer(client.seal_many(["Rent is due", "Lunch at noon"]))
    >>> client.confirm("rent", server.search(client.trapdoor("rent")))
    ['Rent is due']
    """

    def __init__(self, key: bytes, capacity: int = 1000, error_rate: float = 0.001) -> None:
        if not isinstance(key, bytes):
            raise TypeError(f"key must be bytes from generate_key(), not {type(key).__name__}")
        if len(key) != _KEY_BYTES:
            raise ValueError(f"key must be {_KEY_BYTES} random bytes, not {len(key)}")
        self._capacity = check_int("capacity", capacity, 1, _MAX_WORDS)
        num_hashes = math.ceil(-math.log2(check_error_rate(error_rate)))
        if num_hashes > MAX_HASHES:
            raise ValueError(f"error_rate must be at least 2**-{MAX_HASHES}, not {error_rate}")
        # Goh's size, and a bit more for each hash, without which tiny indexes miss their rate.
        self._index_bytes = math.ceil((self._capacity / math.log(2) + 1) * num_hashes / 8)
        self._key = key
        self._index_keys = [prf(key, i.to_bytes(4, "big")) for i in range(num_hashes)]

    @staticmethod
    def generate_key() -> bytes:
        """A new secret key. Without it the documents are lost.

        >>> len(bloomx.apps.SearchClient.generate_key())
        32
        """
        return secrets.token_bytes(_KEY_BYTES)

    def seal(self, text: str) -> bytes:
        """The encrypted text and its blinded index, under a new random identifier.

        >>> b"secret" in bloomx.apps.SearchClient(bytes(32)).seal("a secret")
        False
        """
        words = _words_of(text)
        if len(words) > self._capacity:
            raise ValueError(
                f"the document has {len(words):,} distinct words, more than the capacity of "
                f"{self._capacity:,}"
            )
        document_id, nonce = secrets.token_bytes(ID_BYTES), secrets.token_bytes(NONCE_BYTES)
        cipher = self._cipher(document_id)
        sealed = Sealed(len(self._index_keys), document_id, nonce, self._index(document_id, words))
        ciphertext = cipher.encrypt(nonce, _utf8(text), sealed.associated_data())
        return sealed._replace(ciphertext=ciphertext).pack()

    def seal_many(self, texts: Keys) -> list[bytes]:
        """:meth:`seal` for each text.

        >>> len(bloomx.apps.SearchClient(bytes(32)).seal_many(["one", "two"]))
        2
        """
        return convert_all(texts, self.seal)

    def unseal(self, document: bytes) -> str:
        """The text of a sealed document. Another key or any change to it is a FormatError.

        >>> client = bloomx.apps.SearchClient(bytes(32))
        >>> client.unseal(client.seal("a secret"))
        'a secret'
        """
        sealed = Sealed.parse(document)
        cipher = self._cipher(sealed.id)
        try:
            data: bytes = cipher.decrypt(sealed.nonce, sealed.ciphertext, sealed.associated_data())
        except require("cryptography.exceptions", "crypto").InvalidTag:
            raise FormatError("the document was sealed with another key, or was altered") from None
        return data.decode("utf-8", "surrogatepass")

    def trapdoor(self, query: str) -> bytes:
        """What the server needs to find the documents that have all the words of ``query``.

        >>> client = bloomx.apps.SearchClient(bytes(32))
        >>> client.trapdoor("Straße") == client.trapdoor("STRASSE")
        True
        """
        return pack_trapdoor([self._tokens(word) for word in _query_words(query)])

    def confirm(self, query: str, documents: Iterable[bytes]) -> list[str]:
        """The texts of those sealed documents that really have all the words of ``query``.

        >>> client = bloomx.apps.SearchClient(bytes(32))
        >>> client.confirm("red fox", client.seal_many(["The fox is red", "A red hen"]))
        ['The fox is red']
        """
        wanted = _query_words(query)
        return [text for text in convert_all(documents, self.unseal) if wanted <= _words_of(text)]

    def _tokens(self, word: str) -> list[bytes]:
        data = _utf8(word)
        return [prf(key, data) for key in self._index_keys]

    def _index(self, document_id: bytes, words: set[str]) -> bytes:
        bits = np.zeros(8 * self._index_bytes, bool)
        for word in words:
            bits[[position(document_id, token, len(bits)) for token in self._tokens(word)]] = True
        # Blinding: every index looks as if its document had `capacity` distinct words.
        noise = secrets.token_bytes(8 * (self._capacity - len(words)) * len(self._index_keys))
        bits[np.frombuffer(noise, np.uint64) % len(bits)] = True
        return np.packbits(bits, bitorder="little").tobytes()

    def _cipher(self, document_id: bytes) -> Any:
        aead = require("cryptography.hazmat.primitives.ciphers.aead", "crypto")
        return aead.AESGCM(prf(self._key, _SEALING_LABEL + document_id))


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _words_of(text: str) -> set[str]:
    return set(re.findall(letters(), fold(check_text(text))))


def _query_words(query: str) -> set[str]:
    words = _words_of(query)
    if not words:
        raise ValueError("the query has no word: it needs a letter or a digit")
    return words
