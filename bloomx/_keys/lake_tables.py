"""Delta and Iceberg tables as batches of keys. Their own libraries read the rows."""

import importlib
from collections.abc import Iterator
from typing import Any

from bloomx._keys.libraries import is_from, is_subclass


def is_delta_table(keys: object) -> bool:
    return is_from("deltalake", keys, "DeltaTable")


def is_iceberg_table(keys: object) -> bool:
    return is_from("pyiceberg.table", keys, "Table")


def is_lake_class(kind: type) -> bool:
    is_iceberg = is_subclass("pyiceberg.table", kind, "Table", "DataScan")
    return is_iceberg or is_subclass("deltalake", kind, "DeltaTable")


def lake_batches(keys: Any) -> Iterator[Any]:
    """A generator, so that the scan starts only when its rows are wanted."""
    if is_delta_table(keys):
        yield from keys.scan()
        return
    scan = keys.scan() if is_iceberg_table(keys) else keys
    if scan.limit is not None:
        yield from scan.to_arrow_batch_reader()
        return
    settings = scan.table_metadata, scan.io, scan.projection(), scan.row_filter, scan.case_sensitive
    reader = importlib.import_module("pyiceberg.io.pyarrow").ArrowScan(*settings)
    for task in scan.plan_files():  # given all, it would read them ahead without a bound
        yield from reader.to_record_batches([task])
