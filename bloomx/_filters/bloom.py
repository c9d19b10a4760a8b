"""The classic Bloom filter."""

from collections.abc import Sequence
from typing import Self

from bloomx._arguments import check_capacity, check_error_rate, check_seed
from bloomx._core import BitArray
from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._errors import IncompatibleFiltersError
from bloomx._files.format import Kind, Scheme, Spec
from bloomx._filters.cells import Intersecting, cell_bytes, check_geometry, classic_geometry
from bloomx._filters.schemes import KEY_TYPES, check_scheme, key_type_code, scheme_named
from bloomx._types import Section

_SPARK_V1_REACH = 2**31


class BloomFilter(Intersecting):
    """The classic filter: each key sets ``num_hashes`` bits anywhere in one array.

    A key that was added is always found. With up to ``capacity`` distinct keys, a key that was not
    is reported with a chance of at most ``error_rate``.

    ``scheme`` is for bit-exact agreement with other programs, and only the default makes
    ``error_rate`` a ceiling: ``"murmur2_32"`` and ``"murmur3_32"`` are the textbook
    ``hash(key, seed + i) % num_bits``; ``"guava"``, ``"spark_v1"`` and ``"spark_v2"`` hash as those
    libraries do. ``key_type`` names Guava's funnel: ``"long"``, ``"int"``, ``"string"`` or
    ``"bytes"``.

    >>> f = bloomx.BloomFilter(capacity=1000, error_rate=0.01)
    >>> f.update(["ant", "bee"])
    >>> "ant" in f, "cow" in f
    (True, False)
    """

    _KIND = Kind.BloomFilter
    _SCHEMES = tuple(Scheme)
    _WRITES_THROUGH = True

    def __init__(
        self,
        capacity: int,
        error_rate: float = 0.01,
        *,
        seed: int = 0,
        scheme: str = "murmur2_64a",
        key_type: str | None = None,
    ) -> None:
        capacity, error_rate = check_capacity(capacity), check_error_rate(error_rate)
        spec = self._spec_of(classic_geometry(capacity, error_rate), seed, scheme, key_type)
        self._create(spec._replace(capacity=capacity, error_rate=error_rate))

    @classmethod
    def from_size(
        cls,
        num_bits: int,
        num_hashes: int,
        *,
        seed: int = 0,
        scheme: str = "murmur2_64a",
        key_type: str | None = None,
    ) -> Self:
        """An empty filter of exactly this geometry.

        >>> f = bloomx.BloomFilter.from_size(num_bits=9586, num_hashes=7)
        >>> f.num_bits, f.capacity
        (9586, None)
        """
        geometry = check_geometry(num_bits, num_hashes)
        return cls._from_spec(cls._spec_of(geometry, seed, scheme, key_type))

    @classmethod
    def _spec_of(
        cls, geometry: tuple[int, int], seed: int, scheme: str, key_type: str | None
    ) -> Spec:
        fields = (*geometry, key_type_code(key_type))
        return Spec(cls._KIND, check_seed(seed), fields, scheme=scheme_named(scheme, cls._SCHEMES))

    @property
    def scheme(self) -> str:
        """The name of the rule that turns a key into bit positions."""
        return self._spec.scheme.name

    @property
    def key_type(self) -> str | None:
        """The only type of key that a Guava filter takes, or None."""
        return KEY_TYPES[self._spec.fields[2]]

    def _geometry(self) -> dict[str, object]:
        # Only the "int" funnel hashes other bytes; the rest differ just in what they refuse.
        return {**super()._geometry(), "whether key_type is 'int'": self.key_type == "int"}

    def _overfill_message(self, name: str, advice: str) -> str | None:
        message = super()._overfill_message(name, advice)
        if message and self._spec.scheme == Scheme.spark_v1 and self.num_bits > _SPARK_V1_REACH:
            return (
                f"this {name} has more than twice its error rate, as the scheme spark_v1 reaches "
                f"only {_SPARK_V1_REACH:,} of its {self.num_bits:,} bits. No key is lost; use the "
                "scheme spark_v2"
            )
        return message

    def _identity(self) -> object:
        return self._KIND, self._geometry()

    def _require_compatible(self, other: object) -> None:
        super()._require_compatible(other)
        if isinstance(other, BloomFilter) and len({self.key_type, other.key_type} - {None}) > 1:
            raise IncompatibleFiltersError(
                f"the filters differ in key_type: {self.key_type} and {other.key_type}"
            )

    @classmethod
    def _section_sizes(cls, spec: Spec) -> Sequence[int]:
        num_bits, num_hashes, key_type = spec.fields
        check_scheme(spec, *check_geometry(num_bits, num_hashes))
        if key_type >= len(KEY_TYPES) or (key_type and spec.scheme != Scheme.guava):
            raise ValueError(
                "key_type is one of Guava's funnels, and goes with scheme='guava' only"
            )
        return [cell_bytes(num_bits)]

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> Kernel:
        num_bits, num_hashes, key_type = spec.fields
        probes = Probes(spec.seed, num_hashes, num_bits, scheme=spec.scheme, key_type=key_type)
        return BitArray(probes, sections[0])
