"""What each release stored still opens, whole. The samples are never made again."""

import pickle
import shutil
from pathlib import Path

import dask.bag as db
import pytest

import bloomx
from bloomx.apps import SearchClient, SearchServer, SpellChecker
from bloomx.dask import ShardedFilter

from release import samples
from release.record import digest
from support.command import run
from support.fingerprint_models import stored
from support.sketches import with_old_bands
from support.variants import without_record

HERE = Path(__file__).parent
RELEASES = {
    "1.0.0": "2e098ea7177a7ee74b5cf6576a1d2aa2f960b1689bfae7d48fea134b993aadfd",
    "1.1.0": "f2bc538c28f9100f917ed9e269eb46290b4b4f117705d00513e8bdc456252933",
    "2.0.0": "71719bdeab6cce20c76f9a19d8b8a9398eae2cb9522cf34515760206644b886e",
}

releases = pytest.mark.parametrize("release", [HERE / name for name in RELEASES], ids=RELEASES)


def each(pattern):
    paths = sorted(HERE.glob(f"*/{pattern}"))
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(HERE)))


def is_before_2(path):
    return path.relative_to(HERE).parts[0].startswith("1.")


def words_of(path):
    return "spaces" if is_before_2(path) else "unicode"


def remade(made, loaded):
    """Today an expiring filter has more cells and fields, and a SeenTexts has sketches."""
    if isinstance(made, bloomx.ExpiringBloomFilter):
        made = made._from_spec(made._spec._replace(fields=loaded._spec.fields))
        made.update(samples.KEYS)
    if isinstance(made, bloomx.similarity.SeenTexts):
        made = with_old_bands(made, samples.TEXTS, *stored(loaded)[0][1:3])
    return made


@releases
def test_the_samples_are_those_that_the_release_made(release):
    assert digest(release) == RELEASES[release.name]


@each("files/*.bloomx")
@pytest.mark.parametrize("mmap_mode", [None, "r"])
def test_a_file_opens_and_is_written_alike(path, mmap_mode):
    made = (samples.filters() | samples.indexes(words_of(path)))[path.stem]
    with bloomx.load(path, mmap_mode) as loaded:
        made = remade(made, loaded) if is_before_2(path) else made
        assert type(loaded) is type(made) and loaded == made
        assert loaded.to_bytes() == path.read_bytes()
        assert without_record(loaded)[64:] == without_record(made)[64:]
        assert loaded.recorded_key_type == (None if is_before_2(path) else made.recorded_key_type)
        assert path.stem in samples.indexes() or loaded.contains_many(samples.KEYS).all()


@each("pickles/*.pickle")
def test_a_pickle_opens(path):
    loaded, made = pickle.loads(path.read_bytes()), samples.pickled(words_of(path))[path.stem]
    assert type(loaded) is type(made)
    assert loaded == (remade(made, loaded) if is_before_2(path) else made)


@each("files/SeenTexts.bloomx")
def test_seen_texts_drops_what_it_had_seen(path):
    seen = bloomx.load(path)
    assert seen.add_many([*samples.TEXTS, "new"]).tolist() == [False] * 4 + [True]


@each("states/*.bloomx")
def test_dedup_carries_on_from_a_state(path, tmp_path):
    data, flags = samples.STATES[path.stem]
    header = data.partition(b"\n")[0] + b"\n" if flags else b""
    arguments = ["dedup", "-q", "--state", shutil.copy(path, tmp_path), *flags]
    assert run(*arguments, stdin=data + b"300,new\n") == (0, header + b"300,new\n", "")
    assert run(*arguments, stdin=data + b"300,new\n") == (0, header, "")


@releases
def test_a_sharded_folder_opens(release):
    sharded = ShardedFilter.load(release / "sharded")
    assert (sharded.capacity, sharded.error_rate, sharded.num_shards) == (60, 0.001, 3)
    assert all(key in sharded for key in samples.KEYS)
    keys = db.from_sequence([*samples.KEYS, "absent"], npartitions=2)
    answers = sharded.contains_many(keys).compute(scheduler="sync")
    assert answers == [True] * len(samples.KEYS) + [False]


@releases
def test_a_saved_dictionary_opens(release):
    checker = SpellChecker.load(release / "dictionary.bloomx")
    assert checker.check("The STRASSE is dew") == [(15, "dew")]


@releases
def test_sealed_documents_and_trapdoors_still_work(release):
    client = SearchClient(samples.SEARCH_KEY, capacity=10)
    documents = [path.read_bytes() for path in sorted(release.glob("search/*.sealed"))]
    trapdoor = (release / "search/rent-due.trapdoor").read_bytes()
    assert list(map(client.unseal, documents)) == samples.TEXTS
    assert SearchServer(documents).search(trapdoor) == documents[:2]
    assert SearchServer(documents).search(client.trapdoor("strasse")) == documents[3:]
    assert len(SearchServer(client.seal_many(samples.TEXTS[:2])).search(trapdoor)) == 2
