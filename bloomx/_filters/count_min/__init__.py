"""The count-min sketch."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, Sized
from typing import Any, Self, cast

import numpy as np

from bloomx import _formulas
from bloomx._arguments import check_fraction, check_int, check_seed
from bloomx._engine.kernel import Kernel, Op
from bloomx._engine.probes import MAX_HASHES, Probes
from bloomx._errors import at_index
from bloomx._files.format import Spec, field_to_float, float_to_field
from bloomx._files.geometry import field
from bloomx._filters.cell_sums import add_cells
from bloomx._filters.cells import share_in_use
from bloomx._filters.count_min.kernel import CountMinKernel, WeightedAdd
from bloomx._filters.mixins import SupportsCount, SupportsPlus
from bloomx._filters.sections import TALLY_BITS, read_tally
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Reader
from bloomx._keys.native import native
from bloomx._keys.spelling import Rules, Spelling
from bloomx._kinds import Kind
from bloomx._memory import MAX_BYTES
from bloomx._types import Counts, Keys, Mask, Section

_MAX_WIDTH = MAX_BYTES // 4


def _check_geometry(
    width: object, depth: object, counter_bits: object, conservative: object
) -> tuple[int, ...]:
    bits = check_int("counter_bits", counter_bits, 0, 2**63)
    if bits not in (32, 64):
        raise ValueError(f"counter_bits must be 32 or 64, not {bits}")
    if not isinstance(conservative, int | np.bool_) or conservative not in (0, 1):
        raise ValueError(f"conservative must be True or False, not {conservative!r}")
    shape = check_int("width", width, 1, _MAX_WIDTH), check_int("depth", depth, 1, MAX_HASHES)
    return *shape, bits, int(conservative)


def check_weights(weights: Any, keys: Keys, first: int = 0) -> Counts | None:
    """The weights as the driver takes them. All are checked before any key is counted.

    Messages number them from ``first``.
    """
    if weights is None:
        return None
    if isinstance(weights, str | bytes | Mapping | Set) or not isinstance(weights, Iterable):
        raise TypeError(f"weights must list a number for each key, not be {type(weights).__name__}")
    if np.ma.is_masked(weights):
        raise ValueError("weights must not be missing")
    if not isinstance(weights, Sized):  # they may be endless
        if isinstance(keys, Reader):
            weights = itertools.islice(weights, keys.length + 1 if keys.length >= 0 else None)
        elif isinstance(keys, Sized):
            count = keys.size if isinstance(keys, np.ndarray) else len(keys)
            weights = itertools.islice(weights, count + 1)
    given = weights if hasattr(weights, "__array__") else list(weights)
    array = np.asarray(given)
    if isinstance(given, list) and array.dtype.kind not in "biu":
        array = np.array(given, object)  # or one float among them would round large integers
    if array.ndim != 1 and array.shape != getattr(keys, "shape", None):
        raise ValueError(f"weights of shape {array.shape} do not have the shape of the keys")
    flat = array.ravel()
    if flat.dtype.kind == "O":
        return np.array([check_int("a weight", item, 0, 2**64 - 1) for item in flat], np.uint64)
    if flat.dtype.kind not in "biuf":
        raise TypeError(f"weights must be whole numbers, not {flat.dtype}")
    refused = flat < 0
    if flat.dtype.kind == "f":
        refused |= (flat != np.floor(flat)) | (flat >= np.float64(2**64))
    if refused.any():
        at = refused.argmax()
        raise ValueError(
            "weights must be whole numbers from 0 to 2**64 - 1, "
            f"but weight {first + at} is {flat[at]}"
        )
    return np.require(flat, np.uint64, ["C", "A"])


class CountMinSketch(WeightedAdd, SupportsCount, SupportsPlus):
    """Weighted counts of any number of keys in fixed memory.

    A count is never too low. With probability ``1 - delta`` it is too high by at most
    ``epsilon * total``. A counter that reaches its maximum stays there.

    Parameters
    ----------
    epsilon, delta : float
        The two bounds above. Memory grows as ``log(1 / delta) / epsilon``.
    conservative : bool
        Raise only the counters that must rise. Counts are then much closer on skewed streams,
        but depend on the order of the keys, and the sum of two sketches, though still never too
        low, is not the sketch of the joint stream.
    counter_bits : {32, 64}
        The width of a counter.

    Examples
    --------
    >>> sketch = bloomx.CountMinSketch(epsilon=0.001, delta=0.01)
    >>> sketch.update(["a", "b", "a"], weights=[1500, 40, 60])
    >>> sketch.count("a"), sketch.total
    (1560, 1600)
    """

    _KIND = Kind.CountMinSketch

    width = field(0, "The number of counters in a row.")
    depth = field(1, "The number of rows, each with its own hash.")
    counter_bits = field(2, "The bits in each counter.")

    def __init__(
        self,
        epsilon: float,
        delta: float,
        *,
        seed: int = 0,
        conservative: bool = False,
        counter_bits: int = 64,
        spelling: Rules = (),
    ) -> None:
        epsilon, delta = check_fraction("epsilon", epsilon), check_fraction("delta", delta)
        if math.e / epsilon > _MAX_WIDTH:
            raise ValueError(f"epsilon {epsilon} needs more than the limit of 1 TiB for one sketch")
        if -math.log(delta) > MAX_HASHES:
            raise ValueError(f"delta {delta} needs more than {MAX_HASHES} rows")
        width, depth = math.ceil(math.e / epsilon), math.ceil(-math.log(delta))
        geometry = _check_geometry(width, depth, counter_bits, conservative)
        fields = (*geometry, float_to_field(epsilon), float_to_field(delta))
        self._create(Spec(self._KIND, check_seed(seed), fields, spelling=Spelling.named(spelling)))

    @classmethod
    def from_size(
        cls,
        width: int,
        depth: int,
        *,
        seed: int = 0,
        conservative: bool = False,
        counter_bits: int = 64,
        spelling: Rules = (),
    ) -> Self:
        """An empty sketch of ``depth`` rows of ``width`` counters.

        >>> bloomx.CountMinSketch.from_size(500, 4).width
        500
        """
        geometry = _check_geometry(width, depth, counter_bits, conservative)
        return cls._from_fields((*geometry, 0, 0), seed, spelling)

    @classmethod
    def from_keys(  # type: ignore[override]
        cls,
        keys: Keys,
        epsilon: float = 0.001,
        delta: float = 0.01,
        *,
        weights: Iterable[Any] | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> Self:
        """A sketch of these keys. Options go to the constructor.

        >>> bloomx.CountMinSketch.from_keys(["a", "b", "a"]).count("a")
        2
        """
        made = cls(epsilon, delta, **options)
        made.update(keys, weights, threads=threads)
        return made

    def update(
        self, keys: Keys, weights: Iterable[Any] | None = None, *, threads: int | None = None
    ) -> None:
        """Count each key once, or as often as its weight: a whole number from 0 to 2**64 - 1.

        >>> sketch = bloomx.CountMinSketch(0.001, 0.01)
        >>> sketch.update(np.array([7, 8, 7]), weights=np.array([10, 20, 30]))
        >>> sketch.count_many([7, 8, 9]).tolist()
        [40, 20, 0]
        """
        self._run_weighted(Op.UPDATE, keys, weights, threads)

    def add_many(
        self, keys: Keys, weights: Iterable[Any] | None = None, *, threads: int | None = None
    ) -> Mask:
        """:meth:`add` for each key and weight, in order.

        >>> bloomx.CountMinSketch(0.001, 0.01).add_many(["a", "b", "a"], [5, 1, 2]).tolist()
        [True, True, False]
        """
        return cast(Mask, self._run_weighted(Op.ADD, keys, weights, threads))

    def _run_weighted(self, op: Op, keys: Keys, weights: object, threads: int | None) -> object:
        try:
            keys = keys if weights is None else native(keys)
            if isinstance(weights, Iterator) and not isinstance(keys, Sized):
                keys = open_batch(keys).counted()  # only their number can end endless weights
            checked = check_weights(weights, keys)
        except BaseException as error:
            at_index(error, 0)
            raise
        return self._run_batch(op, keys, threads, None, checked)

    @property
    def total(self) -> int:
        """The sum of all weights so far, up to 2**64 - 1."""
        with self._reading():
            return read_tally(self._sections[1])

    @property
    def conservative(self) -> bool:
        """Whether an add raises only the counters that must rise."""
        return bool(self._spec.fields[3])

    @property
    def epsilon(self) -> float | None:
        """The bound on a count's excess, as a share of :attr:`total`; None from ``from_size``."""
        return field_to_float(self._spec.fields[4]) or None

    @property
    def delta(self) -> float | None:
        """The chance that a count's excess passes :attr:`epsilon`; None from ``from_size``."""
        return field_to_float(self._spec.fields[5]) or None

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        width, depth, counter_bits, conservative, epsilon, delta = spec.fields
        _check_geometry(width, depth, counter_bits, conservative)
        if epsilon or delta:
            check_fraction("epsilon", field_to_float(epsilon))
            check_fraction("delta", field_to_float(delta))
        if spec.capacity or spec.error_rate:
            raise ValueError("a CountMinSketch has no capacity or error_rate")
        return [width * depth * counter_bits, TALLY_BITS]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        super()._check_sections(spec, sections)
        if sections[0].view(f"<u{spec.fields[2] // 8}").max() > np.uint64(read_tally(sections[1])):
            raise ValueError("a counter exceeds the total weight")

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> Kernel:
        width, depth, counter_bits, conservative = spec.fields[:4]
        probes = Probes(spec.seed, depth, width, sliced=True)
        return CountMinKernel(probes, sections[0], sections[1], counter_bits, bool(conservative))

    def _compatibility(self) -> dict[str, object]:
        return {**super()._compatibility(), "conservative": int(self.conservative)}

    def _identity(self) -> object:
        return self._compatibility()

    def _estimate(self, quick: bool) -> tuple[float, float]:
        counters = self._sections[0]
        fill = share_in_use(counters, counters, self.width * self.depth, quick, self.counter_bits)
        return _formulas.estimated_count(self.width, 1, round(fill * self.width)), fill**self.depth

    def _merge_sections(self, other: Self) -> None:
        # The total goes first: after Ctrl-C in between, no counter may exceed it.
        add_cells(self._sections[1], other._sections[1], TALLY_BITS)
        add_cells(self._sections[0], other._sections[0], self.counter_bits)

    def __bool__(self) -> bool:
        return self.total > 0

    def _summary(self) -> str:
        shape = f"{self.depth} rows of {self.width:,} counters"
        return f"{self.nbytes:,} bytes, {shape}, total weight {self.total:,}"
