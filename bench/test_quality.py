"""Precision and recall of deduplication on real text, against exact Jaccard similarities.

A text is judged by its best similarity to an earlier text that the same tool kept. With -s, this
prints the table for docs/corpus.md. corpora.py says where the texts come from.
"""

from typing import NamedTuple

import corpora
import pytest

from bloomx.similarity import SeenTexts, near_duplicates

pytest.importorskip("regex")
pytest.importorskip("scipy")
import exact

THRESHOLD = 0.8
HEADER = """
| corpus | texts | tool | dropped | precision | recall | lowest dropped | highest kept |
|---|--:|---|--:|--:|--:|--:|--:|"""


class Quality(NamedTuple):
    precision: float
    recall: float
    lowest_dropped: float
    highest_kept: float


def judge(similarities, kept):
    best = similarities.max(axis=1, where=kept, initial=0)
    near, dropped = best >= THRESHOLD, ~kept
    return Quality(
        near[dropped].mean(), dropped[near].mean(), best[dropped].min(), best[kept].max()
    )


def test_precision_and_recall():
    named = {language: corpora.pages(language) for language in corpora.LANGUAGES}
    found, rows = {}, []
    for name, texts in (named | {"Go code": corpora.source_code()}).items():
        similarities = exact.similarities(texts)
        answers = {
            "SeenTexts": SeenTexts(len(texts), THRESHOLD).add_many(texts),
            "near_duplicates": near_duplicates(texts, THRESHOLD).keep,
        }
        for tool, kept in answers.items():
            found[name, tool] = judge(similarities, kept)
            figures = " | ".join(f"{figure:.3f}" for figure in found[name, tool])
            rows.append(f"| {name} | {len(texts):,} | `{tool}` | {(~kept).sum():,} | {figures} |")
    print(HEADER, *rows, sep="\n")
    for (name, tool), quality in found.items():
        if tool == "SeenTexts":
            assert quality.lowest_dropped >= 0.65 and quality.highest_kept <= 0.95, name
        else:
            assert quality.precision == 1 and quality.recall >= 0.98, name
