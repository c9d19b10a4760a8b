"""``bloomx.dask.sift`` keeps what one pass would."""

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bloomx
import bloomx.dask
from bloomx.similarity import SeenTexts

from support.paragraphs import words

# Windows that overlap, so that what is kept depends on the order of the rows.
TEXTS = [words(n * 37 % 150, 60) for n in range(100)] + [
    None,
    "",
    "é, 没有空格",
    None,
    "é 没有空格",
]
FRAME = pd.DataFrame({"id": range(len(TEXTS)), "text": TEXTS}, np.arange(len(TEXTS)) // 2)
RECORDS = [{"id": n, "body": text} for n, text in enumerate(TEXTS)]


def sifted_like_one_pass(collection, texts=TEXTS, on=None, **settings):
    """The kept collection, and the mask of one pass."""
    seen, local = SeenTexts(100, **settings), SeenTexts(100, **settings)
    kept, sifted = bloomx.dask.sift(seen, collection, on=on)
    expected = local.sift(texts)
    np.testing.assert_equal(sifted, expected)
    assert seen.to_bytes() == local.to_bytes()
    return kept, expected.keep


def chosen(items, keep):
    return [item for item, is_kept in zip(items, keep, strict=True) if is_kept]


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
@pytest.mark.parametrize("partitions", [1, 3, 20])
def test_any_partitions_and_scheduler_give_one_result(partitions, scheduler):
    with dask.config.set(scheduler=scheduler):
        kept, keep = sifted_like_one_pass(frame := dd.from_pandas(FRAME, partitions))
        pd.testing.assert_frame_equal(kept.compute(), frame.compute()[keep])
        kept, _ = sifted_like_one_pass(db.from_sequence(TEXTS, npartitions=partitions))
        assert kept.compute() == chosen(TEXTS, keep) and 10 < keep.sum() < 50


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]", "category"])
def test_a_series_keeps_its_index_and_its_type(dtype):
    with dask.config.set({"dataframe.convert-string": False}):
        kept, keep = sifted_like_one_pass(dd.from_pandas(texts := FRAME["text"].astype(dtype), 3))
        pd.testing.assert_series_equal(kept.compute(), texts[keep])


def test_a_path_leads_into_chats():
    chats = [{"messages": [{"content": text}, {"content": "ok"}] if text else []} for text in TEXTS]
    joined = [f"{text}\nok" if text else None for text in TEXTS]
    bag = db.from_sequence(chats, partition_size=2)
    kept, keep = sifted_like_one_pass(bag, joined, on="messages[].content")
    assert kept.compute(scheduler="sync") == chosen(chats, keep)
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_pandas(pd.DataFrame(chats), 3)
        kept, keep = sifted_like_one_pass(frame, joined, on="messages[].content")
        assert kept.compute().to_dict("records") == chosen(chats, keep)


def test_the_kept_frame_can_be_worked_on():
    frame = dd.from_pandas(FRAME.rename(columns={"text": 0}), 3)
    kept, keep = sifted_like_one_pass(frame, on=0)
    assert kept["id"].compute().tolist() == np.flatnonzero(keep).tolist()
    assert len(kept) == keep.sum() and kept.dtypes.equals(frame.dtypes)


def test_a_bag_of_records_and_one_that_is_made_lazily():
    records = db.from_sequence(RECORDS, npartitions=4)
    kept, keep = sifted_like_one_pass(records, on="body")
    assert kept.compute() == chosen(RECORDS, keep)
    assert sifted_like_one_pass(records.pluck("body"))[0].compute() == chosen(TEXTS, keep)
    kept, _ = sifted_like_one_pass(records.map_partitions(iter), on="body")
    assert kept.pluck("id").compute() == np.flatnonzero(keep).tolist()


@pytest.mark.parametrize("ids", [[], [100, 103], [*range(30, 40), *range(70, 80)]], ids=len)
def test_partitions_without_a_row_or_without_a_text(ids):
    frame, texts = dd.from_pandas(FRAME, 6), [TEXTS[n] for n in ids]
    kept, keep = sifted_like_one_pass(frame[frame["id"].isin(ids)], texts)
    assert kept["id"].compute().tolist() == chosen(ids, keep)
    bag = db.from_sequence(RECORDS, npartitions=6).filter(lambda one: one["id"] in ids)
    assert sifted_like_one_pass(bag, texts, "body")[0].pluck("id").compute() == chosen(ids, keep)


