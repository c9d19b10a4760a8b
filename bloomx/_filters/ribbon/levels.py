"""The geometry of a ribbon's levels, and the error rate that follows from it.

Rates are exact fractions here, so that they are true ceilings and the same on every machine.
"""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from bloomx._filters.ribbon.kernel import MOST_BLOCKS, SPARE_WORDS, bumped_starts
from bloomx._types import Section

_MAX_WIDTH = 62  # and one more in the wide blocks
_FEW_KEYS = 256
_BLOCKS_IN_A_BYTE = 8  # of codes, which the threads of two shards must not share
_FILL = 0.9985  # a little under the share of slots that get a key, so that estimates err upwards


class Level(NamedTuple):
    stage: int
    shards: int
    blocks: int  # in each shard
    width: int
    split: int

    @classmethod
    def sized(cls, stage: int, count: int, rate: Fraction) -> "Level":
        """For so many keys. An absent key passes at up to ``rate``, unless it is bumped."""
        slots = count * 15 // 16 if count > _FEW_KEYS else count + count // 8 + 32
        blocks = -(-slots // 64)
        if (shards := -(-blocks // MOST_BLOCKS)) > 1:
            blocks = blocks // shards // _BLOCKS_IN_A_BYTE * _BLOCKS_IN_A_BYTE
        rate = min(rate, Fraction(1))
        width = min(int(1 / rate).bit_length() - 1, _MAX_WIDTH)
        level = cls(stage, shards, blocks, width, 0)
        narrow = max(int((rate * 2 ** (width + 1) - 1) * shards * level.shard_starts), 0)
        whole, rest = divmod(narrow, level.shard_starts)
        return level._replace(split=whole * blocks + rest // 128 * 2)

    def check(self) -> None:
        total = self.shards * self.blocks
        if not (1 <= self.shards < 2**32 and 1 <= self.blocks <= MOST_BLOCKS):
            raise ValueError("a level's number of shards or blocks is out of range")
        if self.shards > 1 and self.blocks % _BLOCKS_IN_A_BYTE:
            raise ValueError(f"a level's shards must have {_BLOCKS_IN_A_BYTE} blocks at a time")
        if self.width > _MAX_WIDTH or self.split > total or (self.split % 2 and self.split < total):
            raise ValueError("a level's width or split is out of range")

    @property
    def shard_starts(self) -> int:
        return 64 * self.blocks - 63

    @property
    def buckets(self) -> int:
        return -(-self.shards * self.blocks // 2)

    @property
    def used_words(self) -> int:
        return self.shards * self.blocks * (self.width + 1) - self.split

    @property
    def section_bits(self) -> tuple[int, int]:
        """Of its codes and its words."""
        return 2 * self.buckets, 64 * (self.used_words + self.width + 1 + SPARE_WORDS)

    def first_name(self, shard: int) -> int:
        """The least name in a shard, or 2**64 after the last."""
        return 2 * -(-(shard << 63) // self.shards)

    def outcomes(self, codes: Section) -> tuple[Fraction, Fraction]:
        """The shares of absent keys that pass here, and that go on to the next level."""
        whole, rest = divmod(self.split, self.blocks)
        narrow, total = whole * self.shard_starts + 64 * rest, self.shards * self.shard_starts
        middle = -(-self.split // 2)
        bumped_narrow = bumped_starts(codes, self.blocks, 0, middle)
        bumped = bumped_narrow + bumped_starts(codes, self.blocks, middle, self.buckets)
        passing = (total - bumped) + (narrow - bumped_narrow)  # narrow starts count twice
        return Fraction(passing, total << self.width + 1), Fraction(bumped, total)


def levels_in(fields: Sequence[int]) -> list[Level]:
    size = len(Level._fields)
    return [Level(*row) for row in zip(*(fields[i::size] for i in range(size)), strict=True)]


def stages_of(
    levels: Sequence[Level], sections: Sequence[Section]
) -> list[list[tuple[Level, Section]]]:
    """Each stage's levels, with their codes."""
    with_codes = zip(levels, sections[::2], strict=True)
    return [list(own) for _, own in itertools.groupby(with_codes, lambda pair: pair[0].stage)]


def stage_rate(stage: Sequence[tuple[Level, Section]]) -> float:
    rate = 0.0
    for level, codes in reversed(stage):
        passing, bumped = level.outcomes(codes)
        rate = passing + bumped * rate
    return rate


def rate_for_names(error_rate: float, count: int) -> Fraction:
    """What is left of the rate, as an absent key also passes if it has a member's name."""
    return Fraction(error_rate) - Fraction(count, 2**63)


def expected_levels(count: int, error_rate: float) -> list[Level]:
    """Nearly those of a real build, in which chance decides how many keys are bumped."""
    levels, rate = [], rate_for_names(error_rate, count)
    while count:
        levels.append(level := Level.sized(0, count, rate))
        slots = 64 * level.shards * level.blocks
        count = 0 if count <= _FEW_KEYS else max(count - math.floor(_FILL * slots), 0)
    return levels
