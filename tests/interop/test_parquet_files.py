"""Row groups, input forms, other writers' files, and damage."""

import io
import pickle
import random
import struct
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bloomx import FormatError
from bloomx.interop import ParquetFilters
from bloomx.interop._parquet.structs import FilterSpan, find_spans, parse_header

from support.effort import EFFORT
from support.libraries import duckdb, pl
from support.parquet import HEADER_END, arrow_file, blocks_hold, filter_extent

PUBLIC = Path(__file__).parents[3] / "shared" / "data" / "parquet-testing"
needs_public_files = pytest.mark.skipif(
    not PUBLIC.is_dir(), reason="the apache/parquet-testing files are not in ../shared"
)
SIZE_1024 = bytes.fromhex("158010")


def small_file():
    return arrow_file(pa.array(range(40)), fpp=0.01, row_group_size=20, store_schema=False)


def with_filter(replacement):
    """A file of text with another filter in place of its own, and no length in the footer."""
    file = arrow_file(pa.array([f"{i:x}" for i in range(1500)]), fpp=0.01)
    offset, length = filter_extent(file)
    data = bytearray(file.getvalue())
    data[offset : offset + length] = replacement.ljust(length, b"\0")
    field = bytes([0x15, 2 * length & 0x7F | 0x80, 2 * length >> 7])
    assert data.count(field, offset + length) == 1
    data[data.index(field, offset + length)] = 0x16  # a field of the wrong type is skipped
    return io.BytesIO(data)


@needs_public_files
@pytest.mark.parametrize("name", ["stats", "with_length"])
def test_the_public_files(name):
    filters = ParquetFilters(PUBLIC / f"data_index_bloom_encoding_{name}.parquet", "String")
    present = (
        "Hello|This is|a|test|How|are you|doing |today|the quick|brown fox|jumps|over|the lazy|dog"
    )
    assert filters.contains_many(present.split("|")).all()
    assert filters.row_groups(["hello", "Hello_Not_exists", "doing", "foo", ""]) == []


@needs_public_files
def test_the_public_bitset():
    filters = ParquetFilters(with_filter((PUBLIC / "bloom_filter.xxhash.bin").read_bytes()), "c")
    assert filters.contains_many(["hello", "parquet", "bloom", "filter"]).all()
    assert not filters.contains_many(["Hello", "world", "foo", "bar", ""]).any()


@pytest.mark.parametrize("block_count", [1, 3, 47])
def test_any_number_of_blocks_against_a_plain_probe(block_count, tier):
    rng = np.random.default_rng(block_count)
    blocks = np.packbits(rng.random(256 * block_count) < 0.9).tobytes()
    size = bytes([64 * block_count & 0x7F | 0x80, 64 * block_count >> 7])
    filters = ParquetFilters(with_filter(b"\x15" + size + HEADER_END + blocks), "c")
    keys = [rng.bytes(size % 200) for size in range(600)]
    assert filters.contains_many(keys).tolist() == [blocks_hold(blocks, key) for key in keys]


