"""After each step of a random history, the answers are the library's."""

import itertools
import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx.interop import ParquetIndex

from support.command import run
from support.delta_lake import Delta
from support.effort import EFFORT
from support.iceberg_lake import Iceberg
from support.lake import contents, rows_of
from support.lakes import EVOLVING, for_each

KEYS = range(12)


class History:
    """A table whose first column is the key. The second tells all rows apart."""

    def __init__(self, make, seed):
        self.random, self.serial = random.Random(seed), itertools.count()
        self.key, self.extras, self.versions = "k", ["shop", "n"], []
        self.lake = make("t", self.rows(), self.random.choice([[], ["shop"]]))
        self.steps = [self.append] * 3 + [self.hide] * 2
        self.steps += [
            self.delete,
            self.overwrite,
            self.lake.compact,
            self.restore,
            self.add_column,
        ]
        self.steps.append(self.repartition if make is Iceberg else self.lake.checkpoint)
        if make is not Delta:
            self.steps += [self.rename_key, self.renew_column]

    def rows(self):
        count = self.random.randint(3, 8)
        rows = {self.key: self.random.choices(KEYS, k=count)}
        rows["serial"] = list(itertools.islice(self.serial, count))
        for name in self.extras:
            rows[name] = pa.array(self.random.choices([0, 1, None], k=count), pa.int64())
        return rows

    def append(self):
        self.lake.append(self.rows())

    def overwrite(self):
        self.lake.overwrite(self.rows())

    def delete(self):
        self.lake.delete(self.key, self.some_live_keys())

    def hide(self):
        self.lake.hide(self.key, self.some_live_keys())

    def restore(self):
        self.lake.restore(self.random.choice(self.versions))

    def repartition(self):
        self.lake.partition_by(*([] if self.lake.table.spec().fields else ["shop"]))

    def add_column(self):
        self.extras.append(f"c{next(self.serial)}")
        self.lake.add_column(self.extras[-1], pa.int64())

    def renew_column(self):
        self.lake.drop(self.extras[-1])
        self.lake.add_column(self.extras[-1], pa.int64())

    def rename_key(self):
        old, self.key = self.key, f"k{next(self.serial)}"
        self.lake.rename(old, self.key)

    def some_live_keys(self):
        return self.random.choices(sorted(self.lake.scan()[self.key].to_pylist()) or KEYS, k=2)

    def __iter__(self):
        for step in self.random.sample(self.steps, len(self.steps)):
            self.versions.append(self.lake.version())
            step()
            yield step.__name__


@for_each({"delta": Delta} | EVOLVING)
@pytest.mark.parametrize("seed", range(EFFORT))
@pytest.mark.filterwarnings("ignore:Delete operation did not match")
def test_the_index_and_the_commands_agree_with_the_library(make, seed, request):
    history = History(make, request.node.name)
    lake, chance = history.lake, history.random
    index = ParquetIndex.build("t", "k")
    for step in history:
        if chance.random() < 0.4:
            index.refresh()
            assert len(index) == len(lake.files()), step
        if chance.random() < 0.2:
            index.save("i")
            index = bloomx.load("i")
        key, wanted = history.key, chance.sample(KEYS, 4)
        expected = contents(lake.matching(key, wanted))
        assert contents(index.read(wanted)) == expected, step

        bloomx.BloomFilter.from_keys(wanted, 1e-9).save("f")
        checked = run("check", "f", "t", "--column", key, "-o", "found.parquet")
        assert checked.code == (0 if expected[1] else 1), (step, checked)
        assert contents(pq.read_table("found.parquet")) == expected, step

        assert run("dedup", "t", "--column", key, "-o", "kept.parquet").code == 0, step
        kept, live = rows_of(pq.read_table("kept.parquet")), rows_of(lake.scan())
        assert set(kept) <= set(live), step
        assert Counter(row[0] for row in kept) == Counter({row[0] for row in live}), step
