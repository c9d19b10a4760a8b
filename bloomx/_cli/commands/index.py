"""``bloomx index``"""

import click

from bloomx._cli import options
from bloomx._cli.files import load, require_savable
from bloomx._cli.messages import on_terminal, report
from bloomx._cli.read_options import layout_options
from bloomx._files.place import Place
from bloomx._files.stored import save_at
from bloomx._files.structure import key_type_of
from bloomx._keys.key_type import is_recorded
from bloomx._tables import Layout
from bloomx._tables.columns import loose_name
from bloomx._tables.folders import passed_over
from bloomx._tables.recorded import with_recorded_spelling
from bloomx.interop import ParquetIndex
from bloomx.interop._dataset.index import dataset_root, passed_over_by


@click.command("index")
@click.argument("dataset", nargs=-1, required=True, metavar="DATASET...")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME",
    help="The key's column. Repeat it to use several. An index that exists knows its own.",
)
@options.saved_output(metavar="INDEX", help="The file to make or refresh.")
@options.error_rate("The most that the chance may be for one key and file.  [default: 1e-6]", None)
@layout_options("trim", "lowercase", "normalize")
def command(
    dataset: tuple[str, ...],
    columns: tuple[str, ...],
    output: Place,
    error_rate: float | None,
    layout: Layout,
) -> None:
    """Note which keys are in which Parquet file, for locate.

    DATASET is a folder, a quoted glob, a URL or some files. If INDEX exists, only the files that
    are new or have changed are read.
    """
    require_savable(output)
    if output.find():
        index = load(output, ParquetIndex, "an index of Parquet files")
        earlier = index.columns
        index.relocate(dataset)  # which follows a table's rename of a column
        names = [list(map(loose_name, one)) for one in ((), earlier, index.columns)]
        is_other = list(map(loose_name, columns)) not in names
        if is_other or error_rate not in (None, index.error_rate):
            flags = " ".join(f"--column {name!r}" for name in index.columns)
            raise ValueError(
                f"{output} was built with {flags} --error-rate {index.error_rate:g}: "
                "to change that, delete it first"
            )
        if layout.spelling and not is_recorded(key_type_of(index)):
            raise ValueError(f"{output} has no spelling: to give it one, delete it first")
        with_recorded_spelling(layout, key_type_of(index), str(output))
        index.refresh(progress=on_terminal())
    elif columns:
        index = ParquetIndex.build(
            dataset, columns, error_rate or 1e-6, progress=on_terminal(), spelling=layout.spelling
        )
    else:
        raise click.UsageError("A new index needs a --column.")
    others = passed_over_by(index)
    save_at(index, output)
    if others:
        report(f"{dataset_root(index)}: {passed_over(others)}")
