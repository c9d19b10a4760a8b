"""``bloomx near-dups``"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import click
import numpy as np

from bloomx._cli import options
from bloomx._cli.files import output_place, reading
from bloomx._cli.messages import escaped, on_terminal, report
from bloomx._cli.read_options import layout_options
from bloomx._cli.texts import texts_of
from bloomx._errors import plural
from bloomx._files.local import OpenFile
from bloomx._files.place import Place
from bloomx._progress import progress_bar
from bloomx._tables import Block, Inputs, Layout, open_output
from bloomx._tables.documents import find_files, read_document
from bloomx._tables.folders import expanded
from bloomx._tables.lakes.finding import table_format
from bloomx._tables.outputs import is_folder
from bloomx._types import Keys, Mask
from bloomx.similarity import NearDuplicates, near_duplicates

_Find = Callable[[Keys], NearDuplicates]
_PREVIEW_CHARACTERS = 60


@click.command("near-dups")
@options.inputs
@click.option(
    "--print",
    "shown",
    type=click.Choice(["clusters", "pairs", "keep", "drop"]),
    default="clusters",
    show_default=True,
    help="The members of each cluster, the matching pairs with their scores, or the rows or file "
    "names to keep (the first of each cluster, and all that match nothing) or to drop.",
)
@options.share(
    "--threshold",
    default="0.8",
    help="The least share of their shingles that two documents must have in common (Jaccard).",
)
@options.shingle(
    "Compare runs of N words, or with char:N of N characters, which suits short texts.",
    default="word:5",
    show_default=True,
)
@click.option("--lowercase", is_flag=True, help="Ignore case.")
@options.share(
    "--recall", default="0.99", help="The least chance of finding a pair right at the threshold."
)
@click.option(
    "--clustering",
    type=click.Choice(["representative", "components"]),
    default="representative",
    show_default=True,
    help="Have every member match the first of its cluster, or let matches chain.",
)
@options.seed
@click.option(
    "--files", is_flag=True, help="Compare whole files, as it does if given only a folder."
)
@options.quiet
@options.output
@layout_options(without=("types", "trim", "lowercase", "bad_rows"))
def command(
    places: tuple[Place, ...],
    shown: str,
    files: bool,
    quiet: bool,
    output: str | None,
    layout: Layout,
    **settings: Any,
) -> None:
    """Find nearly equal files, lines, JSON Lines or cells of a column.

    The text of JSON Lines and Parquet is in 'text' by default.
    """

    def find(texts: Keys) -> NearDuplicates:
        return near_duplicates(texts, pairs=shown == "pairs", **settings)

    find([])  # refuse bad options before reading
    folders = (place for place, _ in expanded(places) if place.entry().is_folder)
    has_folder = not all(map(table_format, folders))
    files = files or (has_folder and not (layout.part_names or layout.format))
    if files and (layout.part_names or layout.word or layout.comment):
        raise ValueError("whole files have no --column, --field, --word or --comment")
    target = output_place(output)
    if is_folder(target) and (files or shown not in ("keep", "drop")):
        flags = "a --column or --field, to compare rows" if files else "--print keep or drop"
        raise ValueError(f"only rows can go to a folder: pass {flags}")
    if files:
        found = _compare_files(places, layout, target, find, shown)
    else:
        layout = dataclasses.replace(layout.writing_to(target), is_text=True)
        with reading(places, layout, quiet, rereadable=True) as inputs:
            found = _compare_rows(inputs, target, find, shown)
    if not quiet:
        clusters = np.count_nonzero(np.bincount(found.labels) > 1)
        report(
            f"{plural(int(clusters), 'cluster')} of near-duplicates; "
            f"{found.keep.sum():,} of {plural(len(found.keep), 'file' if files else 'row')} to keep"
        )


def _compare_files(
    places: tuple[Place, ...],
    layout: Layout,
    target: Place,
    find: _Find,
    shown: str,
) -> NearDuplicates:
    if any(isinstance(place, OpenFile) for place in places):
        raise ValueError("whole files cannot come from stdin: name them, or their folder")
    if target.identity() in (files := find_files(places)):
        raise ValueError(f"{target} is one of the files to compare: write somewhere else")

    def documents() -> Iterator[bytes]:
        # Here -z is for the names that are printed, which then need no escapes.
        of_files = dataclasses.replace(layout, zero_terminated=False)
        with progress_bar(on_terminal(), "reading", len(files), " files") as advance:
            for file in files.values():
                yield read_document(file, of_files)
                advance(1)

    with open_output(target, Inputs([], layout)) as output:
        found, is_list = find(documents()), shown in ("keep", "drop")
        show = str if layout.zero_terminated and is_list else escaped
        names = {row: show(str(file)) for row, file in enumerate(files.values())}
        listed = (names[row] for row in np.flatnonzero(found.keep == (shown == "keep")).tolist())
        output.write_lines(
            listed if is_list else _table(found, shown, names, names), _line_end(layout)
        )
    return found


def _compare_rows(inputs: Inputs, target: Place, find: _Find, shown: str) -> NearDuplicates:
    with open_output(target, inputs) as output:
        if shown != "keep" and output.replaced:
            raise ValueError(f"{target} is an input, which only --print keep may replace")
        found = find(map(texts_of, inputs.blocks()))
        if shown in ("keep", "drop"):
            for block, _, mask in _again(inputs, found.keep == (shown == "keep")):
                output.write(block, mask)
            return found
        is_paired = np.bincount(found.labels)[found.labels] > 1
        is_paired[found.pairs] = True
        places, members = {}, {}
        for block, first, mask in _again(inputs, is_paired):
            texts = block.texts() if mask.any() else []
            for row in np.flatnonzero(mask).tolist():
                places[first + row] = where = escaped(block.where(row))
                members[first + row] = f"{where}\t{_preview(texts[row])}"
        output.write_lines(_table(found, shown, places, members), _line_end(inputs.layout))
    return found


def _again(inputs: Inputs, mask: Mask) -> Iterator[tuple[Block, int, Mask]]:
    """A second pass: each block, the number of its first row, and its part of the mask."""
    first = 0
    for block in inputs.blocks(None):
        if len(part := mask[first : first + len(block)]) == len(block):
            yield block, first, part
        first += len(block)
    if first != len(mask):
        raise ValueError("an input changed while it was being read")


def _line_end(layout: Layout) -> str:
    return "\0" if layout.zero_terminated else "\n"


def _preview(text: str) -> str:
    start = " ".join(text.split(maxsplit=_PREVIEW_CHARACTERS))[:_PREVIEW_CHARACTERS]
    return "".join(c if c.isprintable() else "?" for c in start)


def _table(
    found: NearDuplicates, shown: str, places: Mapping[int, str], members: Mapping[int, str]
) -> Iterator[str]:
    if shown == "pairs":
        for (low, high), score in zip(found.pairs.tolist(), found.scores.tolist(), strict=True):
            yield f"{places[low]}\t{places[high]}\t{score:.4f}"
    else:
        for number, rows in enumerate(found.clusters(), 1):
            yield from (f"{number}\t{members[row]}" for row in rows.tolist())
