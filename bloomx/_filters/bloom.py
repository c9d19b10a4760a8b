"""The classic Bloom filter."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import NDArray

from bloomx import _formulas
from bloomx._core import BitArray
from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._errors import IncompatibleFiltersError
from bloomx._files.format import Scheme, Spec
from bloomx._files.structure import add_key_type
from bloomx._filters.cells import check_geometry, classic_geometry
from bloomx._filters.folding import FoldingFilter
from bloomx._filters.schemes import (
    DEFAULT_SCHEME,
    JVM_SCHEMES,
    KEY_TYPES,
    check_scheme,
    key_type_code,
)
from bloomx._keys.key_type import KeyType
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._types import Section

_SPARK_V1_REACH = 2**31


class BloomFilter(FoldingFilter):
    """The classic filter: each key sets ``num_hashes`` bits anywhere in one array.

    Parameters
    ----------
    capacity : int
        The number of distinct keys to make room for.
    error_rate : float
        The most that the chance of reporting an absent key may be, up to ``capacity`` keys.
    seed : int
        Chooses the hashes, from 0 to 2**64 - 1. Only filters of one seed can be combined.
    scheme : str
        For bit-exact agreement with other programs; only the default makes ``error_rate`` a
        ceiling. ``"murmur2_32"`` and ``"murmur3_32"`` are the textbook ``hash(key, seed + i) %
        num_bits``. ``"guava"``, ``"spark_v1"`` and ``"spark_v2"`` hash as those libraries do.
    key_type : {None, "long", "int", "string", "bytes"}
        Guava's funnel, for that scheme only.
    spelling : str or tuple of str
        Any of ``"trim"``, ``"lowercase"`` and ``"normalize"`` (to NFC). Every call rewrites text so
        before it is hashed, also after the filter is saved and loaded.

    Examples
    --------
    >>> f = bloomx.BloomFilter(capacity=1000, error_rate=0.01)
    >>> f.update(["ant", "bee"])
    >>> "ant" in f, "cow" in f
    (True, False)
    """

    _KIND = Kind.BloomFilter
    _SCHEMES = tuple(scheme for scheme in Scheme if scheme != Scheme.redis)
    _WRITES_THROUGH = _IS_SHAREABLE = True

    def __init__(
        self,
        capacity: int,
        error_rate: float = 0.01,
        *,
        seed: int = 0,
        scheme: str = "murmur2_64a",
        key_type: str | None = None,
        spelling: Rules = (),
    ) -> None:
        if scheme is DEFAULT_SCHEME and key_type is None:  # keywords would take a fifth of the time
            self._create(self._sized_spec(capacity, error_rate, seed, spelling))
        else:
            spec = self._sized_spec(
                capacity, error_rate, seed, spelling, scheme=scheme, key_type=key_type
            )
            self._create(spec)

    @classmethod
    def _fields_for(
        cls, capacity: int, error_rate: float, key_type: str | None = None
    ) -> tuple[int, ...]:
        return *classic_geometry(capacity, error_rate), key_type_code(key_type)

    @classmethod
    def from_size(
        cls,
        num_bits: int,
        num_hashes: int,
        *,
        seed: int = 0,
        scheme: str = "murmur2_64a",
        key_type: str | None = None,
        spelling: Rules = (),
    ) -> Self:
        """An empty filter of exactly this geometry.

        >>> f = bloomx.BloomFilter.from_size(num_bits=9586, num_hashes=7)
        >>> f.num_bits, f.capacity
        (9586, None)
        """
        fields = *check_geometry(num_bits, num_hashes), key_type_code(key_type)
        return cls._from_fields(fields, seed, spelling, scheme)

    @property
    def scheme(self) -> str:
        """The name of the rule that turns a key into bit positions."""
        return self._spec.scheme.name

    @property
    def key_type(self) -> str | None:
        """The only type of key that a Guava filter takes, or None."""
        return KEY_TYPES[self._spec.fields[2]]

    def _compatibility(self) -> dict[str, object]:
        # Only the "int" funnel hashes other bytes; the rest differ just in what they refuse.
        return {**super()._compatibility(), "whether key_type is 'int'": self.key_type == "int"}

    def _describe_overfill(self, rate: float, advice: str) -> str:
        if self._spec.scheme == Scheme.spark_v1 and self.num_bits > _SPARK_V1_REACH:
            return (
                "has more than twice its error rate, as the scheme spark_v1 reaches only "
                f"{_SPARK_V1_REACH:,} of its {self.num_bits:,} bits. No key is lost; use the "
                "scheme spark_v2"
            )
        return super()._describe_overfill(rate, advice)

    def _rate_with(self, num_bits: int, count: float) -> float:
        spare = self.num_hashes  # as in classic_geometry
        rate = _formulas.error_rate(max(num_bits - spare, 1), self.num_hashes, count)
        # Probes that lie a hashed step apart fall on few bits for some steps.
        return rate + 2 / num_bits * (self._spec.scheme in JVM_SCHEMES)

    def _identity(self) -> object:
        return self._compatibility()

    def _require_compatible(self, other: object) -> None:
        super()._require_compatible(other)
        if isinstance(other, BloomFilter) and len({self.key_type, other.key_type} - {None}) > 1:
            raise IncompatibleFiltersError(
                f"the filters differ in key_type: {self.key_type} and {other.key_type}"
            )

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        num_bits, num_hashes, key_type = spec.fields
        check_scheme(spec, *check_geometry(num_bits, num_hashes))
        if key_type >= len(KEY_TYPES) or (key_type and spec.scheme != Scheme.guava):
            raise ValueError(
                "key_type is one of Guava's funnels, and goes with scheme='guava' only"
            )
        return [num_bits]

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> Kernel:
        num_bits, num_hashes, key_type = spec.fields
        return BitArray(Probes(spec.seed, num_hashes, num_bits, spec.scheme, key_type), sections[0])


def fill_with_words(empty: BloomFilter, words: NDArray[Any], key_type: KeyType) -> None:
    """Give a new filter the 64-bit words that another program has set, in any byte order."""
    empty._sections[0].view("<u8")[:] = words
    add_key_type(empty, key_type)


def copy_words(source: BloomFilter, dtype: str) -> NDArray[Any]:
    with source._reading():
        return source._sections[0].view("<u8").astype(dtype)
