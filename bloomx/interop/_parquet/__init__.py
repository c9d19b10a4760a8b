"""The Bloom filters that Parquet files carry."""
