"""What a filter's keys are: the type of each part, and for text its spelling or its shingles."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from bloomx._keys.part_types import (
    ANY,
    INTEGER,
    NAMES,
    NUMBERS,
    STRINGS,
    TIME,
    UUID,
    may_equal,
    type_name,
)
from bloomx._keys.spelling import AS_GIVEN, Spelling

TYPED_PARTS = 63  # the last of them also stands for all further parts
ALL_WIDTHS = 2**64 - 4  # bit n stands for rows of n parts

_SPELLING_WORDS = {"trim": "trimmed", "lowercase": "in lower case", "normalize": "in NFC"}
_WIDTHS_AT = 8 * (1 + TYPED_PARTS)


class WordRule(IntEnum):
    """How a text is cut up. The values are those in files."""

    spaces = 0  # only white space separates words, as in 1.1.0
    unicode = 1
    folded = 2  # and lower case also takes away accents and the Unicode form


class Shingles(NamedTuple):
    unit: str
    size: int
    lowercase: bool
    rule: WordRule = WordRule.spaces

    def __str__(self) -> str:
        notes = " in lower case" * self.lowercase
        if self.rule == WordRule.folded:
            notes = " without case or accents"
        elif self.rule == WordRule.spaces and self.unit == "word":
            notes += " between spaces"
        return f"{self.unit}:{self.size} shingles{notes}"


@dataclasses.dataclass(frozen=True, repr=False)
class KeyType:
    """What a filter has recorded of its keys. It comes from :attr:`Filter.recorded_key_type`.

    >>> f = bloomx.BloomFilter.from_keys([(7, " Ann")], spelling=("trim", "lowercase"))
    >>> f.recorded_key_type
    <KeyType: (integer, text), trimmed, in lower case>
    >>> f.recorded_key_type.parts, (7, "ANN") in f
    (('integer', 'text'), True)
    """

    _bits: int = 0  # the bytes of a bx_types
    _shingles: frozenset[Shingles] = frozenset()
    _spelling: Spelling = AS_GIVEN
    _is_recorded: bool = True  # if not, the types are broad ones, and the spelling is unknown
    _notes: str = ""  # for the command line: which columns a state's keys came from

    @property
    def parts(self) -> tuple[str, ...]:
        """The type of each part: text, bytes, integer, float, time, UUID, or several of those."""
        widest = max(widths(self), default=0)
        types = [*part_types(self, widest)] if widest else []
        if widest > 1:
            types[0] |= part_types(self, 1)[0]
        return tuple(map(type_name, types))

    @property
    def spelling(self) -> tuple[str, ...]:
        """The rules that its text is rewritten by, as ``spelling=`` takes them."""
        return self._spelling.rules

    @property
    def shingles(self) -> tuple[tuple[str, int, bool], ...]:
        """The unit, size and ``lowercase`` of each kind of n-gram among the keys."""
        return tuple(sorted({one[:3] for one in self._shingles}))

    def __hash__(self) -> int:  # quick, for the caches that tiny filters rely on
        return hash(self._bits)

    def __str__(self) -> str:
        rules = [_SPELLING_WORDS[rule] for rule in self.spelling]
        return ", ".join([in_words(self, plural=False) or "none yet", *rules])

    def __repr__(self) -> str:
        return f"<KeyType: {self}>"


def key_type_from(
    single: int,
    parts: bytes,
    width_bits: int,
    shingles: frozenset[Shingles],
    spelling: Spelling | None,
    notes: str = "",
) -> KeyType:
    """``spelling`` is None if it is not recorded."""
    bits = single | int.from_bytes(parts, "little") << 8 | width_bits << _WIDTHS_AT
    return KeyType(bits, shingles, spelling or AS_GIVEN, spelling is not None, notes)


NO_KEYS = KeyType()
UNKNOWN_KEYS = key_type_from(ANY, bytes([ANY]) * TYPED_PARTS, ALL_WIDTHS, frozenset(), None)


def of_shingles(shingles: Shingles) -> KeyType:
    return KeyType(_shingles=frozenset([shingles]))


def shingles_in(key_type: KeyType) -> list[Shingles]:
    """The latest rule comes last."""
    return sorted(key_type._shingles, key=lambda one: (one.rule, one))


def shingle_code(shingles: Shingles) -> int:
    """As chunks and files have it. It is never 0."""
    unit, size, lowercase, rule = shingles
    return size | (unit == "char") << 9 | lowercase << 10 | rule << 11


def shingles_of_code(code: int) -> Shingles:
    rule, lowercase, size = code >> 11, bool(code >> 10 & 1), code & 511
    if rule > WordRule.unicode + lowercase or not 1 <= size <= 256:
        raise ValueError(f"{code} stands for no shingles")
    return Shingles("char" if code >> 9 & 1 else "word", size, lowercase, WordRule(rule))


@functools.lru_cache(256)
def seen(bits: int, shingling: int = 0) -> KeyType:
    """That of the keys that the driver has seen."""
    return KeyType(bits, frozenset([shingles_of_code(shingling)] if shingling else []))


def union(ours: KeyType, theirs: KeyType) -> KeyType:
    """Of filters that have the same spelling."""
    return KeyType(
        ours._bits | theirs._bits,
        ours._shingles | theirs._shingles,
        ours._spelling,
        ours._is_recorded and theirs._is_recorded,
        ours._notes or theirs._notes,
    )


@functools.lru_cache(256)
def completed(key_type: KeyType, bits: int, spelling: int) -> KeyType:
    """With what a structure keeps elsewhere: its latest types, and its spelling."""
    return dataclasses.replace(key_type, _bits=key_type._bits | bits, _spelling=Spelling(spelling))


def emptied(key_type: KeyType) -> KeyType:
    return dataclasses.replace(key_type, _bits=0, _shingles=frozenset())


def with_notes(key_type: KeyType, notes: str) -> KeyType:
    return dataclasses.replace(key_type, _notes=notes)


def notes_of(key_type: KeyType) -> str:
    return key_type._notes


def spelling_of(key_type: KeyType) -> Spelling | None:
    """None for a file that does not record it."""
    return key_type._spelling if key_type._is_recorded else None


def is_recorded(key_type: KeyType) -> bool:
    return key_type._is_recorded


def is_unknown(key_type: KeyType) -> bool:
    return key_type._bits == UNKNOWN_KEYS._bits


def has_keys(key_type: KeyType) -> bool:
    """Missing values do not count, as they have no type."""
    return bool(key_type._bits or key_type._shingles)


def type_bits(key_type: KeyType) -> int:
    """As the driver has them."""
    return key_type._bits


def width_bits(key_type: KeyType) -> int:
    return key_type._bits >> _WIDTHS_AT


def widths(key_type: KeyType) -> list[int]:
    """The numbers of parts that its keys have. TYPED_PARTS stands for any more, too."""
    bits = width_bits(key_type) | 2 * bool(key_type._bits & 255)
    return [width for width in range(bits.bit_length()) if bits >> width & 1]


def part_types(key_type: KeyType, width: int) -> bytes:
    """The set of types for each part of its keys of so many parts."""
    types = key_type._bits.to_bytes(1 + TYPED_PARTS + 8, "little")[: 1 + TYPED_PARTS]
    return types[:1] if width == 1 else types[1 : 1 + width].ljust(width, types[-1:])


@functools.lru_cache(256)
def excludes(held: KeyType, asked: KeyType) -> bool:
    """Whether both have some keys, and none of them could match."""
    if not has_keys(held) or not has_keys(asked) or is_unknown(held):
        return False
    if asked._shingles:
        return not asked._shingles <= held._shingles
    if held._shingles and asked._bits & INTEGER:  # shingles are hashes, which come as integers
        return False
    return not any(
        all(map(may_equal, part_types(held, width), part_types(asked, width)))
        for width in set(widths(held)) & set(widths(asked))
    )


def partly_excludes(held: KeyType, asked: KeyType) -> bool:
    """Whether some of the keys that are asked are of a type that could not match."""
    if excludes(held, asked):
        return True
    if held._shingles or not has_keys(held):
        return False
    return any(
        width not in widths(held) or not all(may_equal(ours, theirs & one) for one in NAMES)
        for width in widths(asked)
        for ours, theirs in zip(part_types(held, width), part_types(asked, width), strict=True)
    )


def mismatch(held: KeyType, asked: KeyType, is_exact: bool = False) -> str | None:
    """What to warn of, if a filter of these keys is asked about only others."""
    for one, other in itertools.product(asked._shingles, held._shingles):
        if one in held._shingles and one[:2] == other[:2] and one.rule and not other.rule:
            return f"these keys cannot match the {other} in this filter; ask with overlap"
    if excludes(held, asked):
        remedy = advice(held, asked)
    elif is_exact and _has_times_for_numbers(held, asked):
        remedy = "convert them (a time and an integer are different keys)"
    else:
        return None
    holder = "the set was given" if is_exact else "this filter was given"
    return f"the keys asked for are {in_words(asked)}, but {holder} only {in_words(held)}; {remedy}"


def _has_times_for_numbers(held: KeyType, asked: KeyType) -> bool:
    """Whether all keys that could match have a part where just one side is of times."""
    parts = [
        zip(part_types(held, width), part_types(asked, width), strict=True)
        for width in set(widths(held)) & set(widths(asked))
    ]
    return bool(parts) and all(
        any(TIME in pair and all(pair) and not pair[0] & pair[1] for pair in own) for own in parts
    )


def advice(held: KeyType, asked: KeyType) -> str:
    if held._shingles or asked._shingles:
        return "ask with the same settings of bloomx.similarity.shingles"
    if not set(widths(held)) & set(widths(asked)):
        return "give keys with the same number of parts"
    if any(
        types & UUID for one in (held, asked) for w in widths(one) for types in part_types(one, w)
    ):
        return "convert them (a UUID and its text are different keys)"
    return 'convert them ("17" and 17 are different keys)'


def in_words(key_type: KeyType, plural: bool = True) -> str:
    return "unknown" if is_unknown(key_type) else " and ".join(_kinds_of_key(key_type, plural))


def _kinds_of_key(key_type: KeyType, plural: bool) -> Iterator[str]:
    for width in widths(key_type):
        types = part_types(key_type, width)
        more = " or more" * (width == TYPED_PARTS)
        if key_type._is_recorded:
            names = ", ".join(map(type_name, types))
            yield type_name(types[0], plural) if width == 1 else f"({names}{', ...' * bool(more)})"
        elif width == 1:
            broad = (STRINGS, "text or bytes"), (NUMBERS, "numbers or times")
            yield from (words for group, words in broad if types[0] & group)
        else:
            yield f"rows of {width}{more} parts"
    yield from map(str, shingles_in(key_type))
