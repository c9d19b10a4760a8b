"""``bloomx measure``"""

import contextlib
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import click
import numpy as np

import bloomx
from bloomx import sizing
from bloomx._cli import options
from bloomx._cli.files import input_place, reading
from bloomx._cli.messages import escaped, on_terminal
from bloomx._cli.read_options import layout_options
from bloomx._cli.reports import format_bytes, format_rate, print_table
from bloomx._distinct import KeyCount, count_keys
from bloomx._errors import plural
from bloomx._files.place import Place
from bloomx._progress import progress_bar
from bloomx._tables import Inputs, Layout
from bloomx._threads import thread_count
from bloomx._types import Keys

_GENERATED_KEYS = 10_000_000
_BATCH_KEYS = 10_000_000  # making keys between batches would push the filter out of the cache
_MOST_ROUNDS, _QUICK_SECONDS = 3, 0.6  # a short time is noisy, so the best of a few counts
_ABSENT_KEY_BYTES = 16
_ODD_MULTIPLIER = 0x9E3779B97F4A7C15
_FORMULAS = {
    "bloom": sizing.error_rate,
    "blocked": sizing.blocked_error_rate,
    "split-block": sizing.split_block_error_rate,
}


class _Sample(NamedTuple):
    description: str
    counted: KeyCount
    present: Callable[[], Iterator[Keys]]
    absent: Callable[[], Iterator[Keys]]


@click.command("measure")
@click.argument("place", required=False, metavar="[FILE]", type=input_place)
@options.count("--keys", help="How many keys to generate without a FILE.  [default: 10M]")
@options.error_rate()
@options.kind("chosen", "split-block and bloom", multiple=True)
@click.option(
    "--threads",
    type=click.IntRange(1),
    metavar="N",
    help="How many threads a batch may use.  [default: one for each CPU]",
)
@layout_options()
def command(
    place: Place | None,
    keys: int | None,
    error_rate: float,
    chosen: tuple[str, ...],
    threads: int | None,
    layout: Layout,
) -> None:
    """Time a filter on this machine, and measure its error rate.

    It inserts the lines of FILE, or ten million generated integers, and then checks them and as
    many keys that are certainly absent. Only the time inside the filter counts.
    """
    if place is not None and keys is not None:
        raise ValueError("give a FILE or --keys, not both")
    chosen = chosen or _default_kinds(error_rate)
    with contextlib.ExitStack() as stack:
        if place is None:
            sample = _generated_sample(keys or _GENERATED_KEYS)
        else:
            sample = _file_sample(
                stack.enter_context(reading([place], layout, wants_key=False, rereadable=True))
            )
        results = [_measure(kind, sample, error_rate, threads) for kind in chosen]
    click.echo(
        f"{sample.description} and as many absent keys, at error rate {format_rate(error_rate)}; "
        f"up to {plural(thread_count(threads), 'thread')}, {bloomx.simd_level()} kernels\n"
    )
    print_table([name, *(result[name] for result in results)] for name in results[0])


def _default_kinds(error_rate: float) -> tuple[str, ...]:
    try:
        sizing.filter_size(bloomx.SplitBlockBloomFilter, _GENERATED_KEYS, error_rate)
    except ValueError:  # too strict a rate for it
        return ("bloom",)
    return "split-block", "bloom"


def _distinct_words(first: int, count: int) -> Iterator[Any]:
    """Scrambled counters. Each step can be undone, so no two are equal."""
    for start in range(first, first + count, _BATCH_KEYS):
        words = np.arange(start, min(start + _BATCH_KEYS, first + count), dtype=np.uint64)
        words *= np.uint64(_ODD_MULTIPLIER)
        words ^= words >> np.uint64(32)
        yield words


def _generated_sample(count: int) -> _Sample:
    return _Sample(
        plural(count, "generated integer"),
        KeyCount(count, count),
        lambda: _distinct_words(0, count),
        lambda: _distinct_words(count, count),
    )


