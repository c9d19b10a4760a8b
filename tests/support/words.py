"""The word rules of docs/formats/similarity.md, from Python's own Unicode data."""

import re
import unicodedata

SPACES, UNICODE, FOLDED = range(3)

# Only what is neither punctuation nor a symbol needs to be right in these.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u0f00-\u0fff\u1780-\u17ff"  # Thai and Lao, Tibetan, Khmer
    "\u1000-\u109f\ua9e0-\ua9ff\uaa60-\uaa7f"  # Myanmar
    "\u3031-\u3035\u3041-\u30ff\u31f0-\u31ff\uff66-\uff9f\U0001aff0-\U0001b16f"  # kana
    "\u3005-\u3007\u3021-\u3029\u3038-\u303c\u3400-\u9fff\uf900-\ufaff"  # Han
    "\U00016fe3\U00016ff0\U00016ff1\U00020000-\U000323af"
    "\u3192-\u3195\u3220-\u3229\u3280-\u3289\U0001d360-\U0001d371]"  # numbers used only with Han
)
_IGNORED = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200c-\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    "\U000e0000-\U000e0fff]"
)
_HANGUL = re.compile("[\u1100-\u11ff]+")


class _Table(dict):
    """Rewrites each character of a text."""

    def __init__(self, rule):
        self.rule = rule

    def __missing__(self, character):
        return self.setdefault(character, self.rule(character))

    def __call__(self, text):
        """str.translate reallocates for each character that grows, which a sanitizer makes slow."""
        return "".join(map(self.__getitem__, text))


@_Table
def _spaced(character):
    category = unicodedata.category(character)
    if category[0] in "PZ" or category in ("Cc", "Sc", "Sk", "Sm") or character in "\u200b\ufeff":
        return " "
    return f" {character} " if category == "So" or _UNSPACED.match(character) else character


@_Table
def _folded(character):
    if _IGNORED.match(character):
        return ""
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    bare = "".join(part for part in parts if not unicodedata.combining(part))
    return bare.replace("\u0131", "i").replace("\u02bc", "'")


def fold(text):
    return _HANGUL.sub(lambda run: unicodedata.normalize("NFC", run[0]), _folded(text))


def units(text, unit="word", lowercase=False, rule=UNICODE):
    if rule == FOLDED:
        text = fold(text)
    elif lowercase:
        text = text.lower().replace("ς", "σ")
    if unit == "char":
        return text
    return (text if rule == SPACES else _spaced(text)).split()


def assigned():
    """Characters on which this Python and the rules must agree, though their versions differ."""
    data = unicodedata if unicodedata.unidata_version == "14.0.0" else unicodedata.ucd_3_2_0
    points = [*range(0x32400), *range(0xE0000, 0xE0200)]
    return [one for one in map(chr, points) if data.category(one) != "Cn"]
