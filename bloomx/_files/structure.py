"""A spec, some sections of bytes and a lock: what files are read into, and written from."""

import mmap
import os
import weakref
from collections.abc import Sequence
from typing import ClassVar, Self

from bloomx._engine.kernel import Kernel
from bloomx._engine.locking import Hold, Lockable
from bloomx._errors import FilterAccessError
from bloomx._files import format as file_format
from bloomx._files.format import Scheme, Spec
from bloomx._files.mapped import MappedFile, SoleWriter
from bloomx._keys.key_type import (
    NO_KEYS,
    KeyType,
    completed,
    has_keys,
    type_bits,
    union,
    with_notes,
)
from bloomx._kinds import Kind
from bloomx._memory import allocate
from bloomx._types import Section


class Structure(Lockable):
    """All state that changes lives in the sections, counts included.

    A kind supplies the class attributes and the first three methods.
    """

    _KIND: ClassVar[Kind]
    _SCHEMES: ClassVar[tuple[Scheme, ...]] = (Scheme.murmur2_64a,)
    _WRITES_THROUGH: ClassVar[bool] = False  # whether mmap_mode="r+" is allowed
    _IS_SHAREABLE: ClassVar[bool] = False  # whether open_shared is; true if the above is
    # The attributes that the contents decide. Copies and pickles carry all others along.
    _OWN: ClassVar[set[str]] = {"_spec", "_sections", "_is_open", "_writer", "_pages"}
    _OWN |= {"_key_type", "_kernel", "_type_bits", "_has_other_types", "_spelling", "_writable"}

    _spec: Spec
    _sections: tuple[Section, ...] = ()
    _is_open: bool = False
    _writer: MappedFile | None = None
    _pages: mmap.mmap | None = None  # the map of a file that a writer may change
    _key_type: KeyType = NO_KEYS  # but see key_type_of
    # In a filter these are the driver's.
    _kernel: Kernel | None
    _type_bits: int
    _has_other_types: bool
    _spelling: int
    _writable: bool

    @classmethod
    def _section_sizes(cls, spec: Spec) -> Sequence[int]:
        """The bytes in each section. Any spec that is not valid raises ValueError, quickly."""
        raise NotImplementedError

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        """Raise ValueError for contents that the kind could not have made."""

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> Kernel | None:
        """The kernel over these sections, which may be read-only; None if it takes no keys."""
        return None

    @classmethod
    def _accepts(cls, spec: Spec, dirty: bool) -> bool:
        fits = spec.kind == cls._KIND and spec.scheme in cls._SCHEMES
        return fits and (cls._IS_SHAREABLE or not dirty)

    def _create(self, spec: Spec) -> None:
        """Become an empty structure: all sections zero."""
        self._set_contents(spec, tuple(map(allocate, self._section_sizes(spec))))

    def _set_contents(
        self,
        spec: Spec,
        sections: Sequence[Section],
        key_type: KeyType = NO_KEYS,
        writable: bool = True,
        kernel: Kernel | None = None,
    ) -> None:
        """Take on other contents, in one step for other threads."""
        kernel, sections = kernel or self._build_kernel(spec, sections), tuple(sections)
        bits, has_others = (0, False) if key_type is NO_KEYS else _for_driver(key_type)
        if not self._is_open and not self._writer:  # so nobody is using it, and it needs no lock
            self._spec, self._sections, self._spelling = spec, sections, spec.spelling
            self._key_type, self._type_bits, self._has_other_types = key_type, bits, has_others
            self._is_open, self._writable, self._kernel = True, writable, kernel
            return
        with Hold(write=self):
            if self._writer:
                raise FilterAccessError("a filter that writes through to a file cannot be replaced")
            # Ctrl-C is heard only at a call, so there is none among these.
            self._spec, self._sections, self._spelling = spec, sections, spec.spelling
            self._key_type, self._type_bits, self._has_other_types = key_type, bits, has_others
            self._is_open, self._writable, self._pages, self._kernel = True, writable, None, kernel

    @classmethod
    def _from_parts(
        cls, spec: Spec, sections: Sequence[Section], key_type: KeyType, writable: bool = True
    ) -> Self:
        made = cls.__new__(cls)
        made._set_contents(spec, sections, key_type, writable)
        return made

    @classmethod
    def _from_spec(cls, spec: Spec) -> Self:
        made = cls.__new__(cls)
        made._create(spec)
        return made

    def _write_through(self, writer: SoleWriter) -> None:
        """Make a mapped structure writable; the first change marks its file as dirty."""
        self._writer, self._has_other_types = writer, True
        _WRITING_THROUGH[id(self)] = self

    def _share(self, file: MappedFile) -> None:
        self._writer, self._has_other_types = file, True

    def _reading(self, *others: "Structure") -> Hold:
        """Keeps writers away from this structure and the others, unless they are shared."""
        return Hold(read=(self, *others), checked=True)

    def _writing(self, *read: "Structure") -> Hold:
        """Keeps everyone away from this structure, and writers from the others."""
        return Hold(write=self, read=read, checked=True)

    def _require_access(self, writing: bool, /) -> None:
        if not self._is_open:
            raise FilterAccessError(f"this {type(self).__name__} is closed")
        if not writing or self._writable:
            return
        with Hold(write=self):
            if not self._is_open:
                raise FilterAccessError(f"this {type(self).__name__} is closed")
            if self._writer is None:
                other_way = ", or open the file with bloomx.open_shared" * self._IS_SHAREABLE
                raise FilterAccessError(
                    f"this {type(self).__name__} is a read-only map of a file (mmap_mode='r', or "
                    f"'r+' inherited by a forked child): change a copy() instead{other_way}"
                )
            self._writer.mark_dirty()
            self._writable = not is_shared(self)

    def _map(self, pages: mmap.mmap) -> None:
        self._pages, self._has_other_types = pages, True


