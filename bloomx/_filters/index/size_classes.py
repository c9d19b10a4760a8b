"""Which set is in which column of which stripe.

Sets of about one size share a class. Its stripes are full, but for one that is filling up and one
narrow one. A new set joins the narrow one, which moves on once it has 32. So an add copies only a
few times its own size on average, and no column waits empty.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from bloomx._filters.index.catalog import Catalog, Member, Owned
from bloomx._filters.index.kernel import NARROW, WIDEST, Stripe, joined
from bloomx._filters.index.view import View
from bloomx._formulas import Size

MAX_SETS, MAX_STRIPES = 1_000_000, 4000
_STRIPE_BITS = 8 << 30  # beyond this a stripe is not made wider, as that copies it


class SizeClasses:
    """The caller locks it. It is whole after each assignment, so Ctrl-C may come at any time."""

    def __init__(self) -> None:
        self._members: dict[str, Member] = {}
        self._by_size: dict[Size, Sequence[Owned]] = {}
        self._catalog: Catalog | None = None  # it is put back only when a change is complete

    @classmethod
    def of(
        cls, names: Sequence[str], stripes: Sequence[Stripe], owners: Iterable[int]
    ) -> "SizeClasses":
        """``owners`` has a position in ``names``, or -1, for each column of each stripe."""
        made, owners = cls(), iter(owners)
        members: dict[int, Member] = {}
        for stripe in stripes:
            numbers = list(itertools.islice(owners, stripe.width))
            members |= {n: Member(names[n], stripe.size) for n in numbers if n >= 0}
            owned = Owned(stripe, tuple(map(members.get, numbers)))
            made._by_size[stripe.size] = [*made._by_size.get(stripe.size, ()), owned]
        made._members = {name: members[number] for number, name in enumerate(names)}
        return made

    def __len__(self) -> int:
        return len(self._members)

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def view(self) -> View:
        catalog = self._catalog = self._catalog or self._new_catalog()
        return catalog.view()

    def put(self, name: str, column: Stripe) -> None:
        """Add a set, or replace the one of that name."""
        old, size = self._members.get(name), column.size
        if len(self) >= MAX_SETS and not old:
            raise ValueError(f"an index holds at most {MAX_SETS:,} sets")
        if sum(map(len, self._by_size.values())) >= MAX_STRIPES:
            raise ValueError(f"an index holds at most {MAX_STRIPES:,} stripes, about 1 TiB")
        new, peers = Member(name, size), self._by_size.get(size, ())
        moving = [owned for owned in peers if owned.stripe.width < NARROW]
        if sum(len(list(self._live(owned))) for owned in moving) + 1 >= NARROW:
            widest = _widest(size)
            moving = [owned for owned in peers if owned.stripe.width < widest]
        catalog = self._take_catalog()
        catalog.add(new, old)
        self._repack(catalog, size, moving, (column, 0, new))
        self._members[name] = new
        if old:
            self._reclaim(catalog, old)
        self._catalog = catalog

    def remove(self, name: str) -> None:
        dead = self._members[name]
        catalog = self._take_catalog()
        del self._members[name]
        self._reclaim(catalog, dead)
        self._catalog = self._new_catalog() if catalog.is_mostly_gaps else catalog

    def _new_catalog(self) -> Catalog:
        return Catalog(self._members.values(), itertools.chain(*self._by_size.values()))

    def _take_catalog(self) -> Catalog:
        catalog, self._catalog = self._catalog, None
        return catalog or self._new_catalog()

    def _live(self, owned: Owned) -> Iterator[tuple[Stripe, int, Member]]:
        for column, owner in enumerate(owned.owners):
            if owner and self._members.get(owner.name) is owner:
                yield owned.stripe, column, owner

    def _reclaim(self, catalog: Catalog, dead: Member) -> None:
        """Repack its stripe if over a quarter is dead, so that many removals share the cost."""
        home, left = catalog.remove(dead, is_replaced=dead.name in self._members)
        if 4 * left < 3 * home.stripe.width:
            limit = NARROW if home.stripe.width < NARROW else _widest(dead.size)
            moving = [o for o in self._by_size[dead.size] if o is home or o.stripe.width < limit]
            self._repack(catalog, dead.size, moving)

    def _repack(
        self, catalog: Catalog, size: Size, moving: list[Owned], *added: tuple[Stripe, int, Member]
    ) -> None:
        columns = [*itertools.chain(*map(self._live, moving)), *added]
        gone, made = {owned.stripe for owned in moving}, []
        while columns:
            width = min(len(columns) // NARROW * NARROW or len(columns), _widest(size))
            made.append(_owned(columns[:width]))
            del columns[:width]
        catalog.move(gone, made)
        kept = [owned for owned in self._by_size.get(size, ()) if owned.stripe not in gone]
        self._by_size[size] = kept + made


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
