"""Which files, and which of their row groups, a query cannot rule out."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from bloomx._keys.part_types import TIME
from bloomx.interop._dataset.contents import Contents
from bloomx.interop._dataset.notes import NAIVE_TIME, ZONED_TIME, Record
from bloomx.interop._dataset.part import Part
from bloomx.interop._dataset.query import Hashing, Query
from bloomx.interop._dataset.reading import KeyColumns


class Unsure(NamedTuple):
    """Files whose sets say nothing about these keys."""

    names: list[str]
    reason: str | None  # for the first of them


class Search:
    """``records`` has the files that are as they were when they were read."""

    def __init__(
        self,
        contents: Contents,
        records: Mapping[str, Record],
        columns: Collection[str],
        hashing: Hashing,
        is_exact: bool,
    ) -> None:
        self._contents, self._records = contents, records
        self._types = {record.types for record in records.values()}
        self._texts = [contents.folder_texts(column) for column in contents.columns]
        parts = [
            Part(name, {types[at] for types in self._types}, set(texts.values()), is_exact)
            for at, (name, texts) in enumerate(zip(columns, self._texts, strict=True))
        ]
        self.query = Query(parts, hashing)

    def of_other_types(self) -> Unsure:
        reasons = {types: self.query.misfit(self._with_zones(types)) for types in self._types}
        records = self._records.items() if any(reasons.values()) else ()
        return _unsure((name, reasons[record.types]) for name, record in records)

    def in_doubtful_folders(self) -> Unsure:
        reasons: dict[str, str] = {}
        for part, texts in zip(self.query.parts, self._texts, strict=True):
            reasons |= {one: why for one, text in texts.items() if (why := part.doubt(text))}
        names = self._contents.versions if reasons else ()
        return _unsure((name, reasons.get(name.rpartition("/")[0])) for name in names)

    def _with_zones(self, types: tuple[int, ...]) -> tuple[int, ...]:
        """Where the index does not say if times have a zone, one such file speaks for all."""
        if TIME in types and any(
            part.asked & {ZONED_TIME, NAIVE_TIME} for part in self.query.parts
        ):
            name = next(name for name, record in self._records.items() if record.types == types)
            return KeyColumns(self._contents.open(name).file, self._contents.columns, {}).types
        return types


def _unsure(reasons: Iterable[tuple[str, str | None]]) -> Unsure:
    found = {name: reason for name, reason in reasons if reason}
    return Unsure(list(found), next(iter(found.values()), None))
