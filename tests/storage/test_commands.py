"""The command line with URLs gives what it gives with files."""

import gzip
import io
from pathlib import Path

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx._files import transfers

from support.command import run


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def test_build_check_merge_and_info(store):
    store.write("a.txt.gz", gzip.compress(b"ant\nbee\n"))
    store.write("b.txt", "\ufeffcat\r\n".encode("utf-16-le"))
    Path("all.txt").write_text("ant\nbee\ncat\n")
    assert run("build", store / "a.txt.gz", "-o", store / "a.bloomx") == (0, b"", "")
    assert run("build", store / "b.txt", "-o", store / "b.bloomx") == (0, b"", "")
    assert run("merge", store / "*.bloomx", "-o", store / "a.bloomx") == (0, b"", "")
    run("build", "all.txt", "-o", "all.bloomx")
    assert store.read("a.bloomx") == Path("all.bloomx").read_bytes()
    assert run("info", store / "a.bloomx") == run("info", "all.bloomx")
    run("check", store / "b.bloomx", "all.txt", "-v", "-o", store / "rest.txt.gz")
    assert gzip.decompress(store.read("rest.txt.gz")) == b"ant\nbee\n"
    assert run("check", "-c", "all.bloomx", store / "*.txt*").lines == [
        f"{store / name}:{count}"
        for name, count in [("a.txt.gz", 2), ("b.txt", 1), ("rest.txt.gz", 2)]
    ]


def test_a_folder_of_parts_in_and_parquet_out(store):
    store.write("t/day=2/p.parquet", parquet(id=[2, 3]))
    store.write("t/day=1/p", parquet(id=[1, 2]))
    for hidden in ("t/_SUCCESS", "t/_temporary/0/p", "t/day=1/.p.crc", "t2/p"):
        store.write(hidden, b"junk")
    for folder in ("t", "t/"):
        done = run("dedup", "-q", "--column", "id", store / folder, "-o", store / "out.parquet")
        assert done == (0, b"", "")
        written = pq.read_table(io.BytesIO(store.read("out.parquet")))
        assert written.to_pydict() == {"id": [1, 2, 3], "day": ["1", "1", "2"]}
    assert "choose a --column" in run("dedup", store / "t").error
    assert (
        "among the inputs"
        in run("dedup", "--column", "id", store / "t", "-o", store / "t/day=1/p").error
    )


def test_only_the_key_column_is_fetched_and_text_in_few_requests(s3, monkeypatch):
    numbers = np.random.default_rng(0).integers(0, 2**62, (9, 50_000))
    data = parquet(**{f"c{i}": column for i, column in enumerate(numbers)})
    sizes, read = [], transfers.Download.readinto
    monkeypatch.setattr(
        transfers.Download, "readinto", lambda *args: sizes.append(read(*args)) or sizes[-1]
    )
    options = ["--capacity", "1M", "-o", "f"]
    assert run("build", s3.write("t.parquet", data), "--column", "c4", *options).code == 0
    assert bloomx.load("f").contains_many(numbers[4]).all()
    assert sum(sizes) < len(data) / 5
    sizes.clear()
    assert run("build", s3.write("t.txt", b"a long line\n" * 400_000), *options).code == 0
    assert [size for size in sizes if size] == [4_800_000]


def test_dedup_keeps_its_state_in_a_store_and_may_replace_its_input(store):
    state = ["dedup", "-q", "--capacity", "1k", "--state", store / "state"]
    assert run(*state, stdin=b"a\nb\na\n").lines == ["a", "b"]
    log = store.write("log", b"b\nc\nc\n")
    assert "--overwrite" in run(*state, log, "-o", log).error
    assert run(*state, log, "-o", log, "--overwrite").code == 0
    assert store.read("log") == b"c\n"
    assert run(*state, stdin=b"c\nd\n").lines == ["d"]


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet"])
def test_a_failed_command_leaves_the_old_output(store, name):
    good, bad = store.write("good.parquet", parquet(id=[1])), store.write("bad", b"id\nx\n")
    store.write(name, b"old")
    assert run("dedup", "--column", "id", "--type", "int", good, bad, "-o", store / name).error
    assert store.read(name) == b"old"


def test_guards_see_through_the_spelling_of_a_url(store):
    keys = store.write("keys", b"a\n")
    other = keys.replace("s3://", "s3a://").replace("memory://", "memory:///")
    assert "is an input too" in run("build", keys, "-o", other).error
    assert "is the filter" in run("check", keys, "-o", other).error
    assert "the same file" in run("dedup", "--state", keys, "-o", other).error
    assert "ordinary file" in run("build", keys, "-o", store.url).error
    assert store.read("keys") == b"a\n"


def test_errors_are_one_line_that_names_the_url(store):
    absent = f"bloomx: {store / 'absent'}: No such file or directory\n"
    assert run("info", store / "absent").error == run("dedup", store / "absent").error == absent
    assert "nothing matches" in run("dedup", store / "*.txt").error
    assert f"{store / 'f'}: not a bloomx file" in run("info", store.write("f", b"x")).error
    assert "not known: s4" in run("dedup", "s4://bucket/f").error


def test_a_store_that_is_down_is_no_store_without_a_state(s3, dead_endpoint, monkeypatch):
    settings = {"endpoint_url": dead_endpoint}
    with monkeypatch.context() as patch:
        patch.setitem(fsspec.config.conf, "s3", settings)  # as FSSPEC_S3_ENDPOINT_URL would
        done = run("dedup", "--state", s3 / "state", stdin=b"a\n")
    assert done.out == b""
    assert s3 / "state" in done.error and "connect" in done.error


def test_near_dups_and_spell(store):
    text = b"the quick brown fox jumps over the lazy dog again and again\n"
    for name in ("docs/a", "docs/deep/b", "docs/.hidden"):
        store.write(name, text)
    assert run("near-dups", "-q", "--print", "drop", store / "docs").lines == [
        store / "docs/deep/b"
    ]
    words = store.write("words", b"\n".join(text.split()[1:-5]))
    assert run("spell", "--dictionary", words, "--save", store / "saved").code == 0
    flagged = run("spell", "--dictionary", store / "saved", store / "docs/a")
    assert [line.split()[-1] for line in flagged.lines] == ["lazy", "dog", "again", "and", "again"]


def test_file_urls(tmp_path):
    (tmp_path / "t").mkdir()
    (tmp_path / "t/a.csv").write_text("id\n1\n1\n")
    here = f"file://{tmp_path}"
    assert run("dedup", "-q", "--column", "id", f"{here}/t", "-o", f"{here}/out").code == 0
    assert Path("out").read_text() == "id\n1\n"
    assert "is an input too" in run("build", "out", "-o", f"{here}/out").error


@pytest.mark.parametrize(
    ("pattern", "rows"), [("**", "ba"), ("**/*", "ba"), ("*", "ba"), ("*.csv", "a"), (".*", "h")]
)
def test_a_pattern_gives_each_file_once_and_no_hidden_one(store, pattern, rows):
    for name, row in {"top.csv": "a", "2024/01/x.csv": "b", ".top.csv": "h"}.items():
        store.write(f"q/{name}", f"u\n{row}\n".encode())
    bloomx.BloomFilter(10).save("f")
    assert run("check", "-v", "f", store / f"q/{pattern}", "--column", "u").lines == ["u", *rows]
