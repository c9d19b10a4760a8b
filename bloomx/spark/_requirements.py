"""What bloomx needs of Spark: a classic session, and columns whose types hold keys."""

import re
from typing import TYPE_CHECKING

from bloomx._extras import require
from bloomx._keys.tables import not_keys

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import Column, SparkSession
    from pyspark.sql.types import StructType

# Some other types reach Arrow as plain structs, which the readers would take for rows.
_KEY_TYPES = (
    "void|boolean|tinyint|smallint|int|bigint|float|double|decimal|string|char|varchar|binary|"
    "date|timestamp|timestamp_ntz|interval(?! year| month)"
)
_ADVICE = "cast it to text or numbers, explode it, or pass its fields as columns"


def context_of(session: "SparkSession") -> "SparkContext":
    if not hasattr(session, "sparkContext"):
        raise TypeError(
            "bloomx.spark needs a classic Spark session: Spark Connect has no broadcasts or RDDs"
        )
    return session.sparkContext


def _other_type(parts: int) -> str:
    """A pattern, for Python and Java, that finds what is no key in the name of a type.

    A struct is a row, so it can be a whole key but not one of several ``parts``.
    """
    start = "^(?!struct<)|:" if parts == 1 else "^|:"
    return rf"(?:{start})(?!(?:{_KEY_TYPES})\b)\w+(?:[ ,(<>]|$)"


def check_key_types(schema: "StructType") -> None:
    if not schema.fields:
        raise ValueError("the frame has no columns, so it holds no keys")
    for field in schema.fields:
        if re.search(_other_type(len(schema)), name := field.dataType.simpleString()):
            raise not_keys(field.name, f"values of {name}", _ADVICE)


def has_key_type(column: "Column", label: str | int, parts: int) -> "Column":
    """An expression that is true, or else fails while Spark plans the query.

    A column has no type until then. ``raise_error`` would wait for a task, but the planner
    evaluates constants, and ``to_number`` quotes the text that it cannot read.
    """
    sql = require("pyspark.sql.functions", "spark")
    before, _, after = str(not_keys(label, "values of \0", _ADVICE)).rpartition("\0")
    name = sql.typeof(column)
    complaint = sql.concat(sql.lit(f"(bloomx: {before}"), name, sql.lit(f"{after})"))
    verdict = sql.when(name.rlike(_other_type(parts)), complaint).otherwise("0")
    check: Column = sql.to_number(verdict, sql.lit("0")) == 0
    return check
