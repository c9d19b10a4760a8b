"""``bloomx size``"""

import click

from bloomx._cli.kinds import KINDS, default_kind, is_static
from bloomx._cli.messages import CommandError
from bloomx._cli.options import count_option, error_rate_option, kind_option
from bloomx._cli.reports import json_option, print_figures
from bloomx._filters.plan import plan_for


@click.command("size")
@count_option("--capacity", required=True, help="How many keys, such as 5000, 1e6 or 20M.")
@error_rate_option()
@kind_option()
@json_option
def command(capacity: int, error_rate: float, kind: str | None, as_json: bool) -> None:
    """Print the geometry and memory of the filter that build would make."""
    kind = kind or default_kind(error_rate)
    if is_static(kind):
        raise CommandError(f"a {kind} filter takes its size from its keys: try 'bloomx measure'")
    planned = plan_for(KINDS[kind], capacity, error_rate)
    figures = {
        "kind": KINDS[kind].__name__,
        "capacity": capacity,
        "error_rate": error_rate,
        **planned.geometry,
        "nbytes": planned.nbytes,
        "bits_per_key": 8 * planned.nbytes / capacity,
    }
    print_figures(figures, as_json)
