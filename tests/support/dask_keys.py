"""The same keys as each form of Dask collection, and the kinds that merge."""

import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd

from support.kinds import KINDS

MERGING_FILTERS = [kind.cls for kind in KINDS if kind.has("merges") and kind.has("sized")]
FORMS = ["array", "2-d array", "unknown chunks", "series", "index", "dataframe", "bag"]


def in_form(form, numbers):
    """Keys made of an even count of numbers: as a local batch, and as a Dask collection."""
    numbers = np.asarray(numbers)
    texts = [f"é{number}" for number in numbers]
    if form == "array":
        return numbers, da.from_array(numbers, chunks=((0, 7, len(numbers) - 57, 0, 50),))
    if form == "2-d array":
        return numbers.reshape(-1, 2), da.from_array(numbers.reshape(-1, 2), chunks=(130, 1))
    if form == "unknown chunks":
        array = da.from_array(numbers, chunks=170)
        return numbers, array[array == array]
    if form == "bag":
        return texts, db.from_sequence(numbers.tolist(), npartitions=7).map("é{}".format)
    if form == "index":
        frame = pd.DataFrame({"other": 0}, index=numbers)
        return numbers, dd.from_pandas(frame, npartitions=7, sort=False).index
    frame = pd.DataFrame({"number": numbers, "text": texts}, index=np.arange(len(numbers)) * 3)
    local = frame if form == "dataframe" else frame["text"]
    return local, dd.from_pandas(local, npartitions=7)


def repeating_numbers():
    """Some come often enough to saturate a small counter."""
    return np.random.default_rng(1).zipf(1.3, 1000) % 700
