"""The Bloom filters of Parquet, Spark, Guava and Redis, and an index of Parquet datasets."""

from bloomx.interop._dataset.index import ParquetIndex
from bloomx.interop._jvm import from_guava, from_spark, to_guava, to_spark
from bloomx.interop._parquet.filters import ParquetFilters
from bloomx.interop._redis.dumps import from_redis, to_redis
from bloomx.interop._redis.filter import RedisFilter
from bloomx.interop._redis.transfer import download_redis, upload_redis
from bloomx.interop._spark_hash import spark_xxhash64

__all__ = [
    "ParquetFilters",
    "ParquetIndex",
    "RedisFilter",
    "download_redis",
    "from_guava",
    "from_redis",
    "from_spark",
    "spark_xxhash64",
    "to_guava",
    "to_redis",
    "to_spark",
    "upload_redis",
]

# Pickles name the public home, so that private modules are free to move.
ParquetFilters.__module__ = ParquetIndex.__module__ = RedisFilter.__module__ = __name__
