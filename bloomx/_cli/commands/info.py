"""``bloomx info``"""

import dataclasses
import math
from typing import Any

import click

from bloomx import CountMinSketch, Filter
from bloomx._cli.kinds import load
from bloomx._cli.messages import escaped
from bloomx._cli.reports import json_option, print_figures
from bloomx._files.stored import key_families
from bloomx._filters.holder import FilterHolder
from bloomx._filters.index.base import SetIndex
from bloomx._filters.plan import plan_of
from bloomx._keys.families import UNKNOWN_KEYS

_OF_SEEN_TEXTS = ("seed", "capacity", "error_rate", "threshold", "shingle", "lowercase", "nbytes")


@click.command("info")
@click.argument("path", metavar="FILTER")
@json_option
def command(path: str, as_json: bool) -> None:
    """Verify the file of a filter or an index, and print its kind, size and fill."""
    with load(path, "r") as stored:
        if isinstance(stored, Filter):
            figures = _of_filter(stored, as_json)
        elif isinstance(stored, SetIndex):
            figures = _of_sets(stored, as_json)
        elif isinstance(stored, FilterHolder):
            figures = {name: getattr(stored, name) for name in _OF_SEEN_TEXTS}
        else:
            figures = _of_index(stored)
    print_figures({"kind": type(stored).__name__, **figures}, as_json)


def _of_filter(stored: Filter, as_json: bool) -> dict[str, object]:
    plan, count, families = plan_of(stored), stored.estimated_count(), key_families(stored)
    names = families.in_tokens() if as_json else families.in_words()
    total = {"total": stored.total} if isinstance(stored, CountMinSketch) else {}
    return {
        "scheme": plan.spec.scheme.name,
        "seed": stored.seed,
        "capacity": stored.capacity,
        "error_rate": stored.error_rate,
        **dict(sorted((plan.geometry | total).items())),
        "nbytes": stored.nbytes,
        "key_families": None if families == UNKNOWN_KEYS else names,
        "estimated_count": round(count) if math.isfinite(count) else None,
        "estimated_error_rate": stored.estimated_error_rate(),
    }


def _of_sets(index: SetIndex, as_json: bool) -> dict[str, object]:
    from bloomx.interop._dataset.index import ParquetIndex, dataset_root

    figures: dict[str, object] = {"seed": index.seed, "num_sets": len(index)}
    if isinstance(index, ParquetIndex):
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
        **plan_of(index).geometry,
        "nbytes": index.nbytes,
    }
