"""Parquet files with Bloom filters, and a plain-Python probe of their bits."""

import io
import struct
import tempfile

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from support.libraries import duckdb

SALTS = struct.unpack(
    ">8I", bytes.fromhex("47b6137b 44974d91 8824ad5b a2b7289d 705495c7 2df1424b 9efc4947 5c6bfb31")
)
HEADER_END = bytes.fromhex("1c1c0000 1c1c0000 1c1c0000 00")


def arrow_file(values, leaf="c", fpp=1e-6, **options):
    """A file in memory with the column "c", written by pyarrow."""
    file = io.BytesIO()
    filters = {leaf: {"ndv": max(len(values), 1), "fpp": fpp}}
    pq.write_table(pa.table({"c": values}), file, bloom_filter_options=filters, **options)
    return file


def filter_extent(file, group=0):
    """The offset and length of the first column's filter."""
    query = "select bloom_filter_offset, bloom_filter_length from parquet_metadata(?) where "
    with tempfile.NamedTemporaryFile() as copy, duckdb.connect() as database:
        copy.write(file.getvalue())
        copy.flush()
        chunk = "column_id = 0 and row_group_id = ?"
        return database.execute(query + chunk, [copy.name, group]).fetchone()


def blocks_hold(blocks, stored):
    digest = xxhash.xxh64_intdigest(stored)
    words = struct.unpack_from("<8I", blocks, 32 * ((digest >> 32) * (len(blocks) // 32) >> 32))
    return all(w >> (digest * salt % 2**32 >> 27) & 1 for w, salt in zip(words, SALTS, strict=True))