def test_row_groups_against_a_plain_probe():
    file = arrow_file(np.arange(1000), fpp=0.2, row_group_size=100)
    stored = [
        file.getvalue()[at : at + size] for at, size in (filter_extent(file, g) for g in range(10))
    ]
    blocks = [data[data.index(HEADER_END) + len(HEADER_END) :] for data in stored]
    filters = ParquetFilters(file, "c")
    expected = {
        key: [g for g in range(10) if blocks_hold(blocks[g], struct.pack("<q", key))]
        for key in range(0, 2000, 7)
    }
    assert {key: filters.row_groups([key]) for key in expected} == expected
    assert filters.contains_many(expected).tolist() == list(map(bool, expected.values()))
    assert filters.row_groups([7, 700]) == sorted({*expected[7], *expected[700]})
    assert all(key // 100 in groups for key, groups in expected.items() if key < 1000)
    assert filters.row_groups([None]) == list(range(10))
    assert filters.row_groups([]) == []


def test_a_chunk_without_a_filter_is_maybe():
    file = io.BytesIO()
    pq.write_table(pa.table({"c": [1, 2]}), file, row_group_size=1)
    filters = ParquetFilters(file, "c")
    assert (filters.num_row_groups, filters.num_filters, filters.nbytes) == (2, 0, 0)
    assert filters.contains_many([9, 1.5]).all()
    assert (filters.row_groups([9]), filters.row_groups([])) == ([0, 1], [])


def test_some_chunks_with_filters_and_some_without(tmp_path):
    path = tmp_path / "t.parquet"
    rows = "select if(i < 2048, i % 5, i) c from range(4096) r(i)"  # only repeats get a filter
    duckdb.connect().execute(f"copy ({rows}) to '{path}' (row_group_size 2048)")
    filters = ParquetFilters(path, "c")
    assert (filters.row_groups([3]), filters.row_groups([-1]), -1 in filters) == ([0, 1], [1], True)
    assert repr(filters) == "<ParquetFilters of 'c', in 1 of 2 row groups, 32 bytes>"


def test_files_without_values():
    nulls = ParquetFilters(arrow_file(pa.array([None], pa.int64())), "c")
    assert nulls.contains_many([1, None]).tolist() == [False, True]
    file = io.BytesIO()
    pq.ParquetWriter(file, pa.schema({"c": pa.int64()})).close()
    assert ParquetFilters(file, "c").row_groups([1, None]) == []


def test_a_summary_file_has_no_filters_of_its_own():
    footer, summary = pq.ParquetFile(small_file()).metadata, io.BytesIO()
    footer.set_file_path("part-0.parquet")
    footer.write_metadata_file(summary)
    assert ParquetFilters(summary, "c").row_groups([-1]) == [0, 1]


@pytest.mark.parametrize(
    "form",
    [iter, np.array, pa.array, pl.Series, pd.Series, lambda k: np.array(k[::-1], ">i2")[::-1]],
)
def test_every_input_form(form):
    filters = ParquetFilters(arrow_file(np.arange(0, 3000, 2)), "c")
    assert filters.contains_many(form(list(range(3000)))).tolist() == [True, False] * 1500


@pytest.mark.parametrize("threads", [1, 3])
def test_large_batches_keep_their_shape_on_any_number_of_threads(threads):
    keys = np.arange(300_000).reshape(3, -1)
    filters = ParquetFilters(arrow_file(np.arange(1000) * 599, fpp=1e-12, row_group_size=100), "c")
    assert np.array_equal(filters.contains_many(keys, threads=threads), keys % 599 == 0)
    assert filters.row_groups(keys, threads=threads) == [0, 1, 2, 3, 4, 5]


def test_a_pickle_gives_the_same_answers():
    filters = pickle.loads(pickle.dumps(ParquetFilters(arrow_file([1, 3]), "c")))
    assert filters.contains_many([1, 2, 3]).tolist() == [True, False, True]


def test_bad_arguments(tmp_path):
    filters = ParquetFilters(small_file(), "c")
    twins = io.BytesIO()
    pq.write_table(pa.table({"c": [{"a": 1}], "c.a": [2]}), twins)
    for call, error, words in [
        (lambda: ParquetFilters(small_file(), "d"), ValueError, "no leaf column 'd'; it has 'c'"),
        (lambda: ParquetFilters(arrow_file([[1]]), "c"), ValueError, "'c.list.element'"),
        (lambda: ParquetFilters(twins, "c.a"), ValueError, "2 columns"),
        (lambda: ParquetFilters(small_file(), 0), TypeError, "column"),
        (lambda: ParquetFilters(io.StringIO(), "c"), TypeError, "binary"),
        (lambda: ParquetFilters(tmp_path / "absent", "c"), FileNotFoundError, "absent"),
        (lambda: ParquetFilters(io.BytesIO(b"a,b\n1,2\n3,4\n"), "c"), FormatError, "Parquet"),
        (lambda: filters.contains_many("one key"), TypeError, "str"),
        (lambda: filters.row_groups([object()]), TypeError, "object"),
        (lambda: filters.contains_many([1], threads=0), ValueError, "threads"),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_an_encrypted_chunk_has_no_filter_to_read():
    # One row group of two chunks with a filter at offset 4. The second has crypto_metadata.
    footer = bytes.fromhex("491c 192c 3ce6080000 3ce608005c0000 00 00")
    assert (find_spans(footer, 0), find_spans(footer, 1)) == ([FilterSpan(4, None, False)], [None])
    with pytest.raises(FormatError, match="lacks the column"):
        find_spans(footer, 2)


def test_unknown_header_fields_are_skipped():
    # true, a byte, an i64, a double, text, a list of booleans, a map, a struct, and field 300
    extras = "11 137f 168001 170000000000000000 18026869 19210102 1b0158020161 1c150200 05d80402"
    header = SIZE_1024 + HEADER_END[:-1] + bytes.fromhex(extras) + b"\0"
    assert parse_header(header + b"blocks") == (len(header), 1024)


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        (b"\x15\x00" + HEADER_END, "0 bytes"),
        (b"\x15\x3f" + HEADER_END, "-32 bytes"),
        (b"\x15\xc0\xff\xff\xff\x0f" + HEADER_END, "past the end"),
        (b"\x15" + b"\xff" * 11, "64 bits"),
        (SIZE_1024 + HEADER_END.replace(b"\x1c\x1c", b"\x1c\x2c", 1), "algorithm"),
        (SIZE_1024 + HEADER_END[4:], "compression"),
        (b"\x1c" * 1000, "nested"),
        (b"\x19\xf1\xff\xff\xff\xff\x7f", "does not end"),
        (SIZE_1024 + HEADER_END + b"\xff" * 1000, "no inserts could"),
        (SIZE_1024 + HEADER_END, "empty"),
    ],
)
def test_a_damaged_filter_is_a_format_error(stored, words):
    with pytest.raises(FormatError, match=f"column 'c' in row group 0 .*{words}"):
        ParquetFilters(with_filter(stored), "c")


