import hashlib
import hmac
import pickle
import random
import struct
import sys
import zlib

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from bloomx import FormatError
from bloomx.apps import SearchClient, SearchServer

KEY = bytes(range(32))
# "Bloom, Größe 7" with capacity 4 and error_rate 1/16. Never regenerate it.
GOLDEN = bytes.fromhex(
    "89424c58444f430a0100040004000000ee6e40f5d77ed5e3d372be3f6eb93f0df6adb50b462cc488709c17b8"
    "723caf001cea149ee3f2db4577f02428b71c9591886867f2678c16a4f11b3327892627387d7dcc33"
)


def mac(key, message):
    return hmac.new(key, message, hashlib.sha256).digest()


def summed(message):
    return message + struct.pack("<I", zlib.crc32(message))


def index_of(sealed):
    (size,) = struct.unpack_from("<I", sealed, 12)
    return np.unpackbits(np.frombuffer(sealed, np.uint8, size, 44), bitorder="little")


@pytest.fixture(autouse=True)
def seeded_randomness(monkeypatch):
    monkeypatch.setattr("secrets.token_bytes", random.Random(10).randbytes)


def test_search_finds_every_document_and_few_others(word_list):
    rng = random.Random(11)
    vocabulary = rng.sample([word for word in word_list("ngerman") if word.isalpha()], 300)
    texts = [" ".join(rng.choices(vocabulary, k=rng.randint(0, 20))) + "." for _ in range(150)]
    client = SearchClient(KEY, 20, 1 / 32)
    server, in_vain = SearchServer(client.seal_many(texts)), 0
    for word in vocabulary[:100]:
        expected = [text for text in texts if word.casefold() in text[:-1].casefold().split()]
        found = server.search(client.trapdoor(word.upper()))
        assert client.confirm(word, found) == expected
        in_vain += len(found) - len(expected)
    assert 0.015 < in_vain / 15_000 < 1 / 32


def test_tiny_indexes_keep_the_ceiling():
    client = SearchClient(KEY, 1, 1 / 16)
    server = SearchServer(client.seal_many(["word"] * 200))
    assert sum(len(server.search(client.trapdoor(str(n)))) for n in range(50)) < 10_000 / 16


def test_words_and_queries(form):
    client = SearchClient(KEY, 10, 1e-6)
    texts = ["The cat’s e-mail, no. 17", "A cafe\u0301 cat", ""]
    sealed = client.seal_many(form(texts))
    is_s_array = getattr(getattr(form(sealed), "dtype", None), "kind", "") == "S"  # not for binary
    server = SearchServer(sealed if is_s_array else form(sealed))
    for query, rows in {"CAT": [0, 1], "17 cat's": [0], "café": [1], "mail café": []}.items():
        found = server.search(client.trapdoor(query))
        assert list(map(client.unseal, found)) == [texts[row] for row in rows]


def test_known_positions():
    """With this key, "bloom" in "doc1" sets these of 1,024 bits."""
    from bloomx.apps._search_format import parse_trapdoor, position

    (tokens,) = parse_trapdoor(SearchClient(KEY, error_rate=1 / 16).trapdoor("bloom"))
    assert [position(b"doc1", token, 1024) for token in tokens] == [430, 323, 84, 74]


def test_the_trapdoor_is_frozen():
    tokens = b"".join(mac(mac(KEY, struct.pack(">I", i)), b"bloom") for i in range(4))
    expected = summed(b"\x89BLXASK\n\1\0\4\0" + tokens)
    assert SearchClient(KEY, error_rate=1 / 16).trapdoor("Bloom") == expected


def test_the_sealed_document_is_frozen():
    client = SearchClient(KEY, 4, 1 / 16)
    assert client.unseal(GOLDEN) == "Bloom, Größe 7"
    for sealed in (GOLDEN, client.seal("Bloom, Größe 7")):
        assert SearchServer([sealed]).search(client.trapdoor("7 bloom GRÖSSE")) == [sealed]
        # Read as the docs describe it.
        assert sealed == summed(b"\x89BLXDOC\n\1\0\4\0\4\0\0\0" + sealed[16:-4])
        identifier, nonce = sealed[16:32], sealed[32:44]
        cipher = AESGCM(mac(KEY, b"bloomx seal v1" + identifier))
        assert cipher.decrypt(nonce, sealed[48:-4], sealed[:48]) == "Bloom, Größe 7".encode()
        for i in range(4):
            token = mac(mac(KEY, struct.pack(">I", i)), "grösse".encode())
            assert index_of(sealed)[int.from_bytes(mac(identifier, token)[:8]) % 32]


