"""``bloomx size``"""

import click

from bloomx._cli import options
from bloomx._cli.messages import warn
from bloomx._cli.reports import print_figures
from bloomx.sizing import filter_size


@click.command("size")
@options.count("--capacity", help="How many keys, such as 5000, 1e6 or 20M.")
@click.option(
    "--memory",
    type=options.parse_bytes,
    metavar="SIZE",
    help="Instead, find the capacity that fits in this, such as 1G or 1GiB.",
)
@options.error_rate()
@options.kind()
@options.ttl("As for build. It has no effect on the size.")
@options.as_json
def command(
    capacity: int | None,
    memory: int | None,
    error_rate: float,
    kind: str | None,
    ttl: float | None,
    as_json: bool,
) -> None:
    """Print the geometry and memory of the filter that build would make."""
    if bool(capacity) == bool(memory):
        raise click.UsageError("Give either --capacity or --memory.")
    _, cls, settings = options.chosen_kind(kind, error_rate, ttl)
    size = filter_size(cls, capacity, error_rate, memory=memory, **settings)
    try:
        filter_size(cls, size.capacity + bool(memory), error_rate, **settings)
    except ValueError as error:
        warn(f"memory is not the limit: {error}")
    figures = {
        "kind": cls.__name__,
        "capacity": size.capacity,
        "error_rate": error_rate,
        **{name: value for name, value in size.geometry.items() if name not in settings},
        "nbytes": size.nbytes,
        "bits_per_key": 8 * size.nbytes / size.capacity,
    }
    print_figures(figures, as_json)
