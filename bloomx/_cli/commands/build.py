"""``bloomx build``"""

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from bloomx._cli.hints import noting_spaces
from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.layout import Layout, layout_options
from bloomx._cli.inputs.reader import Inputs
from bloomx._cli.inputs.sources import STDIN
from bloomx._cli.kinds import KINDS, default_kind, is_static, kind_options, static_filter
from bloomx._cli.messages import CommandError, warn
from bloomx._cli.options import (
    count_option,
    error_rate_option,
    kind_option,
    seed_option,
    ttl_option,
)
from bloomx._cli.outputs.destination import require_writable
from bloomx._cli.prose import (
    WITHOUT_SPACES,
    ShortTexts,
    prose_layout,
    shingle_option,
    shingling_of,
    text_spelling,
    texts_of,
    warn_if_common,
)
from bloomx._cli.ribbons import ExcludingCommand, ribbon_of
from bloomx._distinct import take_census
from bloomx._errors import FilterFullError
from bloomx._filters.base import Filter, MutableFilter
from bloomx._filters.plan import counts_repeats, plan_for
from bloomx._keys.spelled import spelled
from bloomx._types import Keys

if TYPE_CHECKING:
    from bloomx.similarity._shingling import Shingling

_Read = Callable[[Inputs, str], Iterator[tuple[Block, Keys]]]
# It costs about a kilobyte, and gives the filters of small files one geometry, so they merge.
_LEAST_CAPACITY = 1000


@click.command("build", cls=ExcludingCommand)
@click.argument("paths", nargs=-1, metavar="[INPUT]...")
@click.option("-o", "--output", required=True, metavar="FILTER", help="The file to write.")
@kind_option()
@count_option(
    "--capacity",
    help="How many keys to make room for. Without it they are counted first. Filters that are "
    "to be merged need the same capacity: that of all their keys together.",
)
@click.option(
    "--exclude",
    "excluded",
    multiple=True,
    metavar="FILE",
    help="Keys that must never match, read as the inputs are. Repeat it for each file. It "
    "implies --kind ribbon.",
)
@shingle_option("Add the n-grams of each text, such as word:13, for 'check --shingle'.")
@ttl_option("How long the keys live, such as 15m or 7d. It implies --kind expiring.")
@error_rate_option()
@seed_option
@layout_options()
def command(
    paths: tuple[str, ...],
    output: str,
    kind: str | None,
    capacity: int | None,
    excluded: tuple[str, ...],
    shingle: tuple[str, int] | None,
    ttl: float | None,
    error_rate: float,
    seed: int,
    layout: Layout,
) -> None:
    """Make a filter of the lines or columns of files, or of stdin."""
    require_writable(output)
    kind = kind or ("ribbon" if excluded else "expiring" if ttl else default_kind(error_rate))
    if kind == "expiring" and not ttl:
        raise CommandError("an expiring filter needs a --ttl, such as 24h")
    spelling = text_spelling(layout) if shingle else layout.spelling
    options = {"seed": seed, "spelling": spelling, **kind_options(kind, ttl)}
    if excluded and kind != "ribbon":
        raise CommandError(f"a {kind} filter cannot exclude keys: use --kind ribbon")
    if is_static(kind) and capacity is not None:
        raise CommandError(f"a {kind} filter takes its size from its keys: leave out --capacity")
    if excluded and shingle:
        raise CommandError("give only one of --exclude and --shingle")
    read: _Read = _whole_keys
    if shingle:
        read = functools.partial(_ngrams, shingling_of(shingle, layout.lowercase))
        layout = prose_layout(paths, layout)
    must_count = capacity is None and not is_static(kind)
    with Inputs(paths, layout, rereadable=must_count, whole_rows=False) as inputs:
        _vet(inputs, output)
        batches = (keys for _, keys in read(inputs, "reading"))
        if excluded:
            if STDIN in excluded and STDIN in (paths or [STDIN]):
                raise CommandError("stdin cannot give both the keys and those to exclude")
            with Inputs(excluded, layout, whole_rows=False, like=inputs) as others:
                _vet(others, output)
                built: Filter = ribbon_of(batches, others, error_rate, **options)
        elif kind == "ribbon":
            built = ribbon_of(batches, None, error_rate, **options)
        elif is_static(kind):
            built = static_filter(kind, batches, error_rate, **options)
        else:
            built = _fill(inputs, read, kind, capacity, error_rate, **options)
    if not built:
        warn("the input has no keys, so the filter is empty")
    built.save(output)


def _vet(inputs: Inputs, output: str) -> None:
    if inputs.includes(output):
        raise CommandError(f"{output} is an input too, and the filter would replace it")
    inputs.warn_of_unsplit_tables()


def _whole_keys(inputs: Inputs, label: str) -> Iterator[tuple[Block, Keys]]:
    for block in noting_spaces(inputs.blocks(label), inputs.layout):
        yield block, block.keys


def _ngrams(shingling: "Shingling", inputs: Inputs, label: str) -> Iterator[tuple[Block, Keys]]:
    from bloomx.similarity import shingles

    warn_if_common(shingling.shingle)
    short = ShortTexts(shingling.shingle)
    for block in inputs.blocks(label):
        texts = short.watch(texts_of(block))
        ngrams = shingles(texts, shingling.shingle, lowercase=shingling.lowercase)
        yield block, spelled(ngrams, inputs.layout.spelling)
    if short.share >= 0.01:
        warn(
            f"{short.share:.0%} of the texts are shorter than one shingle, and will not be "
            f"found within longer ones: try a smaller one; {WITHOUT_SPACES}"
        )


def _fill(
    inputs: Inputs, read: _Read, kind: str, capacity: int | None, error_rate: float, **options: Any
) -> Filter:
    if capacity is None:
        plan_for(KINDS[kind], _LEAST_CAPACITY, error_rate, **options)  # refuses a rate early
        census = take_census(keys for _, keys in read(inputs, "counting"))
        capacity = max(census.capacity(counts_repeats(KINDS[kind])), _LEAST_CAPACITY)
    built: MutableFilter = KINDS[kind](capacity, error_rate, **options)
    count = 0
    for block, keys in read(inputs, "adding"):
        try:
            built.update(keys)
        except FilterFullError as error:
            place = block.source if inputs.layout.is_prose else block.place(error.index)
            raise CommandError(f"{place}: {error}") from error
        count += len(block)
    if kind == "rotating" and count > capacity:
        warn(f"a rotating filter keeps only the last {capacity:,} of these {count:,} keys for sure")
    return built
