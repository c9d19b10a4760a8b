"""Runs the benchmarks that the manual cites, and writes their figures into its pages.

python bench/report.py                     everything
python bench/report.py test_core billion   only these; a table needs all its parts to have run
python bench/report.py --fill              none
"""

import re
import subprocess
import sys
import textwrap
from functools import partial
from importlib.metadata import version
from pathlib import Path

import boost
import results
import tables

import bloomx

BENCH = Path(__file__).parent
PARTS = """test_core test_boost test_key_types test_kinds test_limit billion test_columns
    test_command_line test_parquet test_similarity test_apps test_ring test_services
    test_duckdb test_redis test_index test_rows test_corpus test_exact""".split()  # noqa: SIM905
LIBRARIES = """numpy pandas pyarrow polars duckdb zpds abloom rbloom fastbloom-rs
    pybloomfiltermmap3 pyprobables pybloom-live datasketch rensa hyperscan uhashring
    redis""".split()  # noqa: SIM905


def measure(part):
    script, result = BENCH / f"{part}.py", results.FOLDER / f"{part}.json"
    if part == "billion":
        result.write_bytes(subprocess.check_output([sys.executable, script]))
    else:
        options = ["-q", f"--benchmark-json={result}", "--benchmark-quiet"]
        subprocess.run([sys.executable, "-m", "pytest", script, *options], check=True)


def machine():
    info = results.stored("test_core")["machine_info"]
    cpu = info["cpu"]
    ripgrep = subprocess.check_output(["rg", "--version"], text=True).splitlines()[0]
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return (
        f"Measured on {cpu['count']} shared cores of an {cpu['brand_raw']} "
        f"(`{bloomx.simd_level()}`), with {info['system']}, Python {info['python_version']}, "
        f"{info['python_compiler']}, Boost {'.'.join(map(str, boost.version()))}, "
        f"{ripgrep}, {libraries}."
    )


def replace_once(page, pattern, new):
    """Replaces what follows the pattern's first group, up to the end of the match."""
    path = BENCH.parent / page
    text, count = re.subn(pattern, lambda old: old[1] + new, path.read_text(), flags=re.MULTILINE)
    if count != 1:
        raise ValueError(f"{page} has {count} matches for {pattern}")
    path.write_text(text)


def fill_table(page, corner, make_rows):
    rows = "".join(f"| {' | '.join(row)} |\n" for row in make_rows())
    replace_once(page, rf"^(\| {re.escape(corner)} \|.*\n\|-.*\n)(?:\|.*\n)*", rows)


def fill_kinds():
    for name, cells in tables.kinds().items():
        row = rf"^(\| `{name}`.*\| )[^|]*\|[^|]*(?=\|[^|]*\|$)"
        replace_once("docs/choosing.md", row, f"{' | '.join(cells)} ")


def fill_machine():
    paragraph = textwrap.fill(machine(), 120, break_on_hyphens=False)
    replace_once("docs/performance.md", r"^()Measured on (?:.+\n)+", paragraph + "\n")


def fill_pages():
    fills = {
        f'"{corner}" in {page}': partial(fill_table, page, corner, make_rows)
        for page, makers in tables.TABLES.items()
        for corner, make_rows in makers.items()
    }
    for name, fill in (fills | {"the kinds": fill_kinds, "the machine": fill_machine}).items():
        try:
            fill()
        except FileNotFoundError as error:
            print(f"kept {name}: {Path(error.filename).stem} has not run here")


if __name__ == "__main__":
    if not boost.is_usable():
        sys.exit("the manual's tables need Boost 1.90 or later: set BOOST_ROOT")
    results.FOLDER.mkdir(exist_ok=True)
    for chosen in sys.argv[1:] or PARTS:
        if chosen != "--fill":
            measure(chosen)
    fill_pages()
