"""Records the installed bloomx as a release: ``PYTHONPATH=tests python -m release.record``."""

import hashlib
import pickle
from pathlib import Path

import dask.bag as db

import bloomx
from bloomx.apps import SearchClient, SpellChecker
from bloomx.dask import ShardedFilter

from release import samples
from support.command import run


def digest(folder):
    """One checksum of the names and contents of all files."""
    total = hashlib.sha256()
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        total.update(f"{path.relative_to(folder)} {path.stat().st_size}\n".encode())
        total.update(path.read_bytes())
    return total.hexdigest()


def record(folder):
    folder.mkdir()  # fails if the release is on record
    for part in ("files", "pickles", "states", "search"):
        (folder / part).mkdir()

    for name, stored in (samples.filters() | samples.indexes()).items():
        stored.save(folder / "files" / f"{name}.bloomx")
    SpellChecker(" ".join(samples.TEXTS).split(), 1e-6).save(folder / "dictionary.bloomx")
    for name, thing in samples.pickled().items():
        (folder / "pickles" / f"{name}.pickle").write_bytes(pickle.dumps(thing))
    for name, (data, flags) in samples.STATES.items():
        state = folder / "states" / f"{name}.bloomx"
        assert run("dedup", "--state", state, "--capacity", 100, *flags, stdin=data).code == 0

    keys = db.from_sequence(samples.KEYS, npartitions=2)
    ShardedFilter.build(keys, folder / "sharded", 60, 0.001, num_shards=3, seed=7)
    (folder / "sharded" / "bloomx-lock").unlink()

    client = SearchClient(samples.SEARCH_KEY, capacity=10)
    for number, text in enumerate(samples.TEXTS):
        (folder / "search" / f"{number}.sealed").write_bytes(client.seal(text))
    (folder / "search" / "rent-due.trapdoor").write_bytes(client.trapdoor("rent due"))


if __name__ == "__main__":
    release = Path(__file__).parent / bloomx.__version__
    record(release)
    print(f'Add to RELEASES in test_stored.py: "{release.name}": "{digest(release)}"')
