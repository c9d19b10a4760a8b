"""How text is rewritten before it is hashed, so that its variants are one key."""

from collections.abc import Collection
from enum import IntFlag
from typing import Any, Literal, TypeAlias

from bloomx._unicode import normalize

_Rule: TypeAlias = Literal["trim", "lowercase", "normalize"]
Rules: TypeAlias = "_Rule | Collection[_Rule] | Spelling"


class Spelling(IntFlag):
    """The bits are those in files. The rules apply in this order, and are named as the flags."""

    trim = 1
    lowercase = 2
    normalize = 4

    @classmethod
    def named(cls, rules: Any) -> "Spelling":
        if isinstance(rules, cls):
            return rules
        if not isinstance(rules, Collection) or isinstance(rules, bytes):
            raise TypeError(
                f'spelling must be like "lowercase" or ("trim", "lowercase"), not {rules!r}'
            )
        spelling = AS_GIVEN
        for rule in [rules] if isinstance(rules, str) else rules:
            if not isinstance(rule, str) or rule not in cls.__members__:
                raise ValueError(
                    f"a spelling has the rules {', '.join(cls.__members__)}, not {rule!r}"
                )
            spelling |= cls[rule]
        return spelling

    @property
    def rules(self) -> tuple[str, ...]:
        return _RULES[self]


AS_GIVEN = Spelling(0)
_RULES = [tuple(str(rule.name) for rule in Spelling(bits)) for bits in range(8)]


def fold(text: bytes, lowercase: bool, compose: bool) -> bytes:
    """The rules that need Unicode's tables. Bytes that are not UTF-8 stay as they are."""
    if text.isascii():
        return text.lower() if lowercase else text
    decoded = text.decode(errors="surrogateescape")
    decoded = decoded.lower() if lowercase else decoded
    return (normalize("NFC", decoded) if compose else decoded).encode(errors="surrogateescape")
