"""With their defaults, the commands remove copies and leave good text alone."""

import json
import random
import textwrap
from pathlib import Path

import pytest

from bloomx.similarity import _duplicates

from support.command import run
from support.paragraphs import words

KEEPERS = ["dedup --near=0.8", "near-dups --print=keep"]


def kept(command, texts):
    records = "".join(f"{json.dumps({'text': text}, ensure_ascii=False)}\n" for text in texts)
    done = run(*command.split(), "-q", "--format=jsonl", stdin=records.encode())
    assert (done.code, done.err) == (0, "")
    return [json.loads(line)["text"] for line in done.out.splitlines()]


def chinese(count, length):
    chance, characters = random.Random(0), list(map(chr, range(0x4E00, 0x5A00)))
    return ["".join(chance.choices(characters, k=length)) for _ in range(count)]


@pytest.mark.parametrize("command", [*KEEPERS, "dedup --paragraphs"])
def test_different_chinese_articles_under_one_menu_all_stay(command):
    articles = [f"{words(0, 60)} {text}" for text in chinese(300, 800)]
    assert kept(command, articles) == articles


@pytest.mark.parametrize("command", [*KEEPERS, "dedup --paragraphs"])
def test_a_chinese_copy_among_english_texts_goes(command):
    texts = [words(100 * n, 60) for n in range(8)] + chinese(1, 200)
    assert kept(command, [*texts, f"{texts[-1][:100]}改{texts[-1][101:]}"]) == texts


@pytest.mark.parametrize("command", KEEPERS)
def test_texts_that_share_boilerplate_stay(command):
    shared = words(0, 154)
    texts = [f"{shared} {words(1000 + 50 * n, 50)}" for n in range(2000)]
    assert len(kept(command, texts)) >= 0.999 * len(texts)


@pytest.mark.parametrize(("command", "most_steps"), list(zip(KEEPERS, [34, 21], strict=True)))
def test_matches_do_not_chain(command, most_steps):
    """Windows are 0.8 alike up to 21 steps apart, and 0.7 alike up to 34."""
    tokens = words(0, 1200).split()
    windows = [" ".join(tokens[n : n + 200]) for n in range(1000)]
    starts = [tokens.index(text.split()[0]) for text in kept(command, windows)]
    assert starts[0] == 0 and 40 <= len(starts) <= 55
    assert all(min(abs(n - start) for start in starts) <= most_steps for n in range(1000))


def test_short_lines_of_source_code_stay():
    lines = Path(textwrap.__file__).read_text().splitlines()
    module = "\n".join(line for line in lines if len(line) < 25)
    assert kept("dedup --paragraphs", [module, module]) == [module, module]


def test_variants_of_one_text_make_no_list_of_pairs(monkeypatch):
    monkeypatch.delattr(_duplicates.NearDuplicates, "pairs")
    text = words(0, 100)
    assert kept(KEEPERS[1], [f"{text} x{n}" for n in range(2000)]) == [f"{text} x0"]
