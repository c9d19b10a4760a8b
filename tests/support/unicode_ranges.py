"""Writes bloomx/similarity/_unicode_ranges.py from the Unicode Character Database.

Stored hashes depend on that file, so a later Unicode needs a new rule beside it.

    python tests/support/unicode_ranges.py /usr/share/unicode    # Debian's unicode-data 15.0.0
"""

import collections
import itertools
import sys
import textwrap
from pathlib import Path

VERSION = "15.0.0"
TARGET = Path(__file__).parents[2] / "bloomx/similarity/_unicode_ranges.py"
UNSPACED = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
ALSO_SEPARATING = "Cc", "Sc", "Sk", "Sm"
ZERO_WIDTH_SPACES = {0x200B, 0xFEFF}


def is_pinned(folder):
    path = folder / "Scripts.txt"
    return path.exists() and path.read_text("utf-8").startswith(f"# Scripts-{VERSION}.txt")


def by_value(path):
    found = collections.defaultdict(set)
    for line in path.read_text("utf-8").splitlines():
        if row := line.partition("#")[0].strip():
            span, value = (part.strip() for part in row.split(";")[:2])
            first, _, last = span.partition("..")
            found[value].update(range(int(first, 16), int(last or first, 16) + 1))
    return found


def points(table, wanted):
    return set().union(*(some for value, some in table.items() if wanted(value)))


def classes(folder):
    def table(name):
        return by_value(folder / f"{name}.txt")

    categories = table("extracted/DerivedGeneralCategory")
    forms = table("DerivedNormalizationProps")
    separators = ZERO_WIDTH_SPACES | table("PropList")["White_Space"]
    separators |= points(categories, lambda name: name[0] == "P" or name in ALSO_SEPARATING)
    singles = categories["So"] | points(table("Scripts"), UNSPACED.__contains__)
    singles |= points(
        table("ScriptExtensions"), lambda names: set(names.split()) <= {"Hani", "Hira", "Kana"}
    )
    ignored = table("DerivedCoreProperties")["Default_Ignorable_Code_Point"]
    folded = forms["NFKC_CF"] | forms["NFKD_QC"] - set(range(0xAC00, 0xD7A4))
    folded |= points(table("extracted/DerivedCombiningClass"), "0".__ne__)
    folded &= points(table("DerivedAge"), lambda age: float(age) <= 14)
    return {
        "SEPARATORS": separators,
        "SINGLES": singles - separators,
        "IGNORED": ignored - ZERO_WIDTH_SPACES,
        "FOLDED": folded - ignored,
    }


def ranges(some):
    for _, run in itertools.groupby(enumerate(sorted(some)), lambda pair: pair[1] - pair[0]):
        first, *others = (point for _, point in run)
        yield f"{first:X}-{others[-1]:X}" if others else f"{first:X}"


def module(folder):
    parts = [f'"""Code points of Unicode {VERSION}, from tests/support/unicode_ranges.py."""\n']
    for name, some in classes(folder).items():
        lines = textwrap.fill(" ".join(ranges(some)), 100, break_on_hyphens=False)
        parts.append(f'{name} = """\n{lines}\n"""\n')
    return "\n".join(parts)


if __name__ == "__main__":
    source = Path(sys.argv[1])
    assert is_pinned(source), f"this is not Unicode {VERSION}"
    TARGET.write_text(module(source))
