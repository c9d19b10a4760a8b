"""Key families: the broad types of key, between which no match can be meant."""

import itertools

# The hashes of shingles are numbers with four more bits, which would otherwise stand for rows of
# four great widths at once: a flag, the unit and case, and the two hexadecimal digits of the size.
_SHINGLES, _FORMS, _SIXTEENS, _ONES = 62, 58, 42, 26
_SHINGLE_BITS = (2 << _SHINGLES) - (1 << _ONES) | 2
_FORM_NAMES = (("word", False), ("word", True), ("char", False), ("char", True))


class KeyFamilies(int):
    """A set of key families, as the bits that files store and _engine/src/keys.h defines."""

    @classmethod
    def of_rows(cls, parts: int) -> "KeyFamilies":
        return cls(1 << min(parts, 63))

    @classmethod
    def of_shingles(cls, unit: str, size: int, lowercase: bool) -> "KeyFamilies":
        form, (sixteens, ones) = _FORM_NAMES.index((unit, lowercase)), divmod(size - 1, 16)
        bits = 1, _SHINGLES, _FORMS + form, _SIXTEENS + sixteens, _ONES + ones
        return cls(sum(1 << bit for bit in bits))

    def shinglings(self) -> list[tuple[str, int, bool]]:
        """The unit, size and case of each kind of shingle among the keys."""
        if not self >> _SHINGLES & 1 or self == UNKNOWN_KEYS:
            return []
        groups = (_FORMS, 4), (_SIXTEENS, 16), (_ONES, 16)
        choices = ([n for n in range(count) if self >> first + n & 1] for first, count in groups)
        return [
            (_FORM_NAMES[form][0], 16 * sixteens + ones + 1, _FORM_NAMES[form][1])
            for form, sixteens, ones in itertools.product(*choices)
        ]

    def __or__(self, other: int) -> "KeyFamilies":
        return KeyFamilies(int(self) | int(other))

    def excludes(self, other: "KeyFamilies") -> bool:
        """Whether both have some keys, and none of them could match."""
        if self and other.shinglings():
            return bool(other & ~self)
        return bool(self and other and not self & other)

    def in_words(self) -> list[str]:
        names = {0: "text or bytes", 1: "numbers or times", 63: "rows of 63 or more parts"}
        return [names.get(bit, f"rows of {bit} parts") for bit in self._plain_bits()] + [
            f"{unit}:{size} shingles{' in lower case' * lower}"
            for unit, size, lower in self.shinglings()
        ]

    def in_tokens(self) -> list[str]:
        """Names for programs, which stay the same when the words change."""
        tokens = {0: "text", 1: "number"}
        return [tokens.get(bit, f"row:{bit}") for bit in self._plain_bits()] + [
            f"{unit}:{size}{':lowercase' * lower}" for unit, size, lower in self.shinglings()
        ]

    def _plain_bits(self) -> list[int]:
        plain = self & ~_SHINGLE_BITS if self.shinglings() else self
        return [bit for bit in range(64) if plain >> bit & 1]

    def describe(self) -> str:
        return " and ".join(self.in_words())

    def mismatch(self, asked: "KeyFamilies") -> str | None:
        """What to warn of, if a filter of these families is asked about only others."""
        if not self.excludes(asked):
            return None
        advice = 'convert them ("17" and 17 are different keys)'
        if self.shinglings() or asked.shinglings():
            advice = "ask with the same settings of bloomx.similarity.shingles"
        return (
            f"the keys asked for are {asked.describe()}, but this filter was given only "
            f"{self.describe()}; {advice}"
        )


NO_KEYS, TEXT_KEYS, NUMBER_KEYS = KeyFamilies(0), KeyFamilies(1), KeyFamilies(2)
UNKNOWN_KEYS = KeyFamilies(2**64 - 1)  # it excludes none, so a filter of them never warns
