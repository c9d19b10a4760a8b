"""The ribbon filter. ribbon.h has the design."""

import itertools
import math
import os
from collections.abc import Sequence
from typing import Any, Self

from bloomx._arguments import check_error_rate, check_int, check_one_hash_rate, check_seed
from bloomx._engine.probes import Probes
from bloomx._files.format import Spec
from bloomx._filters.base import Filter
from bloomx._filters.ribbon.building import Build
from bloomx._filters.ribbon.exclusion import build_exact
from bloomx._filters.ribbon.kernel import MAX_LEVELS, RibbonKernel
from bloomx._filters.ribbon.levels import Level, expected_levels, levels_in, stage_rate, stages_of
from bloomx._keys.spelled import spelled
from bloomx._keys.spelling import Rules, Spelling
from bloomx._kinds import Kind
from bloomx._threads import thread_count
from bloomx._types import FilePath, Keys, Section


class RibbonFilter(Filter):
    """The smallest filter, for a set that never changes and may be larger than memory.

    From a million keys on, and at rates up to 3%, it takes at most 2.1% more than the least
    possible, which is ``log2(1 / error_rate)`` bits a key. Make one with :meth:`from_keys`.

    >>> f = bloomx.RibbonFilter.from_keys(["a", "b"], error_rate=0.001)
    >>> f.contains_many(["a", "c"]).tolist()
    [True, False]
    """

    # Field 0 is the number of keys. The levels follow, and each has two sections.
    _KIND = Kind.RibbonFilter

    def __init__(self, *args: Any, **options: Any) -> None:
        raise TypeError(
            "a RibbonFilter needs all its keys at once: call RibbonFilter.from_keys(keys)"
        )

    @classmethod
    def from_keys(
        cls,
        keys: Keys,
        error_rate: float = 0.01,
        *,
        seed: int = 0,
        threads: int | None = None,
        exclude: Keys | None = None,
        temp_dir: FilePath | None = None,
        spelling: Rules = (),
        progress: bool = False,
    ) -> Self:
        """The filter of these keys, whatever their order and repeats.

        They are read once, in at most 256 MB of memory beyond the filter. ``capacity`` is the
        number of distinct keys.

        Parameters
        ----------
        keys, threads
            As for :meth:`contains_many`. The keys may also be an iterable of arrays or columns.
        error_rate, seed, spelling
            As for :class:`BloomFilter`.
        exclude : array, column, table or iterable, optional
            Keys that must never match, read once after the others. A key in both is a ValueError
            with its ``index``, and keys of another type than the others are a TypeError.
        temp_dir : str or path, optional
            Where the hashes of many millions of keys wait, at 9 bytes a key, or about three times
            that with ``exclude``. By default, the system's folder for temporary files.
        progress : bool
            Whether to show a bar on stderr, once the keys have been read.

        Examples
        --------
        >>> f = bloomx.RibbonFilter.from_keys(range(100), 0.5, exclude=range(100, 10_000))
        >>> f.capacity, int(f.contains_many(range(10_000)).sum())
        (100, 100)
        """
        error_rate, seed = check_error_rate(error_rate), check_seed(seed)
        rules = Spelling.named(spelling)
        # The keys may come only once, so what can be refused is refused before them.
        check_one_hash_rate(cls.__name__, 1, error_rate)
        # It must not be opened yet: a DuckDB connection streams one relation at a time.
        given: object = exclude
        if isinstance(given, str | bytes | bytearray | memoryview | os.PathLike | int | float):
            raise TypeError(f"exclude must be a batch of keys, not one {type(given).__name__}")
        with Build(seed, thread_count(threads), temp_dir, progress) as build:
            if exclude is None:
                count, _ = build.first_stage(spelled(keys, rules), error_rate)
            else:
                count = build_exact(build, keys, exclude, error_rate, rules)
        spec = _spec(seed, count, error_rate, build.levels)._replace(spelling=rules)
        return cls._from_parts(spec, build.sections, build.naming.key_type)

    @classmethod
    def _sized_spec(cls, capacity: int, error_rate: float) -> Spec:
        """About what so many keys would give."""
        check_one_hash_rate(cls.__name__, capacity, error_rate)
        return _spec(0, capacity, error_rate, expected_levels(capacity, error_rate))

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        count, *rest = spec.fields
        levels = levels_in(rest)
        check_int("the number of levels", len(levels), min(count, 1), MAX_LEVELS if count else 0)
        if spec.capacity != max(count, 1) or spec.error_rate is None:
            raise ValueError("it needs an error rate, and its number of keys as the capacity")
        if any(one.stage > after.stage for one, after in itertools.pairwise(levels)):
            raise ValueError("its stages are out of order")
        for level in levels:
            level.check()
        return [bits for level in levels for bits in level.section_bits]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        super()._check_sections(spec, sections)
        levels = levels_in(spec.fields[1:])
        for level, words in zip(levels, sections[1::2], strict=True):
            if words[8 * level.used_words :].any():
                raise ValueError("the spare words after a level are not zero")
        if any(stage[-1][1].any() for stage in stages_of(levels, sections)):
            raise ValueError("the last level of a stage bumps keys")

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> RibbonKernel:
        return RibbonKernel(Probes(spec.seed), levels_in(spec.fields[1:]), sections)

    def _estimate(self, quick: bool) -> tuple[float, float]:
        count, *rest = self._spec.fields
        rate = math.prod(map(stage_rate, stages_of(levels_in(rest), self._sections)))
        return float(count), min(rate + count / 2**63, 1.0) if count else 0.0


def _spec(seed: int, count: int, error_rate: float, levels: Sequence[Level]) -> Spec:
    fields = (count, *itertools.chain(*levels))
    return Spec(Kind.RibbonFilter, seed, fields, max(count, 1), error_rate)
