import hashlib
import random
import string
import unicodedata

import pytest

import bloomx
from bloomx.apps import SpellChecker
from bloomx.apps._spelling import _folded
from bloomx.apps._words import fold

from support.variants import without_record

SPELLINGS = [
    str.upper,
    str.title,
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: unicodedata.normalize("NFD", text.upper()).replace("'", "’"),
]


def flagged(checker, text):
    return [word for _, word in checker.check(text)]


@pytest.mark.parametrize("name", ["american-english", "ngerman"])
def test_a_real_word_list(name, word_list):
    words, rng = word_list(name), random.Random(6)
    checker = SpellChecker(words)
    assert checker.contains_many(words).all()
    sample = " ".join(rng.sample(words, 5000))
    for spell in [str, *SPELLINGS]:
        assert checker.check(spell(sample)) == []
    known = {word.casefold() for word in words}
    typos = {word[:2] + rng.choice("qxzj") + word[2:] for word in rng.sample(words, 20_000)}
    typos = [typo for typo in typos if typo.casefold() not in known]
    assert checker.contains_many(typos).sum() < 20 + 4 * 20**0.5
    assert checker.nbytes < 1.81 * len(words)


@pytest.mark.parametrize(("count", "error_rate"), [(1000, 0.01), (58_110, 0.04)])
def test_werren_and_suters_experiment(count, error_rate, word_list):
    """They measured 0.0101 and 0.0392 with 100,000 random non-words."""
    words = [word for word in word_list("american-english") if word.isalpha() and word.islower()]
    checker, rng = SpellChecker(words[:count], error_rate), random.Random(7)
    letters = "".join(rng.choices(string.ascii_lowercase, k=100_011))
    rate = checker.contains_many(letters[at : at + 12] for at in range(100_000)).mean()
    assert rate == pytest.approx(error_rate, abs=0.0025)


def test_every_cased_or_composed_letter_agrees_with_its_other_forms():
    changes = [str.lower, str.casefold, *SPELLINGS, lambda c: unicodedata.normalize("NFKC", c)]
    for first in range(0, 0x2400, 0x400):
        letters = [c for c in map(chr, range(first, first + 0x400)) if c.isalpha()]
        words = [f"{c}{ord(c)}" for c in letters]
        checker = SpellChecker(words, 1e-9)
        for change in changes:
            assert [word for word in words if change(word) not in checker] == []


@pytest.mark.parametrize(
    "entry",
    [
        "e.g.",
        "AT&T",
        "ad hoc",
        "'tis",
        "rock'n'roll",
        "C++",
        "x-ray",
        "हिन्दी",
        "İzmir",
        "ﬁn",
        "l·l",
    ],
)
def test_no_entry_is_flagged_in_running_text(entry):
    checker = SpellChecker([entry], 1e-9)
    for spell in [str, *SPELLINGS]:
        assert flagged(checker, f"({spell(entry)}, “{entry}”) wrong") == ["wrong"]


def test_what_counts_as_a_word():
    checker = SpellChecker(["it's", "well", "known", "schön", "Silben"], 1e-9)
    text = "'It’s' well-knwon_well mp3 https://example.org/qq Sil\u00adben schon scho\u0308nn its'"
    assert flagged(checker, text) == ["knwon", "schon", "scho\u0308nn", "its"]
    assert all(text.startswith(word, at) for at, word in checker.check(text))
    assert flagged(SpellChecker([]), "हिन्दी") == ["हिन्दी"]


def test_every_form_of_batch(form):
    checker = SpellChecker(form(["Größe\r\n", "", "b"]), 1e-9)
    assert checker.contains_many(form(["GRÖSSE", "c", ""])).tolist() == [True, False, False]


def test_the_saved_dictionary_is_frozen(tmp_path):
    path = tmp_path / "words.bloomx"
    SpellChecker(["Straße", "It’s", "e.g.", "İı", "CAFE\u0301", "ﬁn"], 1e-6).save(path)
    folded = ["strasse", "it's", "e.g.", "e", "g", "ii", "caf\u00e9", "fin"]
    seed = int.from_bytes(b"spell v1", "little")
    assert bloomx.load(path) == bloomx.BloomFilter.from_keys(folded, 1e-6, seed=seed)
    assert hashlib.sha256(without_record(bloomx.load(path))).hexdigest()[:16] == "48ca50ca77643598"
    assert flagged(SpellChecker.load(path), "STRASSE strase") == ["strase"]


def test_misuse_is_named(tmp_path):
    bloomx.BloomFilter.from_keys(["Word"]).save(tmp_path / "plain")
    with pytest.raises(bloomx.FormatError, match="not a saved spelling dictionary"):
        SpellChecker.load(tmp_path / "plain")
    with pytest.raises(TypeError, match="list"):
        SpellChecker("words.txt")
    with pytest.raises(TypeError, match="str"):
        SpellChecker([b"word"])
    with pytest.raises(TypeError, match="str"):
        SpellChecker(["word"]).check(b"word")


def test_a_word_that_another_unicode_form_parts_is_not_flagged():
    forms = ["co\u0140legi", "col\u00b7legi"]
    for listed in forms:
        assert flagged(SpellChecker([listed]), " ".join(forms)) == []


def test_folding_by_table_equals_the_rule():
    rng, letters = random.Random(0), [chr(point) for point in range(0x600)]
    words = [*letters, *(f"{one}{other}" for one in "aIİΣ" for other in letters)]
    words += ["".join(rng.choices(letters, k=rng.randint(2, 5))) for _ in range(30_000)]
    words += ["", " Padded\t", "ß" * 128, "½" * 128, "ß" * 129, "ΟΔΟΣ", "😀A", "\ud800"]
    assert _folded(words) == [fold(word).strip() for word in words]
