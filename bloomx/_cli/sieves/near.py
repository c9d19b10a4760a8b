"""``dedup --near``"""

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.messages import CommandError
from bloomx._cli.prose import ShortTexts, in_flags, texts_of
from bloomx._cli.sieves import Wishes, guess_capacity, unchangeable
from bloomx._files.stored import Stored
from bloomx._types import Mask
from bloomx.similarity import SeenTexts
from bloomx.similarity._shingling import Shingle

_LEAST_CAPACITY, _CAPACITY_FOR_PIPES, _MOST_CAPACITY = 20_000, 200_000, 16_000_000


class NearSieve:
    def __init__(
        self,
        seen: Stored | None,
        wishes: Wishes,
        threshold: float,
        shingle: Shingle | None,
        lowercase: bool,
    ) -> None:
        if seen is None:  # a model of the one that is made once the input's size is known
            rate, shingle = wishes.error_rate or 1e-6, shingle or ("word", 5)
            model = SeenTexts(1, threshold, shingle=shingle, lowercase=lowercase, error_rate=rate)
        elif isinstance(seen, SeenTexts):
            _require_same(model := seen, wishes, threshold, shingle, lowercase)
        else:
            raise CommandError(f"{wishes.state} is a {type(seen).__name__}, and no state of --near")
        self._seen, self._is_model, self._wishes = model, seen is None, wishes
        self._short = ShortTexts(model.shingle)

    def sift(self, block: Block, share_done: float | None) -> tuple[Block, Mask]:
        guess = guess_capacity(len(block), share_done, _LEAST_CAPACITY, _MOST_CAPACITY)
        seen = self._sized(guess or _CAPACITY_FOR_PIPES)
        return block, seen.add_many(self._short.watch(texts_of(block)))

    def finish(self, rows: int, kept: int) -> tuple[Stored, bool, str]:
        self._short.report()
        return self._sized(_LEAST_CAPACITY), rows > 0, ""

    def _sized(self, guess: int) -> SeenTexts:
        if self._is_model:
            model, self._is_model = self._seen, False
            self._seen = SeenTexts(
                self._wishes.capacity or guess,
                model.threshold,
                shingle=model.shingle,
                lowercase=model.lowercase,
                error_rate=model.error_rate,
            )
        return self._seen


def _require_same(
    seen: SeenTexts, wishes: Wishes, threshold: float, shingle: Shingle | None, lowercase: bool
) -> None:
    if threshold != seen.threshold:
        raise CommandError(
            f"{wishes.state} was made with --near {seen.threshold}: pass that, or start a new state"
        )
    if shingle not in (None, seen.shingle) or lowercase > seen.lowercase:
        made = f"with {in_flags(*seen.shingle, seen.lowercase)}"
        raise unchangeable(wishes.state, made, "--shingle and --lowercase")
    if wishes.error_rate not in (None, seen.error_rate):
        raise unchangeable(wishes.state, f"with the error rate {seen.error_rate}", "--error-rate")
