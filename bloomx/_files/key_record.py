"""A key type as a header stores it. docs/formats/ specifies the bytes.

Every header has a word of broad key families. In format version 2, a record follows the fields.
"""

import functools
import itertools
import operator
import struct

from bloomx._errors import IncompatibleFiltersError
from bloomx._keys import key_type as types
from bloomx._keys.key_type import TYPED_PARTS, UNKNOWN_KEYS, KeyType, Shingles
from bloomx._keys.part_types import ANY, NUMBERS, STRINGS
from bloomx._keys.spelling import Spelling

_START = struct.Struct("<BBHHH")  # flags, a single key's types, and the sizes of three lists
_NOT_RECORDED = 8  # a flag, above those of the spelling
_ALL_FAMILIES = 2**64 - 1
MAX_NOTES_BYTES = 16_000

# Version 1 has shingles as numbers with four more bits, which would otherwise stand for rows of
# four great widths at once: a flag, the unit and case, and the two hexadecimal digits of the size.
_SHINGLES, _FORMS, _SIXTEENS, _ONES = 62, 58, 42, 26
_SHINGLE_BITS = (2 << _SHINGLES) - (1 << _ONES) | 2
_FORM_NAMES = (("word", False), ("word", True), ("char", False), ("char", True))


@functools.lru_cache(256)
def pack(key_type: KeyType, room: int | None = None) -> tuple[int, bytes]:
    """The families and the record, which is empty if version 1 can say as much.

    ``room`` is the size that the record must have, in a file that is changed in place.
    """
    families, notes = _families(key_type), types.notes_of(key_type).encode()
    shingles = types.shingles_in(key_type)
    has_new_rule = any(one.rule for one in shingles)
    if room == 0 and has_new_rule and not types.is_unknown(key_type):
        raise IncompatibleFiltersError(
            "a file of 1.1.0 cannot record these shingles in place: change a copy(), and save that"
        )
    if room == 0 or (room is None and not (types.is_recorded(key_type) or notes or has_new_rule)):
        return families | _shingle_bits(key_type), b""
    widest = types.width_bits(key_type).bit_length() - 1
    parts = types.part_types(key_type, widest) if widest > 0 else b""
    codes = list(map(types.shingle_code, shingles))
    single = types.part_types(key_type, 1)[0]
    if room is not None:
        left = room - _START.size - 2 * len(codes) - len(notes)
        if left < min(len(parts), 1):
            families, single, parts, codes = _ALL_FAMILIES, ANY, b"", []
            notes = notes if _START.size + len(notes) <= room else b""
        elif left < len(parts):
            parts = parts[: left - 1] + bytes([functools.reduce(operator.or_, parts[left - 1 :])])
    spelling = types.spelling_of(key_type)
    flags = _NOT_RECORDED if spelling is None else spelling
    start = _START.pack(flags, single, len(parts), len(codes), len(notes))
    record = start + parts + struct.pack(f"<{len(codes)}H", *codes) + notes
    return families, record.ljust(room or 0, b"\0")


def unpack(families: int, record: bytes) -> KeyType:
    """ValueError if the record is not valid."""
    if not record:
        return of_families(families)
    if len(record) < _START.size:
        raise ValueError("its key type is cut short")
    flags, single, part_count, code_count, notes_size = _START.unpack_from(record)
    codes_at = _START.size + part_count
    notes_at = codes_at + 2 * code_count
    parts, end = record[_START.size : codes_at], notes_at + notes_size
    if end > len(record) or any(record[end:]) or notes_size > MAX_NOTES_BYTES:
        raise ValueError("its key type has the wrong size")
    width_bits = families & types.ALL_WIDTHS
    widest = max(width_bits.bit_length() - 1, 0)
    if flags > _NOT_RECORDED or part_count > widest or any(one & ~ANY for one in (single, *parts)):
        raise ValueError("its key type has unknown rules or types")
    codes = struct.unpack_from(f"<{code_count}H", record, codes_at)
    return types.key_type_from(
        single,
        parts.ljust(widest, parts[-1:] or bytes([ANY])),
        width_bits,
        frozenset(map(types.shingles_of_code, codes)),
        None if flags == _NOT_RECORDED else Spelling(flags),
        record[notes_at:end].decode(),
    )


def of_families(families: int) -> KeyType:
    """All that version 1 knows."""
    if families == _ALL_FAMILIES:
        return UNKNOWN_KEYS
    groups = (_FORMS, 4), (_SIXTEENS, 16), (_ONES, 16)
    choices = ([n for n in range(count) if families >> first + n & 1] for first, count in groups)
    shingles = frozenset(
        Shingles(_FORM_NAMES[form][0], 16 * sixteens + ones + 1, _FORM_NAMES[form][1])
        for form, sixteens, ones in (
            itertools.product(*choices) if families >> _SHINGLES & 1 else ()
        )
    )
    if shingles:
        families &= ~_SHINGLE_BITS
    single = STRINGS * (families & 1) | NUMBERS * (families >> 1 & 1)
    width_bits = families & types.ALL_WIDTHS
    parts = bytes([ANY]) * min(max(width_bits.bit_length() - 1, 0), TYPED_PARTS)
    return types.key_type_from(single, parts, width_bits, shingles, None)


TEXT_KEYS, NUMBER_KEYS = of_families(1), of_families(2)


def family_names(key_type: KeyType) -> list[str]:
    families = _families(key_type)
    plain = ({0: "text", 1: "number"}.get(n, f"row:{n}") for n in range(64) if families >> n & 1)
    shingles = (f"{unit}:{size}{':lowercase' * lower}" for unit, size, lower in key_type.shingles)
    return [*plain, *shingles]


def _families(key_type: KeyType) -> int:
    (single,) = types.part_types(key_type, 1)
    return bool(single & STRINGS) | bool(single & NUMBERS) << 1 | types.width_bits(key_type)


def _shingle_bits(key_type: KeyType) -> int:
    bits = 0
    for unit, size, lowercase in key_type.shingles:
        form, (sixteens, ones) = _FORM_NAMES.index((unit, lowercase)), divmod(size - 1, 16)
        for bit in 1, _SHINGLES, _FORMS + form, _SIXTEENS + sixteens, _ONES + ones:
            bits |= 1 << bit
    return bits
