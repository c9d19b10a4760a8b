"""The bytes that pass between the client and the server of encrypted search.

docs/formats/search.md has both messages. Each is a magic, a version, a body and a CRC-32,
which lets the server, who has no key, notice damage that would hide a document from searches.
"""

import hmac
import struct
import zlib
from typing import NamedTuple, Self

from bloomx._errors import FormatError

ID_BYTES = 16
NONCE_BYTES = 12
TOKEN_BYTES = 32
MAX_HASHES = 64

_VERSION = 1
_DOCUMENT_MAGIC = b"\x89BLXDOC\n"
_TRAPDOOR_MAGIC = b"\x89BLXASK\n"
_START = struct.Struct("<8sHH")  # magic, version, number of hashes
_DOCUMENT_FIELDS = struct.Struct(f"<I{ID_BYTES}s{NONCE_BYTES}s")  # bytes in the index, id, nonce
_TAG_BYTES = 16


def prf(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha256")


def position(document_id: bytes, token: bytes, num_bits: int) -> int:
    """The bit that one of a word's tokens sets in one document's index."""
    return int.from_bytes(prf(document_id, token)[:8], "big") % num_bits


class Sealed(NamedTuple):
    """A sealed document in its parts."""

    num_hashes: int
    id: bytes
    nonce: bytes
    bits: bytes
    ciphertext: bytes = b""

    def associated_data(self) -> bytes:
        """All that comes before the ciphertext."""
        start = _START.pack(_DOCUMENT_MAGIC, _VERSION, self.num_hashes)
        return start + _DOCUMENT_FIELDS.pack(len(self.bits), self.id, self.nonce) + self.bits

    def pack(self) -> bytes:
        return _with_checksum(self.associated_data() + self.ciphertext)

    @classmethod
    def parse(cls, message: bytes) -> Self:
        num_hashes, body = _open(message, _DOCUMENT_MAGIC, "sealed document")
        if len(body) < _DOCUMENT_FIELDS.size:
            raise FormatError("the sealed document is cut short")
        index_bytes, document_id, nonce = _DOCUMENT_FIELDS.unpack_from(body)
        rest = body[_DOCUMENT_FIELDS.size :]
        if not 0 < index_bytes <= len(rest) - _TAG_BYTES:
            raise FormatError("the sealed document's index does not fit its length")
        return cls(num_hashes, document_id, nonce, rest[:index_bytes], rest[index_bytes:])


def pack_trapdoor(words: list[list[bytes]]) -> bytes:
    """The message for the tokens of each word, sorted so that word order does not show."""
    body = b"".join(sorted(map(b"".join, words)))
    return _with_checksum(_START.pack(_TRAPDOOR_MAGIC, _VERSION, len(words[0])) + body)


def parse_trapdoor(message: bytes) -> list[list[bytes]]:
    num_hashes, body = _open(message, _TRAPDOOR_MAGIC, "trapdoor")
    if not body or len(body) % (num_hashes * TOKEN_BYTES):
        raise FormatError("the trapdoor does not hold a whole number of words")
    tokens = [body[at : at + TOKEN_BYTES] for at in range(0, len(body), TOKEN_BYTES)]
    return [tokens[at : at + num_hashes] for at in range(0, len(tokens), num_hashes)]


def _with_checksum(message: bytes) -> bytes:
    return message + zlib.crc32(message).to_bytes(4, "little")


def _open(message: bytes, magic: bytes, name: str) -> tuple[int, bytes]:
    """The number of hashes and the body of a checked message."""
    if not isinstance(message, bytes | bytearray | memoryview):
        raise TypeError(f"expected a {name} as bytes, not {type(message).__name__}")
    message = bytes(message)
    if not message.startswith(magic) or len(message) < _START.size + 4:
        raise FormatError(f"this is not a {name}")
    _, version, num_hashes = _START.unpack_from(message)
    if version != _VERSION:
        raise FormatError(f"unknown {name} version {version}: damaged, or from a newer bloomx")
    if _with_checksum(message[:-4]) != message:
        raise FormatError(f"the {name} is damaged: its checksum does not match")
    if not 1 <= num_hashes <= MAX_HASHES:
        raise FormatError(f"the {name} has an invalid number of hashes")
    return num_hashes, message[_START.size : -4]
