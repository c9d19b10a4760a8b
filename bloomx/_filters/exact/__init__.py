"""A set of the keys themselves, behind a split-block filter."""

from collections.abc import Callable, Sequence
from typing import Any, Self, cast

from bloomx._arguments import check_capacity, check_number, check_seed
from bloomx._engine.kernel import Kernel
from bloomx._errors import plural
from bloomx._files.format import Spec
from bloomx._filters.exact.kernel import ExactKernel, section_sizes
from bloomx._filters.exact.planning import surveyed
from bloomx._filters.mixins import SupportsOr
from bloomx._filters.mutable import mute_overfill
from bloomx._keys.batches import open_batch
from bloomx._keys.spelling import Rules, Spelling
from bloomx._kinds import Kind
from bloomx._types import Keys, Section


class ExactSet(SupportsOr):
    """A set that holds the keys themselves, so it has no false positives. It grows by itself.

    An integer takes 12 to 21 bytes, and a text 13 to 24 beyond its own. Keys of different types
    are equal only if their values are, as ``17`` and ``17.0`` or a text and its UTF-8 are.

    Parameters
    ----------
    capacity : int
        The number of distinct keys to make room for when the first come. It saves growing.
    error_rate : float
        Any ceiling is met, so it changes nothing.
    seed : int
        It changes no answer, and sets with different seeds merge.

    Examples
    --------
    >>> seen = bloomx.ExactSet()
    >>> seen.add_many([17, 17.0, -1, 2**64 - 1, "a", b"a"]).tolist()
    [True, False, True, True, True, False]
    >>> len(seen), 18 in seen
    (4, False)
    """

    _KIND = Kind.ExactSet
    _CAN_OVERFILL = False
    _OWN = SupportsOr._OWN | {"_settings"}

    _settings: Spec  # without the fields, which the kernel has

    def __init__(
        self, capacity: int = 1, error_rate: float = 0.0, *, seed: int = 0, spelling: Rules = ()
    ) -> None:
        self._create(self._sized_spec(capacity, error_rate, seed, spelling))

    @classmethod
    def from_keys(
        cls, keys: Keys, error_rate: float = 0.0, *, threads: int | None = None, **options: Any
    ) -> Self:
        """A set of these keys. The arguments are as for :meth:`MutableFilter.from_keys`.

        >>> len(bloomx.ExactSet.from_keys(np.arange(1000) % 7))
        7
        """
        return super().from_keys(keys, error_rate, threads=threads, **options)

    @classmethod
    def _size_and_fill(cls, keys: Keys, make: Callable[[int], Self], threads: int | None) -> Self:
        reader, survey = surveyed(open_batch(keys))
        made = make(max(survey.distinct, 1))
        made.update(reader, threads=threads)
        return made

    @classmethod
    def _sized_spec(
        cls, capacity: int, error_rate: float, seed: int = 0, spelling: Rules = (), **options: Any
    ) -> Spec:
        if type(error_rate) is not float:
            check_number("error_rate", error_rate)
        if not 0 <= error_rate < 1:
            raise ValueError(f"error_rate must be at least 0 and below 1, not {error_rate!r}")
        made = Spec(cls._KIND, check_seed(seed), (), check_capacity(capacity), **options)
        return made if spelling == () else made._replace(spelling=Spelling.named(spelling))

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        if spec.capacity is None or spec.error_rate is not None:
            raise ValueError("it needs a capacity, and has no error rate")
        return [8 * size for size in section_sizes(spec.fields)]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        if not ExactKernel(spec.seed, 0, spec.fields, sections).is_sound():
            raise ValueError("its keys are out of place, or disagree with their number")

    @classmethod
    def _section_sizes(cls, spec: Spec) -> Sequence[int]:
        return [bits // 8 for bits in cls._section_bits(spec)]

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> ExactKernel:
        kernel = ExactKernel(spec.seed, spec.capacity or 0, spec.fields, sections)
        kernel.suit_disk()
        return kernel

    def _create(self, spec: Spec) -> None:
        self._set_contents(spec._replace(fields=()) if spec.fields else spec, ())
        mute_overfill(self)

    @property
    def _tables(self) -> ExactKernel:
        return cast(ExactKernel, self._kernel)

    # Every insert changes these two, so they are never copied from the kernel.
    @property
    def _spec(self) -> Spec:
        tables = self._tables
        return self._settings._replace(fields=() if tables is None else tables.fields)

    @_spec.setter
    def _spec(self, spec: Spec) -> None:
        self._settings = spec

    @property
    def _sections(self) -> tuple[Section, ...]:
        tables = self._tables
        return () if tables is None else tables.sections

    @_sections.setter
    def _sections(self, sections: tuple[Section, ...]) -> None:
        pass

    @property
    def error_rate(self) -> float:
        """Zero."""
        return 0.0

    @property
    def nbytes(self) -> int:
        """The bytes that the keys take, in memory and (after a short header) in a file."""
        return sum(map(len, self._sections))

    def __len__(self) -> int:
        with self._reading():
            return len(self._tables)

    def __eq__(self, other: object) -> bool:
        """Whether both have the same keys and spelling, in whatever order the keys came."""
        if not isinstance(other, ExactSet):
            return NotImplemented
        with self._reading(other):
            ours, theirs = self._tables, other._tables
            is_alike = self._spelling == other._spelling and len(ours) == len(theirs)
            return is_alike and ours.covers(theirs)

    def _compatibility(self) -> dict[str, object]:
        return {name: value for name, value in super()._compatibility().items() if name != "seed"}

    def _merge_sections(self, other: Self) -> None:
        self._tables.absorb(other._tables)

    def _make_room(self, kernel: Kernel, /) -> None:
        with self._writing():
            self._tables.make_room()

    def _clear_sections(self) -> None:
        self._create(self._settings)

    def _estimate(self, quick: bool) -> tuple[float, float]:
        return float(len(self._tables)), 0.0

    def _summary(self) -> str:
        return f"{self.nbytes:,} bytes, {plural(len(self._tables), 'key')}"
