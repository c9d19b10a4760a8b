"""Reruns the published experiments on Bloom filters and draws them. See docs/experiments.md.

Usage: python bench/experiments.py [--words FILE] [--out FOLDER] [NAME ...]
"""

import functools
import itertools
import math
import string
import time
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from PIL import Image

import bloomx
from bloomx import sizing

BLUE, ORANGE, GREEN, PINK, SKY, RED = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
)
STANDARD, FLOOM, EQUAL = "standard", "Floom", "standard of Floom's total size"
RIVAL_COLORS = {STANDARD: BLUE, FLOOM: RED, EQUAL: GREEN}
MOST_HASHES = 100  # a filter that would take more has no false positive either way


def panels(*labels):
    """A figure with one panel for each (title, x label, y label)."""
    figure = Figure(figsize=(2.4 + 4.2 * len(labels), 4), layout="constrained")
    axes = figure.subplots(1, len(labels), squeeze=False)[0]
    for panel, (title, x, y) in zip(axes, labels, strict=True):
        panel.set(title=title, xlabel=x, ylabel=y)
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, *axes


def save_small(figure, path):
    figure.savefig(path, dpi=100)
    with Image.open(path) as picture:
        small = picture.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    small.save(path, optimize=True)


def best_times(entrants, rounds):
    """The least CPU time of each entrant, in ns. An entrant sets up and returns the timed call."""
    best = dict.fromkeys(entrants, math.inf)
    for _, (name, prepare) in itertools.product(range(rounds), entrants.items()):
        prepare()()  # warms the caches, which the previous entrant has emptied
        call = prepare()
        start = time.process_time_ns()
        call()
        best[name] = min(best[name], time.process_time_ns() - start)
    return best


def inserting(empty, keys):
    def prepare():
        empty.clear()
        return lambda: empty.update(keys, threads=1)

    return prepare


def looking_up(filled, keys):
    return lambda: lambda: filled.contains_many(keys, threads=1)


@functools.cache
def decimal_keys():
    """Schierz's keys: the strings "0" to "999999"."""
    return np.arange(1_000_000).astype("S6")


def floom_and_rivals(n, p, regions):
    """Three empty filters, sized and hashed as in Schierz's C code."""
    m, k = sizing.textbook_size(n, p)
    total = 8 * math.ceil(m / 8) + 2**regions
    total_k = min(math.floor(total / n * math.log(2) + 0.5), MOST_HASHES)
    return {
        STANDARD: bloomx.BloomFilter.from_size(m, k, scheme="murmur3_32"),
        FLOOM: bloomx.FloomFilter.from_size(m, k, regions=regions, scheme="murmur3_32"),
        EQUAL: bloomx.BloomFilter.from_size(total, total_k, scheme="murmur3_32"),
    }


def false_positives(empty, members, others):
    empty.update(members)
    return others[empty.contains_many(others)]


def decimal_hits(empty, n):
    return len(false_positives(empty, decimal_keys()[:n], decimal_keys()[n:]))


@functools.cache
def passed_by_standard(n, p):
    """The only keys that Floom can pass, whatever its regions, as it has the same bits."""
    standard = floom_and_rivals(n, p, 1)[STANDARD]
    return false_positives(standard, decimal_keys()[:n], decimal_keys()[n:])


def time_against_hashes(_):
    n, hashes = 50_000, range(1, 21)
    rng = np.random.default_rng(0)
    members, others = rng.integers(2**63, size=(2, n))
    mix = np.where(rng.random(n) < 1 / 11, members, others)
    lookups = {"members": members, "10 non-members : 1 member": mix, "non-members": others}
    entrants = {}
    for k in hashes:
        filled = bloomx.BloomFilter.from_size(math.ceil(k * n / math.log(2)), k)
        entrants["insert", k] = inserting(filled.copy(), members)
        filled.update(members)
        for name, keys in lookups.items():
            entrants[f"lookup: {name}", k] = looking_up(filled, keys)
    best = best_times(entrants, rounds=8)
    figure, panel = panels(("BloomFilter with 50,000 keys, half full", "hashes (k)", "ns per key"))
    names = dict.fromkeys(name for name, _ in best)
    for name, color, marker in zip(names, (RED, BLUE, ORANGE, GREEN), "os^D", strict=True):
        times = [best[name, k] / n for k in hashes]
        panel.plot(hashes, times, marker=marker, markersize=4, color=color, label=name)
    panel.set(xticks=range(2, 21, 2), ylim=(0, None))
    panel.legend(frameon=False)
    return figure


