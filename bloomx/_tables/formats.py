"""The formats of tables, and how a file shows which it has."""

from bloomx._tables.compression import format_suffix

CSV, TSV, JSON_LINES, PARQUET = FORMATS = "csv", "tsv", "jsonl", "parquet"
DELIMITED = (CSV, TSV)
TITLES = {CSV: "CSV", TSV: "CSV", JSON_LINES: "JSON Lines", PARQUET: "Parquet", None: "text"}
# With the first byte of the metadata that follows, as a line of text may start with "PAR1" too.
PARQUET_START = b"PAR1\x15"
_BY_SUFFIX = {
    ".csv": CSV,
    **dict.fromkeys((".tsv", ".tab"), TSV),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), JSON_LINES),
    **dict.fromkeys((".parquet", ".parq", ".pq"), PARQUET),
}


def format_of(name: object) -> str | None:
    """What a name says, or a place's."""
    return _BY_SUFFIX.get(format_suffix(str(name)))
