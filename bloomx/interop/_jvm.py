"""The serial forms of Spark's and Guava's Bloom filters. All of it is big-endian.

    Guava     u8 strategy (1), u8 hashes, i32 words
    Spark V1  i32 version (1), i32 hashes, i32 words
    Spark V2  i32 version (2), i32 hashes, i32 seed, i32 words

The 64-bit words follow, and nothing else. Bit i is bit i % 64 of word i // 64.
"""

import struct
from typing import TYPE_CHECKING, Any

import numpy as np

from bloomx._engine.probes import MAX_HASHES
from bloomx._errors import FormatError
from bloomx._files.key_record import NUMBER_KEYS, TEXT_KEYS
from bloomx._files.structure import key_type_of
from bloomx._filters.bloom import BloomFilter, copy_words, fill_with_words
from bloomx._filters.schemes import key_type_code
from bloomx._keys.key_type import UNKNOWN_KEYS

if TYPE_CHECKING:
    from typing_extensions import Buffer

_GUAVA = struct.Struct(">BBi")
_SPARK_V1 = struct.Struct(">iii")
_SPARK_V2 = struct.Struct(">iiIi")
_GUAVA_32_BIT_STRATEGY, _GUAVA_STRATEGY = 0, 1
_KEY_TYPES = {
    "long": NUMBER_KEYS,
    "int": NUMBER_KEYS,
    "string": TEXT_KEYS,
    "bytes": TEXT_KEYS,
    None: UNKNOWN_KEYS,
}


def from_guava(data: "Buffer", key_type: str | None) -> BloomFilter:
    """The filter that Guava's ``BloomFilter.writeTo`` wrote, with ``scheme="guava"``.

    The bytes do not record the funnel, so ``key_type`` names it: ``"long"``, ``"int"``,
    ``"string"`` (UTF-8) or ``"bytes"``. None takes integers as long, and text or bytes as they are.

    >>> f = bloomx.BloomFilter.from_keys([17], scheme="guava", key_type="int")
    >>> 17 in bloomx.interop.from_guava(bloomx.interop.to_guava(f), "int")
    True
    """
    key_type_code(key_type)  # a bad argument is reported before bad data
    view = _byte_view(data)
    strategy, num_hashes, num_words = _unpack(_GUAVA, view, "Guava")
    if strategy == _GUAVA_32_BIT_STRATEGY:
        raise FormatError("not a Guava filter, or one with the retired strategy MURMUR128_MITZ_32")
    if strategy != _GUAVA_STRATEGY:
        raise FormatError(f"not a Guava filter: strategy {strategy} is unknown")
    return _import(view[_GUAVA.size :], num_words, num_hashes, scheme="guava", key_type=key_type)


def from_spark(data: "Buffer") -> BloomFilter:
    """The filter that Spark's ``BloomFilter.writeTo`` wrote, as ``"spark_v1"`` or ``"spark_v2"``.

    A runtime filter does not find its raw keys: pass them through :func:`spark_xxhash64`.

    >>> f = bloomx.BloomFilter.from_keys(["a"], scheme="spark_v2", seed=42)
    >>> bloomx.interop.from_spark(bloomx.interop.to_spark(f)) == f
    True
    """
    view = _byte_view(data)
    version, num_hashes, num_words = _unpack(_SPARK_V1, view, "Spark")
    if version == 1:
        return _import(view[_SPARK_V1.size :], num_words, num_hashes, scheme="spark_v1")
    if version != 2:
        raise FormatError(
            f"not a Spark filter of version 1 or 2: it gives its version as {version}"
        )
    _, num_hashes, seed, num_words = _unpack(_SPARK_V2, view, "Spark")
    return _import(view[_SPARK_V2.size :], num_words, num_hashes, scheme="spark_v2", seed=seed)


def to_guava(f: BloomFilter, /) -> bytes:
    """The bytes for Guava's ``BloomFilter.readFrom``, of a filter with ``scheme="guava"``.

    >>> bloomx.interop.to_guava(bloomx.BloomFilter.from_size(64, 3, scheme="guava")).hex()
    '0103000000010000000000000000'
    """
    _check_exportable(f, "Guava", ("guava",))
    return _export(f, _GUAVA.pack(_GUAVA_STRATEGY, f.num_hashes, f.num_bits // 64))


def to_spark(f: BloomFilter, /) -> bytes:
    """The bytes for Spark's ``BloomFilter.readFrom``. The filter's scheme decides the version.

    >>> bloomx.interop.to_spark(bloomx.BloomFilter.from_size(64, 3, scheme="spark_v1")).hex()
    '0000000100000003000000010000000000000000'
    """
    _check_exportable(f, "Spark", ("spark_v1", "spark_v2"))
    if f.scheme == "spark_v1":
        return _export(f, _SPARK_V1.pack(1, f.num_hashes, f.num_bits // 64))
    return _export(f, _SPARK_V2.pack(2, f.num_hashes, f.seed, f.num_bits // 64))


def _byte_view(data: "Buffer") -> memoryview:
    try:
        view = memoryview(data)
    except TypeError:
        raise TypeError(
            f"data must be bytes, not {type(data).__name__}; for a file, pass its contents"
        ) from None
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())


def _unpack(header: struct.Struct, view: memoryview, system: str) -> tuple[int, ...]:
    if len(view) < header.size:
        raise FormatError(f"not a {system} filter: its {len(view)} bytes end inside the header")
    return header.unpack_from(view)


def _import(words: memoryview, num_words: int, num_hashes: int, **options: Any) -> BloomFilter:
    if num_words < 1 or len(words) != 8 * num_words:
        raise FormatError(
            f"the filter is damaged: its header announces {num_words:,} words of 8 bytes, "
            f"and {len(words):,} bytes follow"
        )
    if not 1 <= num_hashes <= MAX_HASHES:
        raise FormatError(f"the filter must have 1 to {MAX_HASHES} hashes, not {num_hashes:,}")
    made = BloomFilter.from_size(64 * num_words, num_hashes, **options)
    fill_with_words(made, np.frombuffer(words, ">u8"), _KEY_TYPES[options.get("key_type")])
    return made


def _check_exportable(f: object, system: str, schemes: tuple[str, ...]) -> None:
    if not isinstance(f, BloomFilter):
        raise TypeError(f"only a BloomFilter can go to {system}, not a {type(f).__name__}")
    if f.scheme not in schemes:
        raise ValueError(
            f"{system} would lose the keys of a filter with scheme {f.scheme!r}: add them to a "
            f"new BloomFilter with scheme={' or '.join(map(repr, schemes))}"
        )
    if rules := key_type_of(f).spelling:
        raise ValueError(
            f"{system} would lose keys, as it does not know the spelling {rules}: rewrite the "
            "text yourself, and add it to a filter without one"
        )


def _export(f: BloomFilter, header: bytes) -> bytes:
    return b"".join((header, copy_words(f, ">u8").data))
