"""``dedup --dropped``"""

import contextlib
from collections.abc import Iterator

from bloomx._files.place import Place
from bloomx._tables import Inputs, Output, open_output
from bloomx._tables.outputs import holds_anything, is_folder


def require_own_place(dropped: Place, output: Place, state: Place | None) -> None:
    for flag, other in ("--output", output), ("--state", state):
        if other is None:
            continue
        shorter = min(len(dropped.location), len(other.location))
        if dropped.identity() == other.identity() or (
            dropped.location[:shorter] == other.location[:shorter]
        ):
            raise ValueError(f"--dropped must lie apart from {flag}")


@contextlib.contextmanager
def opened_dropped(
    place: Place | None, inputs: Inputs, kept: Output, has_state: bool, overwrite: bool
) -> Iterator[Output | None]:
    """Enter it after ``kept``, so that it is complete before an input is replaced."""
    if place is None:
        yield None
        return
    if kept.replaces_in_turn and not is_folder(place):
        raise ValueError(
            "the inputs are replaced one by one, and a failure would lose the rows that wait for "
            f"{place}: give --dropped a folder, as in dropped/"
        )
    if (has_state or kept.replaced) and not overwrite and holds_anything(place):
        raise ValueError(
            f"{place} is not empty, and its rows may be nowhere else: give another --dropped, or "
            "pass --overwrite to replace it"
        )
    with open_output(place, inputs) as dropped:
        if dropped.replaced:
            raise ValueError(f"{place} is an input, which --dropped would replace")
        try:
            yield dropped
        except BaseException:
            if kept.delivery and not is_folder(place):  # a state may have saved what has gone by
                dropped.close()
            raise
