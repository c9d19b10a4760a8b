"""``bloomx merge``"""

from typing import Any

import click

from bloomx import Filter, IncompatibleFiltersError
from bloomx._cli import options
from bloomx._cli.dedup.state_notes import key_difference
from bloomx._cli.files import load, require_savable
from bloomx._cli.messages import on_terminal, warn
from bloomx._files.locate import locate
from bloomx._files.place import Place
from bloomx._files.stored import Stored, save_at
from bloomx._files.structure import key_type_of
from bloomx._keys.key_type import excludes, in_words, notes_of
from bloomx._progress import progress_bar
from bloomx._tables.folders import expanded


@click.command("merge")
@click.argument("places", nargs=-1, required=True, metavar="FILTER...", type=locate)
@options.saved_output(metavar="FILTER", help="The file to write; it may be an input.")
def command(places: tuple[Place, ...], output: Place) -> None:
    """Combine filters into one that holds all their keys.

    They must have been built with the same kind, capacity, error rate, seed and spelling. States of
    'dedup --near' or '--paragraphs' merge too, in the order given.
    """
    require_savable(output)
    first, *others = (place for place, _ in expanded(places))
    if not hasattr(merged := load(first, Stored), "merge"):
        raise ValueError(
            f"{first} is of the kind {type(merged).__name__}, which cannot be merged: "
            "build one filter from all the inputs"
        )
    with progress_bar(on_terminal(), "merging", len(others), " filters") as advance:
        for place in others:
            _merge_file(merged, first, place)
            advance(1)
    save_at(merged, output)


def _merge_file(merged: Any, first: Place, place: Place) -> None:
    with load(place, Stored, mmap_mode="r") as other:
        if isinstance(merged, Filter) != isinstance(other, Filter):
            kinds = f"{type(merged).__name__} and {type(other).__name__}"
            raise ValueError(f"cannot merge {first} and {place}, which are of the kinds {kinds}")
        ours, theirs = key_type_of(merged), key_type_of(other)
        try:
            merged.merge(other)
        except IncompatibleFiltersError as error:
            flags = "--capacity (that of all their keys together), --error-rate, --kind and --seed"
            if ours.spelling != theirs.spelling:
                flags = "--trim, --lowercase and --normalize"
            advice = f"build them with the same {flags}"
            if hasattr(merged, "min_overlap"):
                advice = "give each run the same flags, and the --capacity of all their words"
            elif not isinstance(merged, Filter):
                advice = "give each run the same flags"
            raise ValueError(f"cannot merge {first} and {place}: {error}; {advice}") from error
    is_text = bool(ours.shingles)
    if difference := key_difference(notes_of(ours), notes_of(theirs), str(place), is_text):
        warn(f"{first} and {place} remember their rows {difference}")
    if excludes(ours, theirs):
        warn(
            f"{place} holds {in_words(theirs)}, but the filters before it hold "
            f"{in_words(ours)}; keys of different types never match one another"
        )
