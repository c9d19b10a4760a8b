"""Filters go to and from the running JVM."""

import numpy as np
import pytest

import bloomx
from bloomx.interop import from_spark, spark_xxhash64, to_spark

pytestmark = pytest.mark.unsanitized

LONGS, TEXTS = [-(2**63), -1, 2**40, *range(30)], ["", "é😀", *map("key {}".format, range(30))]
ABSENT = range(1000, 1200)


def java_class(spark, name):
    return getattr(spark.sparkContext._jvm, name)


def bytes_of(spark, theirs):
    stream = java_class(spark, "java.io.ByteArrayOutputStream")()
    theirs.writeTo(stream)
    return bytes(stream.toByteArray())


@pytest.mark.parametrize(("version", "seed"), [("V1", 0), ("V2", 7)])
def test_a_filter_from_the_jvm_equals_one_filled_here(spark, version, seed):
    sketch = java_class(spark, "org.apache.spark.util.sketch.BloomFilter")
    theirs = sketch.create(getattr(sketch.Version, version), 65, 320, seed)
    for key in LONGS + TEXTS:
        theirs.put(key)
    options = {"scheme": f"spark_{version.lower()}", "seed": seed}
    ours = bloomx.BloomFilter.from_size(320, 3, **options)
    ours.update(LONGS + TEXTS)
    assert from_spark(bytes_of(spark, theirs)) == ours


@pytest.mark.parametrize(("scheme", "seed"), [("spark_v1", 0), ("spark_v2", 2**32 - 5)])
def test_the_jvm_gives_our_answers_from_a_filter_built_on_the_executors(spark, scheme, seed):
    template = bloomx.BloomFilter(100, 0.1, scheme=scheme, seed=seed)
    template.update(TEXTS)
    ours = bloomx.spark.build(template, spark.range(-30, 30, numPartitions=1))
    sketch = java_class(spark, "org.apache.spark.util.sketch.BloomFilter")
    theirs = sketch.readFrom(to_spark(ours))
    assert all(theirs.mightContain(key) for key in [*TEXTS, *range(-30, 30)])
    assert [theirs.mightContain(key) for key in ABSENT] == ours.contains_many(ABSENT).tolist()


def test_a_runtime_filter_holds_the_hashes_of_its_keys(spark):
    from pyspark.sql import Column, functions

    def expression(column):
        return spark._jsparkSession.expression(column._jc)

    aggregate = java_class(
        spark, "org.apache.spark.sql.catalyst.expressions.aggregate.BloomFilterAggregate"
    )(expression(functions.xxhash64("key")), expression(functions.lit(5000).cast("long")))
    utilities = java_class(spark, "org.apache.spark.sql.classic.ExpressionUtils")
    column = Column(utilities.column(aggregate.toAggregateExpression()))
    frame = spark.range(5000, numPartitions=1).selectExpr("int(id) AS key")
    runtime = from_spark(frame.select(column).first()[0])

    keys = np.arange(5000, dtype=np.int32)
    assert runtime.contains_many(spark_xxhash64(keys)).all()
    assert runtime.contains_many(keys).mean() < 0.05
    assert runtime.contains_many(spark_xxhash64(keys.astype(np.int64))).mean() < 0.05
    assert frame.where(bloomx.spark.is_in(runtime, functions.xxhash64("key"))).count() == 5000
