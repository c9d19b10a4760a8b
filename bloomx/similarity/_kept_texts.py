"""What a SeenTexts stores: its fields, its sketches, and any bands from 1.1.0."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bloomx._arguments import check_int
from bloomx._engine.kernel import Kernel
from bloomx._engine.locking import Hold
from bloomx._files.format import Spec, field_to_float, float_to_field
from bloomx._keys.key_type import NO_KEYS, KeyType
from bloomx._kinds import Kind
from bloomx._memory import allocate
from bloomx._types import Section
from bloomx.similarity import _sketch_odds as odds
from bloomx.similarity._banding import check_threshold
from bloomx.similarity._old_bands import OldBands
from bloomx.similarity._shingling import Shingling
from bloomx.similarity._sketches import COMPONENTS, MAX_KEPT, SKETCH, SketchStore
from bloomx.similarity._text_filter import TextState

_SETTING_COUNT = 6  # the threshold, 0, the band size, and the shingling
_OWN_COUNT = 9  # then the least matches, the rows, and the kept texts
MAX_ROWS = 2**62


class KeptTexts(TextState):
    _KIND = Kind.SeenTexts
    _OWN = TextState._OWN | {"_settings", "_least_matches", "_num_rows", "_store", "_old"}

    _least_matches: int
    _num_rows: int
    _store: SketchStore
    _old: OldBands | None

    @property
    def _count(self) -> int:
        return len(self._store.section) // SKETCH.itemsize

    def __sizeof__(self) -> int:
        return super().__sizeof__() + self._store.index_bytes

    @classmethod
    def _section_sizes(cls, spec: Spec) -> Sequence[int]:
        own, old = _split(spec)
        sizes = [own.fields[-1] * SKETCH.itemsize] if not spec.fields[1] else []
        return [*sizes, *(OldBands._section_sizes(old) if old else ())]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        own, old = _split(spec)
        if not spec.fields[1]:
            rows, sections = sections[0].view(SKETCH)["row"], sections[1:]
            if not are_in_order(rows, own.fields[-2]):
                raise ValueError("the rows of its texts are out of order")
        if old:
            OldBands._check_sections(old, sections)

    def _set_contents(
        self,
        spec: Spec,
        sections: Sequence[Section],
        key_type: KeyType = NO_KEYS,
        writable: bool = True,
        kernel: Kernel | None = None,
    ) -> None:
        own, old = _split(spec)
        sketches, *others = [allocate(0), *sections] if spec.fields[1] else sections
        with Hold(write=self):
            self._settings = own._replace(fields=own.fields[:_SETTING_COUNT])
            self._least_matches, self._num_rows, _ = own.fields[_SETTING_COUNT:]
            self._store = SketchStore(sketches, self._least_matches, self.capacity)
            self._old = old and OldBands.over(old, others)
            super()._set_contents(spec, sections, key_type, writable)

    # Both change with every text that is kept, so they are never copied from the store.
    @property
    def _spec(self) -> Spec:
        if self._old and not self._num_rows:
            return self._old._spec
        fields = *self._settings.fields, self._least_matches, self._num_rows, self._count
        old = self._old._spec.fields if self._old else ()
        return self._settings._replace(fields=fields + old[1:3] + old[_SETTING_COUNT:])

    @_spec.setter
    def _spec(self, spec: Spec) -> None:
        pass

    @property
    def _sections(self) -> tuple[Section, ...]:
        old = self._old._sections if self._old else ()
        return old if self._old and not self._num_rows else (self._store.section, *old)

    @_sections.setter
    def _sections(self, sections: tuple[Section, ...]) -> None:
        if not sections:
            self._store, self._old = SketchStore(allocate(0), self._least_matches, 1), None


def are_in_order(rows: NDArray[np.int64], num_rows: int) -> bool:
    return not len(rows) or bool(
        rows[0] >= 0 and rows[-1] < num_rows and (rows[:-1] < rows[1:]).all()
    )


def first_fields(threshold: float, shingling: Sequence[int], error_rate: float) -> tuple[int, ...]:
    settings = float_to_field(threshold), 0, odds.band_size_for(threshold), *shingling
    return *settings, odds.least_matches_for(threshold, error_rate), 0, 0


def _split(spec: Spec) -> tuple[Spec, Spec | None]:
    """Its own settings and counts, and the spec of its old bands. ValueError if not valid."""
    threshold, old_bands, band_size, *shingling = spec.fields[:_SETTING_COUNT]
    check_threshold(field_to_float(threshold))
    Shingling.from_fields(shingling)
    if not spec.capacity or not spec.error_rate:
        raise ValueError("it needs a capacity and an error rate")
    if old_bands:
        fields = first_fields(field_to_float(threshold), shingling, spec.error_rate)
        return spec._replace(fields=fields), spec
    least_matches, num_rows, count = spec.fields[_SETTING_COUNT:_OWN_COUNT]
    check_int("the band size", band_size, 1, odds.WIDEST_BAND)
    check_int("the least matches", least_matches, 1, COMPONENTS)
    check_int("the number of rows", num_rows, int(len(spec.fields) > _OWN_COUNT), MAX_ROWS)
    check_int("the number of kept texts", count, 0, min(num_rows, MAX_KEPT))
    old = None
    if rest := spec.fields[_OWN_COUNT:]:
        old = spec._replace(fields=(threshold, *rest[:2], *shingling, *rest[2:]))
    return spec._replace(fields=spec.fields[:_OWN_COUNT]), old
