"""Filters built on Spark's executors, and asked in its queries."""

from bloomx.spark._building import build
from bloomx.spark._lookups import is_in

__all__ = ["build", "is_in"]
