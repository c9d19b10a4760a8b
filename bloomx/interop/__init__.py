"""The Bloom filters of other systems: Parquet files, Spark and Guava."""

from bloomx.interop._jvm import from_guava, from_spark, to_guava, to_spark
from bloomx.interop._parquet import ParquetFilters

__all__ = ["ParquetFilters", "from_guava", "from_spark", "to_guava", "to_spark"]

# Pickles name the public home, so that private modules are free to move.
ParquetFilters.__module__ = __name__
