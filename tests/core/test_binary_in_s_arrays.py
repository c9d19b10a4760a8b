"""An ``S`` array drops trailing NULs, so it may hold text but not binary data."""

import hashlib
import ipaddress

import numpy as np
import pytest

import bloomx
from bloomx import apps
from bloomx.interop import spark_xxhash64
from bloomx.ring import HashRing

from support.kinds import kinds

DIGESTS = [hashlib.sha1(b"%d" % i).digest() for i in range(100_000)]
NAMES = ["José", "Müller", "Zoë", "Åsa Öberg", "François d'Été", "Nº 5\tÑuñoa\r\n", "Þór", "é"]
TEXTS = {
    "ASCII": [b"%d\tline\r\n" % i for i in range(300)],
    "UTF-8": [name.encode() for name in [*NAMES, "東京", "🌸\n", "Жук\t" * 9]],
    "Latin-1": [name.encode("latin-1") for name in NAMES],
    "Shift JIS": [("東京タワー"[: 1 + i % 5] + str(i)).encode("sjis") for i in range(300)],
    "separators": [b"shop\x1f%d\x00\xc3\xa9\x1e" % i for i in range(300)],
    "colours": [b"\x1b[31m\xc3\xa9chec\x1b[0m"],
    "empty": [b"", b""],
}


def forms(array):
    yield array
    yield array[::-1]
    yield array.reshape(2, -1).T
    yield np.ma.masked_array(array, np.arange(len(array)) % 3 == 0)
    yield iter([array])
    yield np.rec.fromarrays([np.arange(len(array)), array])
    yield np.rec.fromarrays([np.full(len(array), None), array])
    series = pytest.importorskip("pandas").Series(array, dtype=array.dtype)
    if series.dtype == array.dtype:  # otherwise pandas has made objects of them
        yield series
        yield series.to_frame()


@kinds()
def test_digests_are_refused_with_the_view_that_keeps_them(kind):
    lossy = [digest for digest in DIGESTS if digest.endswith(b"\0")]
    with pytest.raises(TypeError, match=r"view\('V20'\)"):
        kind.holding(np.array(DIGESTS))
    made = kind.holding(np.array(lossy).view("V20"))
    assert len(lossy) == 413 and made.contains_many(lossy).all()
    with pytest.raises(TypeError, match=r"view\('V20'\)"):
        made.contains_many(np.array(lossy))


@pytest.mark.parametrize(
    "call",
    [
        bloomx.BloomFilter(1000).update,
        bloomx.estimate_distinct,
        bloomx.FilterIndex().candidates,
        HashRing(["a"]).owners,
        apps.HeavyFlows(10).update,
        apps.SignatureScanner,
        spark_xxhash64,
    ],
)
def test_every_form_of_them_is_refused(call):
    for form in forms(np.array(DIGESTS[:100])):
        with pytest.raises(TypeError, match="holds binary data"):
            call(form)


def test_each_digest_that_would_be_lost_is_refused_even_alone():
    f = bloomx.BloomFilter(1000)
    for digest in DIGESTS:
        if digest.endswith(b"\0"):
            with pytest.raises(TypeError, match="V20"):
                f.update(np.array([digest]))
    assert not f


@pytest.mark.parametrize(
    "keys",
    [
        [ipaddress.ip_address(address).packed for address in addresses.split()]
        for addresses in (
            "10.0.0.0 10.0.0.1",
            "192.168.1.0",
            "172.217.160.0",
            "127.0.1.0",
            "2001:db8::",
        )
    ]
    + [[b"user:" + i.to_bytes(4, "little") for i in range(100)], ["word".encode("utf-16-le")]],
)
def test_short_binary_keys_are_refused(keys):
    with pytest.raises(TypeError, match="holds binary data"):
        bloomx.BloomFilter(1000).update(np.array(keys))


@pytest.mark.parametrize("name", TEXTS)
def test_text_is_the_same_keys_as_its_bytes(name):
    texts = TEXTS[name]
    f = bloomx.BloomFilter.from_keys(texts, 1e-9)
    assert bloomx.BloomFilter.from_keys(np.array(texts), 1e-9) == f
    assert f.contains_many(np.array(texts * 50)[::-1]).all()
    for text in texts[:11] if name != "Shift JIS" else ():
        for spare in (0, 1, 30):
            assert f.contains_many(np.array([text], f"S{len(text) + spare}")).all()


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_digest_amid_text_stops_the_batch_after_the_keys_before_it(step, threads):
    keys = np.arange(step * 100_000).astype("S20")[::step]
    keys[70_001] = DIGESTS[1]
    f, before = bloomx.BloomFilter(100_000), bloomx.BloomFilter(100_000)
    with pytest.raises(TypeError, match="holds binary data") as caught:
        f.update(keys, threads=threads)
    before.update(keys[:70_001].tolist())
    assert caught.value.index == 70_001 and f == before
    with pytest.raises(TypeError, match="holds binary data"):
        apps.SignatureScanner(keys[65_000:])


def test_what_lies_under_a_mask_does_not_count():
    keys = np.ma.masked_array([b"text", *DIGESTS[:99]], [False] + [True] * 99)
    expected = bloomx.BloomFilter.from_keys([b"text"] + [None] * 99)
    assert bloomx.BloomFilter.from_keys(keys) == expected