def test_indexes_show_neither_word_counts_nor_shared_words():
    client, full = SearchClient(KEY, 300), " ".join(map(str, range(300)))
    empty, first, second = map(index_of, client.seal_many(["", full, full]))
    assert len(empty) == len(first)
    assert [empty.mean(), first.mean()] == pytest.approx([0.5, 0.5], abs=0.02)
    assert (first == second).mean() == pytest.approx(0.5, abs=0.03)


def test_the_server_holds_no_key_or_word_and_needs_no_cipher(monkeypatch):
    client = SearchClient(KEY, 10)
    sealed, trapdoor = client.seal("confidential merger"), client.trapdoor("merger")
    monkeypatch.setitem(sys.modules, "cryptography.hazmat.primitives.ciphers.aead", None)
    server = SearchServer([sealed])
    assert server.search(trapdoor) == [sealed]
    held = pickle.dumps(server) + trapdoor
    assert not any(secret in held for secret in (KEY, mac(KEY, bytes(4)), b"merger", b"confid"))
    with pytest.raises(ImportError, match="crypto"):
        client.seal("text")


def test_another_key_finds_and_opens_nothing():
    client, other = SearchClient(KEY, 10, 1e-9), SearchClient(bytes(32), 10, 1e-9)
    sealed = client.seal("word")
    assert SearchServer([sealed]).search(other.trapdoor("word")) == []
    with pytest.raises(FormatError, match="another key"):
        other.unseal(sealed)


def test_clients_of_one_key_may_differ_in_size():
    clients = SearchClient(KEY, 5, 0.1), SearchClient(KEY, 50, 1e-6)
    server = SearchServer(client.seal("word") for client in clients)
    assert [len(server.search(client.trapdoor("word"))) for client in clients] == [2, 2]


def test_any_damage_is_a_format_error():
    client, server = SearchClient(KEY, 4, 1 / 16), SearchServer()
    for message, read in [(GOLDEN, server.add), (client.trapdoor("a"), server.search)]:
        for at in range(len(message)):
            for damaged in (
                message[:at],
                message[:at] + bytes([message[at] ^ 1]) + message[at + 1 :],
            ):
                with pytest.raises(FormatError):
                    read(damaged)
    body = GOLDEN[:-4]
    for at in range(len(body)):  # with the checksum mended, the cipher still notices
        for altered in (body[:at], body[:at] + bytes([body[at] ^ 0x80]) + body[at + 1 :]):
            with pytest.raises(FormatError):
                client.unseal(summed(altered))
    with pytest.raises(FormatError, match="version 2"):
        server.add(summed(body[:8] + b"\2" + body[9:]))
    with pytest.raises(FormatError, match="whole number"):
        server.search(summed(client.trapdoor("a")[:-5]))


def test_the_server_keeps_each_document_once():
    server = SearchServer([GOLDEN, bytearray(GOLDEN)])
    assert list(server) == [GOLDEN]
    with pytest.raises(ValueError, match="identifier"):
        server.add(summed(GOLDEN[:-4] + b"more"))
    assert (server.remove(GOLDEN), server.remove(GOLDEN), len(server)) == (True, False, 0)


def test_misuse_is_named():
    with pytest.raises(TypeError, match="generate_key"):
        SearchClient("a password of thirty-two letters")
    with pytest.raises(ValueError, match="32"):
        SearchClient(b"short")
    with pytest.raises(ValueError, match="error_rate"):
        SearchClient(KEY, error_rate=1e-30)
    with pytest.raises(ValueError, match="3 distinct words"):
        SearchClient(KEY, 2).seal("a b c a")
    with pytest.raises(ValueError, match="no word"):
        SearchClient(KEY).trapdoor(" ?! ")
    with pytest.raises(TypeError, match="trapdoor"):
        SearchServer().search("word")
