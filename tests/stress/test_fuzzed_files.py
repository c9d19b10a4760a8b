"""Damaged files with their checksums made right, so that validation and the kernels are reached."""

import contextlib
import io
import random
import warnings
from pathlib import Path

import numpy as np
import pytest

import bloomx
from bloomx.similarity import BitSampling, Hyperplanes, LSHIndex, MinHash, SeenTexts, Signatures

from support.clock import Clock
from support.effort import EFFORT
from support.kinds import kinds
from support.mutants import mutated

GOLDEN = Path(__file__).parents[1] / "data/golden"
ROUNDS = 400 * EFFORT
KEYS = np.arange(150)


def exercise(f, sound):
    """Use every call. A filter that passed validation must also keep what it is then given."""
    if hasattr(f, "ttl"):  # a mutant may say that it needs a clock
        f.clock = Clock()
    # An exact set may or may not consult its front, and is compared by looking its keys up.
    may_waver = type(f) is bloomx.ExactSet and not sound
    assert f.contains_many(KEYS).tolist()[:3] == [key in f for key in range(3)] or may_waver
    assert f.estimated_count() >= 0
    assert repr(f)
    assert f.copy() == f or may_waver
    late = [] if sound else [bloomx.FormatError]  # a merge validates what the load did not
    with contextlib.suppress(bloomx.FilterFullError, *late):
        if hasattr(f, "count_many"):
            f.count_many(KEYS)
        if hasattr(f, "remove_many"):
            f.remove_many(KEYS[:20])
        if hasattr(f, "add"):
            f.add(1000)
            assert 1000 in f or not sound
            f.update(KEYS)
        if type(f) is bloomx.ExactSet:
            f.update(texts := [str(key) * key for key in range(150)])
            assert f.contains_many([*texts, (1, "a"), 2**70])[:150].all() or not sound
        if hasattr(f, "merge"):
            f.merge(f.copy())


def exercise_index(index, sound):
    """An index that passed validation must find every row that it is then given."""
    family, before = index.family, len(index)
    assert repr(index) and index.copy() == index
    for pairs in (index.pairs().pairs, index.query(index.signatures, min_score=0.5).pairs):
        assert ((pairs >= 0) & (pairs < before)).all()
    for value in range(2):  # the first moves the tables, and the second grows them in place
        row = Signatures(family, np.full((1, family._width), value, family._dtype))
        index.update(row)
        assert [0, before + value] in index.query(row).pairs.tolist() or not sound


def loaded_mutants(originals, chance, verify, path):
    """Those that are not refused, as some must be."""
    loaded = 0
    for number in range(ROUNDS):
        data = mutated(chance.choice(originals), chance)
        try:
            if number % 4 == 0:
                stored = bloomx.load(io.BytesIO(data), verify=verify)
            elif verify:
                stored = bloomx.from_bytes(data)
            else:
                path.unlink(missing_ok=True)  # ext4 waits for the disk when a file is overwritten
                path.write_bytes(data)
                stored = bloomx.load(path, verify=False)
        except bloomx.FormatError:
            continue
        loaded += 1
        yield stored
    assert 0 < loaded < ROUNDS


@kinds()
@pytest.mark.parametrize("verify", [True, False])
def test_each_mutant_works_or_is_a_format_error(kind, verify, tmp_path):
    chance = random.Random(f"{kind}{verify}")
    grows = kind.name == "ScalableBloomFilter"
    originals = [kind.holding(KEYS[:n], 10 if grows else 60, 0.05).to_bytes() for n in (0, 50)]
    if kind.name == "RibbonFilter":  # with several levels and stages
        originals.append(kind.cls.from_keys(range(300), 0.3, exclude=range(300, 3000)).to_bytes())
    if kind.has("exact"):  # a table of each class; and no empty set, whose capacity takes memory
        originals[0] = (GOLDEN / "exact_classes.bloomx").read_bytes()
    warnings.simplefilter("ignore", bloomx.BloomxWarning)
    for f in loaded_mutants(originals, chance, verify, tmp_path / "f"):
        exercise(f, sound=verify)


@pytest.mark.parametrize("layout", ["seen_sketches", "seen_texts", "seen_bands_and_sketches"])
@pytest.mark.parametrize("verify", [True, False])
def test_each_mutant_of_seen_texts_works_or_is_a_format_error(layout, verify, tmp_path):
    originals = [(GOLDEN / f"{layout}.bloomx").read_bytes()]
    if layout == "seen_sketches":
        originals.append(SeenTexts(2, 0.9, error_rate=0.01).to_bytes())
    for mutant in loaded_mutants(originals, random.Random(verify), verify, tmp_path / "f"):
        assert repr(mutant) and mutant.copy() == mutant and 0 <= mutant.recall_at(0.5) <= 1
        assert not mutant.contains_many(["小猫", ""])[1]
        assert not mutant.add_many(["one text", "one text"])[1]
        if verify:
            assert bloomx.from_bytes(mutant.to_bytes()) == mutant
        late = [] if verify else [bloomx.FormatError]
        if mutant.num_rows < 10_000:  # a merge answers for every row
            with contextlib.suppress(bloomx.IncompatibleFiltersError, *late):
                mutant.merge(mutant.copy())


@pytest.mark.parametrize("verify", [True, False])
def test_each_mutant_of_a_filter_index_works_or_is_a_format_error(verify, tmp_path):
    index, originals = bloomx.FilterIndex(0.3), []
    for count in range(100):
        if count in (0, 3, 99):
            originals.append(index.to_bytes())
        index.add(str(count), KEYS[count : count + 1 + (count % 30 == 0)])
    warnings.simplefilter("ignore", bloomx.BloomxWarning)
    for mutant in loaded_mutants(originals, random.Random(verify), verify, tmp_path / "f"):
        names = mutant.names
        assert mutant.candidates(KEYS) == [names[n] for n in np.unique(mutant.matches(KEYS)[1])]
        assert repr(mutant)
        mutant.add("new", [1000])
        for name in names[:30]:
            mutant.remove(name)
        assert "new" in mutant.candidates([1000])


@pytest.mark.parametrize(
    "family",
    [MinHash(16), Hyperplanes(64, dimensions=6), BitSampling(128, dimensions=6)],
    ids=lambda family: type(family).__name__,
)
@pytest.mark.parametrize("verify", [True, False])
def test_each_mutant_of_an_index_works_or_is_a_format_error(family, verify, tmp_path):
    rows = np.random.default_rng(0).integers(0, 2, (20, 6))
    sign = getattr(family, "sign_vectors", None) or family.sign_sets
    index, originals = LSHIndex(family), []
    for count in (0, 1, 20):
        index.update(sign(rows[:count]))
        originals.append(index.to_bytes())
    chance = random.Random(f"{family}{verify}")
    for mutant in loaded_mutants(originals, chance, verify, tmp_path / "f"):
        exercise_index(mutant, sound=verify)


@pytest.mark.parametrize("verify", [True, False])
def test_each_mutant_of_seen_paragraphs_works_or_is_a_format_error(verify, tmp_path):
    seen, originals = bloomx.similarity.SeenParagraphs(2, shingle=("word", 1)), []
    for count in 0, 9:
        seen.add_many(map(str, range(count)))
        originals.append(seen.to_bytes())
    for mutant in loaded_mutants(originals, random.Random(verify), verify, tmp_path / "f"):
        assert repr(mutant) and mutant.copy() == mutant and 0 <= mutant.min_overlap <= 1
        with contextlib.suppress(bloomx.FilterFullError):
            assert mutant.add_many(["", "a b c d e f"])[0]