def floom(_):
    figure, rates, times = panels(
        ("Rate: sized for 1%, 16 regions", "keys", "false positives (%)"),
        ("Insert time: sized for 5%, 8 regions", "keys", "ns per key"),
    )
    counts = [1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000, 200_000, 499_000]
    hits = {
        (name, n): decimal_hits(empty, n)
        for n in counts
        for name, empty in floom_and_rivals(n, 0.01, 16).items()
    }
    entrants = {
        (name, n): inserting(empty, decimal_keys()[:n])
        for n in counts
        for name, empty in floom_and_rivals(n, 0.05, 8).items()
    }
    best = best_times(entrants, rounds=5)
    for (name, color), marker in zip(RIVAL_COLORS.items(), "os^", strict=True):
        style = {"marker": marker, "markersize": 5, "color": color, "label": name}
        rates.semilogx(counts, [100 * hits[name, n] / (10**6 - n) for n in counts], **style)
        times.semilogx(counts, [best[name, n] / n for n in counts], **style)
    smooth = np.geomspace(counts[0], counts[-1], 60).round()
    formula = [
        sizing.floom_error_rate(*sizing.textbook_size(n, 0.01), n, regions=16) for n in smooth
    ]
    rates.plot(smooth, 100 * np.array(formula), ":", color="black", label="Floom, predicted")
    times.set_ylim(bottom=0)
    figure.legend(handles=rates.lines, frameon=False, loc="outside lower center", ncols=4)
    for n in counts:
        print(f"  {n:>7,} keys:", ", ".join(f"{name} {hits[name, n]}" for name in RIVAL_COLORS))
    return figure


def floom_grid(_):
    figure, panel = panels(
        (
            "Floom against a standard filter of its total size",
            "keys",
            "false positives, Floom ÷ standard",
        )
    )
    counts = [500, 1000, 10_000, 20_000, 30_000, 50_000, 100_000, 200_000, 300_000, 500_000]
    colors = {8: BLUE, 10: SKY, 12: GREEN, 14: ORANGE, 16: RED, 20: PINK}
    top, ratios = 30, []
    for place, (regions, color) in enumerate(colors.items()):
        points = []
        for p, n in itertools.product((0.005, 0.01, 0.02, 0.03, 0.05), counts):
            filters = floom_and_rivals(n, p, regions)
            ours = len(
                false_positives(filters[FLOOM], decimal_keys()[:n], passed_by_standard(n, p))
            )
            theirs = decimal_hits(filters[EQUAL], n)
            ratios.append(ours / theirs if theirs else math.inf if ours else 1)
            points.append((n * 1.035 ** (place - 2.5), min(ratios[-1], top)))
        panel.loglog(*zip(*points, strict=True), ".", color=color, label=f"{regions} regions")
    panel.axhline(1, color="black", linewidth=1)
    panel.set_yticks([1, 2, 5, 10, top], ["1", "2", "5", "10", f"≥{top}"])
    panel.yaxis.set_minor_formatter(NullFormatter())
    figure.legend(frameon=False, loc="outside right center")
    wins = sum(ratio < 1 for ratio in ratios)
    print(f"  Floom wins {wins} of {len(ratios)} settings, by at most {1 - min(ratios):.1%}")
    return figure


def word_list(path):
    if not path.is_file():
        raise click.ClickException(f"no word list at {path}: install wamerican or pass --words")
    words = list(dict.fromkeys(path.read_bytes().split()))
    if len(words) < 1000:
        raise click.ClickException(f"{path} has fewer than 1,000 different words")
    most, queries = min(58_110, len(words)), 100_000
    alphabet = np.frombuffer(string.ascii_lowercase.encode(), np.uint8)
    drawn = np.random.default_rng(0).choice(alphabet, (queries, 8)).view("S8").ravel()
    others = np.setdiff1d(drawn, words)
    figure, filling, sized = panels(
        (
            f"Filling a filter sized for {most:,} words at 4%",
            "words inserted",
            "false positives (%)",
        ),
        (f"Filters sized for {most:,} words", "predicted rate", "measured ÷ predicted"),
    )

    def rates(size, n):
        hits = false_positives(bloomx.BloomFilter.from_size(*size), words[:n], others)
        return len(hits) / len(others), sizing.error_rate(*size, n)

    for n, p in ((1000, 0.01), (most, 0.04)):
        measured, predicted = rates(sizing.textbook_size(n, p), n)
        print(f"  {n:,} words at {p:.0%}: measured {measured:.5f}, predicted {predicted:.5f}")
    size = sizing.textbook_size(most, 0.04)
    steps = np.linspace(0, min(1.5 * most, len(words)), 61).astype(int)
    filling.plot(steps, [100 * sizing.error_rate(*size, n) for n in steps], color=BLUE)
    filling.plot(steps[4::4], [100 * rates(size, n)[0] for n in steps[4::4]], "o", color=RED)
    filling.legend(["predicted", "measured"], frameon=False)
    sizes = [sizing.textbook_size(most, p) for p in np.geomspace(5e-4, 0.3, 25)]
    measured, predicted = np.transpose([rates(size, most) for size in sizes])
    noise = 2 * np.sqrt((1 - predicted) / predicted / len(others))
    sized.fill_between(predicted, 1 - noise, 1 + noise, color=SKY, alpha=0.3, linewidth=0)
    sized.semilogx(predicted, measured / predicted, "o", color=RED)
    labels = [f"two standard errors of {len(others):,} lookups", "measured"]
    sized.legend(labels, frameon=False, loc="lower right")
    return figure


