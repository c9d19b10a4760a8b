"""A ribbon that is exact on two streams, in up to three stages.

Stage 0 is a plain filter, at twice the error rate. Only the excluded keys that pass it, the
survivors, are kept. If they outnumber the members, stage 1 thins them out further. The last stage
has one bit for each member and survivor, which tells them apart and stops half of all other keys.

Names may collide by chance or by design, so the later stages derive theirs from two hashes. If a
member and a survivor still share one, another number for the last stage gives them new names.
"""

import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from bloomx._engine.evaluator import Evaluator
from bloomx._engine.probes import Probes
from bloomx._errors import SharedKeyError, at_index
from bloomx._filters.ribbon.building import Build
from bloomx._filters.ribbon.kernel import NameKernel, RibbonKernel, SecondHashKernel, stage_names
from bloomx._filters.spilling.scratch import RowLog
from bloomx._filters.spilling.sorter import HashSorter
from bloomx._keys.columns import Column
from bloomx._keys.key_type import advice, in_words, partly_excludes
from bloomx._keys.spelled import spelled
from bloomx._keys.spelling import Spelling
from bloomx._keys.streams import read_in_windows
from bloomx._types import Counts, Keys

_THINNING_STAGE, _FIRST_EXACT_STAGE = 1, 2
_POSITION = 2  # in a survivor's row, after its name and its second hash


def build_exact(
    build: Build, keys: Keys, exclude: Keys, error_rate: float, spelling: Spelling
) -> int:
    """Returns the number of distinct keys."""
    second, members = Evaluator(SecondHashKernel(Probes(build.seed))), build.new_log(2)

    def note(column: Column, names: Counts) -> None:
        members.append(names, second.values(column, build.threads))

    count, first_stage = build.first_stage(spelled(keys, spelling), error_rate, slack=2, note=note)
    survivors = _survivors(build, exclude, spelling, first_stage, second)
    if count:
        _tell_apart(build, members, _thinned(build, members, count, survivors))
    return count


def _survivors(
    build: Build, exclude: Keys, spelling: Spelling, first_stage: RibbonKernel, second: Evaluator
) -> RowLog:
    naming, survivors = Evaluator(NameKernel(Probes(build.seed))), build.new_log(3)

    def take(column: Column, position: int) -> int:
        names = naming.values(column, build.threads)
        if len(rows := np.flatnonzero(first_stage.passes(names))):
            hashes = second.values(column, build.threads)
            survivors.append(names[rows], hashes[rows], (rows + position).astype(np.uint64))
        return column.length

    try:
        read_in_windows(spelled(exclude, spelling), take)
    except Exception as error:
        error.add_note("while exclude= was being read")
        raise
    if partly_excludes(ours := build.naming.key_type, theirs := naming.key_type):
        raise TypeError(
            f"the keys to exclude are {in_words(theirs)}, but the others are {in_words(ours)}, "
            f"so they would not all be excluded; {advice(ours, theirs)}"
        )
    return survivors


def _thinned(build: Build, members: RowLog, member_count: int, survivors: RowLog) -> RowLog:
    """A further bit for each member halves the survivors, which each cost a bit."""
    names = _gathered(build, _names(survivors, _THINNING_STAGE))
    survivor_count = names.finish()
    names.close()
    width = min(range(64), key=lambda bits: bits * member_count + (survivor_count >> bits))
    if not width:
        return survivors
    names = _gathered(build, _names(members, _THINNING_STAGE))
    stage = build.solve(_THINNING_STAGE, names, names.finish(), Fraction(1, 2**width))
    fewer = build.new_log(3)
    for rows in survivors:
        fewer.append(*rows[stage.passes(stage_names(rows, _THINNING_STAGE))].T)
    survivors.close()
    return fewer


def _tell_apart(build: Build, members: RowLog, survivors: RowLog) -> None:
    for stage in itertools.count(_FIRST_EXACT_STAGE):
        refused = (names | np.uint64(1) for names in _names(survivors, stage))
        entries = _gathered(build, itertools.chain(_names(members, stage), refused))
        count = entries.finish()
        if not (shared := [name for names in entries.map_all(_first_shared) for name in names]):
            build.solve(stage, entries, count, Fraction(1, 2))
            return
        entries.close()
        _refuse_same_key(members, survivors, stage, shared[0])


def _first_shared(entries: Counts) -> list[int]:
    """The first name, if any, that both must and must not match."""
    names: list[int] = entries[:-1][entries[:-1] ^ entries[1:] == 1][:1].tolist()
    return names


def _refuse_same_key(members: RowLog, survivors: RowLog, stage: int, name: int) -> None:
    def rows_named(log: RowLog) -> Iterator[list[int]]:
        for rows in log:
            found = rows[stage_names(rows, stage) == name]
            # Repeats of one key count once. The first hash and the name decide the second.
            yield from found[np.unique(found[:, 0], return_index=True)[1]].tolist()

    ours = {first for first, _ in rows_named(members)}
    for row in rows_named(survivors):
        if row[0] in ours:
            message = f"the key at index {row[_POSITION]:,} of exclude is also among the keys"
            raise at_index(SharedKeyError(message), row[_POSITION])


def _names(log: RowLog, stage: int) -> Iterator[Counts]:
    return (stage_names(rows, stage) for rows in log)


def _gathered(build: Build, batches: Iterable[Counts]) -> HashSorter:
    names = build.new_sorter()
    for batch in batches:
        names.add(batch)
    return names
