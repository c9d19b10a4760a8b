"""The word rule and folding, against Python's Unicode data."""

import functools
import hashlib
import random
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from bloomx.similarity import MinHash, _characters, shingles

from support import similarity as reference
from support import unicode_ranges, words

UNICODE_DATA = Path("/usr/share/unicode")
# Each class at each length in UTF-8, and some characters that folding changes.
SAMPLES = "aÉ가𝐀 ,\xa0’\U00010100©中😀\xad\u0301\ufdfa"
assigned = functools.cache(words.assigned)


def keys(texts, lowercase=None, unit="word"):
    return [key % 2**64 for key in shingles(texts, (unit, 1), lowercase=lowercase)]


def hashes(units):
    return list(map(functools.cache(lambda unit: reference.key_hash(unit, 0)), units))


def expected_keys(texts, lowercase, unit="word"):
    rule = words.FOLDED if lowercase else words.UNICODE
    return hashes(one for text in texts for one in words.units(text, unit, rule=rule))


def digest(*arrays):
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def test_every_character_has_its_class():
    text = "a".join(assigned())
    expected = words.units(text)
    assert keys([text], False) == hashes(expected)
    assert _characters.word_pattern().findall(text) == expected


def test_every_character_folds_as_documented():
    text = " ".join(assigned())
    assert keys([text], unit="char") == expected_keys([text], True, "char")


def test_the_tables_are_the_same_in_every_python():
    """Stored hashes depend on them, so other tables need a new rule."""
    assert digest(_characters.classes()) == "7d815703bd630b65"
    assert digest(*_characters.foldings()) == "5712d092ed58f8bb"


@pytest.mark.unsanitized
def test_the_ranges_are_those_of_the_unicode_database():
    if not unicode_ranges.is_pinned(UNICODE_DATA):
        pytest.skip(f"{UNICODE_DATA} is not Debian's unicode-data {unicode_ranges.VERSION}")
    assert unicode_ranges.module(UNICODE_DATA) == unicode_ranges.TARGET.read_text()


def test_characters_that_came_later_or_never_are_letters_and_stay():
    text = "a\u2ffc\U00010d50\U0001ccd6\U0002ebf0\U0003fffd\U000f0000\U0010ffffb"
    assert keys([text]) == keys([text], False) == hashes([text])
    assert keys(["a\U0001e030\U0001e08f"]) == hashes(["a\U0001e030\U0001e08f"])  # of Unicode 15


@functools.cache
def straddling(lowercase):
    places = [*range(6), *range(58, 68), *range(124, 130), *range(2042, 2051), *range(4092, 4098)]
    texts = [
        f"{lead[:at]}{character}{tail}"
        for lead in ("x" * 4100, ("x" * 40 + " ") * 100)
        for at in places
        for character in SAMPLES
        for tail in ("", "y")
    ]
    return texts, expected_keys(texts, lowercase)


@pytest.mark.parametrize("lowercase", [False, True])
def test_a_character_may_straddle_any_boundary(lowercase, tier):
    texts, expected = straddling(lowercase)
    assert keys(texts, lowercase) == expected


@pytest.mark.parametrize("unit", ["word", "char"])
@pytest.mark.parametrize("lowercase", [False, True])
def test_long_mixtures_of_all_classes(lowercase, unit, tier):
    chance = random.Random(0)
    alphabets = [SAMPLES, "中文", "a ", "中a", [*map(chr, range(128))], SAMPLES + "x" * 200]
    texts = ["".join(chance.choices(one, k=size)) for one in alphabets for size in (70, 2100)]
    assert keys(texts, lowercase, unit) == expected_keys(texts, lowercase, unit)


@pytest.mark.parametrize("lowercase", [False, True])
def test_bytes_that_are_not_utf8_are_parts_of_words(lowercase, tier):
    broken = b"\x80 \xc2 \xe4\xb8 \xf0\x9f\x98 \xc0\xa0 \xe0\x80\xac \xf0\x84\xb8\xad \xff".split()
    broken += [b"\xf4\x90\x80\x80", b"\xed\xa0\x80", b"\xf8\x88\x80\x80\x80"]
    texts = [
        b"X" * at + before.encode() + some + after.encode()
        for at in (0, 59, 60, 61, 62, 63, 2046)
        for some in broken
        for before in ("", "中", "’")
        for after in ("", ",b", "中")
    ]
    rule = words.FOLDED if lowercase else words.UNICODE
    decoded = b" ".join(texts).decode("utf-8", "surrogateescape")
    expected = [word.encode("utf-8", "surrogateescape") for word in words.units(decoded, rule=rule)]
    assert keys(texts, lowercase) == hashes(expected)


@pytest.mark.parametrize(
    "respell",
    [*(functools.partial(unicodedata.normalize, form) for form in ("NFC", "NFD", "NFKC", "NFKD")),
     str.upper, str.lower, str.casefold],
    ids=["NFC", "NFD", "NFKC", "NFKD", "upper", "lower", "casefold"],
)  # fmt: skip
def test_no_form_or_case_of_a_text_changes_its_keys(respell):
    known = set(assigned())
    changed = [one for one in assigned() if one != (new := respell(one)) and known.issuperset(new)]
    text = " ".join([*changed, "Straße ΟΔΟΣ İstanbul ısı Việt q\u0323\u0307 ﬁn ｶﾞ が 한국어 ᾳ"])
    assert keys([respell(text)], unit="char") == keys([text], unit="char")
    assert keys([respell(text)]) == keys([text])


def test_hangul_letters_compose_and_syllables_stay_apart():
    chance = random.Random(0)
    letters = "\u1100\u1112\u1113\u1160\u1161\u1175\u1176\u11a7\u11a8\u11c2\u11c3가각힣ㄱㅏ\xad a"
    texts = ["".join(chance.choices(letters, k=chance.randrange(12))) for _ in range(1000)]
    assert keys(texts, unit="char") == expected_keys(texts, True, "char")
    assert keys([unicodedata.normalize("NFD", "한국")], unit="char") == hashes("한국")


@pytest.mark.parametrize("unit", ["word", "char"])
@pytest.mark.parametrize("character", "\ufdfa㌀ΐ\xad")
def test_texts_that_grow_or_vanish_when_folded(character, unit):
    texts = [character * count for count in (1, 2, 3, 30, 700)]
    texts += ["a" * 500 + character * 100, character * 100 + "a" * 500]
    for some in texts, texts[:1], texts[::-1]:
        assert keys(some, unit=unit) == expected_keys(some, True, unit)


def test_lower_case_outside_a_leak_check_keeps_accents_and_forms():
    family = MinHash(shingle=("word", 1), lowercase=True)
    signed = family.sign_texts(["ÉTÉ, ﬁn; Straße", "e\u0301"])
    assert np.array_equal(signed, family.sign_sets([["été", "ﬁn", "straße"], ["e\u0301"]]))
