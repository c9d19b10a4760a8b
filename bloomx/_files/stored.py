"""The base of everything that bloomx saves: a spec, some sections of bytes, and a lock."""

import contextlib
import copy
import copyreg
import io
import mmap
import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, ClassVar, Self, cast

import numpy as np

from bloomx._engine.kernel import Kernel
from bloomx._engine.locking import Hold, Lockable
from bloomx._errors import FilterAccessError
from bloomx._files import format as file_format
from bloomx._files.format import Scheme, Spec
from bloomx._files.loading import MmapMode, from_bytes_as, load_as
from bloomx._files.places import Place, is_open_file, locate
from bloomx._files.reading import read_bytes
from bloomx._files.sharing import SharedFile, join
from bloomx._files.streams import write_stream
from bloomx._files.writing import FileWriter, replace_file
from bloomx._keys.key_type import (
    NO_KEYS,
    KeyType,
    completed,
    has_keys,
    is_recorded,
    type_bits,
    union,
    with_notes,
)
from bloomx._kinds import Kind
from bloomx._memory import allocate, copy_of
from bloomx._types import FilePath, Readable, Section, StorageOptions, Writable

_COMPARED_BYTES = 1 << 20


class Stored(Lockable):
    """Gives a kind its files, pickles, copies and equality.

    All state that changes lives in the sections, counts included. A kind supplies the class
    attributes and the first three methods.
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
    _writer: FileWriter | SharedFile | None = None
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

    def _write_through(self, writer: FileWriter) -> None:
        """Make a mapped structure writable; the first change marks its file as dirty."""
        self._writer, self._has_other_types = writer, True
        _WRITING_THROUGH[id(self)] = self

    def _share(self, file: SharedFile) -> None:
        self._writer, self._has_other_types = file, True

    def _reading(self, *others: "Stored") -> Hold:
        """Keeps writers away from this structure and the others, unless they are shared."""
        return Hold(read=(self, *others), checked=True)

    def _writing(self, *read: "Stored") -> Hold:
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

    @property
    def seed(self) -> int:
        """The seed of the hashes, from 0 to 2**64 - 1."""
        return self._spec.seed

    @property
    def recorded_key_type(self) -> KeyType | None:
        """The types of its keys and the spelling of their text; None if its file has no record."""
        return key_type if is_recorded(key_type := key_type_of(self)) else None

    @property
    def nbytes(self) -> int:
        """The bytes that the contents take, in memory and (after a short header) in a file."""
        return sum(self._section_sizes(self._spec))

    def _summary(self) -> str:
        """What its repr says after the name. The lock is held."""
        raise NotImplementedError

    def __repr__(self) -> str:
        with Hold(read=[self]):
            return f"<{type(self).__name__}, {self._summary() if self._is_open else 'closed'}>"

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + sum(len(section) for section in self._sections)

    def copy(self) -> Self:
        """An equal, independent and writable structure in memory.

        >>> f = bloomx.BloomFilter.from_keys(["a"])
        >>> g = f.copy()
        >>> g.add("b"), "b" in f
        (True, False)
        """
        with self._reading():
            sections = [copy_of(section) for section in self._sections]
            made = self._from_parts(self._spec, sections, key_type_of(self))
        vars(made).update(self._extra_attributes())
        return made

    def __copy__(self) -> Self:
        return self.copy()

    @property
    def __deepcopy__(self) -> Callable[[dict[int, Any]], Self] | None:
        """None leaves it to ``__reduce__``, which would not copy a shared filter."""
        return (lambda memo: copy.deepcopy(self.copy(), memo)) if is_shared(self) else None

    def _identity(self) -> object:
        """What must agree, besides the sections, for two structures to be equal."""
        return self._spec._replace(capacity=None, error_rate=None)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Stored):
            return NotImplemented
        with self._reading(other):
            return self._identity() == other._identity() and all(
                np.array_equal(ours[at : at + _COMPARED_BYTES], theirs[at : at + _COMPARED_BYTES])
                for ours, theirs in zip(self._sections, other._sections, strict=True)
                for at in range(0, len(ours), _COMPARED_BYTES)
            )

    __hash__: ClassVar[None] = None  # type: ignore[assignment]

    def to_bytes(self) -> bytes:
        """What :meth:`save` would write.

        >>> f = bloomx.BloomFilter.from_keys(["a"])
        >>> bloomx.from_bytes(f.to_bytes()) == f
        True
        """
        buffer = io.BytesIO()
        self._write_to(buffer)
        return buffer.getvalue()

    def _write_to(self, file: BinaryIO) -> None:
        with self._reading():
            file_format.write(file, self._spec, key_type_of(self), self._sections)

    def _stream_to(self, file: Writable) -> None:
        with self._reading():
            is_live = self._pages is not None or is_shared(self)
            write_stream(file, self._spec, key_type_of(self), self._sections, is_live)

    def save(self, path: FilePath | Writable, *, storage_options: StorageOptions = None) -> None:
        """Write a file, atomically and durably: a crash leaves the old file or the new one.

        ``path`` may also be a URL, with ``storage_options`` as for :func:`bloomx.load`, or a binary
        file, which is written from its position and left open.

        >>> bloomx.BloomFilter.from_keys(["a"]).save("seen.bloomx")
        >>> "a" in bloomx.load("seen.bloomx")
        True
        """
        if is_open_file(path, "write", storage_options):
            self._stream_to(cast(Writable, path))
        else:
            save_at(self, locate(cast(FilePath, path), storage_options))

    @classmethod
    def load(
        cls,
        path: FilePath | Readable,
        mmap_mode: MmapMode = None,
        verify: bool = True,
        *,
        storage_options: StorageOptions = None,
    ) -> Self:
        """:func:`bloomx.load` for a file of this kind. Another kind is a :class:`FormatError`.

        >>> bloomx.BloomFilter(100).save("seen.bloomx")
        >>> bloomx.BloomFilter.load("seen.bloomx").num_hashes
        7
        """
        return cast(Self, load_as(cls, path, mmap_mode, verify, storage_options))

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> Self:
        """:func:`bloomx.from_bytes` for data of this kind. Another kind is a :class:`FormatError`.

        >>> bloomx.CuckooFilter.from_bytes(bloomx.BloomFilter(100).to_bytes())
        Traceback (most recent call last):
        bloomx.FormatError: the data is of the kind BloomFilter, not CuckooFilter
        """
        return cast(Self, from_bytes_as(cls, data))

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(file := self._writer, SharedFile):
            return _rejoin, (type(self), self._spec, *file.place), (None, self._extra_attributes())
        blank = copyreg.__newobj__  # type: ignore[attr-defined]
        return blank, (type(self),), (self.to_bytes(), self._extra_attributes())

    def __setstate__(self, state: tuple[bytes | None, dict[str, Any]]) -> None:
        data, attributes = state
        if data is not None:
            self._set_contents(*read_bytes(data, lambda kind: type(self))[1:])
        vars(self).update(attributes)

    def _extra_attributes(self) -> dict[str, Any]:
        """What a subclass or a user has attached."""
        return {name: value for name, value in vars(self).items() if name not in self._OWN}

    def close(self) -> None:
        """Let go of the memory or the mapped file. The last writer of a file renews its checksum.

        >>> f = bloomx.BloomFilter(100)
        >>> f.close()
        >>> f
        <BloomFilter, closed>
        """
        with Hold(write=self, closing=True):
            self._is_open, self._writable, self._kernel = False, False, None
            if self._writer:  # kept until it is done, so that a second close can finish it
                self._writer.close(self._sections)
            self._writer, self._pages, self._sections = None, None, ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if self._writer:
            with contextlib.suppress(FileNotFoundError):  # nobody is left to tell
                self.close()


def save_at(stored: Stored, place: Place) -> None:
    # Locked until the file is in place, or it could replace another thread's later save.
    with stored._reading():
        if isinstance(place, str):
            with replace_file(place) as file:
                stored._write_to(file)
        else:
            with place.replacing(stored.nbytes) as file:
                stored._stream_to(file)


def _rejoin(kind: type[Stored], spec: Spec, path: str, inode: int, timeout: float) -> Stored:
    def class_for(found: Spec) -> type[Stored]:
        if found != spec or os.stat(path).st_ino != inode:
            raise FileNotFoundError(f"{path} is not the file that this filter shared any more")
        return kind

    return join(path, class_for, timeout)


def is_shared(stored: Stored) -> bool:
    return isinstance(stored._writer, SharedFile)


def key_type_of(stored: Stored) -> KeyType:
    """With the types that its driver has learnt, or that another writer has added to its file."""
    pages, writer = stored._pages, stored._writer
    if isinstance(writer, SharedFile):
        return writer.key_type
    own = completed(stored._key_type, stored._type_bits, stored._spelling)
    if pages is None or writer:
        return own
    return union(own, file_format.header_in(pages).known_key_type())


def set_key_type(stored: Stored, key_type: KeyType) -> None:
    """Call it with the write lock. The spelling stays as it is."""
    key_type = completed(key_type, 0, stored._spelling)
    if stored._writer:
        stored._writer.set_key_type(key_type)
    bits, has_others = _for_driver(key_type)
    stored._key_type, stored._type_bits = key_type, bits
    stored._has_other_types = has_others or bool(stored._writer or stored._pages)


def set_notes(stored: Stored, notes: str) -> None:
    with stored._writing():
        set_key_type(stored, with_notes(key_type_of(stored), notes))


def add_key_type(stored: Stored, key_type: KeyType) -> None:
    """Count these among its types, for keys that did not come through its driver."""
    if (held := key_type_of(stored)) is not key_type:
        set_key_type(stored, union(held, key_type))


def _for_driver(key_type: KeyType) -> tuple[int, bool]:
    return type_bits(key_type), has_keys(key_type)


_WRITING_THROUGH: weakref.WeakValueDictionary[int, Stored] = weakref.WeakValueDictionary()


def _leave_files_to_parent() -> None:
    """A forked child only reads: two processes that wrote to one map would lose bits."""
    for stored in list(_WRITING_THROUGH.values()):
        if isinstance(stored._writer, FileWriter):
            stored._writer.let_go()
            stored._writer, stored._writable = None, False


os.register_at_fork(after_in_child=_leave_files_to_parent)
