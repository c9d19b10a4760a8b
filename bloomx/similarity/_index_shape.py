"""What an LSH index stores: its header fields, and the shape of its three sections."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bloomx._arguments import check_int
from bloomx._files.format import Spec, field_to_float, float_to_field
from bloomx._kinds import Kind
from bloomx._types import Section
from bloomx.similarity._banding import Bands, check_threshold
from bloomx.similarity._bit_sampling import BitSampling
from bloomx.similarity._hash_family import HashFamily, SetHashFamily
from bloomx.similarity._hyperplanes import Hyperplanes
from bloomx.similarity._minhash import FastMinHash, JaccardFamily, MinHash
from bloomx.similarity._search import MAX_ROWS
from bloomx.similarity._shingling import Shingling
from bloomx.similarity._tables import BandTable

_FAMILIES = (MinHash, Hyperplanes, BitSampling, FastMinHash)  # by their codes in files


def widest_band(family: HashFamily) -> int:
    return 64 if family._COMPONENT_BITS == 1 else family.num_hashes


def check_bands(family: HashFamily, num_bands: Any, band_size: Any) -> Bands:
    bands = Bands(
        check_int("num_bands", num_bands, 1, family.num_hashes),
        check_int("band_size", band_size, 1, widest_band(family)),
    )
    if bands.num_bands * bands.band_size > family.num_hashes:
        raise ValueError(
            f"{bands.num_bands} bands of {bands.band_size} need more than the family's "
            f"{family.num_hashes} hashes"
        )
    return bands


class IndexShape(NamedTuple):
    family: HashFamily
    bands: Bands
    threshold: float | None
    num_rows: int = 0

    @property
    def num_buckets(self) -> int:
        """The largest power of two below the number of rows: one or two rows to a bucket."""
        return 1 << max(self.num_rows - 1, 1).bit_length() - 1

    def section_sizes(self, num_rows: int) -> tuple[int, int, int]:
        """The bytes of the signatures, links and heads, with room for so many rows."""
        link_bytes = 4 * self.bands.num_bands
        return (
            num_rows * self.family._row_bytes,
            num_rows * link_bytes,
            self.num_buckets * link_bytes,
        )

    def arrays(self, sections: Sequence[Section]) -> tuple[NDArray[Any], ...]:
        """The three sections as matrices."""
        rows, links, heads = sections
        return (
            rows.reshape(-1, self.family._row_bytes),
            links.view(np.uint32).reshape(-1, self.bands.num_bands),
            heads.view(np.uint32).reshape(self.bands.num_bands, -1),
        )

    def table(self, sections: Sequence[Section]) -> BandTable:
        rows, links, heads = self.arrays(sections)
        bits = self.family._COMPONENT_BITS
        return BandTable(
            rows, links, heads, band_bits=self.bands.band_size * bits, component_bits=bits,
            skips_blanks=self.family._HAS_BLANK, seed=self.family.seed,
        )  # fmt: skip

    def to_spec(self) -> Spec:
        family, shingling = self.family, (0, 0, 0)
        if isinstance(family, SetHashFamily):
            shingling = family._shingling.fields
        code = [isinstance(family, known) for known in _FAMILIES].index(True)
        dimensions = getattr(family, "dimensions", None) or 0
        fields = self.num_rows, *self.bands, float_to_field(self.threshold or 0.0)
        return Spec(
            Kind.LSHIndex, family.seed, (*fields, code, family.num_hashes, dimensions, *shingling)
        )

    @classmethod
    def from_spec(cls, spec: Spec) -> Self:
        """Raises ValueError for any spec that :meth:`to_spec` could not have given."""
        num_rows, num_bands, band_size, threshold, *family_fields = spec.fields
        family = _read_family(spec.seed, *family_fields) if len(family_fields) == 6 else None
        if family is None:
            raise ValueError("the index has an unknown family of signatures")
        shape = cls(
            family,
            check_bands(family, num_bands, band_size),
            check_threshold(field_to_float(threshold)) if threshold else None,
            check_int("the number of rows", num_rows, 0, MAX_ROWS),
        )
        if shape.to_spec() != spec:
            raise ValueError("the index has settings that do not belong to its family")
        return shape


def _read_family(
    seed: int, code: int, num_hashes: int, dimensions: int, *shingling: int
) -> HashFamily | None:
    if code >= len(_FAMILIES):
        return None
    kind, options = _FAMILIES[code], dict[str, Any](seed=seed)
    if not issubclass(kind, JaccardFamily):
        options["dimensions"] = dimensions if kind is BitSampling else dimensions or None
    if kind is not BitSampling:
        shingle, lowercase, rule = Shingling.from_fields(shingling)
        options.update(shingle=shingle, lowercase=lowercase, words="unicode" if rule else "spaces")
    return kind(num_hashes, **options)
