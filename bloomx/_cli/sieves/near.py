"""``dedup --near``"""

from collections.abc import Sequence

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.layout import Layout
from bloomx._cli.messages import CommandError
from bloomx._cli.prose import ShortTexts, in_flags, prose_layout, text_spelling, texts_of
from bloomx._cli.sieves import Wishes, guess_capacity, unchangeable
from bloomx._files.stored import Stored, key_type_of
from bloomx._types import Mask
from bloomx.similarity import SeenTexts

_LEAST_CAPACITY, _CAPACITY_FOR_PIPES, _MOST_CAPACITY = 20_000, 200_000, 16_000_000


class NearSieve:
    notes_repeats = True

    def __init__(
        self, seen: Stored | None, wishes: Wishes, layout: Layout, paths: Sequence[str]
    ) -> None:
        if seen is not None and not isinstance(seen, SeenTexts):
            raise CommandError(f"{wishes.state} is a {type(seen).__name__}, and no state of --near")
        self._seen, self._wishes, self._given = seen, wishes, layout
        if seen is None:
            self._new(1)  # refuses bad options before the input's size is known
        else:
            _require_same(seen, wishes, layout.lowercase)
        held = None if seen is None else key_type_of(seen)
        self.layout = prose_layout(paths, layout, held, str(wishes.state))
        self._short = ShortTexts(wishes.shingle or ("word", 5) if seen is None else seen.shingle)

    def sift(self, block: Block, share_done: float | None) -> tuple[Block, Mask]:
        guess = guess_capacity(len(block), share_done, _LEAST_CAPACITY, _MOST_CAPACITY)
        seen = self.state(guess or _CAPACITY_FOR_PIPES)
        return block, seen.add_many(self._short.watch(texts_of(block)))

    def state(self, guess: int = _LEAST_CAPACITY) -> SeenTexts:
        if self._seen is None:
            self._seen = self._new(self._wishes.capacity or guess)
        return self._seen

    def summary(self, rows: int, kept: int) -> str:
        self._short.report()
        return ""

    def _new(self, capacity: int) -> SeenTexts:
        assert self._wishes.near is not None
        return SeenTexts(
            capacity,
            self._wishes.near,
            shingle=self._wishes.shingle or ("word", 5),
            lowercase=self._given.lowercase,
            error_rate=self._wishes.error_rate or 1e-6,
            spelling=text_spelling(self._given),
        )


def _require_same(seen: SeenTexts, wishes: Wishes, lowercase: bool) -> None:
    if wishes.near not in (None, seen.threshold):
        raise unchangeable(wishes.state, f"with --near {seen.threshold}", "--near")
    if wishes.shingle not in (None, seen.shingle) or lowercase > seen.lowercase:
        made = f"with {in_flags(*seen.shingle, seen.lowercase)}"
        raise unchangeable(wishes.state, made, "--shingle and --lowercase")
    if wishes.error_rate not in (None, seen.error_rate):
        raise unchangeable(wishes.state, f"with the error rate {seen.error_rate}", "--error-rate")
