"""The sweep's tables for Polars, DuckDB, Dask, Spark and the command line."""

import contextlib
import os
import shutil
import subprocess
import sys
from functools import partial

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from sweep_inputs import asked, texts, urls, words
from sweep_steps import NEXT_RACE, ONE, filled, step

import bloomx
from bloomx import BloomFilter


@contextlib.contextmanager
def spark_session(folder):
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = dict.fromkeys(["spark.driver.host", "spark.driver.bindAddress"], "127.0.0.1")
    settings |= {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    settings["spark.sql.warehouse.dir"] = str(folder / "warehouse")
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
        yield session


def engines(n, folder):
    """Each against the batch call together with the engine's own hash of the column."""
    import dask
    import dask.dataframe as dd
    import duckdb

    data, path = pa.table({"id": asked(n), "url": urls(n)}), folder / "data.parquet"
    pq.write_table(data, path, row_group_size=500_000)
    frame, connection = pl.from_arrow(data).lazy(), duckdb.connect(config=ONE)
    connection.from_arrow(data).create("rows")
    with contextlib.ExitStack() as stack:
        stack.enter_context(dask.config.set(scheduler="sync"))
        spark = shutil.which("java") and stack.enter_context(spark_session(folder))
        for column in data.column_names:
            f, parts = filled(BloomFilter, data[column]), dd.read_parquet(path)[column]
            bloomx.duckdb.register(connection, f"has_{column}", f)
            empty, shards = BloomFilter(n), partial(bloomx.dask.ShardedFilter.build, parts)
            sharded = shards(folder / column, n, num_shards=4)
            runs = {
                "Polars": (lambda e: frame.select(e.sum()).collect(), pl.col(column).hash() > 0),
                "DuckDB": (
                    lambda e: connection.sql(f"SELECT count_if({e}) FROM rows").fetchall(),
                    f"hash({column}) > 0",
                ),
                "Dask": (lambda e: dask.compute(e), parts.map_partitions(len)),
            }
            paths = [
                ("Polars", "is_in", bloomx.polars.is_in(f, column, **ONE)),
                ("DuckDB", "function", f"has_{column}({column})"),
                ("Dask", "contains_many", bloomx.dask.contains_many(f, parts).sum()),
                ("Dask", "build", bloomx.dask.build(empty, parts)),
                ("Dask", "sharded contains_many", sharded.contains_many(parts).sum()),
            ]
            if spark:
                rows = spark.read.parquet(str(path)).select(column)
                few = rows.limit(10).filter(bloomx.spark.is_in(f, column))
                bloomx.spark.build(empty, few)  # starts the workers
                runs["Spark"] = (lambda e, rows=rows: rows.filter(e).count(), f"hash({column}) > 0")
                paths.append(("Spark", "is_in", bloomx.spark.is_in(f, column)))
                yield (
                    f"Spark build, {column}",
                    f"Spark, {column}",
                    step(bloomx.spark.build, empty, rows),
                )
            batch = partial(f.contains_many, data[column], **ONE)
            for engine, (run, own) in runs.items():
                yield (
                    f"{engine}, {column}",
                    None,
                    step(lambda *a: (a[0](), a[1](a[2])), batch, run, own),
                )
            for engine, call, query in paths:
                yield (
                    f"{engine} {call}, {column}",
                    f"{engine}, {column}",
                    step(runs[engine][0], query),
                )
            rebuilt = step(shards, folder / f"new-{column}", n, num_shards=4)
            yield f"Dask sharded build, {column}", f"Dask, {column}", rebuilt
            yield NEXT_RACE


def commands(n, folder):
    """Whole processes, each against `check` on lines, and that against starting and the batch."""

    def run(line):
        command = [sys.executable, "-P", "-m", "bloomx", *line.split()]
        done = subprocess.run(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        # 1 without a message means that nothing matched.
        assert done.returncode == 0 or (done.returncode, done.stderr) == (1, b""), done.stderr

    frame = pl.from_arrow(pa.table({"id": asked(n), "url": urls(n)}))
    frame.select("url").write_csv(folder / "lines", include_header=False)
    frame.write_csv(folder / "t.csv"), frame.write_ndjson(folder / "t.jsonl")
    frame.write_parquet(folder / "t.parquet")
    pl.DataFrame({"text": texts(max(n // 100, 10))}).write_ndjson(folder / "texts.jsonl")
    (folder / "words").write_text("\n".join(words(max(n // 10, 10))))
    (f := filled(BloomFilter, urls(n))).save(folder / "f")
    run("index t.parquet --column url -o index")
    yield "start", None, step(lambda: (run("--version"), f.contains_many(urls(n), **ONE)))
    yield "check f lines", "start", step(run, "check f lines")
    sources = ["t.csv --column url", "t.jsonl --field url", "t.parquet --column url"]
    lines = [f"{verb} {source}" for verb in ("check -c f", "build -o new") for source in sources]
    lines += [f"dedup -q {source} -o out{source.split()[0]}" for source in ("lines", *sources)]
    lines += ["build lines -o new", "build lines --kind ribbon -o new", "dedup -q --ttl 1d lines"]
    lines += ["build t.csv --column id --type int -o new", "merge f f -o new", "info f"]
    lines += ["size --capacity 1e9", "index t.parquet --column id -o ids", "locate index lines"]
    lines += ["spell -d words words", "near-dups -q texts.jsonl --field text"]
    lines += [
        f"dedup -q texts.jsonl --field text {mode}" for mode in ("--near 0.8", "--paragraphs")
    ]
    for line in lines:
        forget = partial((folder / "ids").unlink, missing_ok=True)  # or it would only refresh
        yield line, "check f lines", lambda line=line, forget=forget: forget() or partial(run, line)
