"""``bloomx index``"""

import click

from bloomx._cli.inputs.layout import Layout, layout_options
from bloomx._cli.key_types import with_recorded_spelling
from bloomx._cli.kinds import load_parquet_index
from bloomx._cli.messages import CommandError, on_terminal
from bloomx._cli.options import error_rate_option
from bloomx._cli.outputs.destination import require_writable
from bloomx._cli.paths import exists
from bloomx._files.stored import key_type_of
from bloomx._keys.key_type import is_recorded
from bloomx.interop import ParquetIndex


@click.command("index")
@click.argument("dataset", nargs=-1, required=True, metavar="DATASET...")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME",
    help="The key's column. Repeat it to use several. An index that exists knows its own.",
)
@click.option("-o", "--output", required=True, metavar="INDEX", help="The file to make or refresh.")
@error_rate_option("The most that the chance may be for one key and file.  [default: 1e-6]", None)
@layout_options("trim", "lowercase", "normalize")
def command(
    dataset: tuple[str, ...],
    columns: tuple[str, ...],
    output: str,
    error_rate: float | None,
    layout: Layout,
) -> None:
    """Note which keys are in which Parquet file, for locate.

    DATASET is a folder, a quoted glob, a URL or some files. If INDEX exists, only the files that
    are new or have changed are read.
    """
    require_writable(output)
    if exists(output):
        index = load_parquet_index(output)
        if columns not in ((), index.columns) or error_rate not in (None, index.error_rate):
            flags = " ".join(f"--column {name!r}" for name in index.columns)
            raise CommandError(
                f"{output} was built with {flags} --error-rate {index.error_rate:g}: "
                "to change that, delete it first"
            )
        if layout.spelling and not is_recorded(key_type_of(index)):
            raise CommandError(f"{output} has no spelling: to give it one, delete it first")
        with_recorded_spelling(layout, key_type_of(index), output)
        index.relocate(dataset)
        index.refresh(progress=on_terminal())
    elif columns:
        index = ParquetIndex.build(
            dataset, columns, error_rate or 1e-6, progress=on_terminal(), spelling=layout.spelling
        )
    else:
        raise click.UsageError("A new index needs a --column.")
    index.save(output)
