"""Shrinking a filter that turned out too large for its keys."""

import bisect
import math
from typing import ClassVar, Self

import numpy as np

from bloomx._arguments import MAX_CAPACITY, check_error_rate
from bloomx._files.format import Scheme
from bloomx._files.structure import key_type_of, set_key_type
from bloomx._filters.cell_sums import fold_cells
from bloomx._filters.cells import BitFilter


class FoldingFilter(BitFilter):
    """A hash scaled to fewer cells falls where neighbouring cells have been merged."""

    _PICKED_BITS: ClassVar[int] = 1  # of what a hash picks: a bit, or a block

    def _rate_with(self, num_bits: int, count: float) -> float:
        """The rate to expect from so many keys, if it had so many bits."""
        raise NotImplementedError

    def shrink(self, error_rate: float | None = None) -> Self:
        """A copy with the same keys, folded by the largest whole factor that keeps the error rate.

        Use it when a stream has ended and left the filter far from full. The copy has the capacity
        of its new size, and merges only with filters of that size.

        Parameters
        ----------
        error_rate : float, optional
            The rate to keep, if not the filter's own.

        Examples
        --------
        >>> f = bloomx.SplitBlockBloomFilter(10_000_000)
        >>> f.update(range(100_000))
        >>> small = f.shrink()
        >>> f.nbytes // small.nbytes, 99_999 in small
        (96, True)
        """
        if error_rate is None and self.error_rate is None:
            raise ValueError("a filter made by from_size has no error rate: give shrink one")
        rate = check_error_rate(self.error_rate if error_rate is None else error_rate)
        with self._reading():
            cells = self.num_bits // self._PICKED_BITS
            count = max(self._count_at(self._fill(False)), 1)
            if error_rate is not None:
                self._require_reachable(count, rate)
            least = 1 + bisect.bisect(
                range(1, cells), False, key=lambda size: self._suffices(size, count, rate)
            )
            size = 0
            while (size := self._next_size(cells, least, size)) < cells:
                # The formula is a mean, and these keys may have been unlucky.
                if (folded := self._folded(size, count, rate)).estimated_error_rate() <= rate:
                    vars(folded).update(self._extra_attributes())
                    return folded
        return self.copy()

    def _require_reachable(self, count: float, rate: float) -> None:
        if (present := self._estimate(quick=False)[1]) > rate:
            raise ValueError(f"its error rate is {present:.2g} already, which no fold can lower")
        self._fields_for(round(count), rate)  # which knows the kind's limits

    def _suffices(self, cells: int, count: float, rate: float) -> bool:
        return self._rate_with(cells * self._PICKED_BITS, count) <= rate

    def _next_size(self, cells: int, least: int, tried: int) -> int:
        """The fewest cells, from ``least`` on and above ``tried``, that these fold into."""
        trials = np.arange(1, math.isqrt(cells) + 1)
        low: list[int] = trials[cells % trials == 0].tolist()
        divisors = low + [cells // one for one in low]
        sizes = [size for size in divisors if size >= least and size > tried]
        if self._spec.scheme != Scheme.murmur2_64a:  # which may want whole words
            return min(size for size in sizes if size % math.gcd(cells, 64) == 0)
        # A factor that is no divisor puts a cell on each border into both neighbours.
        factor = min(cells // least - 1, (cells - 1) // max(tried, 1))
        inexact = -(-cells // max(factor, 1))
        return inexact if 2 * inexact < min(sizes) or min(sizes) == cells else min(sizes)

    def _folded(self, size: int, count: float, rate: float) -> Self:
        cells = self.num_bits // self._PICKED_BITS
        doubled = count * size / cells if cells % size else 0  # the keys on borders
        capacity = bisect.bisect(
            range(2, MAX_CAPACITY), False, key=lambda n: not self._suffices(size, n + doubled, rate)
        )
        fields = size * self._PICKED_BITS, *self._spec.fields[1:]
        spec = self._spec._replace(fields=fields, capacity=1 + capacity, error_rate=rate)
        made = self._from_spec(spec)
        set_key_type(made, key_type_of(self))
        wraps = self._spec.scheme != Scheme.murmur2_64a
        fold_cells(made._sections[0], size, self._sections[0], cells, self._PICKED_BITS, wraps)
        return made
