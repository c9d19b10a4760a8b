"""Addresses are data from the ranges that are set aside for documentation."""

import datetime as dt
import pickle
import random
from ipaddress import IPv6Address, ip_address, ip_interface, ip_network

import numpy as np
import pytest

from bloomx.apps import AddressList, EmailList

IPV4_BLOCKS = [ip_network(block) for block in ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24")]
IPV6_BLOCK = ip_network("2001:db8::/32")


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def some_address(rng):
    if rng.random() < 0.5:
        return rng.choice(IPV4_BLOCKS)[rng.randrange(256)]
    return IPV6_BLOCK[rng.randrange(16) << 62 | rng.randrange(16)]


def some_network(rng):
    address = some_address(rng)
    lengths = range(27, 33) if address.version == 4 else [63, 64, 65, 66, 125, 127, 128]
    return ip_network((address, rng.choice(lengths)), strict=False)


@pytest.mark.parametrize(("exact", "error_rate"), [(True, 0.99), (False, 1e-9)])
def test_it_shadows_ipaddress_through_release_and_expiry(exact, error_rate):
    rng, clock, deadlines = random.Random(2), Clock(), {}
    listed = AddressList(error_rate=error_rate, exact=exact, clock=clock)
    for _ in range(60):
        for _ in range(4):
            network, ttl = some_network(rng), rng.choice([None, 1, 3, 10])
            assert listed.add(str(network), ttl=ttl) == (network not in deadlines)
            deadlines[network] = max(deadlines.get(network, 0), clock.now + (ttl or 1e9))
        for network in (some_network(rng), rng.choice(list(deadlines))):
            assert listed.remove(network) == (deadlines.pop(network, None) is not None)
        clock.now += 1
        deadlines = {network: end for network, end in deadlines.items() if end > clock.now}
        asked = [some_address(rng) for _ in range(40)]
        expected = [any(address in network for network in deadlines) for address in asked]
        assert listed.contains_many(map(str, asked)).tolist() == expected
        assert [address in listed for address in asked] == expected
        assert set(map(ip_network, listed)) == set(deadlines)
        assert len(listed) == len(deadlines)


def test_the_ceiling_covers_all_prefix_lengths_and_confirmation_removes_the_rest():
    rng, base = random.Random(3), int(IPV6_BLOCK[0])
    entries = [
        ip_network((base | rng.getrandbits(95), length), strict=False)
        for length in range(49, 129)
        for _ in range(12)
    ]
    strangers = [(base | 1 << 95 | rng.getrandbits(95)).to_bytes(16) for _ in range(10_000)]
    loose = AddressList(entries, 0.1, exact=False)
    assert 0.01 < loose.contains_many(strangers).mean() < 0.1
    assert loose.contains_many([network[-1] for network in entries]).all()
    exact = AddressList(entries, 0.1)
    assert not exact.contains_many(strangers).any()
    fooling = [address for address in strangers[:500] if address in loose]
    assert fooling
    assert not any(address in exact for address in fooling)
    assert not any(loose.remove(address) for address in fooling)


def test_it_grows_without_loss_and_releases_everything():
    addresses = [IPV6_BLOCK[n] for n in range(5000)]
    listed = AddressList(exact=False)
    for at in range(0, 5000, 500):
        listed.update(addresses[at : at + 500])
    assert listed.contains_many(addresses).all()
    assert all(map(listed.remove, addresses[1:]))
    assert listed.contains_many(addresses).tolist() == [True] + [False] * 4999


def test_every_spelling_of_an_address():
    address = ip_address("192.0.2.9")
    spellings = [
        address, int(address), np.uint32(int(address)), address.packed, " 192.0.2.9\n",
        "::ffff:192.0.2.9", "::FFFF:c000:209", IPv6Address("::ffff:192.0.2.9").packed,
        ip_interface("192.0.2.9/24"),
    ]  # fmt: skip
    for entry in [*spellings, "192.0.2.9/32", "::ffff:192.0.2.9/128"]:
        listed = AddressList([entry])
        assert list(listed) == ["192.0.2.9"]
        assert listed.contains_many(spellings).all()
        assert all(spelling in listed for spelling in spellings)
    assert list(AddressList(["::ffff:192.0.2.0/120", "192.0.2.0/255.255.255.0"])) == [
        "192.0.2.0/24"
    ]
    assert "2001:DB8:0::0001%eth0" in AddressList(["2001:db8::1"])


def test_the_families_stay_apart():
    asked = ["192.0.2.1", "::ffff:192.0.2.1", "2001:db8::1"]
    assert AddressList(["0.0.0.0/0"]).contains_many(asked).tolist() == [True, True, False]
    assert AddressList(["::/0"]).contains_many(asked).tolist() == [False, False, True]


@pytest.mark.parametrize("spell", [str, int])
def test_every_form_of_batch(form, spell):
    addresses = [spell(IPV4_BLOCKS[0][n]) for n in range(20)]
    listed = AddressList(form(addresses[:10]))
    assert listed.contains_many(form(addresses)).tolist() == [True] * 10 + [False] * 10
    assert listed.contains_many(form([addresses[0], None, addresses[19]])).tolist() == [1, 0, 0]


def test_arrays_of_packed_masked_and_byte_string_addresses():
    listed = AddressList(["192.0.2.0", "2001:db8::"])
    for block in (IPV4_BLOCKS[0], IPV6_BLOCK):
        packed = np.frombuffer(block[0].packed + block[1].packed, f"V{block.max_prefixlen // 8}")
        assert listed.contains_many(packed[::-1]).tolist() == [False, True]
    masked = np.ma.array([int(IPV4_BLOCKS[0][0])] * 2, mask=[False, True])
    assert listed.contains_many(masked).tolist() == [True, False]
    # Sixteen bytes of text must not be read as a packed address.
    with pytest.raises(TypeError, match="astype"):
        listed.contains_many(np.array([b"2001:db8:0:0::00"]))


@pytest.mark.parametrize(
    "bad", ["", "192.0.2", "192.0.2.256", "192.0.2.01", "192.0.2.1:80", "a\0", "\ud800", -1, b"abc"]
)
def test_a_bad_address_is_an_error_that_leaves_a_prefix(bad, small_pieces):
    good = [f"192.0.2.{n}" for n in range(9)]
    listed = AddressList()
    for call in (listed.update, listed.contains_many):
        with pytest.raises(ValueError) as caught:
            call([*good, bad, "192.0.2.99"])
        assert caught.value.index == 9
    assert list(listed) == good


def test_other_misuse_is_named():
    listed = AddressList()
    with pytest.raises(ValueError, match="host bits"):
        listed.add("192.0.2.5/24")
    with pytest.raises(ValueError):
        listed.contains_many(np.array([5, -1]))
    for entry in (None, 1.5, True):
        with pytest.raises(TypeError, match="IP address"):
            listed.add(entry)
    for ttl in (0, -1, float("nan"), dt.timedelta(0)):
        with pytest.raises(ValueError, match="ttl"):
            listed.add("192.0.2.1", ttl=ttl)
    with pytest.raises(TypeError, match="ttl"):
        listed.add("192.0.2.1", ttl="60")
    assert not listed


def test_refreshing_does_not_pile_up_and_a_pickle_keeps_deadlines():
    clock = Clock()
    listed = AddressList(clock=clock)
    for clock.now in range(1000):
        listed.add("192.0.2.1", ttl=dt.timedelta(hours=1))
    pickled = pickle.dumps(listed)
    assert len(pickled) < len(pickle.dumps(AddressList(clock=clock))) + 200
    clock, copy = pickle.loads(pickle.dumps((clock, listed)))
    clock.now = 999 + 3599
    assert "192.0.2.1" in copy
    clock.now += 1
    assert "192.0.2.1" not in copy


def test_listed_senders_always_pass_and_others_at_the_rate():
    senders = [f"user{n}@example.com" for n in range(1024)]
    others = [f"user{n}@host{n}.example" for n in range(20_000)]
    loose = EmailList([*senders[1:], "@example.org"], 0.05, exact=False)
    assert loose.contains_many(sender.upper() for sender in senders[1:]).all()
    assert 0.005 < loose.contains_many(others).mean() < 0.05
    assert not EmailList([*senders[1:], "@example.org"], 0.05).contains_many(others).any()


@pytest.mark.parametrize(
    ("entry", "address", "covered"),
    [
        ("info@example.org", " INFO@Example.Org. ", True),
        ("café@example.org", "cafe\u0301@example.org", True),
        ("@bücher.example", "a@xn--bcher-kva.example", True),
        ("@xn--strae-oqa.example", "a@Straße.example", True),
        ("@straße.example", "a@strasse.example", False),
        ("@example.org", "a@mail.example.org", False),
        ("@example.org", '"a@example.org"@example.com', False),
        ("info@example.org", "info+tag@example.org", False),
        ("info@example.org", None, False),
    ],
)
def test_email_spellings(entry, address, covered):
    listed = EmailList([entry])
    assert (address in listed) == listed.contains_many([address])[0] == covered


def test_emails_are_released_and_expire(form):
    clock = Clock()
    listed = EmailList(form(["a@example.com", "b@example.com"]), clock=clock)
    listed.add("@example.org", ttl=5)
    asked = ["a@example.com", "b@example.com", "c@example.org"]
    assert listed.remove("A@example.com")
    assert listed.contains_many(form(asked)).tolist() == [False, True, True]
    clock.now = 5
    assert listed.contains_many(form(asked)).tolist() == [False, True, False]


@pytest.mark.parametrize(
    "bad",
    ["", "example.org", "a@", "a@b@example.org", "A <a@example.org>", "a" * 400 + "@example.org"],
)
def test_only_bare_email_addresses_are_taken(bad):
    with pytest.raises(ValueError, match="bare address"):
        EmailList(["@example.org"]).contains_many([bad])


@pytest.mark.parametrize("entry", ["*@example.org", "@*.example.org", "@.example.org"])
def test_a_wildcard_is_refused_as_an_entry_but_can_be_looked_up(entry):
    with pytest.raises(ValueError, match="wildcards"):
        EmailList([entry])
    assert EmailList(["a@example.com"]).contains_many([entry]).tolist() == [False]


def test_a_batch_of_emails_answers_and_refuses_as_single_calls_do():
    rng, letters = random.Random(5), 'aaaAb@@@.. \t\x1c\x00<>,;"é'
    texts = ["".join(rng.choices(letters, k=rng.randrange(6))) for _ in range(4000)]
    texts += [f"{'A' * length}@b" for length in range(316, 321)]
    listed, outcomes = EmailList(["a@a", "aa@b", "@b", "b@a.a"]), set()

    def outcome(call, argument):
        try:
            return bool(call(argument))
        except ValueError as error:
            return str(error).partition(" is not")[0]

    for text in texts:
        outcomes.add(single := outcome(listed.__contains__, text))
        assert outcome(listed.contains_many, [text]) == single, text
    assert {True, False} < outcomes
