"""``bloomx info``"""

import math

import click

from bloomx._cli.kinds import geometry, load
from bloomx._cli.reports import json_option, print_figures
from bloomx._files.format import ANY_FAMILY
from bloomx._filters.base import Filter, family_names


@click.command("info")
@click.argument("path", metavar="FILTER")
@json_option
def command(path: str, as_json: bool) -> None:
    """Verify a filter's file, and print its kind, size and fill."""
    with load(path, "r") as stored:
        figures: dict[str, object] = {
            "kind": type(stored).__name__,
            "scheme": stored._spec.scheme.name,
            "seed": stored.seed,
            "capacity": stored._spec.capacity,
            "error_rate": stored._spec.error_rate,
            **geometry(stored),
            "nbytes": stored.nbytes,
        }
        if isinstance(stored, Filter):
            count, families = stored.estimated_count(), stored._families
            figures["key_families"] = None if families == ANY_FAMILY else family_names(families)
            figures["estimated_count"] = round(count) if math.isfinite(count) else None
            figures["estimated_error_rate"] = stored.estimated_error_rate()
    print_figures(figures, as_json)