def _file_sample(inputs: Inputs) -> _Sample:
    counted = count_keys(block.keys for block in inputs.blocks("counting"))
    if not counted.total:
        raise ValueError(f"{inputs.names[0]} has no lines to measure with")

    def absent() -> Iterator[Keys]:
        for words in _distinct_words(0, counted.total):
            keys = np.full((len(words), _ABSENT_KEY_BYTES), ord("\n"), np.uint8)  # no line has one
            keys.view(np.uint64)[:, 0] = words
            yield keys.view(f"V{_ABSENT_KEY_BYTES}").ravel()

    return _Sample(
        f"{plural(counted.total, 'line')} of {click.format_filename(escaped(inputs.names[0]))}",
        counted,
        lambda: (block.keys for block in inputs.blocks(None)),
        absent,
    )


class _Stopwatch:
    """Times what is done with some batches, without the time that it takes to make them."""

    def __init__(self, batches: Iterator[Keys], advance: Callable[[int], object]) -> None:
        self._batches, self._advance = batches, advance
        self._start = time.perf_counter()

    def __iter__(self) -> Iterator[Keys]:
        paused = time.perf_counter()
        for keys in self._batches:
            self._advance(len(keys) if isinstance(keys, np.ndarray) else getattr(keys, "length", 0))
            self._start += time.perf_counter() - paused
            yield keys
            paused = time.perf_counter()
        self._start += time.perf_counter() - paused

    def seconds(self) -> float:
        return max(time.perf_counter() - self._start, 1e-9)


def _speed(count: int, seconds: float) -> str:
    return f"{count / seconds / 1e6:,.1f} M keys/s ({1e9 * seconds / count:,.1f} ns)"


def _measure(kind: str, sample: _Sample, error_rate: float, threads: int | None) -> dict[str, str]:
    _, cls, settings = options.chosen_kind(kind, error_rate)
    count = capacity = sample.counted.total
    if cls is bloomx.ExactSet:
        capacity = sample.counted.distinct
    elif sample.counted.distinct < count:
        capacity = sizing.filter_size(
            cls, None, error_rate, keys=sample.present(), **settings
        ).capacity
    times: dict[str, list[float]] = {"insert": [], "check present": [], "check absent": []}
    matches, start = {}, time.perf_counter()
    with progress_bar(on_terminal(), kind, 3 * count, " keys") as advance:
        for _ in range(_MOST_ROUNDS):
            if not issubclass(cls, bloomx.MutableFilter):
                batches = _Stopwatch(sample.present(), advance)
                measured = cls.from_keys(iter(batches), error_rate, threads=threads)
            else:
                measured = cls(capacity, error_rate, **settings)
                measured.clear()  # so that the system hands over its pages now
                for keys in (batches := _Stopwatch(sample.present(), advance)):
                    measured.update(keys, threads=threads)
            times["insert"].append(batches.seconds())
            for name, make in (("present", sample.present), ("absent", sample.absent)):
                batches = _Stopwatch(make(), advance)
                found = (measured.contains_many(keys, threads=threads) for keys in batches)
                with warnings.catch_warnings():  # absent keys are bytes, even if others are rows
                    warnings.simplefilter("ignore", bloomx.KeyTypeWarning)
                    matches[name] = sum(map(np.count_nonzero, found))
                times[f"check {name}"].append(batches.seconds())
            if time.perf_counter() - start > _QUICK_SECONDS:
                break
            advance(-3 * count)
    return {
        "kind": cls.__name__,
        "memory": format_bytes(measured.nbytes),
        "bits per key": f"{8 * measured.nbytes / capacity:.2f}",
        **{name: _speed(count, min(seconds)) for name, seconds in times.items()},
        "false negatives": f"{count - matches['present']:,}",
        "false positives": f"{matches['absent']:,}",
        "measured rate": format_rate(matches["absent"] / count),
        "predicted rate": format_rate(_predicted_rate(kind, measured, sample.counted.distinct)),
    }


def _predicted_rate(kind: str, measured: Any, count: int) -> float:
    """By the formula for this many keys; for the rarer kinds, from how full the filter is."""
    if formula := _FORMULAS.get(kind):
        return formula(measured.num_bits, measured.num_hashes, count)
    return float(measured.estimated_error_rate())
