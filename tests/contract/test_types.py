"""The public bases, and loading by kind."""

import subprocess
import sys
from pathlib import Path

import pytest

import bloomx
from bloomx._filters.mixins import SupportsCount
from bloomx._filters.plan import plan_for, plan_of
from bloomx.similarity import LSHIndex, MinHash

from support.kinds import KINDS, kinds


@kinds()
def test_the_bases_tell_what_a_filter_can_do(kind):
    f = kind.holding(["a"])
    assert isinstance(f, bloomx.Filter)
    assert isinstance(f, bloomx.MutableFilter) == (
        kind.name not in ("BinaryFuseFilter", "RibbonFilter")
    )


@pytest.mark.parametrize("base", [bloomx.Filter, bloomx.MutableFilter])
def test_a_base_cannot_be_made(base):
    with pytest.raises(TypeError, match="only a base"):
        base(100)


def both_routes(cls, stored, tmp_path):
    stored.save(path := tmp_path / "f")
    yield lambda: cls.from_bytes(stored.to_bytes())
    yield lambda: cls.load(path)
    yield lambda: cls.load(path, mmap_mode="r", verify=False)


@kinds()
def test_a_kind_loads_itself_and_refuses_every_other(kind, tmp_path):
    f = kind.holding(["a"])
    for cls in {LSHIndex, bloomx.Filter, bloomx.MutableFilter, *(other.cls for other in KINDS)}:
        for load in both_routes(cls, f, tmp_path):
            if isinstance(f, cls):
                assert type(load()) is kind.cls and load() == f
            else:
                with pytest.raises(bloomx.FormatError, match=f"{kind.name}, not {cls.__name__}"):
                    load()


@kinds()
def test_a_subclass_loads_as_itself(kind, tmp_path):
    subclass = type("Mine", (kind.cls,), {})
    for load in both_routes(subclass, kind.holding(["a"]), tmp_path):
        assert type(load()) is subclass and "a" in load()


def test_an_index_is_not_a_filter(tmp_path):
    index = LSHIndex(MinHash(16), threshold=0.5)
    assert all(load() == index for load in both_routes(LSHIndex, index, tmp_path))
    for load in both_routes(bloomx.Filter, index, tmp_path):
        with pytest.raises(bloomx.FormatError, match="LSHIndex, not Filter"):
            load()


def test_a_file_that_is_refused_for_writing_stays_unlocked_and_unchanged(tmp_path):
    f = bloomx.BloomFilter.from_keys(["a"])
    f.save(path := tmp_path / "f")
    with pytest.raises(bloomx.FormatError):
        bloomx.BlockedBloomFilter.load(path, "r+")
    assert path.read_bytes() == f.to_bytes()
    with bloomx.BloomFilter.load(path, "r+") as mapped:
        mapped.add("b")
    assert "b" in bloomx.load(path)


@kinds("adds", "sized")
def test_a_plan_is_what_the_constructor_makes(kind):
    made, plan = kind.empty(5000, 0.02, 3), plan_for(kind.cls, 5000, 0.02, seed=3, **kind.required)
    assert plan == plan_of(made)
    assert (plan.nbytes, plan.build().to_bytes()) == (made.nbytes, made.to_bytes())
    assert plan.geometry == {name: getattr(made, name) for name in plan.geometry} != {}


def test_a_plan_allocates_nothing():
    assert plan_for(bloomx.BloomFilter, 5 * 10**11, 0.01).nbytes > 5 * 10**11


@pytest.mark.parametrize("combine", ["__and__", "__or__"])
def test_combining_sees_the_key_families_that_reached_a_live_map(combine, tmp_path):
    bloomx.BloomFilter(100).save(path := tmp_path / "f")
    with bloomx.load(path, "r") as live, bloomx.load(path, "r+") as writer:
        writer.add("text")
        writer.flush()
        numbers = bloomx.BloomFilter(100)
        numbers.add(17)
        combined = getattr(numbers, combine)(live)
    assert not combined.contains_many(["other"]).any()  # and gives no KeyTypeWarning


PROGRAM = """\
import bloomx
def ask(f: bloomx.Filter) -> bool: return "a" in f
def fill(f: bloomx.MutableFilter) -> None: f.update(["a"])
counting: bloomx.CountingBloomFilter = bloomx.CountingBloomFilter.load("f")
fill(counting)
ask(counting), ask(bloomx.BinaryFuseFilter.from_keys([1])), bloomx.apps.EmailList
index = bloomx.similarity.LSHIndex.load("f")
bloomx.BlomFilter(100)  # wrong
bloomx.apps.EmailLst  # wrong
fill(bloomx.BinaryFuseFilter.from_keys([1]))  # wrong
bloomx.BloomFilter.from_bytes(b"").remove("a")  # wrong
"""


@pytest.mark.unsanitized
def test_mypy_finds_just_the_mistakes(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text(PROGRAM)
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", tmp_path / "program.py"],
        cwd=Path(__file__).parents[2],  # for the project's settings and cache
        capture_output=True,
        text=True,
    )
    errors = [line for line in checked.stdout.splitlines() if ": error:" in line]
    wrong = [at for at, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")]
    assert [int(line.split(":")[1]) for line in errors] == wrong, checked.stdout


def test_an_operation_that_the_kernel_lacks_is_not_taken_for_a_full_filter():
    class Mistaken(bloomx.BloomFilter, SupportsCount):
        pass

    for ask in (lambda f: f.count("a"), lambda f: f.count_many(["a"])):
        with pytest.raises(NotImplementedError, match="kernel of a Mistaken"):
            ask(Mistaken(100))
