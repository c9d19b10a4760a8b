import os
import sys

import pytest

import bloomx
from bloomx.spark import build, is_in

from support.kinds import KINDS

pytestmark = pytest.mark.unsanitized


def answers(frame, *columns):
    """A list for each column, from one job."""
    return [list(column) for column in zip(*frame.select(*columns).collect(), strict=True)]


def test_each_kind_answers_as_it_does_locally(spark):
    filters = [kind.holding(range(0, 1000, 2), error_rate=0.1) for kind in KINDS]
    found = answers(spark.range(1000, numPartitions=1), *(is_in(f, "id") for f in filters))
    assert found == [f.contains_many(range(1000)).tolist() for f in filters]


def test_it_is_an_expression_like_any_other(spark):
    pairs = bloomx.BloomFilter.from_keys([(1, 1), (2, 3), (None, None)], 1e-9)
    frame = spark.sql("VALUES (1, 1), (2, 2), (3, 5), (NULL, NULL) AS t(`a.b`, c)")
    twice, shifted = is_in(pairs, "`a.b`", "`a.b`"), is_in(pairs, "`a.b`", frame["c"] + 1)
    assert frame.select(twice).columns == ["is_in"]
    assert [tuple(row) for row in frame.where(~(twice | shifted)).collect()] == [(3, 5)]


def test_the_answers_are_those_at_the_time_of_the_call(spark, tmp_path):
    now = [0]
    expiring = bloomx.ExpiringBloomFilter(100, ttl=10, clock=lambda: now[0])
    filters = [bloomx.BloomFilter(100), expiring]
    if sys.platform == "linux":
        filters.append(bloomx.open_shared(tmp_path / "shared.bloomx", bloomx.BloomFilter(100)))
    columns = []
    for f in filters:
        f.add(0)
        columns.append(is_in(f, "id"))
        f.add(1)
        f.close()
    (tmp_path / "shared.bloomx").unlink(missing_ok=True)
    assert answers(spark.range(2, numPartitions=1), *columns) == [[True, False]] * len(filters)


def test_an_executors_clock_expires_no_key(spark):
    driver = os.getpid()
    f = bloomx.ExpiringBloomFilter(100, ttl=10, clock=lambda: 1000 * (os.getpid() != driver))
    f.add(0)
    assert answers(spark.range(2, numPartitions=1), is_in(f, "id")) == [[True, False]]


def test_the_filter_travels_once_to_each_worker_and_not_with_each_task(spark, tmp_path):
    from pyspark import TaskContext

    log = tmp_path / "log"

    class Logging(bloomx.BloomFilter):
        def __setstate__(self, state):
            super().__setstate__(state)
            with open(log, "a") as file:
                print(os.getpid(), file=file)

        def contains_many(self, keys, *, threads=None):
            (tmp_path / f"task-{TaskContext.get().partitionId()}").touch()
            return super().contains_many(keys, threads=threads)

    ids = spark.range(800, numPartitions=8)
    assert len(ids.where(is_in(Logging.from_keys(range(800)), "id")).collect()) == 800
    loads = log.read_text().split()
    assert len(loads) == len(set(loads)) < len(list(tmp_path.glob("task-*"))) == 8


def test_bad_arguments_are_refused(spark):
    f = bloomx.BloomFilter(10)
    with pytest.raises(TypeError, match="filter first, not str"):
        is_in("id", f)
    with pytest.raises(TypeError, match="at least one column"):
        is_in(f)
    with pytest.raises(TypeError, match="each an argument, not list"):
        is_in(f, ["a", "b"])
    f.close()
    with pytest.raises(bloomx.FilterAccessError, match="closed"):
        is_in(f, "id")


def test_a_session_without_a_context_as_under_spark_connect_is_refused(spark, monkeypatch):
    f, ids = bloomx.BloomFilter(10), spark.range(3)
    monkeypatch.delattr(type(spark), "sparkContext")
    with pytest.raises(TypeError, match="Spark Connect"):
        is_in(f, "id")
    with pytest.raises(TypeError, match="Spark Connect"):
        build(f, ids)
