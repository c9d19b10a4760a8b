"""``bloomx info``"""

import dataclasses
import math
from typing import Any

import click

from bloomx import CountMinSketch, Filter, FilterIndex
from bloomx._cli import options
from bloomx._cli.dedup.state_notes import describe_notes
from bloomx._cli.files import load
from bloomx._cli.messages import escaped
from bloomx._cli.reports import print_figures
from bloomx._files.geometry import geometry_of
from bloomx._files.key_record import family_names
from bloomx._files.locate import locate
from bloomx._files.place import Place
from bloomx._files.stored import Stored
from bloomx._files.structure import key_type_of, spec_of
from bloomx._keys.key_type import is_recorded, is_unknown, notes_of

_OF_TEXTS = "seed capacity error_rate threshold min_overlap shingle lowercase num_rows nbytes"


@click.command("info")
@click.argument("place", metavar="FILTER", type=locate)
@options.as_json
def command(place: Place, as_json: bool) -> None:
    """Verify the file of a filter or an index, and print its kind, size and fill."""
    with load(place, Stored, mmap_mode="r") as stored:
        if isinstance(stored, Filter):
            figures = _of_filter(stored)
        elif hasattr(stored, "family"):
            figures = _of_index(stored)
        elif hasattr(stored, "shingle"):
            figures = {
                one: getattr(stored, one) for one in _OF_TEXTS.split() if hasattr(stored, one)
            }
        else:
            figures = _of_sets(stored, as_json)
        if "family" not in figures:
            figures |= _of_keys(stored, str(place), as_json)
    print_figures({"kind": type(stored).__name__, **figures}, as_json)


def _of_keys(stored: Stored, path: str, as_json: bool) -> dict[str, object]:
    held = key_type_of(stored)
    notes = notes_of(held) and describe_notes(notes_of(held), path, bool(held.shingles))
    state = {"state_key": notes if as_json else escaped(notes)} if notes else {}
    if as_json:
        record = {name: getattr(held, name) for name in ("parts", "spelling", "shingles")}
        families = None if is_unknown(held) else family_names(held)
        return {
            "key_type": record if is_recorded(held) else None,
            "key_families": families,
            **state,
        }
    words = str(held) if is_recorded(held) else f"not recorded; {held}"
    return {"key_type": words, **state}


def _of_filter(stored: Filter) -> dict[str, object]:
    spec, count = spec_of(stored), stored.estimated_count()
    total = {"total": stored.total} if isinstance(stored, CountMinSketch) else {}
    return {
        "scheme": spec.scheme.name,
        "seed": stored.seed,
        "capacity": stored.capacity,
        "error_rate": stored.error_rate,
        **dict(sorted((geometry_of(type(stored), spec) | total).items())),
        "nbytes": stored.nbytes,
        "estimated_count": round(count) if math.isfinite(count) else None,
        "estimated_error_rate": stored.estimated_error_rate(),
    }


def _of_sets(index: Any, as_json: bool) -> dict[str, object]:
    from bloomx.interop._dataset.index import dataset_root

    figures: dict[str, object] = {"seed": index.seed, "num_sets": len(index)}
    if not isinstance(index, FilterIndex):
        shown = str if as_json else lambda name: click.format_filename(escaped(name))
        place, columns = shown(dataset_root(index)), list(map(shown, index.columns))
        figures = {"dataset": place, "columns": columns, "num_files": len(index)}
    return {**figures, "error_rate": index.error_rate, "nbytes": index.nbytes}


def _of_index(index: Any) -> dict[str, object]:
    return {
        "num_rows": len(index),
        "family": type(index.family).__name__,
        **dataclasses.asdict(index.family),
        "threshold": index.threshold,
        **dict(sorted(geometry_of(type(index), spec_of(index)).items())),
        "nbytes": index.nbytes,
    }
