"""``build --shingle`` and ``check`` find the pages that quote a test set."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx._cli.options import KINDS
from bloomx.similarity import overlap, shingles, texts_in

from support.command import run
from support.paragraphs import words

QUESTION = "What's the name of the café that stands where the old mill of Lindham once stood?"
OTHERS = [words(100 * n, 30) for n in range(40)]
CLEAN = [words(10_000 + 300 * n, 300) for n in range(100)]


def lines(texts):
    return "\n".join(texts).encode()


def page(quote):
    return f"{words(5000, 200)} {quote} {words(6000, 200)}"


def build(*flags, questions=(QUESTION, *OTHERS), shingle="word:13", name="f"):
    done = run("build", "--shingle", shingle, "-o", name, *flags, stdin=lines(questions))
    assert done.code == 0, done.err
    return done.err


def check(texts, *flags):
    done = run("check", "f", *flags, stdin=lines(texts))
    assert (done.code, done.err) == (0 if done.out else 1, "")
    return done.lines


@pytest.mark.parametrize("kind", [None, *(kind for kind in KINDS if kind != "exact")])
def test_a_leak_goes_and_clean_pages_stay_with_no_further_flag(kind):
    assert build(*["--kind", kind] * bool(kind), *["--ttl=52w"] * (kind == "expiring")) == ""
    assert check([*CLEAN, page(QUESTION)], "-v") == CLEAN


@pytest.mark.parametrize("source", ["q.jsonl", "q.parquet", "python"])
@pytest.mark.parametrize("fields", [["chat[].content"], ["question", "answer"]])
def test_a_short_question_is_found_without_the_answer_that_it_is_joined_to(source, fields):
    pairs = [(words(0, 7), "Paris"), (words(20, 12), words(40, 30)), (words(80, 4), words(84, 4))]
    pairs += [(words(90, 8), None), (None, None)]
    records = [
        {"question": q, "answer": a, "chat": [{"content": q}, {"content": a}]} for q, a in pairs
    ]
    Path("q.jsonl").write_bytes(lines(map(json.dumps, records)))
    pq.write_table(table := pa.Table.from_pylist(records), "q.parquet")
    if source == "python":
        bloomx.BloomFilter.from_keys(shingles(texts_in(table, "chat[].content")), 1e-9).save("f")
    else:
        assert build(source, *(f"--field={field}" for field in fields)) == ""
    leaks = [page(words(*span)) for span in [(0, 7), (20, 12), (45, 13), (80, 8), (90, 8)]]
    assert check([*leaks, "Paris", page(words(0, 6)), page(words(80, 4)), *CLEAN]) == leaks


def test_long_messages_give_each_ngram_once():
    chats = [[words(100 * n, 40), words(100 * n + 40, 40)] for n in range(300)]
    keys = list(shingles(texts_in(pa.table({"chat": chats}), "chat")))
    assert keys == list(shingles(map("\n".join, chats)))
    Path("q.jsonl").write_bytes(lines(json.dumps({"chat": chat}) for chat in chats))
    build("q.jsonl", "--field=chat", "--kind=cuckoo")
    assert bloomx.load("f").estimated_count() == len(keys)


def test_only_shingles_lower_the_default_rate():
    for flags, rate in ([], 1e-9), (["--error-rate=1e-4"], 1e-4):
        build(*flags)
        assert bloomx.load("f").error_rate == rate
    run("build", "-o", "f", stdin=b"key")
    assert bloomx.load("f").error_rate == 0.01


@pytest.mark.parametrize(
    ("quote", "is_same_case"),
    [
        (QUESTION.replace("'", "\u2019"), True),
        (f"“{QUESTION}”", True),
        (QUESTION.replace(" ", ", "), True),
        (QUESTION.upper(), False),
        (QUESTION.replace("é", "e\u0301"), False),
        (QUESTION.replace("é", "e"), False),
    ],
    ids=["apostrophe", "quotation marks", "commas", "capitals", "decomposed", "no accent"],
)
def test_punctuation_hides_no_leak_and_case_only_on_request(quote, is_same_case):
    build()
    assert check([page(quote), CLEAN[0]]) == [page(quote)]
    build("--match-case")
    assert check([page(quote), page(QUESTION)]) == [page(quote)] * is_same_case + [page(QUESTION)]


@pytest.mark.parametrize("flags", ["--match-case", "--match-case --lowercase --shingle=word:13"])
def test_match_case_is_refused_where_it_means_nothing(flags):
    assert "--match-case needs" in run("build", "-o", "f", *flags.split(), stdin=b"a").error
    assert not Path("f").exists()


@pytest.mark.parametrize(
    ("shingle", "shortest", "too_short", "unit"),
    [
        ("word:13", "one two three four five six", "a b c d e", "words"),
        ("word:13", "水的沸点多少", "天空为何蓝", "words"),
        ("char:30", "abcdefghijkl", "mnopqrstuvw", "characters"),
    ],
)
def test_short_questions_are_found_down_to_the_stated_length(shingle, shortest, too_short, unit):
    assert build(questions=[shortest], shingle=shingle) == ""
    warning = build(questions=[shortest, too_short], shingle=shingle)
    assert f"1 text had too few {unit}" in warning and warning.count("\n") == 1
    pages = [page(shortest), too_short, page(too_short), page(shortest[:-1])]
    assert check(pages) == pages[:2]


def test_short_texts_are_counted_through_all_inputs_and_once():
    for name in "ab":
        Path(name).write_text(f"short {name}\n{QUESTION}\n")
    assert build("a", "b").count("2 texts had too few") == 1


def test_a_loose_filter_asks_for_half_of_a_text_and_says_so():
    build("--error-rate=1%")
    texts = lines([*CLEAN, page(QUESTION), QUESTION])
    done = run("check", "f", stdin=texts)
    assert done.lines == [QUESTION] and "needs half" in done.err and done.err.count("\n") == 1
    done = run("check", "f", "--min-overlap=0", stdin=texts)
    assert page(QUESTION) in done.lines and "will select unrelated texts" in done.err


@pytest.mark.parametrize("share", [0, 0.02, 0.3, 1])
def test_the_share_is_that_of_the_python_call(share):
    build()
    texts = [page(QUESTION), page(OTHERS[0]), f"{OTHERS[1]} {words(7000, 20)}", QUESTION, CLEAN[0]]
    shares = zip(texts, overlap(bloomx.load("f"), texts), strict=True)
    assert check(texts, "--min-overlap", share) == [t for t, s in shares if s and s >= share]


def test_a_filter_from_python_needs_no_flag():
    bloomx.BloomFilter.from_keys(shingles([QUESTION], ("word", 8)), 1e-9).save("f")
    assert check([CLEAN[0], page(QUESTION.upper())], "-c") == ["1"]


def test_several_kinds_of_shingle_need_a_choice():
    build("--capacity=5000", questions=[QUESTION], name="a")
    build("--capacity=5000", questions=OTHERS[:1], shingle="char:40", name="b")
    assert run("merge", "a", "b", "-o", "f").code == 0
    pages = [page(QUESTION), page(OTHERS[0])]
    assert "choose among them" in run("check", "f", stdin=lines(pages)).error
    assert check(pages, "--shingle=word:13") == pages[:1]
    assert check(pages, "--shingle=char:40") == pages[1:]
    assert "cannot match" in run("check", "f", "--shingle=word:8", stdin=lines(pages)).error


def test_filters_with_and_without_case_find_the_leaks_of_both():
    build("--capacity=5000", "--match-case", questions=[QUESTION], name="a")
    build("--capacity=5000", questions=OTHERS[:1], name="b")
    assert run("merge", "a", "b", "-o", "f").code == 0
    pages = [page(QUESTION), page(OTHERS[0].upper())]
    assert check([*pages, CLEAN[0]]) == pages


def test_a_leak_is_found_in_any_message_of_a_chat():
    build()
    chats = [json.dumps({"m": [{"c": "Hello"}, {"c": text}]}) for text in (QUESTION, CLEAN[0])]
    assert check(chats, "-v", "--field=m[].c") == chats[1:]
