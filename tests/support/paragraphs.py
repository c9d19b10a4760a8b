"""Texts with repeated paragraphs, and their removal with real sets."""

import random

from support import similarity as reference


def words(first, count):
    return " ".join(f"w{n}" for n in range(first, first + count))


def corpus(seed, count=300):
    chance = random.Random(seed)

    def paragraph():
        return words(chance.randrange(0, 4000, 4), chance.choice([0, 3, 6, 14, 30, 60, 100]))

    return ["\n".join(paragraph() for _ in range(chance.randrange(1, 6))) for _ in range(count)]


def by_the_manual(texts):
    seen, wholes = set(), set()
    for text in texts:
        kept = []
        for line in text.split("\n"):
            ngrams = frozenset(reference.shingles(line, ("word", 13)) if line.split()[12:] else ())
            if len(ngrams) < 6:
                is_repeat = ngrams in wholes
                wholes.update([ngrams] if ngrams else [])
            else:
                is_repeat = len(ngrams & seen) >= 0.8 * len(ngrams)
            if not is_repeat:
                kept.append(line)
                seen |= ngrams
        if "".join(kept).strip() or len(kept) == text.count("\n") + 1:
            yield "\n".join(kept)