def bits_per_key(_):
    n = 1_000_000
    keys, rates = np.arange(n), np.geomspace(0.1, 1e-6, 26)
    figure, plain, removing = panels(
        ("Kinds that only add", "error_rate", "bits per key, at a million keys"),
        ("Kinds that remove or forget", "error_rate", "bits per key, at a million keys"),
    )

    def grown(_, p):
        scalable = bloomx.ScalableBloomFilter(math.ceil(n / 127), p)  # fills seven stages
        scalable.update(keys)
        return scalable

    kinds = [
        (plain, "Scalable, 7 full stages", grown, RED, "-"),
        (plain, "Blocked", bloomx.BlockedBloomFilter, ORANGE, "-"),
        (plain, "Bloom", bloomx.BloomFilter, BLUE, "-"),
        (plain, "Partitioned", bloomx.PartitionedBloomFilter, SKY, (0, (3, 6))),
        (plain, "Floom", bloomx.FloomFilter, PINK, (4.5, (3, 6))),
        (plain, "BinaryFuse", lambda _, p: bloomx.BinaryFuseFilter.from_keys(keys, p), GREEN, "-"),
        (plain, "Ribbon", lambda _, p: bloomx.RibbonFilter.from_keys(keys, p), "darkgrey", "-"),
        (removing, "Counting", bloomx.CountingBloomFilter, RED, "-"),
        (removing, "VariableIncrement", bloomx.VariableIncrementBloomFilter, ORANGE, "-"),
        (removing, "Rotating, 2 generations", bloomx.RotatingBloomFilter, PINK, "-"),
        (removing, "Deletable, 90% of keys", bloomx.DeletableBloomFilter, SKY, "-"),
        (removing, "Quotient", bloomx.QuotientFilter, BLUE, "-"),
        (removing, "Cuckoo", bloomx.CuckooFilter, GREEN, "-"),
    ]
    for panel, name, make, color, dashes in kinds:
        bits = [8 * make(n, p).nbytes / n for p in rates]
        panel.semilogx(rates, bits, color=color, linestyle=dashes, linewidth=2, label=name)
        print(
            f"  {name:24}{bits[5]:6.1f} bits at 1%,{bits[15]:6.1f} at 0.01%,{bits[25]:6.1f} at 1e-6"
        )
    for panel in (plain, removing):
        panel.plot(rates, -np.log2(rates), ":", color="black", label="lower bound, log₂(1/p)")
        panel.set(xlim=(rates[0], rates[-1]), ylim=(0, None))
        panel.legend(frameon=False, fontsize="small")
    return figure


def hash_spread(_):
    keys = decimal_keys()[:200_000].tolist()
    shares = np.array([bloomx.murmur2_64a(key) / 2**64 for key in keys])
    figure, values, loads = panels(
        ("Hash values are uniform", "hash ÷ 2⁶⁴", "keys"),
        ("Cell loads are Poisson", "keys in a cell, at 2 on average", "share of cells"),
    )
    values.hist(shares, bins=40, range=(0, 1), color=SKY, rwidth=0.85)
    values.axhline(len(keys) / 40, color="black", linestyle=":")
    cells = len(keys) // 2
    found = np.bincount(np.bincount((shares * cells).astype(int), minlength=cells)) / cells
    steps = range(len(found))
    loads.bar(steps, found, color=SKY, label="measured")
    poisson = [math.exp(-2) * 2**j / math.factorial(j) for j in steps]
    loads.plot(steps, poisson, "o", color="black", label="Poisson")
    loads.legend(frameon=False)
    return figure


EXPERIMENTS = {
    run.__name__.replace("_", "-"): run
    for run in (time_against_hashes, floom, floom_grid, word_list, bits_per_key, hash_spread)
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(EXPERIMENTS)))
@click.option(
    "--words", type=Path, default="/usr/share/dict/words", show_default=True, help="A word list."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default=Path(__file__).parent.parent / "docs" / "images",
    help="Where the pictures go.  [default: docs/images]",
)
def main(names, words, out):
    """Rerun the named experiments, or all of them, and draw one picture for each."""
    out.mkdir(parents=True, exist_ok=True)
    for name in names or EXPERIMENTS:
        print(name)
        save_small(EXPERIMENTS[name](words), out / f"{name}.png")


if __name__ == "__main__":
    main()
