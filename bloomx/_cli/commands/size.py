"""``bloomx size``"""

import click

from bloomx._cli.kinds import KINDS, default_kind, kind_options
from bloomx._cli.messages import CommandError, warn
from bloomx._cli.options import (
    bytes_option,
    count_option,
    error_rate_option,
    kind_option,
    ttl_option,
)
from bloomx._cli.reports import format_bytes, json_option, print_figures
from bloomx._filters.plan import largest_plan, plan_for


@click.command("size")
@count_option("--capacity", help="How many keys, such as 5000, 1e6 or 20M.")
@bytes_option("--memory", help="Instead, find the capacity that fits in this, such as 1G or 1GiB.")
@error_rate_option()
@kind_option()
@ttl_option("As for build. It has no effect on the size.")
@json_option
def command(
    capacity: int | None,
    memory: int | None,
    error_rate: float,
    kind: str | None,
    ttl: float | None,
    as_json: bool,
) -> None:
    """Print the geometry and memory of the filter that build would make."""
    kind = kind or ("expiring" if ttl else default_kind(error_rate))
    options = kind_options(kind, ttl)
    if capacity and not memory:
        planned = plan_for(KINDS[kind], capacity, error_rate, **options)
    elif memory and not capacity:
        planned = largest_plan(KINDS[kind], memory, error_rate, **options)
        capacity = planned.spec.capacity or 1
        if planned.nbytes > memory:
            raise CommandError(f"the smallest {kind} filter takes {format_bytes(planned.nbytes)}")
        try:
            plan_for(KINDS[kind], capacity + 1, error_rate, **options)
        except ValueError as error:
            warn(f"memory is not the limit: {error}")
    else:
        raise click.UsageError("Give either --capacity or --memory.")
    figures = {
        "kind": KINDS[kind].__name__,
        "capacity": capacity,
        "error_rate": error_rate,
        **{name: value for name, value in planned.geometry.items() if name not in options},
        "nbytes": planned.nbytes,
        "bits_per_key": 8 * planned.nbytes / capacity,
    }
    print_figures(figures, as_json)
