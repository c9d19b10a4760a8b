"""``dedup --near``"""

from bloomx._cli.dedup import Deduplicator, Options, Selection
from bloomx._cli.texts import in_flags, text_layout, texts_of
from bloomx._files.stored import Stored
from bloomx._files.structure import key_type_of
from bloomx._tables import Block, Layout
from bloomx.similarity import SeenTexts


class ByText(Deduplicator):
    notes_repeats = True
    _LEAST_CAPACITY, _CAPACITY_FOR_PIPES, _MOST_CAPACITY = 20_000, 200_000, 16_000_000

    def __init__(self, seen: Stored | None, options: Options, layout: Layout) -> None:
        super().__init__(seen, options)
        if seen is not None and not isinstance(seen, SeenTexts):
            raise ValueError(f"{options.state} is a {type(seen).__name__}, and no state of --near")
        if seen is not None:
            _require_same(seen, options, layout.lowercase)
        held = None if seen is None else key_type_of(seen)
        self._lowercase, self.layout = (
            layout.lowercase,
            text_layout(layout, held, str(options.state)),
        )
        if seen is None:
            self._new(1)  # which refuses bad options before the input's size is known

    def select(self, block: Block, share_done: float | None) -> Selection:
        self._make(len(block), share_done if len(block) else None)
        keep, kept_row, similarity = self._seen.sift(texts_of(block))
        reasons = {"bloomx_kept_row": kept_row, "bloomx_similarity": similarity.round(4)}
        return Selection(block, keep, reasons)

    def _new(self, capacity: int) -> SeenTexts:
        assert self._options.near is not None
        return SeenTexts(
            capacity,
            self._options.near,
            shingle=self._options.shingle or ("word", 5),
            lowercase=self._lowercase,
            error_rate=self._options.error_rate or 1e-6,
            spelling=self.layout.spelling,
        )


def _require_same(seen: SeenTexts, options: Options, lowercase: bool) -> None:
    if options.near not in (None, seen.threshold):
        raise options.unchangeable(f"with --near {seen.threshold}", "--near")
    if options.shingle not in (None, seen.shingle) or lowercase > seen.lowercase:
        made = f"with {in_flags(*seen.shingle, seen.lowercase)}"
        raise options.unchangeable(made, "--shingle and --lowercase")
    if options.error_rate not in (None, seen.error_rate):
        raise options.unchangeable(f"with the error rate {seen.error_rate}", "--error-rate")
