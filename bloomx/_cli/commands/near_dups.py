"""``bloomx near-dups``"""

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import click
import numpy as np

from bloomx._cli.inputs.compression import format_suffix
from bloomx._cli.inputs.documents import Rows, find_files, read_files
from bloomx._cli.inputs.layout import Layout, layout_options
from bloomx._cli.inputs.reader import Inputs
from bloomx._cli.messages import CommandError, escaped, plural, report
from bloomx._cli.options import seed_option, share_option
from bloomx._cli.outputs.destination import open_output, output_option
from bloomx._cli.paths import identity, is_folder
from bloomx._cli.prose import ShortTexts, shingle_option
from bloomx._types import Keys
from bloomx.similarity import NearDuplicates, near_duplicates

_PREVIEW_CHARACTERS = 60


@click.command("near-dups")
@click.argument("paths", nargs=-1, metavar="[INPUT]...")
@click.option(
    "--print",
    "shown",
    type=click.Choice(["clusters", "pairs", "keep", "drop"]),
    default="clusters",
    show_default=True,
    help="The members of each cluster, the matching pairs with their scores, or the rows or file "
    "names to keep (the first of each cluster, and all that match nothing) or to drop.",
)
@share_option(
    "--threshold",
    default="0.8",
    help="The least share of their shingles that two documents must have in common (Jaccard).",
)
@shingle_option(
    "Compare runs of N words, or with char:N of N characters, which suits short texts.",
    default="word:5",
    show_default=True,
)
@click.option("--lowercase", is_flag=True, help="Ignore case.")
@share_option(
    "--recall", default="0.99", help="The least chance of finding a pair right at the threshold."
)
@click.option(
    "--clustering",
    type=click.Choice(["components", "representative"]),
    default="components",
    show_default=True,
    help="Let matches chain, or have every member match the first of its cluster.",
)
@seed_option
@click.option(
    "--files", is_flag=True, help="Compare whole files, as it does if given only a folder."
)
@click.option("-q", "--quiet", is_flag=True, help="Do not report the totals.")
@output_option
@layout_options(without=("types", "trim", "lowercase"))
def command(
    paths: tuple[str, ...],
    shown: str,
    files: bool,
    quiet: bool,
    output: str | None,
    layout: Layout,
    **options: Any,
) -> None:
    """Find nearly equal files, lines, JSON Lines or cells of a column.

    For .jsonl and .ndjson files, --field is 'text' by default.
    """

    def find(texts: Keys) -> NearDuplicates:
        return near_duplicates(texts, pairs=shown == "pairs", **options)

    find([])  # refuse bad options before reading
    files = files or (any(map(is_folder, paths)) and not layout.part_names)
    if files and (layout.part_names or layout.word or layout.comment):
        raise CommandError("whole files have no --column, --field, --word or --comment")
    short = ShortTexts(options["shingle"])
    found = (_compare_files if files else _compare_rows)(paths, layout, find, short, shown, output)
    short.report()
    if not quiet:
        clusters = np.count_nonzero(np.bincount(found.labels) > 1)
        report(
            f"{plural(int(clusters), 'cluster')} of near-duplicates; "
            f"{found.keep.sum():,} of {plural(len(found.keep), 'file' if files else 'row')} to keep"
        )


def _compare_files(
    paths: tuple[str, ...],
    layout: Layout,
    find: Callable[[Keys], NearDuplicates],
    short: ShortTexts,
    shown: str,
    output: str | None,
) -> NearDuplicates:
    if not paths or "-" in paths:
        raise CommandError("whole files cannot come from stdin: name them, or their folder")
    files = find_files(paths)
    if output and identity(output) in map(identity, files):
        raise CommandError(f"{output} is one of the files to compare: write somewhere else")
    with open_output(output, Inputs([os.devnull], layout)) as writer:
        # Here -z is for the names that are printed, which then need no escapes.
        found = find(read_files(files, dataclasses.replace(layout, zero_terminated=False), short))
        is_exact = layout.zero_terminated and shown in ("keep", "drop")
        names = {row: file if is_exact else escaped(file) for row, file in enumerate(files)}
        if shown in ("keep", "drop"):
            rows = np.flatnonzero(found.keep == (shown == "keep"))
            writer.write_lines((names[row] for row in rows.tolist()), _line_end(layout))
        else:
            writer.write_lines(_table(found, shown, names, names), _line_end(layout))
    return found


def _compare_rows(
    paths: tuple[str, ...],
    layout: Layout,
    find: Callable[[Keys], NearDuplicates],
    short: ShortTexts,
    shown: str,
    output: str | None,
) -> NearDuplicates:
    layout = dataclasses.replace(layout.keeping_long_rows(output), is_prose=True)
    is_json = {".jsonl", ".ndjson"}.intersection(map(format_suffix, paths))
    if is_json and not (layout.part_names or layout.word):
        layout = dataclasses.replace(layout, fields=("text",))
    with Inputs(paths, layout, rereadable=True) as inputs, open_output(output, inputs) as writer:
        if shown != "keep" and output and inputs.includes(output):
            raise CommandError(f"{output} is an input, which only --print keep may replace")
        rows = Rows(inputs)
        found = find(rows.texts(short))
        if shown in ("keep", "drop"):
            for block, _, mask in rows.again(found.keep == (shown == "keep")):
                writer.write(block, mask)
            return found
        is_paired = np.bincount(found.labels)[found.labels] > 1
        is_paired[found.pairs] = True
        places, members = {}, {}
        for row, place, text in rows.describe(is_paired):
            places[row] = escaped(place)
            members[row] = f"{places[row]}\t{_preview(text)}"
        writer.write_lines(_table(found, shown, places, members), _line_end(layout))
    return found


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