@pytest.mark.parametrize("columns", [["text"], ["id", "text", "wide"]])
def test_parquet_is_read_sifted_and_written(columns):
    """Dask joins small files once it reads only some of their columns."""
    dd.from_pandas(FRAME.assign(wide=FRAME["text"] * 9), 5).to_parquet("in")
    kept, keep = sifted_like_one_pass(frame := dd.read_parquet("in")[columns])
    kept.to_parquet("out")
    pd.testing.assert_frame_equal(dd.read_parquet("out").compute(), frame.compute()[keep])


def test_the_settings_of_the_state_reach_the_workers():
    texts = [f"é {TEXTS[0]}", f"E\u0301 {TEXTS[0].upper()}", *TEXTS]
    settings = {"shingle": ("char", 9), "lowercase": True, "seed": 7, "spelling": "normalize"}
    sifted_like_one_pass(db.from_sequence(texts, npartitions=3), texts, threshold=0.6, **settings)


def test_a_state_goes_on_from_call_to_call():
    seen = SeenTexts(10)
    seen.add_many(TEXTS[:30])
    calls = [bloomx.dask.sift(seen, db.from_sequence(TEXTS[n : n + 40], 15)) for n in (30, 70)]
    expected = SeenTexts(10).sift(TEXTS)
    assert [n for _, one in calls for n in one.kept_row] == expected.kept_row[30:].tolist()
    assert db.concat([kept for kept, _ in calls]).compute() == chosen(
        TEXTS[30:], expected.keep[30:]
    )
    assert seen.num_rows == len(TEXTS)


def test_two_results_from_one_collection_stay_apart():
    seen, frame = SeenTexts(10), dd.from_pandas(FRAME[:100], 3)
    first, second = dask.compute(*(bloomx.dask.sift(seen, frame)[0] for _ in range(2)))
    assert len(first) > 10 and len(second) == 0


@pytest.mark.parametrize("later", [["b", "a", "a"], ["a", "a"], ["a", "a", "c"], ["a", None, "b"]])
@pytest.mark.parametrize("form", ["bag", "series"])
def test_texts_that_change_between_the_reads_are_an_error(form, later):
    reads = iter([["a", "a", "b"], later])
    part = dask.delayed(lambda: next(reads), pure=False)()
    texts = db.from_delayed([part])
    if form == "series":
        part = dask.delayed(pd.Series)(part, dtype="string")
        texts = dd.from_delayed([part], meta=pd.Series(dtype="string"))
    kept, _ = bloomx.dask.sift(SeenTexts(10), texts)
    with pytest.raises(ValueError, match=r"persist\(\)"):
        kept.compute()


def test_a_shuffled_frame_is_sifted_once_it_is_persisted():
    frame = dd.from_pandas(FRAME[:100], 3).shuffle("id", shuffle_method="tasks").persist()
    kept, keep = sifted_like_one_pass(frame, frame.compute()["text"])
    pd.testing.assert_frame_equal(kept.compute(), frame.compute()[keep])


@pytest.mark.parametrize(
    ("texts", "on", "error", "cause"),
    [
        (lambda: TEXTS, None, TypeError, "Dask"),
        (lambda: da.zeros(3), None, TypeError, "not an array"),
        (lambda: dd.from_pandas(FRAME, 2), "body", ValueError, "no column 'body'"),
        (lambda: dd.from_pandas(FRAME[["id"]], 2), None, ValueError, "no column 'text'"),
        (lambda: dd.from_pandas(FRAME["text"], 2), "text", ValueError, "series has no columns"),
        (lambda: dd.from_pandas(FRAME, 2), "id", TypeError, "text"),
        (lambda: db.from_sequence(["a", "b", 5], 1), None, TypeError, "text"),
        (lambda: db.from_sequence(RECORDS, 50), None, TypeError, "text"),
        (lambda: db.from_sequence(RECORDS, 50), "text", KeyError, "text"),
    ],
)
def test_bad_texts_leave_the_state_as_it_was(texts, on, error, cause):
    with pytest.raises(error, match=cause):
        bloomx.dask.sift(seen := SeenTexts(10), texts(), on=on)
    assert seen == SeenTexts(10)


def test_a_state_that_cannot_take_texts_is_refused_before_they_are_read():
    texts = db.from_delayed([dask.delayed(pytest.fail)("the texts were read")])
    with pytest.raises(TypeError, match="SeenTexts first, not BloomFilter"):
        bloomx.dask.sift(bloomx.BloomFilter(10), texts)
    SeenTexts(10).save("s")
    with bloomx.load("s", mmap_mode="r") as seen, pytest.raises(Exception, match="read-only"):
        bloomx.dask.sift(seen, texts)
    with pytest.raises(ValueError, match="closed"):
        bloomx.dask.sift(seen, texts)
