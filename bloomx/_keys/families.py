"""Key families: the broad types of key, between which no match can be meant."""


class KeyFamilies(int):
    """A set of key families, as the bits that files store and _engine/src/keys.h defines."""

    @classmethod
    def of_rows(cls, parts: int) -> "KeyFamilies":
        return cls(1 << min(parts, 63))

    def __or__(self, other: int) -> "KeyFamilies":
        return KeyFamilies(int(self) | int(other))

    def excludes(self, other: "KeyFamilies") -> bool:
        """Whether both have some keys, and none of them could match."""
        return bool(self and other and not self & other)

    def in_words(self) -> list[str]:
        names = {0: "text or bytes", 1: "numbers or times", 63: "rows of 63 or more parts"}
        return [names.get(bit, f"rows of {bit} parts") for bit in range(64) if self >> bit & 1]

    def in_tokens(self) -> list[str]:
        """Names for programs, which stay the same when the words change."""
        tokens = {0: "text", 1: "number"}
        return [tokens.get(bit, f"row:{bit}") for bit in range(64) if self >> bit & 1]

    def describe(self) -> str:
        return " and ".join(self.in_words())

    def mismatch(self, asked: "KeyFamilies") -> str | None:
        """What to warn of, if a filter of these families is asked about only others."""
        if not self.excludes(asked):
            return None
        return (
            f"the keys asked for are {asked.describe()}, but this filter was given only "
            f'{self.describe()}; convert them ("17" and 17 are different keys)'
        )


NO_KEYS, TEXT_KEYS, NUMBER_KEYS = KeyFamilies(0), KeyFamilies(1), KeyFamilies(2)
UNKNOWN_KEYS = KeyFamilies(2**64 - 1)  # it excludes none, so a filter of them never warns
