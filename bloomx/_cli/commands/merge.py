"""``bloomx merge``"""

import click

from bloomx._cli.kinds import load_filter
from bloomx._cli.messages import CommandError, progress, warn
from bloomx._cli.outputs.destination import require_writable
from bloomx._cli.paths import expanded
from bloomx._errors import IncompatibleFiltersError
from bloomx._files.stored import key_type_of
from bloomx._filters.mixins import SupportsMerge
from bloomx._keys.key_type import excludes, in_words


@click.command("merge")
@click.argument("paths", nargs=-1, required=True, metavar="FILTER...")
@click.option(
    "-o", "--output", required=True, metavar="FILTER", help="The file to write; it may be an input."
)
def command(paths: tuple[str, ...], output: str) -> None:
    """Combine filters into one that holds all their keys.

    They must have been built with the same kind, capacity, error rate, seed and spelling.
    """
    require_writable(output)
    paths = tuple(expanded(paths))
    merged = load_filter(paths[0])
    if not isinstance(merged, SupportsMerge):
        raise CommandError(
            f"{paths[0]} is of the kind {type(merged).__name__}, which cannot be merged: "
            "build one filter from all the inputs"
        )
    with progress("merging", len(paths) - 1, " filters") as advance:
        for path in paths[1:]:
            _merge_file(merged, paths[0], path)
            advance(1)
    merged.save(output)


def _merge_file(merged: SupportsMerge, first_path: str, path: str) -> None:
    with load_filter(path, "r") as other:
        ours, theirs = key_type_of(merged), key_type_of(other)
        try:
            merged.merge(other)  # type: ignore[arg-type]  # it checks the kind itself
        except IncompatibleFiltersError as error:
            if ours.spelling != theirs.spelling:
                raise CommandError(
                    f"cannot merge {first_path} and {path}: {error}; build them with the same "
                    "--trim, --lowercase and --normalize"
                ) from error
            raise CommandError(
                f"cannot merge {first_path} and {path}: {error}; build them with the same "
                "--capacity (that of all their keys together), --error-rate, --kind and --seed"
            ) from error
    if excludes(ours, theirs):
        warn(
            f"{path} holds {in_words(theirs)}, but the filters before it hold "
            f"{in_words(ours)}; keys of different types never match one another"
        )
