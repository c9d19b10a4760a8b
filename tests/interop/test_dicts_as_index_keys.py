"""An index never takes the names of a dict's columns for its keys."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx.interop import ParquetIndex


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mail")
    for number, email in enumerate("ab"):
        pq.write_table(pa.table({"email": [email], "n": [number]}), folder / f"{email}.parquet")
    return folder


@pytest.fixture(scope="module")
def by_both(folder):
    return ParquetIndex.build(folder, ["email", "n"])


def stems(paths):
    return [Path(path).stem for path in paths]


def test_a_dict_of_the_columns_is_a_table_in_any_order(folder, by_both):
    assert stems(ParquetIndex.build(folder, "email").files({"email": ["a"]})) == ["a"]
    assert stems(by_both.files({"n": np.array([1, 1]), "email": iter("ab")})) == ["b"]


@pytest.mark.parametrize(
    ("keys", "error", "words"),
    [
        ({}, TypeError, "index's columns"),
        ({"email": ["a"]}, TypeError, "index's columns"),
        ({"email": "a", "n": [0]}, TypeError, "'email' must be a list"),
        ({"email": ["a"], "n": 0}, TypeError, "'n' must be a list"),
        ({"email": ["a"], "n": {0}}, TypeError, "no order"),
        ({"email": ["a"], "n": [0, 1]}, ValueError, "differ in length"),
        ([np.array([(0, "a")], [("n", "i8"), ("email", "U1")])], ValueError, "index's order"),
    ],
)
def test_other_tables_are_refused(by_both, keys, error, words):
    with pytest.raises(error, match=words):
        by_both.files(keys)


def test_an_index_without_named_columns_refuses_a_dict():
    index, keys = bloomx.FilterIndex(), {"email": ["a"]}
    index.add("names", keys.keys())
    for call in (lambda keys: index.add("set", keys), index.candidates, index.matches):
        with pytest.raises(TypeError, match="its keys or a table"):
            call(keys)
    assert index.candidates(["email"]) == ["names"]
