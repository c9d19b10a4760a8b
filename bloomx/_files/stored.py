"""The base of everything that bloomx saves."""

import contextlib
import copy
import copyreg
import io
import os
from collections.abc import Callable
from typing import Any, BinaryIO, ClassVar, Self, cast

import numpy as np

from bloomx._engine.locking import Hold
from bloomx._files import format as file_format
from bloomx._files.format import Spec
from bloomx._files.loading import MmapMode, from_bytes_as, load_as
from bloomx._files.locate import locate
from bloomx._files.place import Place
from bloomx._files.reading import read_bytes
from bloomx._files.sharing import SharedFile, join
from bloomx._files.streams import write_stream
from bloomx._files.structure import Structure, is_shared, key_type_of
from bloomx._keys.key_type import KeyType, is_recorded
from bloomx._memory import copy_of
from bloomx._types import FilePath, Readable, StorageOptions, Writable

_COMPARED_BYTES = 1 << 20


class Stored(Structure):
    """Gives a kind its files, pickles, copies and equality."""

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

    def save(self, path: FilePath | Writable, *, storage_options: StorageOptions = None) -> None:
        """Write a file, atomically and durably: a crash leaves the old file or the new one.

        ``path`` may also be a URL, with ``storage_options`` as for :func:`bloomx.load`, or a binary
        file, which is written from its position and left open.

        >>> bloomx.BloomFilter.from_keys(["a"]).save("seen.bloomx")
        >>> "a" in bloomx.load("seen.bloomx")
        True
        """
        save_at(self, locate(path, storage_options, "write"))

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
            return (
                _rejoin,
                (type(self), self._spec, *file.way_back),
                (None, self._extra_attributes()),
            )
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
    with stored._reading(), place.replacing(stored.nbytes) as file:
        if place.path is not None:
            stored._write_to(file)
        else:
            is_live = stored._pages is not None or is_shared(stored)
            write_stream(file, stored._spec, key_type_of(stored), stored._sections, is_live)


def _rejoin(kind: type[Stored], spec: Spec, path: str, inode: int, timeout: float) -> Structure:
    def class_for(found: Spec) -> type[Stored]:
        if found != spec or os.stat(path).st_ino != inode:
            raise FileNotFoundError(f"{path} is not the file that this filter shared any more")
        return kind

    return join(path, class_for, timeout)
