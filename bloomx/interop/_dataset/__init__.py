"""An index of the keys in many Parquet files."""
