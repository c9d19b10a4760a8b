"""From what a user gives to the log of a table."""

import os
import re
from typing import Any

from bloomx._files.locate import locate
from bloomx._files.place import Place
from bloomx._keys.lake_tables import is_delta_table, is_iceberg_table
from bloomx._tables.lakes.finding import DELTA, ICEBERG, is_metadata_file, table_format
from bloomx._tables.lakes.snapshot import Log
from bloomx._types import StorageOptions

_OF_DELTALAKE = re.compile("(aws|azure|google)_", re.I)


def find_log(given: Any, options: StorageOptions = None) -> Log | None:
    """Of a library's table, a table's folder or a metadata file. None for anything else."""
    if is_delta_table(given) or is_iceberg_table(given):
        if options:
            raise ValueError("storage_options are for URLs: an open table has its own")
        return log_of(DELTA if is_delta_table(given) else ICEBERG, given)
    if not isinstance(given, str | bytes | os.PathLike | Place):
        return None
    place = locate(given, options)
    if foreign := [one for one in options or () if _OF_DELTALAKE.match(str(one))]:
        raise ValueError(
            f"storage_options are fsspec's, such as key, secret and endpoint_url, so {foreign[0]} "
            "is none: for deltalake's own, open the DeltaTable and pass that"
        )
    place, wildcards = place.split_glob()
    if wildcards:
        return None
    format = ICEBERG if is_metadata_file(place) else table_format(place)
    return log_of(format, place) if format else None


def log_of(format: str, table: Any) -> Log:
    if isinstance(table, Place):
        table.require_direct()
    if format == DELTA:
        from bloomx._tables.lakes.delta import DeltaLog  # each needs its extra

        return DeltaLog(table)
    from bloomx._tables.lakes.iceberg import IcebergLog

    return IcebergLog(table)
