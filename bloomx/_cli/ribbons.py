"""What ``build`` needs for a ribbon: the keys to exclude."""

import bisect
import os
from collections.abc import Iterator, Sequence
from typing import Any

import click

from bloomx import RibbonFilter
from bloomx._cli.files import reading, require_apart
from bloomx._cli.hints import noting_spaces
from bloomx._cli.messages import warn
from bloomx._errors import SharedKeyError
from bloomx._files.local import OpenFile
from bloomx._files.place import Place
from bloomx._files.transfers import public_url
from bloomx._tables import Inputs
from bloomx._types import Keys


class ExcludingCommand(click.Command):
    """A shell turns ``--exclude valid*`` into one file to exclude and many more to add."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        triples = list(zip(args, args[1:], args[2:], strict=False))
        rest, paths = super().parse_args(ctx, args), list(map(str, ctx.params.get("places") or ()))
        for flag, value, after in (map(public_url, triple) for triple in triples):
            if flag == "--exclude" and after in paths and paths[1:]:
                warn(f"{after} is added, and only {value} excluded: repeat --exclude for each file")
        return rest


class _Excluded:
    """The rows in every reading that ``check`` will try, such as a blank as "" and as missing."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self.rows = inputs, 0
        self._starts: list[tuple[int, int]] = []  # of each reading: its first key, and first row
        self._are_files = all(part.is_file for part in inputs.parts)
        if self._are_files:  # a wrong column must not wait until all the keys have been read
            next(inputs.blocks(None), None)

    def batches(self) -> Iterator[Keys]:
        position = 0
        for block in noting_spaces(self._inputs.blocks("excluding"), self._inputs.layout):
            for keys in block.readings() if len(block) else ():
                self._starts.append((position, self.rows))
                position += len(block)
                yield keys
            self.rows += len(block)

    def where(self, position: int) -> str:
        start, row = self._starts[bisect.bisect_left(self._starts, (position + 1,)) - 1]
        row += position - start
        for block in self._inputs.blocks() if self._are_files else ():
            if row < len(block):
                return block.where(row)
            row -= len(block)
        return f"key number {row + 1:,} of --exclude"


def ribbon_of(
    keys: Keys, inputs: Inputs, exclude: Sequence[Place], output: Place, **options: Any
) -> Any:
    # Python would pass over a TMPDIR that is mistyped.
    options |= {"temp_dir": os.environ.get("TMPDIR") or None, "progress": inputs.progress}
    if not exclude:
        return RibbonFilter.from_keys(keys, **options)
    sides = exclude, [part.place for part in inputs.parts]
    if all(any(isinstance(place, OpenFile) for place in side) for side in sides):
        raise ValueError("stdin cannot give both the keys and those to exclude")
    with reading(exclude, inputs.layout, whole_rows=False, like=inputs) as others:
        require_apart(output, others)
        excluded = _Excluded(others)
        try:
            built = RibbonFilter.from_keys(keys, exclude=excluded.batches(), **options)
        except SharedKeyError as error:
            where = excluded.where(error.index)
            raise ValueError(f"{where} is to be excluded, but it is among the keys too") from error
    if not excluded.rows:
        warn("--exclude gave no keys, so none is excluded")
    return built
