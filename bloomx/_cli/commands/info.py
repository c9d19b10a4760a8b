"""``bloomx info``"""

import dataclasses
import math
from typing import Any

import click

from bloomx import CountMinSketch, Filter
from bloomx._cli.kinds import load
from bloomx._cli.reports import json_option, print_figures
from bloomx._files.stored import key_families
from bloomx._filters.plan import plan_of
from bloomx._keys.families import UNKNOWN_KEYS


@click.command("info")
@click.argument("path", metavar="FILTER")
@json_option
def command(path: str, as_json: bool) -> None:
    """Verify the file of a filter or an LSH index, and print its kind, size and fill."""
    with load(path, "r") as stored:
        figures = _of_filter(stored, as_json) if isinstance(stored, Filter) else _of_index(stored)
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


def _of_index(index: Any) -> dict[str, object]:
    return {
        "num_rows": len(index),
        "family": type(index.family).__name__,
        **dataclasses.asdict(index.family),
        "threshold": index.threshold,
        **plan_of(index).geometry,
        "nbytes": index.nbytes,
    }
