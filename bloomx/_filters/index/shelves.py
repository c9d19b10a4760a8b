"""Which set is in which column of which stripe.

Sets of about one size share a shelf. Its stripes are full, but for one that is filling up and one
narrow one. A new set joins the narrow one, which moves on once it has 32. So an add copies only a
few times its own size on average, and no column waits empty.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bloomx._filters.index.kernel import NARROW, WIDEST, Stripe, joined
from bloomx._filters.index.view import View
from bloomx.sizing import Size

MAX_SETS, MAX_STRIPES = 1_000_000, 4000
_STRIPE_BITS = 8 << 30  # beyond this a stripe is not made wider, as that copies it


class Member:
    """A set. Its column is dead once its name stands for another member, or for none."""

    __slots__ = ("name", "size")

    def __init__(self, name: str, size: Size) -> None:
        self.name, self.size = name, size


class Owned(NamedTuple):
    stripe: Stripe
    owners: tuple[Member | None, ...]


class Shelves:
    """The caller locks it. It is whole after each assignment, so Ctrl-C may come at any time."""

    def __init__(self) -> None:
        self._members: dict[str, Member] = {}
        self._shelves: dict[Size, Sequence[Owned]] = {}
        self._view: View | None = None

    @classmethod
    def of(
        cls, names: Sequence[str], stripes: Sequence[Stripe], owners: Iterable[int]
    ) -> "Shelves":
        """``owners`` has a position in ``names``, or -1, for each column of each stripe."""
        made, owners = cls(), iter(owners)
        members: dict[int, Member] = {}
        for stripe in stripes:
            numbers = list(itertools.islice(owners, stripe.width))
            members |= {n: Member(names[n], stripe.size) for n in numbers if n >= 0}
            owned = Owned(stripe, tuple(map(members.get, numbers)))
            made._shelves[stripe.size] = [*made._shelves.get(stripe.size, ()), owned]
        made._members = {name: members[number] for number, name in enumerate(names)}
        return made

    def __len__(self) -> int:
        return len(self._members)

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def view(self) -> View:
        if self._view is None:
            every = [owned for size in sorted(self._shelves) for owned in self._shelves[size]]
            numbers: dict[object, int] = dict(zip(self._members.values(), itertools.count()))
            owners = np.full((len(every), WIDEST), -1, np.int32)
            for row, owned in zip(owners, every, strict=True):
                row[: len(owned.owners)] = [numbers.get(owner, -1) for owner in owned.owners]
            self._view = View(tuple(self._members), [owned.stripe for owned in every], owners)
        return self._view

    def put(self, name: str, column: Stripe) -> None:
        """Add a set, or replace the one of that name."""
        old, size, self._view = self._members.get(name), column.size, None
        if len(self) >= MAX_SETS and not old:
            raise ValueError(f"an index holds at most {MAX_SETS:,} sets")
        if sum(map(len, self._shelves.values())) >= MAX_STRIPES:
            raise ValueError(f"an index holds at most {MAX_STRIPES:,} stripes, about 1 TiB")
        new, shelf = Member(name, size), self._shelves.get(size, ())
        moving = [owned for owned in shelf if owned.stripe.width < NARROW]
        if sum(len(list(self._live(owned))) for owned in moving) + 1 >= NARROW:
            moving = [owned for owned in shelf if owned.stripe.width < _widest(size)]
        self._repack(size, moving, (column, 0, new))
        self._members[name] = new
        if old:
            self._reclaim(old)

    def remove(self, name: str) -> None:
        self._view = None
        self._reclaim(self._members.pop(name))

    def _live(self, owned: Owned) -> Iterator[tuple[Stripe, int, Member]]:
        for column, owner in enumerate(owned.owners):
            if owner and self._members.get(owner.name) is owner:
                yield owned.stripe, column, owner

    def _reclaim(self, dead: Member) -> None:
        """Repack its stripe if over a quarter is dead, so that many removals share the cost."""
        shelf = self._shelves[dead.size]
        for home in shelf:
            if dead in home.owners and 4 * len(list(self._live(home))) < 3 * home.stripe.width:
                limit = NARROW if home.stripe.width < NARROW else _widest(dead.size)
                self._repack(dead.size, [o for o in shelf if o is home or o.stripe.width < limit])

    def _repack(self, size: Size, moving: list[Owned], *added: tuple[Stripe, int, Member]) -> None:
        columns = [*itertools.chain(*map(self._live, moving)), *added]
        gone = {owned.stripe for owned in moving}
        shelf = [owned for owned in self._shelves.get(size, ()) if owned.stripe not in gone]
        while columns:
            width = min(len(columns) // NARROW * NARROW or len(columns), _widest(size))
            shelf.append(_owned(columns[:width]))
            del columns[:width]
        self._shelves[size] = shelf


def _widest(size: Size) -> int:
    return min(max(_STRIPE_BITS // size.num_bits // NARROW, 1) * NARROW, WIDEST)


def _owned(columns: list[tuple[Stripe, int, Member]]) -> Owned:
    runs: list[tuple[Stripe, int, int]] = []
    for stripe, column, _ in columns:
        if runs and runs[-1][0] is stripe and runs[-1][1] + runs[-1][2] == column:
            runs[-1] = stripe, runs[-1][1], runs[-1][2] + 1
        else:
            runs.append((stripe, column, 1))
    is_whole = len(runs) == 1 and len(columns) == runs[0][0].width
    return Owned(runs[0][0] if is_whole else joined(runs), tuple(column[2] for column in columns))
