"""``bloomx build``"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import click

from bloomx import ExactSet, FilterFullError, MutableFilter, RibbonFilter, RotatingBloomFilter
from bloomx._cli import options
from bloomx._cli.files import input_place, reading, require_apart, require_savable
from bloomx._cli.hints import noting_spaces
from bloomx._cli.messages import warn
from bloomx._cli.read_options import layout_options
from bloomx._cli.ribbons import ExcludingCommand, ribbon_of
from bloomx._cli.texts import Shingle, ngrams, text_layout
from bloomx._files.place import Place
from bloomx._files.stored import save_at
from bloomx._tables import Block, Inputs, Layout
from bloomx._types import Keys
from bloomx.sizing import filter_size

_Read = Callable[[str], Iterator[tuple[Block, Keys]]]
# It costs about a kilobyte, and gives the filters of small files one geometry, so they merge.
_LEAST_CAPACITY = 1000
# Each n-gram of a page is another chance of a false match. These kinds cannot go down to 1e-9.
_NGRAM_RATES: dict[str | None, float] = {"blocked": 1e-6, "split-block": 1e-6, "cuckoo": 1e-8}


@click.command("build", cls=ExcludingCommand)
@options.inputs
@options.saved_output(metavar="FILTER", help="The file to write.")
@options.kind()
@options.count(
    "--capacity",
    help="How many keys to make room for. Without it they are counted first. Filters that are "
    "to be merged need the same capacity: that of all their keys together.",
)
@click.option(
    "--exclude",
    multiple=True,
    type=input_place,
    metavar="FILE",
    help="Keys that must never match, read as the inputs are. Repeat it for each file. It "
    "implies --kind ribbon.",
)
@options.shingle("Add the n-grams of each text, such as word:13, so that 'check' finds leaks.")
@click.option(
    "--match-case",
    is_flag=True,
    help="With --shingle, mind case, accents and Unicode form, which are otherwise ignored.",
)
@options.ttl("How long the keys live, such as 15m or 7d. It implies --kind expiring.")
@options.error_rate(
    "The most that the chance of a false match may be; 0 stores the keys themselves.  "
    "[default: 0.01, or 1e-9 with --shingle]",
    None,
    may_be_zero=True,
)
@options.seed
@layout_options()
def command(
    places: tuple[Place, ...],
    output: Place,
    kind: str | None,
    capacity: int | None,
    exclude: tuple[Place, ...],
    shingle: Shingle | None,
    match_case: bool,
    ttl: float | None,
    error_rate: float | None,
    seed: int,
    layout: Layout,
) -> None:
    """Make a filter of the lines or columns of files, or of stdin."""
    require_savable(output)
    if kind == "expiring" and not ttl:
        raise ValueError("an expiring filter needs a --ttl, such as 24h")
    if match_case and (layout.lowercase or not shingle):
        raise ValueError("--match-case needs --shingle, and no --lowercase")
    if (shingle or exclude or ttl) and (error_rate == 0 or kind == "exact"):
        raise ValueError("an exact set holds whole keys for good: no --shingle, --exclude or --ttl")
    if error_rate is None:
        error_rate = _NGRAM_RATES.get(kind, 1e-9) if shingle else 0.01
    kind, cls, settings = options.chosen_kind(
        kind or ("ribbon" if exclude else None), error_rate, ttl
    )
    if exclude and cls is not RibbonFilter:
        raise ValueError(f"a {kind} filter cannot exclude keys: use --kind ribbon")
    if (is_static := not issubclass(cls, MutableFilter)) and capacity is not None:
        raise ValueError(f"a {kind} filter takes its size from its keys: leave out --capacity")
    if exclude and shingle:
        raise ValueError("give only one of --exclude and --shingle")
    layout = text_layout(layout) if shingle else layout
    settings |= {"error_rate": error_rate, "seed": seed, "spelling": layout.spelling}
    capacity = capacity or (1 if cls is ExactSet else None)  # it grows
    must_count = not (capacity or is_static)
    with reading(places, layout, rereadable=must_count, whole_rows=False) as inputs:
        require_apart(output, inputs)
        read: _Read = functools.partial(_whole_keys, inputs)
        if shingle:
            read = functools.partial(ngrams, inputs, shingle, not match_case)
        batches = (keys for _, keys in read("reading"))
        if cls is RibbonFilter:
            built = ribbon_of(batches, inputs, exclude, output, **settings)
        elif is_static:
            built = cls.from_keys(batches, **settings)
        else:
            built = _filled(cls, capacity or _counted(cls, read, settings), read, settings)
        if not built:
            warn("the input has no keys, so the filter is empty")
        save_at(built, output)


def _whole_keys(inputs: Inputs, label: str) -> Iterator[tuple[Block, Keys]]:
    return ((block, block.keys) for block in noting_spaces(inputs.blocks(label), inputs.layout))


def _counted(cls: Any, read: _Read, settings: dict[str, Any]) -> int:
    size = filter_size(cls, keys=(keys for _, keys in read("counting")), **settings)
    return max(size.capacity, _LEAST_CAPACITY)


def _filled(cls: Any, capacity: int, read: _Read, settings: dict[str, Any]) -> Any:
    built, count = cls(capacity, **settings), 0
    for block, keys in read("adding"):
        try:
            built.update(keys)
        except FilterFullError as error:
            where = block.source if block.layout.is_text else block.where(error.index)
            raise ValueError(f"{where}: {error}") from error
        count += len(block)
    if cls is RotatingBloomFilter and count > capacity:
        warn(f"a rotating filter keeps only the last {capacity:,} of these {count:,} keys for sure")
    return built