def is_shared(stored: Structure) -> bool:
    return stored._writer is not None and stored._writer.is_shared


def spec_of(stored: Structure) -> Spec:
    return stored._spec


def key_type_of(stored: Structure) -> KeyType:
    """With the types that its driver has learnt, or that another writer has added to its file."""
    pages, writer = stored._pages, stored._writer
    if writer and writer.is_shared:
        return writer.key_type
    own = completed(stored._key_type, stored._type_bits, stored._spelling)
    if pages is None or writer:
        return own
    return union(own, file_format.header_in(pages).known_key_type())


def set_key_type(stored: Structure, key_type: KeyType) -> None:
    """Call it with the write lock. The spelling stays as it is."""
    key_type = completed(key_type, 0, stored._spelling)
    if stored._writer:
        stored._writer.set_key_type(key_type)
    bits, has_others = _for_driver(key_type)
    stored._key_type, stored._type_bits = key_type, bits
    stored._has_other_types = has_others or bool(stored._writer or stored._pages)


def set_notes(stored: Structure, notes: str) -> None:
    with stored._writing():
        set_key_type(stored, with_notes(key_type_of(stored), notes))


def add_key_type(stored: Structure, key_type: KeyType) -> None:
    """Count these among its types, for keys that did not come through its driver."""
    if (held := key_type_of(stored)) is not key_type:
        set_key_type(stored, union(held, key_type))


def _for_driver(key_type: KeyType) -> tuple[int, bool]:
    return type_bits(key_type), has_keys(key_type)


_WRITING_THROUGH: weakref.WeakValueDictionary[int, Structure] = weakref.WeakValueDictionary()


def _leave_files_to_parent() -> None:
    """A forked child only reads: two processes that wrote to one map would lose bits."""
    for stored in list(_WRITING_THROUGH.values()):
        if isinstance(stored._writer, SoleWriter):
            stored._writer.let_go()
            stored._writer, stored._writable = None, False


os.register_at_fork(after_in_child=_leave_files_to_parent)
