"""What FilterIndex and ParquetIndex share."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bloomx import _formulas
from bloomx._arguments import check_error_rate, check_one_hash_rate, check_seed
from bloomx._engine.evaluator import hasher
from bloomx._engine.kernel import Kernel
from bloomx._engine.locking import Hold
from bloomx._errors import CapacityWarning, FormatError, warn
from bloomx._files.format import Spec
from bloomx._files.geometry import remembered
from bloomx._files.stored import Stored
from bloomx._files.structure import key_type_of
from bloomx._filters.index import packing
from bloomx._filters.index.kernel import Stripe
from bloomx._filters.index.size_classes import SizeClasses
from bloomx._filters.index.view import View
from bloomx._filters.spilling.sorter import HashSorter
from bloomx._keys.key_type import NO_KEYS, KeyType
from bloomx._keys.native import LazyBatch
from bloomx._keys.spelled import spelled
from bloomx._keys.spelling import Rules, Spelling
from bloomx._memory import round_up
from bloomx._threads import thread_count
from bloomx._types import Counts, Keys, Section

_SHARE_FOR_PROBES = 0.99  # of the rate; the rest is for keys whose hashes collide
_BITS_FOR_SHARES = 12  # a key; as many as the size classes may add at the default rate
_SAMPLE = 4096


class NewSet(NamedTuple):
    column: Stripe
    key_type: KeyType


class SetIndex(Stored):
    """Its spec and sections are put together when they are wanted, so an add stays cheap."""

    _OWN = Stored._OWN | {"_seed", "_error_rate", "_size_classes", "_notes"}

    _seed: int
    _error_rate: float
    _size_classes: SizeClasses
    _notes: Any

    def _start(self, error_rate: float, seed: int, spelling: Rules, notes: dict[str, Any]) -> None:
        error_rate, seed = check_error_rate(error_rate), check_seed(seed)
        check_one_hash_rate(type(self).__name__, 1, error_rate)
        fields, sections = packing.pack(SizeClasses().view(), notes)
        spec = Spec(self._KIND, seed, fields, None, error_rate, spelling=Spelling.named(spelling))
        self._set_contents(spec, sections)

    @classmethod
    def _parse_notes(cls, notes: dict[str, Any], names: Sequence[str]) -> Any:
        """What a kind keeps beside the sets. ValueError if it is not valid."""
        if notes:
            raise ValueError("it has notes that this kind does not keep")

    def _notes_for(self, names: Sequence[str]) -> dict[str, Any]:
        return {}

    @classmethod
    def _section_sizes(cls, spec: Spec) -> Sequence[int]:
        return packing.section_sizes(spec)

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        packing.check_stripes(spec, sections)

    def _set_contents(
        self,
        spec: Spec,
        sections: Sequence[Section],
        key_type: KeyType = NO_KEYS,
        writable: bool = True,
        kernel: Kernel | None = None,
    ) -> None:
        try:
            size_classes, notes = packing.unpack(spec, sections)
            notes = self._parse_notes(notes, size_classes.view().names)
        except ValueError as error:
            raise FormatError(f"the payload is no valid {spec.kind.name}: {error}") from None
        with Hold(write=self):
            self._seed, self._error_rate = spec.seed, spec.error_rate or 0.0
            self._size_classes, self._notes = size_classes, notes
            super()._set_contents(spec, sections, key_type, writable)

    def _packed(self) -> tuple[tuple[int, ...], tuple[Section, ...]]:
        with Hold(read=[self]):
            view = self._size_classes.view()
            return packing.pack(view, self._notes_for(view.names))

    @property
    def _spec(self) -> Spec:
        fields, spelling = self._packed()[0], Spelling(self._spelling)
        return Spec(self._KIND, self._seed, fields, None, self._error_rate, spelling=spelling)

    @_spec.setter
    def _spec(self, spec: Spec) -> None:
        pass

    @property
    def _sections(self) -> tuple[Section, ...]:
        return self._packed()[1]

    @_sections.setter
    def _sections(self, sections: tuple[Section, ...]) -> None:
        if not sections:  # it is being closed
            self._size_classes = SizeClasses()

    @property
    def error_rate(self) -> float:
        """The ceiling on the chance that one absent key matches one set."""
        return self._error_rate

    def __len__(self) -> int:
        with self._reading():
            return len(self._size_classes)

    def _as_stored(self, keys: Any) -> Keys:
        """In the spelling, and by the rule for shingles, of the keys here."""
        keys = keys.fitted(key_type_of(self)) if isinstance(keys, LazyBatch) else keys
        return spelled(keys, self._spelling)

    def _new_set(self, keys: Keys, threads: int | None) -> NewSet:
        """Nothing of the index changes, so it needs no lock."""
        hashing = hasher(self._seed)
        with contextlib.closing(HashSorter(thread_count(threads))) as sorter:
            sorter.gather(self._as_stored(keys), hashing)
            count = sorter.finish()
            check_one_hash_rate("set", count, self._error_rate)
            column = Stripe(_size_for(_class_capacity(count), self._error_rate), 1)
            for hashes in sorter.ranges():
                column.add(hashes)
        return NewSet(column, hashing.key_type)

    def _new_shares(self, shares: Sequence[Keys], threads: int | None) -> list[NewSet] | None:
        """Sets that meet the error rate together. None if recurring keys make them large."""
        hashing, columns, smallest, total = hasher(self._seed), [], [], 0
        for keys in shares:
            with contextlib.closing(HashSorter(thread_count(threads))) as sorter:
                sorter.gather(self._as_stored(keys), hashing)
                total += (count := sorter.finish())
                columns.append(Stripe(_share_size(count, self._error_rate, len(shares)), 1))
                smallest.append(np.empty(0, np.uint64))
                for hashes in sorter.ranges():
                    columns[-1].add(hashes)
                    smallest[-1] = np.append(smallest[-1], hashes[: _SAMPLE - len(smallest[-1])])
        distinct = round(total * _distinct_share(smallest))
        check_one_hash_rate("set", distinct, self._error_rate)
        bits_for_one = -math.log(self._error_rate) / math.log(2) ** 2
        if sum(one.size.num_bits for one in columns) > distinct * (bits_for_one + _BITS_FOR_SHARES):
            return None
        return [NewSet(column, hashing.key_type) for column in columns]

    def _hashed(self, keys: Keys) -> tuple[Counts, KeyType]:
        hashing = hasher(self._seed)
        return hashing.values(self._as_stored(keys), 1), hashing.key_type

    def _candidates(
        self,
        view: View,
        gather: Callable[[HashSorter], object],
        threads: int | None,
        warns: bool = True,
    ) -> list[str]:
        workers = thread_count(threads)
        with contextlib.closing(HashSorter(workers)) as sorter:
            gather(sorter)
            count = sorter.finish()
            names = view.candidates(sorter.ranges(), workers)
        chance = -math.expm1(count * math.log1p(-self._error_rate))
        # Most sets have room to spare and do better than the ceiling, so look at the result too.
        if warns and chance > 0.5 and 10 * len(names) > len(view.names):
            warn(
                f"{count:,} keys are too many for an error_rate of {self._error_rate:.3g}: up to "
                f"{chance:.0%} of the sets that hold none of them are named too. Build the index "
                f"with error_rate=1e-{len(str(count - 1)) + 2} to keep that under 1%",
                CapacityWarning,
            )
        return names


def _class_capacity(count: int) -> int:
    """The next power of the square root of 2. Finer steps would mean more stripes to ask."""
    return math.isqrt(1 << (max(count, 1) ** 2 - 1).bit_length())


@remembered
def _size_for(capacity: int, error_rate: float) -> _formulas.Size:
    return _formulas.partitioned_size(capacity, _SHARE_FOR_PROBES * error_rate)


def _share_size(count: int, error_rate: float, shares: int) -> _formulas.Size:
    """In finer steps, to make up for the lower rate, but with one number of hashes for all."""
    hashes = _size_for(1, error_rate).num_hashes + 4
    rows = _formulas.fewest_bits(max(count, 1), hashes, _SHARE_FOR_PROBES * error_rate / shares)
    return _formulas.Size(hashes * round_up(rows, 1 << max(rows.bit_length() - 5, 0)), hashes)


def _distinct_share(smallest: Sequence[Counts]) -> float:
    """Of the hashes of several sets, from the smallest of each."""
    end = min((hashes[-1] for hashes in smallest if len(hashes) == _SAMPLE), default=2**64 - 1)
    sample = np.sort(np.concatenate([hashes[hashes <= end] for hashes in smallest]))
    return 1 - int(np.count_nonzero(sample[1:] == sample[:-1])) / max(len(sample), 1)
