"""From a stream of keys to the levels of a ribbon."""

import contextlib
import os
from collections.abc import Callable, Iterator
from fractions import Fraction

from bloomx._arguments import check_one_hash_rate
from bloomx._engine.evaluator import Evaluator
from bloomx._engine.probes import Probes
from bloomx._filters.ribbon.kernel import NameKernel, RibbonKernel
from bloomx._filters.ribbon.levels import Level, rate_for_names
from bloomx._filters.sections import section_bytes
from bloomx._filters.spilling.scratch import RowLog
from bloomx._filters.spilling.sorter import HashSorter
from bloomx._keys.columns import Column
from bloomx._memory import allocate
from bloomx._progress import progress_bar
from bloomx._types import Counts, FilePath, Keys, Section


class Build(contextlib.ExitStack):
    """The levels so far, and the temporary files, which go when it is left."""

    def __init__(self, seed: int, threads: int, temp_dir: FilePath | None, progress: bool) -> None:
        super().__init__()
        self.seed, self.threads = seed, threads
        self.levels: list[Level] = []
        self.sections: list[Section] = []
        self.naming = Evaluator(NameKernel(Probes(seed)))
        self._progress = progress
        self._folder = None if temp_dir is None else os.path.abspath(os.fsdecode(temp_dir))
        if self._folder is not None:  # fail now, and not after the first few million keys
            import tempfile  # slow to import

            try:
                tempfile.TemporaryFile(dir=self._folder).close()
            except OSError as error:
                raise OSError(error.errno, error.strerror, self._folder) from None

    def new_sorter(self) -> HashSorter:
        return self.enter_context(contextlib.closing(HashSorter(self.threads, self._folder)))

    def new_log(self, width: int) -> RowLog:
        return self.enter_context(contextlib.closing(RowLog(width, self._folder)))

    def first_stage(
        self,
        keys: Keys,
        error_rate: float,
        slack: int = 1,
        note: Callable[[Column, Counts], None] | None = None,
    ) -> tuple[int, RibbonKernel]:
        """The number of distinct keys, and their stage at ``slack`` times the rate.

        ``note`` gets to see each run of keys with their names.
        """
        names = self.new_sorter()
        names.gather(keys, self.naming, note)
        count = names.finish()
        check_one_hash_rate("RibbonFilter", count, error_rate)
        return count, self.solve(0, names, count, slack * rate_for_names(error_rate, count))

    def solve(self, stage: int, names: HashSorter, count: int, rate: Fraction) -> RibbonKernel:
        """Add a stage of these names, which it uses up, and return that stage's kernel."""
        first = len(self.levels)
        with progress_bar(self._progress, "solving", count, " keys") as advance:
            while count:
                level = Level.sized(stage, count, rate)
                sections = [allocate(section_bytes(bits)) for bits in level.section_bits]
                bumped = self.new_sorter()
                for taken, rest in self._solve_level(level, sections, names):
                    bumped.add(rest)
                    advance(taken - len(rest))
                names.close()
                self.levels.append(level)
                self.sections += sections
                names, count = bumped, bumped.finish()
                # The next level makes up for whatever chance did to this one's rate.
                passing, bumped_share = level.outcomes(sections[0])
                rate = (rate - passing) / (bumped_share or 1)
        names.close()
        return RibbonKernel(Probes(self.seed), self.levels[first:], self.sections[2 * first :])

    def _solve_level(
        self, level: Level, sections: list[Section], names: HashSorter
    ) -> Iterator[tuple[int, Counts]]:
        """How many names each range of shards had, with the bumped ones."""
        kernel = RibbonKernel(Probes(self.seed), [level], sections)
        ranges = min(names.range_count, level.shards)
        bounds = [level.first_name(n * level.shards // ranges) for n in range(ranges + 1)]
        results = names.map_ranges(lambda entries: (len(entries), kernel.solve(entries)), bounds)
        return self.enter_context(contextlib.closing(results))
