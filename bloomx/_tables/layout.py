"""How the inputs are read: their format, and which part of a row is its key."""

import dataclasses
import os

from bloomx._keys.part_types import FLOAT, INTEGER, TEXT, TIME, UUID
from bloomx._keys.spelling import Spelling
from bloomx._tables.formats import CSV, DELIMITED, JSON_LINES, PARQUET, format_of

TYPE_FLAGS = {"auto": 0, "text": TEXT, "int": INTEGER, "float": FLOAT, "time": TIME, "uuid": UUID}

TEXT_COLUMN = "text"  # of a corpus


@dataclasses.dataclass(frozen=True)
class Layout:
    """Without columns, fields or a word, each line is a key."""

    columns: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()
    word: int | None = None
    comment: str | None = None
    trim: bool | None = None  # None: spaces count, but the user may not know
    lowercase: bool = False
    normalize: bool = False
    encoding: str | None = None
    zero_terminated: bool = False
    delimiter: str | None = None
    no_header: bool = False
    quotes: bool | None = None  # None: as in RFC 4180, unless that would swallow rows
    format: str | None = None  # in place of a suffix, and for stdout
    bad_rows: str = "stop"

    # What a stored filter says.
    recorded_types: tuple[int, ...] = ()  # for each part: what its text is converted to, or 0
    is_unrecorded: bool = False  # its file has no key type
    is_exact: bool = False  # a time is not the integer of its nanoseconds

    lines_only: bool = False  # no input is a table, whatever its name
    is_text: bool = False  # a key is a document: a string, by default in the column "text"
    keeps_empty_lines: bool = False  # they are no rows, but are printed in their places
    must_decode: bool = False  # the caller refuses bytes that are not UTF-8, so no warning is due
    encoding_flag: str = "--encoding"
    default_format: str | None = None  # of inputs for which nothing else tells

    def check(self) -> None:
        if bool(self.columns) + bool(self.fields) + (self.word is not None) > 1:
            raise ValueError("give only one of --column, --field and --word")
        if len(self.types) not in (0, 1, len(self.part_names)):
            raise ValueError("give --type once, or once for each --column in the same order")
        if not self.columns and (self.delimiter or self.no_header):
            raise ValueError("--delimiter and --no-header need a --column")
        if self.format in DELIMITED and self.zero_terminated:
            raise ValueError(f"--format {self.format} has no -z")
        if self.columns and self.zero_terminated:
            raise ValueError("-z is for lines, and cannot be used with --column")

    def writing_to(self, output: object) -> "Layout":
        """Rows that go into a CSV file are taken to be CSV, if nothing else tells."""
        is_table = (format := format_of(output)) in DELIMITED and not self.zero_terminated
        return dataclasses.replace(self, default_format=format) if is_table else self

    def for_input(self, name: object, is_parquet: bool = False) -> "Layout":
        """With that input's format, and the key's names as the columns or fields that it has."""
        told = (None if self.format == PARQUET else self.format) or format_of(name)
        if is_parquet or format_of(name) == PARQUET:
            format: str | None = PARQUET
        elif self.lines_only or (self.zero_terminated and told in DELIMITED):
            format = None
        else:
            by_flag = JSON_LINES if self.fields else CSV if self.columns else self.default_format
            format = told or by_flag
        names = self.part_names
        if self.is_text and format in (JSON_LINES, PARQUET) and not self.word:
            names = names or (TEXT_COLUMN,)
        columns, fields = ((), names) if format in (JSON_LINES, None) else (names, ())
        gaps = self.keeps_empty_lines and not names
        return dataclasses.replace(
            self, format=format, columns=columns, fields=fields, keeps_empty_lines=gaps
        )

    @property
    def part_names(self) -> tuple[str, ...]:
        return self.columns or self.fields

    @property
    def part_types(self) -> tuple[str, ...]:
        """The type that was asked for each part of a key."""
        if len(self.types) > 1:
            return self.types
        return (self.types or ("auto",)) * max(len(self.part_names), 1)

    @property
    def spelling(self) -> Spelling:
        return Spelling.named([rule for rule in Spelling.__members__ if getattr(self, rule)])

    @property
    def no_quotes(self) -> bool:
        return self.quotes is False

    @property
    def comment_bytes(self) -> bytes:
        return os.fsencode(self.comment or "")
