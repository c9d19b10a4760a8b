"""``dedup --paragraphs``"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.layout import Layout
from bloomx._cli.inputs.spans import Spans
from bloomx._cli.messages import CommandError, plural, warn
from bloomx._cli.prose import (
    WITHOUT_SPACES,
    ShortTexts,
    matching_shingling,
    prose_layout,
    shingling_of,
    warn_if_common,
    warn_of_unsplit_records,
)
from bloomx._cli.sieves import Wishes, guess_capacity
from bloomx._files.stored import Stored, add_key_type, key_type_of
from bloomx._filters.chains.fast_stages import FastScalableFilter, fewer_probes
from bloomx._filters.chains.scalable import ScalableBloomFilter
from bloomx._keys.key_type import has_keys, of_shingles
from bloomx._types import Mask
from bloomx.similarity._paragraphs import LEAST_UNITS, RepeatedParagraphs, least_error_rate

_NGRAM_RATE, _TIGHTENING = 0.01, 0.7
_LEAST_CAPACITY, _CAPACITY_FOR_PIPES, _MOST_CAPACITY = 1_000_000, 16_000_000, 1_000_000_000
_WORD_BYTES = 6  # with its space


class _NgramFilter(FastScalableFilter):
    @staticmethod
    def _stage_geometry(capacity: int, error_rate: float) -> tuple[int, int]:
        return fewer_probes(capacity, error_rate, least=4, share=0.4)


class ParagraphSieve:
    notes_repeats = False

    def __init__(
        self, seen: Stored | None, wishes: Wishes, layout: Layout, paths: Sequence[str]
    ) -> None:
        self._seen, shingling, rate, held = None, None, _NGRAM_RATE, None
        shingle, lowercase = wishes.shingle, layout.lowercase
        if isinstance(seen, ScalableBloomFilter):
            self._seen, rate = _NgramFilter.taking_over(seen), seen.error_rate or rate
            held = key_type_of(seen)
            if has_keys(held) and not held.shingles:
                shingle = shingle or ("word", 13)  # so that it is refused
            shingling = matching_shingling(held, str(wishes.state), shingle, lowercase)
        elif seen is not None:
            kind = type(seen).__name__
            raise CommandError(f"{wishes.state} is a {kind}, and no state of --paragraphs")
        self._shingling = shingling or shingling_of(shingle or ("word", 13), lowercase)
        self.layout = _checked(prose_layout(paths, layout, held, str(wishes.state)))
        min_overlap = 0.8 if wishes.min_overlap is None else wishes.min_overlap
        error_rate = wishes.error_rate or 1e-9
        if error_rate < (least := least_error_rate(rate)):
            raise CommandError(f"for --paragraphs, --error-rate must be at least {least:.2g}")
        self._repeats = RepeatedParagraphs(self._shingling, min_overlap, rate, error_rate)
        unit, size = self._shingling.shingle
        warn_if_common((unit, size))
        self._wishes, self._short = (
            wishes,
            ShortTexts((unit, min(size, LEAST_UNITS)), by_length=True),
        )
        self._count = self._removed = 0

    def sift(self, block: Block, share_done: float | None) -> tuple[Block, Mask]:
        block.require_lines_can_go()
        warn_of_unsplit_records(block)
        paragraphs, bounds = block.cells[0].as_text().spans.lines()
        self._short.watch(paragraphs)
        keep = ~self._repeats.find(self._sized(paragraphs, share_done), paragraphs)
        has_text = np.not_equal(*paragraphs.trimmed_bounds())
        removed, left = (_sums(mask, bounds) for mask in (~keep, keep & has_text))
        self._count += int(np.count_nonzero(has_text))
        self._removed += int(removed.sum())
        changed = np.flatnonzero((removed > 0) & (left > 0)).tolist()
        lines = {row: keep[bounds[row] : bounds[row + 1]].tolist() for row in changed}
        return block.keeping_lines(lines) if lines else block, (removed == 0) | (left > 0)

    def state(self) -> Stored:
        return self._new(_LEAST_CAPACITY) if self._seen is None else self._seen

    def summary(self, rows: int, kept: int) -> str:
        if self._short.share > 0.5:
            warn(f"most of the text is in lines too short to be removed; {WITHOUT_SPACES}")
        return f"removed {self._removed:,} of {plural(self._count, 'paragraph')}"

    def _sized(self, first: Spans, share_done: float | None) -> _NgramFilter:
        if self._seen is None:
            count = first.nbytes // (_WORD_BYTES if self._shingling.shingle[0] == "word" else 1)
            guess = guess_capacity(count, share_done, _LEAST_CAPACITY, _MOST_CAPACITY)
            self._seen = self._new(guess or _CAPACITY_FOR_PIPES)
        return self._seen

    def _new(self, guess: int) -> _NgramFilter:
        capacity, spelling = self._wishes.capacity or guess, self.layout.spelling
        seen = _NgramFilter(capacity, _NGRAM_RATE, tightening=_TIGHTENING, spelling=spelling)
        add_key_type(seen, of_shingles(self._shingling.shingles))  # even if no key ever comes
        return seen


def _checked(layout: Layout) -> Layout:
    if layout.part_names[1:] or layout.word or layout.comment or layout.trim:
        raise CommandError(
            "--paragraphs rewrites one whole text: give one --field or --column, and no --word, "
            "--comment or --trim"
        )
    parts_documents = not (layout.part_names or layout.zero_terminated)
    return dataclasses.replace(layout, keeps_empty_lines=parts_documents)


def _sums(mask: Mask, bounds: np.ndarray) -> np.ndarray:
    return np.diff(np.flatnonzero(mask).searchsorted(bounds))
