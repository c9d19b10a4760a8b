"""Runs a test on each format of table."""

import functools

import pytest

from support.delta_lake import Delta
from support.iceberg_lake import Iceberg
from support.lake import (
    contents,
)

FORMATS = {"delta": Delta, "iceberg": Iceberg}
# The tables whose columns can be renamed and dropped.
EVOLVING = {
    "delta by name": functools.partial(Delta, mapping="name"),
    "delta by id": functools.partial(Delta, mapping="id"),
    "iceberg": Iceberg,
}


def for_each(makers):
    """Runs a test with each of these as ``make``."""
    return pytest.mark.parametrize("make", makers.values(), ids=makers)


def assert_reads(index, lake, key, values, count):
    """The index gives the library's rows, so many of them, both stale and refreshed."""
    expected = contents(lake.matching(key, values))
    assert len(expected[1]) == count, expected
    assert (found := contents(index.read(values))) == expected, ("stale", found, expected)
    index.refresh()
    assert (found := contents(index.read(values))) == expected, ("refreshed", found, expected)
