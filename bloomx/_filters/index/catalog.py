"""What a search needs to know of the size classes, kept up to date at a small cost a change.

A set's position in the names shifts when an earlier set goes, so stripes know their sets by
numbers that stay. A removal leaves a gap in these numbers.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bloomx._filters.index.kernel import NumberedStripe, Stripe
from bloomx._filters.index.view import View
from bloomx._formulas import Size


class Member:
    """A set. Its column is dead once its name stands for another member, or for none."""

    __slots__ = ("name", "size")

    def __init__(self, name: str, size: Size) -> None:
        self.name, self.size = name, size


class Owned(NamedTuple):
    stripe: Stripe
    owners: tuple[Member | None, ...]


class Catalog:
    """A change that is cut short leaves it useless, but a new one can be made of the classes."""

    def __init__(self, members: Iterable[Member], stripes: Iterable[Owned]) -> None:
        self._numbers: dict[Member, int] = dict(zip(members, itertools.count()))
        self._names = [member.name for member in self._numbers]  # views share it: only append
        self._gaps: list[int] = []
        self._sorted_gaps: NDArray[np.int64] = np.empty(0, np.int64)  # of the first so many
        self._homes: dict[Member, Owned] = {}
        self._stripes: dict[Stripe, NumberedStripe] = {}
        self._view: View | None = None
        self.move((), stripes)

    @property
    def is_mostly_gaps(self) -> bool:
        return len(self._gaps) > len(self._numbers)

    def view(self) -> View:
        if self._view is None:
            gaps = self._sorted_gaps
            if recent := self._gaps[len(gaps) :]:
                gaps = np.sort(np.append(gaps, recent), kind="stable")
                self._sorted_gaps = gaps
            self._view = View(self._names, gaps, tuple(self._stripes.values()))
        return self._view

    def add(self, new: Member, replaced: Member | None) -> None:
        """Number a set, before it moves into a stripe."""
        if replaced:
            self._numbers[new] = self._numbers[replaced]
        else:
            self._numbers[new] = len(self._names)
            self._names.append(new.name)

    def move(self, gone: Iterable[Stripe], made: Iterable[Owned]) -> None:
        self._view = None
        for stripe in gone:
            del self._stripes[stripe]
        for owned in made:
            numbers = [-1] * len(owned.owners)
            for column, owner in enumerate(owned.owners):
                if owner in self._numbers:
                    numbers[column], self._homes[owner] = self._numbers[owner], owned
            self._stripes[owned.stripe] = NumberedStripe(owned.stripe, np.array(numbers, np.int32))

    def remove(self, dead: Member, is_replaced: bool) -> tuple[Owned, int]:
        """Returns the stripe that it was in, and how many sets are left there."""
        number, home, self._view = self._numbers.pop(dead), self._homes.pop(dead), None
        if not is_replaced:
            self._gaps.append(number)
        left = self._stripes[home.stripe].without(home.owners.index(dead))
        self._stripes[home.stripe] = left
        return home, left.num_sets
