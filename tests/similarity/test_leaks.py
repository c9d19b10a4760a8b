"""Questions of a test set, quoted in pages."""

import random
import unicodedata

import pytest

import bloomx
from bloomx.similarity import _overlap, overlap, shingles

from support import similarity as reference
from support.kinds import kinds
from support.paragraphs import words

QUESTION = "What's the name of the café where Sartre wrote, and in which city is it found?"
SHORT = "Who wrote the novel Don Quixote?"
FILLER = words(1000, 30)


def filter_of(questions, *shingle, **options):
    return bloomx.BloomFilter.from_keys(shingles(questions, *shingle, **options), 1e-12)


def pages_with(text, joint=" "):
    return [text + joint + FILLER, FILLER + joint + text, joint.join([FILLER, text, FILLER])]


@pytest.mark.parametrize(
    "question", [QUESTION, "Isn't the café in Paris?", "法国的首都是哪个城市？"]
)
def test_punctuation_case_and_form_hide_no_leak(question):
    quotes = [question.replace("'", mark) for mark in "’ʼ`"]
    quotes += [f"“{question}”", f"**{question}**", question.upper(), question.replace(" ", "\n")]
    quotes += [unicodedata.normalize("NFKD", question), "\xad".join(question)]
    assert overlap(filter_of([question]), [p for one in quotes for p in pages_with(one)]).all()


def test_case_counts_if_the_filter_says_so():
    f = bloomx.from_bytes(filter_of([QUESTION], lowercase=False).to_bytes())
    quotes = [QUESTION.replace("'", "’"), QUESTION.upper()]
    assert overlap(f, quotes).tolist() == [1, 0]
    f.update(shingles([SHORT]))
    assert overlap(f, [SHORT, SHORT.upper()]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("shingle", "count", "is_found"),
    [*((("word", 13), count, count >= 6) for count in (1, 5, 6, 7, 12, 13, 14)),
     *((("char", 20), count, count >= 12) for count in (1, 11, 12, 19, 20)),
     (("word", 7), 6, True), (("word", 6), 5, False), (("word", 4), 4, True)],
)  # fmt: skip
def test_a_short_question_is_found_in_a_page_down_to_a_length(shingle, count, is_found):
    joint = " " * (shingle[0] == "word")
    units = "αβγδεζηθικλμνξοπρστυ"[:count]
    question = joint.join(units)
    f = filter_of([question], shingle)
    assert overlap(f, [question]).tolist() == [1]
    pages = [*pages_with(question, joint), f"{question}{joint}x"]
    assert (overlap(f, pages) > 0).tolist() == [is_found] * 4
    assert shingles([question, "", None], shingle).count_too_short() == (not is_found)
    if count <= shingle[1]:
        parts = units[:-1], units[1:], units[:-1] + "x"
        assert not overlap(f, [p for part in parts for p in pages_with(joint.join(part))]).any()


@pytest.mark.parametrize("count", [6, 7, 12, 13])
def test_a_question_across_neighbouring_texts_is_no_leak(count):
    f = filter_of([words(0, count)])
    for cut in range(1, count):
        first, rest = words(0, cut), words(cut, count - cut)
        texts = [f"{FILLER} {first}", f"{rest} {FILLER}", first, rest, first, "", None, rest]
        assert not overlap(f, texts).any()


@pytest.mark.parametrize(("shingle", "least"), [(("word", 9), 6), (("char", 16), 12)])
def test_keys_and_shares_of_short_texts_agree_with_sets(shingle, least, monkeypatch):
    chance, joint = random.Random(0), " " * (shingle[0] == "word")
    known, pages = (
        [joint.join(chance.choices("aB", [4, 1], k=chance.randrange(most))) for _ in range(60)]
        for most in (shingle[1] + 3, 50)
    )
    expected = [key for text in known for key in reference.leak_keys(text, shingle, True)]
    assert [key % 2**64 for key in shingles(known, shingle)] == expected

    held = {run for text in known for run in reference.leak_runs(text, shingle, True)}
    short = [run for run in held if least <= len(run) < shingle[1]]

    def share(page):
        runs, units = reference.leak_runs(page, shingle, True), tuple(page.lower().replace(" ", ""))
        hits = sum(run in held for run in runs)
        hits += sum(any(units[at:][: len(run)] == run for run in short) for at in range(len(units)))
        return min(hits / max(len(runs), 1), 1)

    monkeypatch.setattr(_overlap, "_STARTS_AT_ONCE", 7)
    assert overlap(filter_of(known, shingle), pages).tolist() == list(map(share, pages))


@kinds()
@pytest.mark.parametrize("options", [{}, {"lowercase": False}, {"shingle": ("char", 40)}], ids=str)
def test_no_kind_misses_a_question(kind, options, tmp_path):
    made = kind.holding(shingles([QUESTION, SHORT], **options))
    made.save(tmp_path / "f")
    with bloomx.load(tmp_path / "f", "r") as mapped:
        for f in made, mapped:
            assert overlap(f, pages_with(QUESTION) + pages_with(SHORT)).all()
            assert f.contains_many(shingles([QUESTION, SHORT], **options)).all()


@pytest.mark.parametrize("lowercase", [None, False])
def test_a_filter_index_keeps_the_rule_of_its_shingles(lowercase):
    made = bloomx.FilterIndex(1e-6)
    made.add("long", shingles([QUESTION], lowercase=lowercase))
    made.add("short", shingles([SHORT]))
    for index in made, bloomx.from_bytes(made.to_bytes()):
        assert index.candidates(shingles(pages_with(f"“{QUESTION}”"))) == ["long"]
        assert index.candidates(shingles([QUESTION.upper()])) == ["long"] * (lowercase is None)
        assert index.matches(shingles([SHORT]))[1].tolist() == [1, 1]


def test_the_leak_is_found_and_clean_pages_stay():
    questions = [words(20 * n, 6 + n % 15) for n in range(100)]
    f = bloomx.BloomFilter.from_keys(shingles(questions), 1e-9)
    clean = reference.edited_texts(200, 1, words=300)
    assert not overlap(f, clean).any()
    assert overlap(f, map(" ".join, zip(clean, questions, clean, strict=False))).all()
