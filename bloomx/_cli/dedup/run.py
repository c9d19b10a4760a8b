"""One run of ``dedup``: from its state and its inputs to its output, and back to the state."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from bloomx._cli.dedup import Deduplicator, Options
from bloomx._cli.dedup.checkpoints import Checkpoints
from bloomx._cli.dedup.in_place import marks_of, require_uncleaned
from bloomx._cli.dedup.keys import ByKey
from bloomx._cli.dedup.state_notes import continued, marks_in, to_notes, with_marks
from bloomx._cli.files import load, require_savable
from bloomx._cli.hints import BadRows
from bloomx._cli.messages import report
from bloomx._files.place import Place
from bloomx._files.state import State, locked_state
from bloomx._files.stored import Stored
from bloomx._files.structure import key_type_of, set_notes
from bloomx._keys.key_type import is_recorded, notes_of
from bloomx._tables import Inputs, Layout, Output
from bloomx._tables.outputs import holds_anything


@contextlib.contextmanager
def opened_state(place: Place | None, output: Place) -> Iterator[State | None]:
    if place is None:
        yield None
        return
    if place.identity() == output.identity():
        raise ValueError("--state and --output name the same file")
    require_savable(place)
    with locked_state(
        place, lambda: report(f"waiting for another run to finish with {place}")
    ) as state:
        yield state


def require_empty(output: Place) -> None:
    if holds_anything(output):
        raise ValueError(
            f"{output} is not empty, and rows that a state has seen cannot be made again: give "
            "another --output, or pass --overwrite to replace it"
        )


class Run:
    def __init__(
        self, state: State | None, options: Options, layout: Layout, renamed: bool
    ) -> None:
        seen = load(options.state, Stored) if options.state and state and state.exists else None
        held, way = None if seen is None else key_type_of(seen), _way(seen, options)
        if held is not None and notes_of(held) and not renamed:
            layout = continued(layout, notes_of(held), str(options.state), way is not ByKey)
        is_older = held is not None and not is_recorded(held)
        self._state, self._notes = state, to_notes(layout, with_spelling=is_older) if state else ""
        self._marks = [] if held is None else marks_in(notes_of(held), str(options.state))
        self.deduplicator = way(seen, options, layout)
        self.layout = self.deduplicator.layout
        self.bad_rows, self.rows, self.kept = BadRows(layout.bad_rows), 0, 0
        self._is_unsaved = renamed or self.deduplicator.notes_repeats or seen is None

    def copy_new_rows(self, inputs: Inputs, output: Output, dropped: Output | None) -> None:
        require_uncleaned(output, self._marks)
        if not output.delivery or all(part.entry.is_file for part in inputs.parts):
            self._copy(inputs, output, dropped, contextlib.nullcontext)
            return
        with Checkpoints(output.delivery, self.save) as checkpoints:  # the input may never end
            inputs.on_idle = checkpoints.idle
            self._copy(inputs, output, dropped, checkpoints.turn)
            checkpoints.finish()

    def _copy(
        self,
        inputs: Inputs,
        output: Output,
        dropped: Output | None,
        turn: Callable[[], contextlib.AbstractContextManager[None]],
    ) -> None:
        for block in inputs.blocks(None if output.is_terminal else "deduplicating"):
            with turn():
                written, is_kept, reasons = self.deduplicator.select(block, inputs.share_done)
                is_kept = self.bad_rows.decide(block, is_kept)
                if dropped:
                    dropped.write(block.with_columns(~is_kept, reasons), ~is_kept)
                output.write(written, is_kept)
                kept = int(np.count_nonzero(is_kept))
                self.rows, self.kept = self.rows + len(block), self.kept + kept
                self._is_unsaved |= kept > 0 or self.deduplicator.notes_repeats

    def finish(self, output: Output) -> None:
        """Call it when the output is complete."""
        if self._state and output.replaced:
            self._marks += marks_of(output)
            self._is_unsaved = True
        self.save()

    def save(self) -> None:
        """Call it only when every row so far has been delivered."""
        if self._state and self._is_unsaved:
            set_notes(seen := self.deduplicator.state(), with_marks(self._notes, self._marks))
            self._state.save(seen)
            self._is_unsaved = False


def _way(
    seen: Stored | None, options: Options
) -> Callable[[Stored | None, Options, Layout], Deduplicator]:
    """The one that the flags say, or else the state's."""
    is_near, is_paragraphs = options.near is not None, options.paragraphs
    if (named := (options.ttl is not None) + is_near + is_paragraphs) > 1:
        raise ValueError("give only one of --ttl, --near and --paragraphs")
    if seen is not None and not named:
        is_near = hasattr(seen, "threshold") and bool(key_type_of(seen).shingles)
        is_paragraphs = not is_near and bool(key_type_of(seen).shingles)
    if options.error_rate == 0 and (named or is_near or is_paragraphs):
        raise ValueError("--error-rate 0 cannot be kept with --ttl, --near or --paragraphs")
    if options.min_overlap is not None and not is_paragraphs:
        raise ValueError("--min-overlap needs --paragraphs")
    if not (is_near or is_paragraphs):
        if options.shingle:
            raise ValueError("--shingle needs --near or --paragraphs")
        return ByKey
    if options.no_refresh or options.dedup_missing:
        raise ValueError("--no-refresh and --dedup-missing are for keys, not for texts")
    # These load the similarity package, which plain keys should not wait for.
    from bloomx._cli.dedup.near import ByText
    from bloomx._cli.dedup.paragraphs import ByParagraph

    return ByText if is_near else ByParagraph
