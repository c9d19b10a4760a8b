"""``dedup --paragraphs``"""

import dataclasses
from typing import Any

import numpy as np

from bloomx import ScalableBloomFilter
from bloomx._cli.dedup import Deduplicator, Options, Selection
from bloomx._cli.texts import matching_shingle, text_layout, texts_of, warn_if_common
from bloomx._errors import plural
from bloomx._files.stored import Stored
from bloomx._files.structure import key_type_of
from bloomx._keys.key_type import has_keys
from bloomx._tables import Block, Layout
from bloomx._tables.formats import DELIMITED
from bloomx._types import Mask
from bloomx.similarity import SeenParagraphs

_WORD_BYTES = 6  # with its space


class ByParagraph(Deduplicator):
    _LEAST_CAPACITY, _CAPACITY_FOR_PIPES, _MOST_CAPACITY = 1_000_000, 16_000_000, 1_000_000_000

    def __init__(self, seen: Stored | None, options: Options, layout: Layout) -> None:
        super().__init__(seen, options)
        name, held = str(options.state), None if seen is None else key_type_of(seen)
        if seen is not None and not isinstance(seen, SeenParagraphs | ScalableBloomFilter):
            raise ValueError(f"{name} is a {type(seen).__name__}, and no state of --paragraphs")
        shingle, lowercase = options.shingle, layout.lowercase
        if held is not None and has_keys(held):
            asked = shingle if held.shingles else shingle or ("word", 13)  # so that it is refused
            shingle = matching_shingle(held, name, asked, lowercase)
        given = {"min_overlap": options.min_overlap, "error_rate": options.error_rate}
        self._settings: dict[str, Any] = {key: one for key, one in given.items() if one is not None}
        is_same = all(getattr(seen, key, None) == one for key, one in self._settings.items())
        self._settings |= {"shingle": shingle or ("word", 13), "lowercase": lowercase}
        self.layout = _checked(text_layout(layout, held, name))
        if seen is not None and not (is_same and isinstance(seen, SeenParagraphs)):
            self._seen = SeenParagraphs.from_filter(seen, **self._settings)
        # A tiny one refuses bad options before the input's size is known.
        unit, size = (self._new(1) if seen is None else self._seen).shingle
        warn_if_common((unit, size))
        self._unit_bytes = _WORD_BYTES if unit == "word" else 1
        self._count = self._removed = 0

    def select(self, block: Block, share_done: float | None) -> Selection:
        if block.layout.format in DELIMITED:
            raise ValueError(
                f"--paragraphs cannot rewrite the cells of CSV: convert {block.source} to JSON "
                "Lines and pass --field, or to Parquet"
            )
        paragraphs, bounds = (texts := texts_of(block)).lines()
        paragraphs.is_spelled = texts.is_spelled
        self._make(paragraphs.nbytes // self._unit_bytes, share_done if len(block) else None)
        keep = self._seen.add_many(paragraphs)
        has_text = np.not_equal(*paragraphs.trimmed_bounds())
        removed, left = (_sums(mask, bounds) for mask in (~keep, keep & has_text))
        self._count += int(np.count_nonzero(has_text))
        self._removed += int(removed.sum())
        changed = np.flatnonzero((removed > 0) & (left > 0)).tolist()
        lines = {row: keep[bounds[row] : bounds[row + 1]].tolist() for row in changed}
        written = block.keeping_lines(lines) if lines else block
        return Selection(written, (removed == 0) | (left > 0))

    def summary(self, rows: int, kept: int) -> str:
        return f"removed {self._removed:,} of {plural(self._count, 'paragraph')}"

    def _new(self, capacity: int) -> SeenParagraphs:
        return SeenParagraphs(capacity, spelling=self.layout.spelling, **self._settings)


def _checked(layout: Layout) -> Layout:
    if layout.part_names[1:] or layout.word or layout.comment or layout.trim:
        raise ValueError(
            "--paragraphs rewrites one whole text: give one --field or --column, and no --word, "
            "--comment or --trim"
        )
    return dataclasses.replace(layout, keeps_empty_lines=not layout.zero_terminated)


def _sums(mask: Mask, bounds: np.ndarray) -> np.ndarray:
    return np.diff(np.flatnonzero(mask).searchsorted(bounds))
