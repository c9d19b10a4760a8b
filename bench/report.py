"""Runs the benchmarks, and writes their figures and chart into docs/performance.md.

    python bench/report.py                     everything
    python bench/report.py test_core billion   only these; the rest come from earlier runs here

Raw results stay in .benchmarks/, outside version control. The page needs at least test_core and
test_kinds.
"""

import json
import re
import subprocess
import sys
import textwrap
from importlib.metadata import version
from pathlib import Path

from matplotlib.figure import Figure

import bloomx

BENCH = Path(__file__).parent
DOCS, RESULTS = BENCH.parent / "docs", BENCH.parent / ".benchmarks"
PARTS = {
    "test_core": "Against other Python filters",
    "test_limit": "Against the memory limit",
    "billion": "A billion addresses",
    "test_kinds": "Every kind",
    "test_awkward": "Skew and contention",
    "test_columns": "Columns",
    "test_command_line": "The command line",
    "test_parquet": "Parquet",
    "test_similarity": "Similarity",
    "test_apps": "Applications",
    "test_ring": "Consistent hashing",
}
LIBRARIES = """numpy pyarrow polars abloom rbloom fastbloom-rs pybloomfiltermmap3 pyprobables
    pybloom-live datasketch rensa uhashring""".split()  # noqa: SIM905


def measure(part):
    script, result = BENCH / f"{part}.py", RESULTS / f"{part}.json"
    if part == "billion":
        printed = subprocess.check_output([sys.executable, script], text=True)
        result.write_text(json.dumps(dict(line.split(": ") for line in printed.splitlines())))
    else:
        options = ["-q", f"--benchmark-json={result}", "--benchmark-quiet"]
        subprocess.run([sys.executable, "-m", "pytest", script, *options], check=True)


def stored(part):
    return json.loads((RESULTS / f"{part}.json").read_text())


def races(part):
    found = [entry["extra_info"] for entry in stored(part)["benchmarks"]]
    return {race["title"]: race for race in found if race}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def comparison(target):
    """The measured ratio to a rival. The target only decides which way round it is put."""
    ratio, rival = target["ratio"], target["rival"]
    if target["wanted"] < 0.9:  # the entrant is expected to take longer
        return f"{number(1 / ratio)}× the time of {rival}"
    return f"{number(ratio)}× as fast as {rival}"


def race_section(race):
    rows = []
    for name, ns in race["ns"].items():
        remarks = [comparison(target) for target in race["targets"] if target["name"] == name]
        note = str(race["notes"].get(name, ""))
        rows.append([name, number(ns), "; ".join(filter(None, [*remarks, note]))])
    return table([race["title"], f"ns per {race['unit']}", ""], rows)


def machine():
    info = stored("test_core")["machine_info"]
    cpu = info["cpu"]
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return (
        f"Measured on {cpu['count']} cores of an {cpu['brand_raw']} ({info['machine']}, "
        f"{bloomx.simd_level()}), with {info['system']}, Python {info['python_version']}, "
        f"{info['python_compiler']}, bloomx {bloomx.__version__}, {libraries}."
    )


def draw_chart():
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, call in zip(figure.subplots(1, 2), ("insert", "lookup"), strict=True):
        times = sorted(
            races("test_core")[f"int64 array: {call}"]["ns"].items(), key=lambda t: -t[1]
        )
        colours = ["#1f6fb2" if name.endswith("BloomFilter") else "#b0b0b0" for name, _ in times]
        bars = axes.barh([name for name, _ in times], [ns for _, ns in times], color=colours)
        axes.bar_label(bars, [number(ns) for _, ns in times], padding=3)
        axes.set(title=call.title(), xlabel="ns per key")
        axes.margins(x=0.14)
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle("Ten million int64 keys, one thread")
    figure.savefig(DOCS / "images/performance.png", dpi=90)


def fill_performance_page():
    blocks = [textwrap.fill(machine(), 120, break_on_hyphens=False)]
    for part, heading in PARTS.items():
        blocks.append(f"### {heading}")
        if not (RESULTS / f"{part}.json").exists():
            blocks.append(f"Not measured here: `python bench/report.py {part}` adds it.")
        elif part == "billion":
            blocks.append(table(["`python bench/billion.py`", ""], stored(part).items()))
        else:
            blocks += map(race_section, races(part).values())
    page = DOCS / "performance.md"
    method, _ = page.read_text().split("## Figures\n")
    page.write_text(f"{method}## Figures\n\n" + "\n\n".join(blocks) + "\n")


def fill_choosing_page():
    """Each kind's row ends in its lookup time, its insert time and a remark."""
    page, kinds = DOCS / "choosing.md", races("test_kinds")
    text = page.read_text()
    for name in kinds["Every kind: lookup"]["ns"]:
        cells = [kinds[f"Every kind: {call}"]["ns"][name] for call in ("lookup", "insert")]
        row = rf"^(\| `{name}`.*)\|[^|]*\|[^|]*(\|[^|]*\|)$"
        text = re.sub(row, rf"\1| {cells[0]:.0f} | {cells[1]:.0f} \2", text, flags=re.MULTILINE)
    page.write_text(text)


if __name__ == "__main__":
    RESULTS.mkdir(exist_ok=True)
    for chosen in sys.argv[1:] or PARTS:
        measure(chosen)
    draw_chart()
    fill_performance_page()
    fill_choosing_page()
