"""``bloomx info``"""

import dataclasses
import math
from typing import Any

import click

from bloomx._cli.kinds import geometry, load
from bloomx._cli.reports import json_option, print_figures
from bloomx._files.format import ANY_FAMILY
from bloomx._filters.base import Filter, family_names


@click.command("info")
@click.argument("path", metavar="FILTER")
@json_option
def command(path: str, as_json: bool) -> None:
    """Verify the file of a filter or an LSH index, and print its kind, size and fill."""
    with load(path, "r") as stored:
        figures = _of_filter(stored, as_json) if isinstance(stored, Filter) else _of_index(stored)
    print_figures({"kind": type(stored).__name__, **figures}, as_json)


def _family_tokens(families: int) -> list[str]:
    """Names for programs, which stay the same when the wording for people changes."""
    tokens = {0: "text", 1: "number"}
    return [tokens.get(bit, f"row:{bit}") for bit in range(64) if families >> bit & 1]


def _of_filter(stored: Filter, as_json: bool) -> dict[str, object]:
    count, families = stored.estimated_count(), stored._families
    name_families = _family_tokens if as_json else family_names
    return {
        "scheme": stored._spec.scheme.name,
        "seed": stored.seed,
        "capacity": stored._spec.capacity,
        "error_rate": stored._spec.error_rate,
        **geometry(stored),
        "nbytes": stored.nbytes,
        "key_families": None if families == ANY_FAMILY else name_families(families),
        "estimated_count": round(count) if math.isfinite(count) else None,
        "estimated_error_rate": stored.estimated_error_rate(),
    }


def _of_index(index: Any) -> dict[str, object]:
    return {
        "num_rows": len(index),
        "family": type(index.family).__name__,
        **dataclasses.asdict(index.family),
        "threshold": index.threshold,
        **geometry(index),
        "nbytes": index.nbytes,
    }
