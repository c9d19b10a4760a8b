import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bloomx._unicode import _LONG_RUN_OF_MARKS, normalize

MARKS = "\u0316\u0301\u0327\u0344\u0345\u0f73\u0f71\uff9e\u3099\u200d\u20ac\u093e"


@pytest.mark.parametrize("form", ["NFC", "NFKC", "NFKD"])
@given(st.lists(st.text("aéǭか ", max_size=3) | st.text(MARKS, min_size=60), min_size=1))
def test_it_equals_the_standard_library(form, parts):
    text = "".join(parts) * 3
    assert normalize(form, text) == unicodedata.normalize(form, text)


def test_every_mark_counts_towards_a_long_run():
    characters = map(chr, range(sys.maxunicode + 1))
    marks = [c for c in characters if unicodedata.combining(unicodedata.normalize("NFKD", c)[0])]
    assert _LONG_RUN_OF_MARKS.fullmatch("".join(marks))
