import warnings

import pandas as pd
import pytest

import bloomx
from bloomx.spark import _building, build

from support.kinds import kinds

pytestmark = pytest.mark.unsanitized


def repeating(spark, partitions):
    """Some of the keys come often enough to saturate a small counter."""
    frame = spark.range(1, 1000, numPartitions=partitions).selectExpr("id % (id div 3 + 2) AS key")
    return frame, [number % (number // 3 + 2) for number in range(1, 1000)]


def local_bytes(template, keys):
    local = template.copy()
    local.update(keys)
    return local.to_bytes()


@kinds("merges")
def test_each_kind_gets_the_bytes_of_a_local_build(spark, kind):
    frame, keys = repeating(spark, 2)
    template = kind.holding([1, 1, "held"], capacity=2000, seed=5)
    before = template.to_bytes()
    local = bloomx.from_bytes(local_bytes(template, keys))
    assert kind.state(build(template, frame)) == kind.state(local)
    assert template.to_bytes() == before


def test_a_deep_tree_whose_tasks_fail_once_counts_each_key_once(spark, tmp_path):
    from pyspark import TaskContext

    class Flaky(bloomx.CountingBloomFilter):
        """The first attempt of some tasks fails after it has done part of its work."""

        def update(self, keys, *, threads=None):
            super().update(keys, threads=threads)
            self.fail_once("fill")

        def merge(self, *others):
            super().merge(*others)
            self.fail_once("merge")

        def fail_once(self, step):
            task = TaskContext.get()
            if task and task.partitionId() == 1 and task.attemptNumber() == 0:
                (self.folder / step).touch()
                raise RuntimeError("this attempt fails on purpose")

    frame, keys = repeating(spark, 5)
    template = Flaky(2000, counter_bits=16)
    template.folder = tmp_path
    built = build(template, frame)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fill", "merge"]
    assert (type(built), built.folder) == (Flaky, tmp_path)
    assert built.to_bytes() == local_bytes(bloomx.CountingBloomFilter(2000, counter_bits=16), keys)


def test_empty_frames_and_partitions_add_nothing(spark):
    template = bloomx.CountingBloomFilter.from_keys(range(100, 110))
    ids = spark.range(10, numPartitions=2)
    for frame, keys in [(ids.limit(0), []), (ids.where("id > 10"), []), (ids.where("id < 1"), [0])]:
        built = build(template, frame)
        assert built is not template and built.to_bytes() == local_bytes(template, keys)


def test_a_filter_may_be_larger_than_a_jobs_results(spark, monkeypatch):
    monkeypatch.setattr(_building, "_PIECES_IN_A_RESULT", 2)
    template = bloomx.BloomFilter.from_size(8 * 6 * 2**20, 3)
    assert spark.conf.get("spark.driver.maxResultSize") == "4m"
    frame, keys = repeating(spark, 2)
    assert build(template, frame).to_bytes() == local_bytes(template, keys)


def test_an_overfull_result_warns_once_at_the_callers_line(spark):
    with warnings.catch_warnings(record=True, action="always") as caught:
        build(bloomx.BloomFilter(100), spark.range(1000, numPartitions=2))
    ours = [(w.category, w.filename) for w in caught if "bloomx" in w.category.__module__]
    assert ours == [(bloomx.CapacityWarning, __file__)]


def test_a_task_that_keeps_failing_fails_the_build_with_its_cause(spark):
    from py4j.protocol import Py4JJavaError

    with pytest.raises(Py4JJavaError, match="FilterFullError"):
        build(bloomx.QuotientFilter(10), spark.range(1000, numPartitions=1))


def test_bad_arguments_are_refused(spark):
    ids, template = spark.range(3), bloomx.BloomFilter(10)
    with pytest.raises(TypeError, match="filter that merges"):
        build(bloomx.CuckooFilter(10), ids)
    with pytest.raises(ValueError, match="conservative"):
        build(bloomx.CountMinSketch(0.1, 0.1, conservative=True), ids)
    with pytest.raises(TypeError, match="not pyspark's Column"):
        build(template, ids["id"])
    with pytest.raises(TypeError, match="not pandas's DataFrame"):
        build(template, pd.DataFrame({"id": [1]}))
    with pytest.raises(ValueError, match="no columns"):
        build(template, ids.select())


def test_a_spelling_reaches_the_executors(spark):
    frame = spark.createDataFrame([(1, " Ann"), (2, "Bo")], "id long, name string")
    f = build(bloomx.BloomFilter(100, spelling=("trim", "lowercase")), frame)
    assert str(f.recorded_key_type) == "(integer, text), trimmed, in lower case"
    asked = frame.selectExpr("id", "upper(name) as name")
    assert (1, "ANN ") in f and asked.where(bloomx.spark.is_in(f, "id", "name")).count() == 2
