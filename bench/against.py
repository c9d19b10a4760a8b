"""Times this bloomx against another installation of it: ``python bench/against.py OTHER_PYTHON``.

Both run the same calls and commands, in turn, round after round. Install both in the same way, as
an editable install starts more slowly.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scale import scaled

ROUNDS, LINES = 9, scaled(5_000_000)
CALLS = """
import json, timeit
import numpy as np, bloomx

numbers = np.arange(1_000_000)
floats, texts = numbers + 0.1, [f"user{n}@example.com" for n in range(200_000)]
pairs, few = list(enumerate(texts)), numbers[:16]
f, g, h, r = map(bloomx.BlockedBloomFilter.from_keys, [numbers, texts, floats, pairs])
counts = {
    "5 in f": 1, "f.add(5)": 1, "'abc' in g": 1, "g.add('abc')": 1, "(5, 'abc') in r": 1,
    "f.contains_many(few)": 1, "f.update(numbers, threads=1)": 1e6,
    "f.contains_many(numbers, threads=1)": 1e6, "h.update(floats, threads=1)": 1e6,
    "g.update(texts)": 2e5, "g.contains_many(texts)": 2e5, "r.update(pairs)": 2e5,
}
def cost(call, count):
    number = 50_000 if count == 1 else 2
    return min(timeit.repeat(call, globals=globals(), number=number, repeat=5)) / number / count
print(json.dumps({call: cost(call, count) for call, count in counts.items()}))
"""
COMMANDS = [
    "build few -o few.bloomx",
    "build lines -o lines.bloomx",
    "check lines.bloomx lines",
    "build lines --lowercase --trim -o spelled.bloomx",
    "check spelled.bloomx --lowercase --trim lines",
    "build table.csv --column id --type int -o ids.bloomx",
    "check ids.bloomx table.csv --column id --type int",
    "dedup lines",
    "dedup table.csv --column id --column mail",
    "dedup lines --state state.bloomx | cat",
    "dedup lines --ttl 1h --capacity 5M",
    "dedup pages.jsonl --field id",
    "dedup pages.jsonl --near 0.8",
    "dedup pages.jsonl --paragraphs",
    "build parts --column id -o parts.bloomx",
    "check parts.bloomx parts --column id",
    "dedup parts --column id -o parts.parquet",
    "index parts --column id -o index.bloomx",
    "locate index.bloomx id",
]


def write_inputs(folder):
    ids = np.random.default_rng(0).integers(0, LINES, LINES).tolist()
    (folder / "few").write_text("a\nb\n")
    (folder / "lines").write_text("".join(f"User{n}@Example.com\n" for n in ids))
    rows = (f"{n},user{n}@example.com\n" for n in ids)
    (folder / "table.csv").write_text("".join(["id,mail\n", *rows]))
    with open(folder / "pages.jsonl", "w") as file:
        for start in range(0, LINES, 100):
            lines = (" ".join(map(str, ids[at : at + 20])) for at in range(start, start + 100, 20))
            print(json.dumps({"id": ids[start], "text": "\n".join(lines)}), file=file)
    (folder / "id").write_text(f"{ids[0]}\n")
    (folder / "parts").mkdir()
    for start in range(0, LINES, 5000):
        pq.write_table(
            pa.table({"id": ids[start : start + 5000]}), folder / f"parts/{start}.parquet"
        )


def time_command(python, command, folder):
    (folder / "state.bloomx").unlink(missing_ok=True)
    if command.startswith("index"):
        (folder / "index.bloomx").unlink(missing_ok=True)
    start, quiet = time.perf_counter(), dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    subprocess.run(
        ["sh", "-c", f'"$0" -m bloomx {command}', python], cwd=folder, check=True, **quiet
    )
    return time.perf_counter() - start


def show(name, ours, theirs, unit, scale):
    ratio = np.median(np.divide(ours, theirs))
    print(
        f"{min(ours) * scale:9.1f} {min(theirs) * scale:9.1f} {unit} {ratio:6.2f}  {name}",
        flush=True,
    )


def main(other):
    pythons = sys.executable, other
    print("     this     other     ratio")
    with tempfile.TemporaryDirectory() as temporary:
        folders = [Path(temporary, name) for name in ("this", "other")]
        for folder in folders:
            folder.mkdir()
            write_inputs(folder)
        rounds = [
            [
                json.loads(subprocess.check_output([one, "-c", CALLS], cwd=temporary))
                for one in pythons
            ]
            for _ in range(ROUNDS)
        ]
        for call in rounds[0][0]:
            show(call, *([pair[side][call] for pair in rounds] for side in (0, 1)), "ns", 1e9)
        for command in COMMANDS:
            times = [
                [time_command(one, command, at) for one, at in zip(pythons, folders, strict=True)]
                for _ in range(ROUNDS)
            ]
            show(command, *zip(*times, strict=True), "ms", 1e3)


if __name__ == "__main__":
    main(*sys.argv[1:])
