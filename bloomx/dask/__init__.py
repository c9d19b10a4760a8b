"""Filters built from Dask collections and asked about them, for keys that outgrow one machine."""

from bloomx._extras import require as _require

_require("dask", "dask")

from bloomx.dask._sharded import ShardedFilter  # noqa: E402
from bloomx.dask._texts import sift  # noqa: E402
from bloomx.dask._whole import build, contains_many, count_many  # noqa: E402

__all__ = ["ShardedFilter", "build", "contains_many", "count_many", "sift"]


# Pickles and tracebacks name the public home, so that private modules are free to move.
ShardedFilter.__module__ = __name__
