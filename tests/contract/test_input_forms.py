"""Equal keys give equal bytes, whatever holds them."""

import numpy as np
import pytest

from support.kinds import kinds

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
    if array.dtype.kind != "T":
        yield unaligned(array)
        yield array.astype(array.dtype.newbyteorder())


def columns(values):
    pandas, polars, pyarrow = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))
    yield pandas.Series(values)
    yield polars.Series(values)
    yield pyarrow.chunked_array([values[:7], values[7:]])


def number_forms():
    yield from any_values(NUMBERS)
    yield from columns(NUMBERS)
    yield from array_layouts(np.array(NUMBERS))
    for dtype in ("i2", ">i4", "f2", "f4", ">f8", "m8[ns]"):
        yield np.array(NUMBERS).astype(dtype)


def text_forms():
    yield from any_values(TEXTS)
    yield from columns(TEXTS)
    yield from array_layouts(np.array(TEXTS))
    yield from array_layouts(np.array(TEXTS, np.dtypes.StringDType()))
    yield np.array([text.encode() for text in TEXTS])
    yield [bytearray(text.encode()) for text in TEXTS]


def row_forms():
    yield from any_values(ROWS)
    yield from array_layouts(np.array(ROWS, [("n", "i4"), ("t", "U80")]))
    yield np.array(ROWS, [("n", "f8"), ("t", "O")])
    yield pytest.importorskip("polars").DataFrame(ROWS, orient="row")


@kinds()
@pytest.mark.parametrize(
    ("values", "forms"),
    [(NUMBERS, number_forms), (TEXTS, text_forms), (ROWS, row_forms)],
    ids=["numbers", "texts", "rows"],
)
def test_every_form_gives_the_same_bytes_and_answers(kind, tier, values, forms):
    expected = kind.holding(values, 1200).to_bytes()
    for form in forms():
        assert kind.holding(form, 1200).to_bytes() == expected, type(form)
    half = kind.holding(values[::2], 1200)
    answers = [value in half for value in values]
    assert all(answers[::2])
    for form in forms():
        assert half.contains_many(form).ravel().tolist() == answers, type(form)
