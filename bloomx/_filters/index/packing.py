"""An index as fields and sections, and back.

Field 0 is the length of section 0, which is JSON: the names, and a kind's own notes. Section 1 has
the owner of each column. Then each stripe has one field and one section.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from bloomx._arguments import check_int, check_one_hash_rate
from bloomx._files.format import Spec
from bloomx._filters.index.kernel import Stripe, stripe_bytes
from bloomx._filters.index.size_classes import MAX_STRIPES, SizeClasses
from bloomx._filters.index.view import View
from bloomx._filters.sections import check_unused_bits
from bloomx._formulas import Size
from bloomx._memory import MAX_BYTES
from bloomx._types import Section


def pack(view: View, notes: dict[str, Any]) -> tuple[tuple[int, ...], tuple[Section, ...]]:
    text = json.dumps({"names": view.names, **notes}, ensure_ascii=False, separators=(",", ":"))
    data = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
    stripes, owners = view.layout()
    fields = (len(data), *map(_field, stripes))
    return fields, (data, owners.view(np.uint8), *(stripe.section for stripe in stripes))


def section_sizes(spec: Spec) -> list[int]:
    if spec.capacity or not spec.error_rate or not 1 <= len(spec.fields) <= MAX_STRIPES + 1:
        raise ValueError(f"it needs an error rate, no capacity and up to {MAX_STRIPES} stripes")
    check_one_hash_rate("set", 1, spec.error_rate)
    return [
        check_int("the length of the names", spec.fields[0], 1, MAX_BYTES),
        4 * sum(width for _, width in _geometries(spec)),
        *(stripe_bytes(*size, width) for size, width in _geometries(spec)),
    ]


def check_stripes(spec: Spec, sections: Sequence[Section]) -> None:
    check_unused_bits(sections[2:], [size.num_bits * width for size, width in _geometries(spec)])


def unpack(spec: Spec, sections: Sequence[Section]) -> tuple[SizeClasses, dict[str, Any]]:
    """The sets and the notes. What does not fit together is a ValueError."""
    try:
        notes = json.loads(sections[0].tobytes().decode(errors="surrogatepass"))
    except RecursionError:
        raise ValueError("its names are nested too deeply") from None
    names: Any = notes.pop("names", None) if isinstance(notes, dict) else None
    if not is_list_of(str, names) or len(set(names)) < len(names):
        raise ValueError("it has no list of distinct names")
    owners = sections[1].view(np.int32)
    if not np.array_equal(np.sort(owners[owners != -1]), np.arange(len(names))):
        raise ValueError("not every set has one column")
    parts = zip(_geometries(spec), sections[2:], strict=True)
    stripes = [Stripe(size, width, section) for (size, width), section in parts]
    return SizeClasses.of(names, stripes, owners.tolist()), notes


def is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {kind}


def _field(stripe: Stripe) -> int:
    rows, hashes = stripe.size
    return rows // hashes << 17 | hashes << 10 | stripe.width


def _geometries(spec: Spec) -> list[tuple[Size, int]]:
    parts = ((field >> 17, field >> 10 & 127, field & 1023) for field in spec.fields[1:])
    return [(Size(rows * hashes, hashes), width) for rows, hashes, width in parts]
