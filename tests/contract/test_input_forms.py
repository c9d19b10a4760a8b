"""Equal keys give equal bytes, whatever holds them."""

import functools
from collections import Counter

import numpy as np
import pytest

import bloomx
from bloomx import apps
from bloomx.ring import HashRing

from support.children import IS_FREE_THREADED
from support.kinds import kinds
from support.variants import without_record

NUMBERS = [(i * 37) % 2003 - 1000 for i in range(1100)]
TEXTS = ["é", "가", "🌸", "", "a\0b", *(f"{i}@{'x' * (i % 70)}" for i in range(1100))]
ROWS = list(zip(NUMBERS, TEXTS, strict=False))


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype)
    moved[:] = array
    return moved


def read_only(array):
    array.flags.writeable = False
    return array


def refilled(array):
    """Each chunk comes in the same buffer."""
    buffer = np.empty(400, array.dtype)
    for start in range(0, len(array), 400):
        chunk = array[start : start + 400]
        buffer[: len(chunk)] = chunk
        yield buffer[: len(chunk)]


def any_values(values):
    yield tuple(values)
    yield iter(values)
    yield np.fromiter(values, object)
    yield np.fromiter(values[::-1], object)[::-1]


def array_layouts(array):
    yield read_only(array.copy())
    spaced = np.zeros(2 * len(array), array.dtype)  # not np.repeat, which breaks StringDType in 2.0
    spaced[::-2] = array
    yield spaced[::-2]
    yield np.asfortranarray(array.reshape(5, -1))
    yield np.ma.masked_array(array, mask=False)
    yield list(array)
    yield [array[:7], array[7:7], array[7:]]
    yield refilled(array)
    yield [array[i, ...] for i in range(len(array))]
    if array.dtype.kind != "T":
        yield unaligned(array)
        yield array.astype(array.dtype.newbyteorder())


def columns(values):
    pandas, pyarrow = map(pytest.importorskip, ("pandas", "pyarrow"))
    yield pandas.Series(values)
    if not IS_FREE_THREADED:
        yield pytest.importorskip("polars").Series(values)
    yield pyarrow.chunked_array([values[:7], values[7:]])
    yield iter([pyarrow.array(values[:7]), pandas.Series(values[7:])])


def number_forms():
    yield from any_values(NUMBERS)
    yield from columns(NUMBERS)
    yield from array_layouts(np.array(NUMBERS))
    for dtype in ("i2", ">i4", "f2", "f4", ">f8", "m8[ns]"):
        yield np.array(NUMBERS).astype(dtype)


def text_forms(texts=TEXTS):
    yield from any_values(texts)
    yield from columns(texts)
    yield from array_layouts(np.array(texts))
    yield from array_layouts(np.array(texts, np.dtypes.StringDType()))
    yield np.array([text.encode() for text in texts])
    yield [bytearray(text.encode()) for text in texts]


def row_forms():
    yield from any_values(ROWS)
    yield from array_layouts(np.array(ROWS, [("n", "i4"), ("t", "U80")]))
    yield np.array(ROWS, [("n", "f8"), ("t", "O")])
    if not IS_FREE_THREADED:
        yield pytest.importorskip("polars").DataFrame(ROWS, orient="row")


every_form = pytest.mark.parametrize(
    ("values", "forms"),
    [(NUMBERS, number_forms), (TEXTS, text_forms), (ROWS, row_forms)],
    ids=["numbers", "texts", "rows"],
)


def without_times(forms):
    """In an exact set, they are not the integers of their nanoseconds."""
    return (one for one in forms() if not (isinstance(one, np.ndarray) and one.dtype.kind in "mM"))


@kinds()
@every_form
def test_every_form_gives_the_same_bytes_and_answers(kind, tier, values, forms):
    state = without_record
    if kind.has("exact"):
        state, forms = kind.state, functools.partial(without_times, forms)
    expected = state(kind.holding(values, 1200))
    for form in forms():
        assert state(kind.holding(form, 1200)) == expected, type(form)
    half = kind.holding(values[::2], 1200)
    answers = [value in half for value in values]
    assert all(answers[::2])
    for form in forms():
        assert half.contains_many(form).ravel().tolist() == answers, type(form)


def encoded(keys):
    """Keys that are equal in bloomx, such as 5 and five nanoseconds, give equal bytes."""
    sketch = bloomx.CountMinSketch(0.001, 0.01)
    sketch.update(keys)
    return without_record(sketch)


def guarded(batch, values):
    asked = []
    guard = apps.StoreGuard(
        bloomx.BloomFilter.from_keys(values[::2]), lambda keys: asked.extend(keys) or {}
    )
    guard.contains_many(batch)
    return encoded(asked)


def flows(batch, values):
    tool = apps.HeavyFlows(0)
    tool.update(batch)
    return encoded(Counter(tool.report()).elements())


def learned(batch, values):
    scorer = bloomx.BloomFilter.from_keys(values[::3], 1e-9).contains_many
    return without_record(apps.LearnedFilter.from_keys(batch, scorer=scorer, threshold=1).backup)


def asked_of_learned(batch, values):
    scorer = bloomx.BloomFilter.from_keys(values[::3], 1e-9).contains_many
    tool = apps.LearnedFilter.from_keys(values[::2], scorer=scorer, threshold=1)
    return tool.contains_many(batch).ravel().tolist()


def routed(batch, values):
    return HashRing(["a", "b", "c"]).owners(batch).ravel().tolist()


def counted(batch, values):
    return bloomx.estimate_distinct(batch)


@pytest.mark.parametrize("use", [guarded, flows, learned, asked_of_learned, routed, counted])
@every_form
def test_the_tools_take_every_form_that_filters_take(use, values, forms, monkeypatch):
    monkeypatch.setattr("bloomx._keys.pieces.PIECE_KEYS", 300)
    expected = use(values, values)
    assert expected != use(values[:-50], values)
    for form in forms():
        assert use(form, values) == expected, type(form)


def holds_bytes(form):
    return isinstance(form, list | np.ndarray) and isinstance(form[0], bytes | bytearray)


def test_the_tools_for_text_take_every_form_of_text():
    words = [f"w{'o' * (i % 50)}rd{chr(97 + i // 50)}" for i in range(1000)]
    checker, emails = apps.SpellChecker(words[::2], 1e-9), apps.EmailList()
    addresses = [f"{word}@example.com" for word in words]
    emails.update(addresses[::2])
    for tool, texts in [(checker, words), (emails, addresses)]:
        for form in text_forms(texts):
            if holds_bytes(form):  # these tools work on letters, and guess no encoding
                with pytest.raises(TypeError, match="as str, not bytes"):
                    tool.contains_many(form)
            else:
                assert tool.contains_many(form).ravel().tolist() == [True, False] * 500
