"""What ``build`` needs for a ribbon: progress, and the keys to exclude."""

import bisect
import functools
import os
from collections.abc import Iterable, Iterator
from typing import Any

import click

from bloomx._cli.hints import noting_spaces
from bloomx._cli.inputs.reader import Inputs
from bloomx._cli.kinds import as_stream
from bloomx._cli.messages import CommandError, progress, warn
from bloomx._filters.ribbon import RibbonFilter, build_ribbon
from bloomx._filters.ribbon.exclusion import SharedKeyError
from bloomx._types import Keys


class ExcludingCommand(click.Command):
    """A shell turns ``--exclude valid*`` into one file to exclude and many more to add."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        triples = list(zip(args, args[1:], args[2:], strict=False))
        rest, paths = super().parse_args(ctx, args), ctx.params.get("paths") or ()
        for flag, value, after in triples:
            if flag == "--exclude" and after in paths and paths[1:]:
                warn(f"{after} is added, and only {value} excluded: repeat --exclude for each file")
        return rest


class _Excluded:
    """The rows in every reading that ``check`` will try, such as a blank as "" and as missing."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self.rows = inputs, 0
        self._starts: list[
            tuple[int, int]
        ] = []  # of each reading: its first key, and its first row
        if inputs.are_files:  # a wrong column must not wait until all the keys have been read
            next(inputs.blocks(None), None)

    def batches(self) -> Iterator[Keys]:
        position = 0
        for block in noting_spaces(self._inputs.blocks("excluding"), self._inputs.layout):
            for keys in block.readings() if len(block) else ():
                self._starts.append((position, self.rows))
                position += len(block)
                yield keys
            self.rows += len(block)

    def place(self, position: int) -> str:
        start, row = self._starts[bisect.bisect_left(self._starts, (position + 1,)) - 1]
        row += position - start
        for block in self._inputs.blocks() if self._inputs.are_files else ():
            if row < len(block):
                return block.place(row)
            row -= len(block)
        return f"key number {row + 1:,} of --exclude"


def ribbon_of(
    batches: Iterable[Keys], others: Inputs | None, error_rate: float, **options: Any
) -> RibbonFilter:
    excluded = _Excluded(others) if others else None
    try:
        built = build_ribbon(
            RibbonFilter,
            as_stream(batches),
            error_rate,
            exclude=as_stream(excluded.batches()) if excluded else None,
            temp_dir=os.environ.get("TMPDIR") or None,  # Python would pass over a mistyped one
            progress=functools.partial(progress, unit=" keys"),
            **options,
        )
    except SharedKeyError as error:
        assert excluded is not None
        place = excluded.place(error.index)
        raise CommandError(f"{place} is to be excluded, but it is among the keys too") from error
    if excluded and not excluded.rows:
        warn("--exclude gave no keys, so none is excluded")
    return built
