"""What the commands that shingle texts share."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click
import numpy as np

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.compression import format_suffix
from bloomx._cli.inputs.folders import list_parts
from bloomx._cli.inputs.layout import INT, TEXT, Layout
from bloomx._cli.inputs.sources import STDIN
from bloomx._cli.messages import CommandError, warn
from bloomx._cli.paths import is_folder
from bloomx._keys.families import KeyFamilies

if TYPE_CHECKING:
    from bloomx.similarity._shingling import Shingling

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SAMPLE = 32  # texts of each block


def _parse_shingle(text: str) -> tuple[str, int]:
    unit, _, size = text.partition(":")
    if unit not in ("word", "char") or not size.isdecimal():
        raise ValueError(f"{text!r} is not like word:5 or char:10")
    return unit, int(size)


def shingle_option(help: str, **settings: Any) -> Callable[[_Function], _Function]:
    return click.option("--shingle", type=_parse_shingle, metavar="UNIT:N", help=help, **settings)


def shingling_of(shingle: tuple[str, int], lowercase: bool) -> "Shingling":
    from bloomx.similarity._shingling import Shingling  # which other commands need not load

    return Shingling.checked(shingle, lowercase)


def in_flags(unit: str, size: int, lowercase: bool) -> str:
    return f"--shingle {unit}:{size}{' --lowercase' * lowercase}"


def matching_shingling(
    held: KeyFamilies, name: str, shingle: tuple[str, int] | None, lowercase: bool
) -> "Shingling | None":
    """That of a filter's keys. None if it does not tell, and the user has named none either."""
    known = held.shinglings()
    if shingle is None and len(known) == 1:
        shingle, lowercase = known[0][:2], lowercase or known[0][2]
    asked = shingling_of(shingle, lowercase) if shingle else None
    if asked and held.excludes(asked.families):
        fix = f"pass {in_flags(*known[0])}" if known else "build it with --shingle"
        raise CommandError(
            f"{name} holds {held.describe()}, which {asked.families.describe()} cannot match: {fix}"
        )
    return asked


def prose_layout(paths: Sequence[str], layout: Layout) -> Layout:
    """Records have their text in 'text', unless the user says otherwise. Shingles fold the case."""
    if INT in layout.types:
        raise CommandError("only text has shingles: leave out --type int")
    layout = dataclasses.replace(layout, is_prose=True, lowercase=False, types=(TEXT,))
    if layout.part_names or layout.word:
        return layout
    names = [name for path in paths for name in _names_in(path)]
    if {".jsonl", ".ndjson", ".json"}.intersection(map(format_suffix, names)):
        return dataclasses.replace(layout, fields=("text",))
    return layout


def _names_in(path: str) -> list[str]:
    return [part.path for part in list_parts(path)] if path != STDIN and is_folder(path) else [path]


def texts_of(block: Block) -> Any:
    """The bytes as they are, even if they are not UTF-8. Several columns are joined by spaces."""
    if not block.layout.part_names and len(block) and _is_record(block):
        warn(f"whole lines of {block.source} are compared; to use one field, pass --field")
    if len(block.cells) == 1:
        return block.cells[0].keys(TEXT)
    columns = (cells.as_text().spans.values() for cells in block.cells)
    return list(map(b" ".join, zip(*columns, strict=True)))


def _is_record(block: Block) -> bool:
    """JSON Lines that come through a pipe have no name to tell by."""
    (first,) = block.cells[0].as_text().spans.pick(np.zeros(1, np.intp))
    return isinstance(first, str) and first.startswith('{"') and first.rstrip().endswith("}")


class ShortTexts:
    """Notices when most texts are shorter than a shingle, and so can only match as a whole."""

    def __init__(self, shingle: tuple[str, int]) -> None:
        (self._unit, self._size), self._short, self._long = shingle, 0.0, 0.0

    def watch(self, texts: Any) -> Any:
        """Gives back what :func:`texts_of` gave, after a look at some."""
        count = len(texts) if isinstance(texts, list) else texts.length
        rows = np.linspace(0, count, min(count, _SAMPLE), endpoint=False, dtype=np.intp)
        for text in [texts[row] for row in rows] if isinstance(texts, list) else texts.pick(rows):
            self.note(text or "", count / len(rows))
        return texts

    def note(self, text: str | bytes, weight: float = 1) -> None:
        start = text[: 200 * self._size]
        start = start.decode(errors="replace") if isinstance(start, bytes) else start
        units = len(start.split(maxsplit=self._size) if self._unit == "word" else start)
        self._short += weight * (0 < units < self._size)
        self._long += weight * (units >= self._size)

    def report(self) -> None:
        if self._short > self._long:
            advice = "a smaller --shingle"
            if self._unit == "word":
                advice = "--shingle char:5 if they are brief, or written without spaces"
            warn(
                f"most texts are shorter than one shingle ({self._unit}:{self._size}), so they "
                f"match only as a whole: try {advice}"
            )
