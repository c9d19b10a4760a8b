"""The base of a kind that is no filter, but keeps all its contents in one."""

from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar

from bloomx._engine.kernel import Kernel
from bloomx._engine.locking import Hold
from bloomx._files.format import Spec
from bloomx._files.stored import Stored
from bloomx._filters.base import Filter
from bloomx._keys.key_type import NO_KEYS, UNKNOWN_KEYS, KeyType
from bloomx._types import Section

_F = TypeVar("_F", bound=Filter)


class FilterHolder(Stored, Generic[_F]):
    """Its fields are some settings and then the filter's own, and its sections are the filter's.

    Change the filter only while holding this object for writing.
    """

    _OWN = Stored._OWN | {"_settings", "_held"}
    _SETTING_COUNT: ClassVar[int]

    _settings: Spec  # without the filter's fields
    _held: _F

    @classmethod
    def _held_for(cls, settings: Spec) -> tuple[type[_F], int, float]:
        """The filter's class, capacity and error rate. Settings that are not valid: ValueError."""
        raise NotImplementedError

    def _start(self, settings: Spec, held: _F, key_type: KeyType) -> None:
        self._set_contents(
            settings._replace(fields=settings.fields + held._spec.fields), held._sections, key_type
        )

    @classmethod
    def _split(cls, spec: Spec) -> tuple[Spec, type[_F], Spec]:
        settings = spec._replace(fields=spec.fields[: cls._SETTING_COUNT])
        kind, capacity, error_rate = cls._held_for(settings)
        fields = spec.fields[cls._SETTING_COUNT :]
        return settings, kind, Spec(kind._KIND, spec.seed, fields, capacity, error_rate)

    @classmethod
    def _section_sizes(cls, spec: Spec) -> Sequence[int]:
        _, kind, held = cls._split(spec)
        return kind._section_sizes(held)

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        _, kind, held = cls._split(spec)
        kind._check_sections(held, sections)

    def _set_contents(
        self,
        spec: Spec,
        sections: Sequence[Section],
        key_type: KeyType = NO_KEYS,
        writable: bool = True,
        kernel: Kernel | None = None,
    ) -> None:
        settings, kind, held = self._split(spec)
        with Hold(write=self):
            self._settings = settings
            self._held = kind._from_parts(held, sections, UNKNOWN_KEYS, writable)
            super()._set_contents(spec, sections, key_type, writable)

    # A filter that grows changes both of these, so they are never copied from it.
    @property
    def _spec(self) -> Spec:
        return self._settings._replace(fields=self._settings.fields + self._held._spec.fields)

    @_spec.setter
    def _spec(self, spec: Spec) -> None:
        pass

    @property
    def _sections(self) -> tuple[Section, ...]:
        return self._held._sections

    @_sections.setter
    def _sections(self, sections: tuple[Section, ...]) -> None:
        if not sections:
            self._held.close()
