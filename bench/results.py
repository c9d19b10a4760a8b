"""The stored outcomes of the benchmarks, in .benchmarks/, outside version control."""

import functools
import json
import re
from pathlib import Path
from typing import NamedTuple

from ratios import time_ratio

FOLDER = Path(__file__).parents[1] / ".benchmarks"


@functools.cache
def stored(part):
    return json.loads((FOLDER / f"{part}.json").read_text())


class Race(NamedTuple):
    title: str
    ns: dict
    notes: dict
    rounds: dict

    def time(self, name, unit=1):
        """Blank for one that did not enter."""
        return number(self.ns[name] / unit) if name in self.ns else ""

    def ratio(self, name, rival):
        """How many times as long it takes."""
        return time_ratio(self.rounds, name, rival)

    def noted(self, name, pattern):
        return re.search(pattern, self.notes[name])[1]


def races(part, pattern):
    found = [entry["extra_info"] for entry in stored(f"test_{part}")["benchmarks"]]
    return [
        Race(*(info[field] for field in Race._fields))
        for info in found
        if info and re.search(pattern, info["title"])
    ]


def race(part, pattern):
    (only,) = races(part, pattern)
    return only


def number(value):
    """With two digits, or all before the point. Noise allows no more."""
    if value < 0.0995:
        return f"{value:.1g}"
    return (
        f"{value:,.0f}" if value >= 9.95 else f"{value:.1f}" if value >= 0.995 else f"{value:.2f}"
    )
