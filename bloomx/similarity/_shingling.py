"""How a text becomes a set: its shingles, the runs of so many words or characters."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, Self, TypeAlias, cast

import numpy as np

from bloomx._arguments import check_int
from bloomx._engine.evaluator import Evaluator
from bloomx._errors import at_index
from bloomx._keys.key_type import KeyType, Shingles, WordRule, shingles_in
from bloomx.similarity import _characters
from bloomx.similarity._ngrams import Collector
from bloomx.similarity._shingler import Outcome, TextKernel
from bloomx.similarity._signers import Signer
from bloomx.similarity._texts import SizedBlock, TextBlock, no_text

Shingle: TypeAlias = tuple[Literal["word", "char"], int]
Words: TypeAlias = Literal["unicode", "spaces"]
SHINGLE_UNITS: tuple[Literal["word", "char"], ...] = ("word", "char")
# The rolling hash is a polynomial modulo 2**64, and those have known collisions from 1024 units on.
MAX_SHINGLE_SIZE = 256


class Shingling(NamedTuple):
    """:meth:`spell_out` defines the shingles; :meth:`feed` hashes the same without making them."""

    shingle: Shingle
    lowercase: bool
    rule: WordRule

    @classmethod
    def checked(cls, shingle: Any, lowercase: Any, words: Any = "unicode") -> Self:
        if not isinstance(shingle, tuple | list) or len(shingle) != 2:
            raise TypeError(
                f'shingle must be a pair like ("word", 5) or ("char", 10), not {shingle!r}'
            )
        unit, size = shingle
        if unit not in SHINGLE_UNITS:
            raise ValueError(f'a shingle is made of "word" or "char", not {unit!r}')
        size = check_int("the size of a shingle", size, 1, MAX_SHINGLE_SIZE)
        if lowercase not in (False, True):
            raise TypeError(f"lowercase must be True or False, not {lowercase!r}")
        if words not in ("unicode", "spaces"):
            raise ValueError(f'words must be "unicode" or "spaces", not {words!r}')
        return cls((unit, size), bool(lowercase), WordRule[words if unit == "word" else "spaces"])

    @classmethod
    def for_leaks(cls, shingle: Any, lowercase: Any) -> Self:
        """``lowercase`` may be None for the default."""
        plain = cls.checked(shingle, True if lowercase is None else lowercase)
        return plain._replace(rule=WordRule.folded if plain.lowercase else WordRule.unicode)

    @classmethod
    def of(cls, shingles: Shingles) -> Self:
        return cls(cast(Shingle, shingles[:2]), shingles.lowercase, shingles.rule)

    @classmethod
    def from_fields(cls, fields: Sequence[int]) -> Self:
        form, size, lowercase = fields
        rule, unit = divmod(form, 2)
        plain = cls.checked((SHINGLE_UNITS[unit], size), check_int("lowercase", lowercase, 0, 1))
        return plain._replace(rule=WordRule(check_int("the word rule", rule, 0, 1 + lowercase)))

    @property
    def fields(self) -> tuple[int, int, int]:
        """As a file has it."""
        unit, size = self.shingle
        return SHINGLE_UNITS.index(unit) + 2 * self.rule, size, int(self.lowercase)

    def spell_out(self, text: str) -> Iterator[str]:
        """Not for the rule that folds."""
        unit, size = self.shingle
        if self.lowercase:  # the two small sigmas are one letter
            text = text.lower().replace("\u03c2", "\u03c3")
        parts: Sequence[str] = text
        if unit == "word":
            parts = _characters.word_pattern().findall(text) if self.rule else text.split()
        starts = range(max(len(parts) - size + 1, 1) if parts else 0)
        if isinstance(parts, str):
            return (parts[at : at + size] for at in starts)
        return (" ".join(parts[at : at + size]) for at in starts)

    @property
    def shingles(self) -> Shingles:
        """As a key type has them."""
        return Shingles(*self.shingle, self.lowercase, self.rule)

    def collect(self, block: SizedBlock, least: int = 0, least_units: int = 0) -> Collector:
        """The hashes that are keys in filters. They have no seed, as a filter adds its own."""
        count = block.column.length
        room = block.nbytes // 2 + count if self.shingle[0] == "word" else block.nbytes
        self.feed(block, 0, sets := Collector(count, room, least), 0, least_units)
        return sets

    def feed(
        self,
        block: TextBlock | SizedBlock,
        seed: int,
        signer: Signer,
        first_row: int,
        least_units: int = 0,
    ) -> None:
        """Sign the block's texts as the signer's rows from ``first_row`` on."""
        unit, size = self.shingle
        kernel = TextKernel(
            signer, first_row, block.column.length,
            seed=seed, by_word=unit == "word", shingle_size=size, lowercase=self.lowercase,
            classes=_characters.classes() if self.rule else None,
            foldings=_characters.foldings() if self.rule == WordRule.folded else None,
            least_units=least_units,
        )  # fmt: skip
        outcomes = Evaluator(kernel).values(block.column, 1, kernel.outcomes)
        if np.count_nonzero(outcomes):
            place = int(np.flatnonzero(outcomes)[0])
            row = block.first + place
            if outcomes[place] == Outcome.NO_MEMORY:
                raise at_index(MemoryError(f"no memory for the shingles of text {row:,}"), row)
            raise no_text(row)


def recorded_shinglings(
    held: KeyType, shingle: Shingle | None, lowercase: bool | None
) -> list[Shingling]:
    """Those of a filter's keys that have these settings; None is any. The latest rule is last."""
    return [
        one
        for one in map(Shingling.of, shingles_in(held))
        if shingle in (None, one.shingle) and lowercase in (None, one.lowercase)
    ]
