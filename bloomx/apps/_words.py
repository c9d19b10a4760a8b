"""What counts as a word, and when two words are the same.

Saved dictionaries and secure indexes depend on these rules: a change needs a new version of both.
"""

import re
import unicodedata
from functools import cache
from itertools import chain

from bloomx._unicode import normalize

APOSTROPHES = "'\u2019\u02bc\uff07"
_INVISIBLE = "\u00ad\u200c\u200d\u2060\ufeff"  # soft hyphen, joiners, byte-order mark
_UNIFIED = str.maketrans(APOSTROPHES, "'" * len(APOSTROPHES), _INVISIBLE)
_TO_UNIFY = re.compile(f"[{APOSTROPHES[1:]}{_INVISIBLE}]")


def fold(text: str) -> str:
    """One spelling for all cases and Unicode forms of the text."""
    if text.isascii():
        return text.lower()
    # Going through upper case joins the dotless i with i, as casefold alone does not.
    text = normalize("NFKD", text).upper().casefold()
    if _TO_UNIFY.search(text):
        text = text.translate(_UNIFIED)
    return normalize("NFKC", text.replace("i\u0307", "i"))


@cache
def letters() -> str:
    """A regular expression for a run of letters and digits, with their combining marks."""
    planes = chain(range(0x300, 0x20000), range(0xE0100, 0xE01F0))
    marks = "".join(c for c in map(chr, planes) if unicodedata.category(c).startswith("M"))
    # The look-ahead spares the long class of marks at the usual end of a word.
    return rf"[^\W_]++(?:(?=[^\x00-\x7f])[{marks}{_INVISIBLE}]++[^\W_]*+)*+"


def check_text(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"expected text as str, not {type(text).__name__}")
    return text