def test_a_filter_that_ends_in_part_of_a_block_counts_as_none():
    """parquet-java writes one when ``withMaxBloomFilterBytes`` is not a multiple of 32."""
    filters = ParquetFilters(with_filter(b"\x15\xd0\x0f" + HEADER_END), "c")  # 1,000 bytes
    assert (filters.num_filters, filters.row_groups(["absent"])) == (0, [0])


@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.parametrize(
    ("kind", "first_sure"),
    [(pa.date32(), date(1582, 10, 15)), (pa.timestamp("us"), datetime(1900, 1, 2))],
)
def test_times_that_spark_stored_by_its_old_calendar_are_maybe(is_legacy, kind, first_sure):
    modern = first_sure.replace(year=2024)
    table = pa.table({"c": pa.array([modern], kind)})
    metadata = {"org.apache.spark.legacyDateTime": ""} if is_legacy else None
    file = io.BytesIO()
    pq.write_table(table.replace_schema_metadata(metadata), file, bloom_filter_options={"c": True})
    keys = [first_sure.replace(year=1), first_sure - timedelta(1), first_sure, modern]
    answers = ParquetFilters(file, "c").contains_many(keys).tolist()
    assert answers == [is_legacy, is_legacy, False, True]


def test_every_changed_header_byte_is_a_format_error():
    data = small_file().getvalue()
    offset, _ = filter_extent(small_file(), 1)
    for at in range(offset, data.index(HEADER_END, offset) + len(HEADER_END)):
        for mask in (0x01, 0x10, 0x40, 0x80, 0xFF):
            damaged = bytearray(data)
            damaged[at] ^= mask
            with pytest.raises(FormatError):
                ParquetFilters(io.BytesIO(damaged), "c")


def test_every_cut_is_a_format_error():
    data = small_file().getvalue()
    for size in range(len(data)):
        with pytest.raises(FormatError):
            ParquetFilters(io.BytesIO(data[:size]), "c")


def test_fuzzed_headers_parse_within_bounds_or_are_a_format_error():
    rng, parsed = random.Random(0), 0
    for _ in range(10_000 * EFFORT):
        data = bytearray(SIZE_1024 + HEADER_END + rng.randbytes(12))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 2)] = rng.randbytes(rng.randint(0, 3))
        try:
            header_size, size = parse_header(bytes(data))
        except FormatError:
            continue
        parsed += 1
        assert header_size <= len(data) and 0 < size < 2**31
    assert 0 < parsed < 10_000 * EFFORT


def test_fuzzed_files_give_working_filters_or_a_format_error():
    rng, data, opened = random.Random(0), small_file().getvalue(), 0
    start, _ = filter_extent(small_file())
    for _ in range(1500 * EFFORT):
        damaged = bytearray(data)
        for _ in range(rng.randint(1, 3)):
            damaged[rng.randrange(start, len(data))] = rng.choice([0, 2, 255, rng.randrange(256)])
        try:
            filters = ParquetFilters(io.BytesIO(damaged), "c")
        except ValueError as error:
            assert isinstance(error, FormatError) or "no leaf column" in str(error)
            continue
        opened += 1
        assert filters.nbytes < len(data)
        assert filters.row_groups([None]) == list(range(filters.num_row_groups))
    assert 0 < opened < 1500 * EFFORT
