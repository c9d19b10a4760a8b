"""A spelling checker whose dictionary is a Bloom filter."""

import re
from functools import cache
from itertools import chain
from typing import Any, Self

from bloomx import BloomFilter, load
from bloomx._errors import FormatError
from bloomx._keys.pieces import Piece, convert_all, mask_by_piece
from bloomx._types import FilePath, Keys, Mask, Readable, StorageOptions, Writable
from bloomx.apps._folder import Folder
from bloomx.apps._words import APOSTROPHES, check_text, fold, letters

# The seed is the version of a saved dictionary. It tells it from a filter of unfolded words.
_SEED = int.from_bytes(b"spell v1", "little")
_DIGIT = re.compile(r"\d")


class SpellChecker:
    """Flags the words that are not in a word list, whatever their case or Unicode form.

    No listed word is ever flagged. At most the share ``error_rate`` of other words slips through.

    >>> checker = bloomx.apps.SpellChecker(["die", "Straße", "ist", "schön"])
    >>> checker.check("Die STRASSE ist schöhn.")
    [(16, 'schöhn')]
    """

    def __init__(self, words: Keys, error_rate: float = 0.001) -> None:
        entries = convert_all(words, _entry)
        # Text is checked word by word, so "ad hoc" and "e.g." must vouch for their parts.
        # Folding can part a word too, as it does at the Catalan l with a middle dot.
        folded = _folded(entries)
        compounds = {entry for entry in chain(entries, folded) if not entry.isalpha()}
        parts = [part for entry in compounds for _, part in _words_in(entry)]
        known = {*folded, *_folded(parts)} - {""}
        self._filter = BloomFilter.from_keys(known, error_rate, seed=_SEED)

    @property
    def nbytes(self) -> int:
        """The bytes that the dictionary takes."""
        return self._filter.nbytes

    def __contains__(self, word: object, /) -> bool:
        return _fold_entry(word) in self._filter

    def contains_many(self, words: Keys, *, threads: int | None = None) -> Mask:
        """Whether each word is accepted. A missing value counts as the empty word.

        >>> bloomx.apps.SpellChecker(["café"]).contains_many(["CAFE\\u0301", "cafe"]).tolist()
        [True, False]
        """

        def accepted(piece: Piece) -> Mask:
            return self._filter.contains_many(piece.convert(_fold_entry, []), threads=threads)

        return mask_by_piece(words, accepted)

    def check(self, text: str) -> list[tuple[int, str]]:
        """The (offset, word) pairs to flag. Web addresses and words with digits are passed over.

        >>> bloomx.apps.SpellChecker(["it's", "well", "known"]).check("It's well-knwon (2nd)")
        [(10, 'knwon')]
        """
        words = _words_in(check_text(text))
        distinct = [word for word in {word for _, word in words} if not _DIGIT.search(word)]
        accepted = self._filter.contains_many(_folded(distinct)).tolist()
        flagged = {word for word, known in zip(distinct, accepted, strict=True) if not known}
        return [pair for pair in words if pair[1] in flagged]

    def save(self, path: FilePath | Writable, *, storage_options: StorageOptions = None) -> None:
        """Write the dictionary as a filter file, for :meth:`load` and ``bloomx spell``.

        >>> bloomx.apps.SpellChecker(["word"]).save("words.bloomx")
        """
        self._filter.save(path, storage_options=storage_options)

    @classmethod
    def load(cls, path: FilePath | Readable, *, storage_options: StorageOptions = None) -> Self:
        """The checker that :meth:`save` wrote.

        >>> bloomx.apps.SpellChecker(["word"]).save("words.bloomx")
        >>> "Word" in bloomx.apps.SpellChecker.load("words.bloomx")
        True
        """
        stored = load(path, storage_options=storage_options)
        if not isinstance(stored, BloomFilter) or stored.seed != _SEED:
            raise FormatError(
                f"{path} is a filter but not a saved spelling dictionary, or is from a newer "
                "bloomx: make one from the word list"
            )
        checker = cls.__new__(cls)
        checker._filter = stored
        return checker

    def __repr__(self) -> str:
        return f"<SpellChecker, {self.nbytes:,} bytes>"


def _entry(word: Any) -> str:
    return "" if word is None else check_text(word)


_fold_entry = Folder(lambda word: fold(_entry(word)).strip()).folded


def _folded(words: list[str]) -> list[str]:
    return list(map(_fold_entry, words))


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile(rf"(?:https?://|www\.)\S+|({letters()}(?:[{APOSTROPHES}]{letters()})*+)")


def _words_in(text: str) -> list[tuple[int, str]]:
    return [(match.start(), match[1]) for match in _pattern().finditer(text) if match[1]]
