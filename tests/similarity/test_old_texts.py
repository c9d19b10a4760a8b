"""What 1.1.0 stored goes on with the rule that made it."""

import json
import pickle
import shutil
import zlib

import pytest

import bloomx
from bloomx.apps import DocumentComparer
from bloomx.similarity import MinHash, SeenParagraphs, SeenTexts, overlap, shingles

from support import similarity as reference
from support.fingerprint_models import stored
from support.mutants import header_size
from support.old_texts import ASKED, FILTERS, FOLDER, NEW, RESPELLED, TEXTS, WORDS
from support.sketches import Model, with_old_bands
from support.words import SPACES

ANSWERS = json.loads((FOLDER / "answers.json").read_text())
filters = pytest.mark.parametrize(("name", "settings"), FILTERS.items(), ids=FILTERS)


def old(name, mmap_mode=None):
    return bloomx.load(FOLDER / f"{name}.bloomx", mmap_mode)


def reloaded(structure):
    return bloomx.from_bytes(structure.to_bytes())


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.bloomx")), ids=lambda path: path.stem)
def test_it_is_written_back_byte_for_byte(path):
    assert bloomx.load(path).to_bytes() == path.read_bytes()


@filters
def test_a_filter_answers_as_it_did(name, settings):
    f, (shingle, lowercase) = old(name, "r"), settings
    assert overlap(f, ASKED).tolist() == ANSWERS[name]
    assert overlap(f, ASKED, shingle, lowercase=lowercase).tolist() == ANSWERS[name]
    for options in {}, {"lowercase": lowercase}:
        found = [f.contains_many(shingles([text], shingle, **options)) for text in ASKED[:-1]]
        assert [some.mean() for some in found] == ANSWERS[name][:-1]


@filters
@pytest.mark.parametrize("mmap_mode", [None, "r+"])
def test_a_filter_takes_more_texts_by_its_rule(name, settings, mmap_mode, tmp_path):
    path, (shingle, lowercase) = shutil.copy(FOLDER / f"{name}.bloomx", tmp_path), settings
    texts = [NEW, "Shorter, by É."]
    with bloomx.load(path, mmap_mode) as f:
        f.update(shingles(texts, shingle))
        if not mmap_mode:
            f.save(path)
    expected = bloomx.BloomFilter(f.capacity, 1e-9)
    for text in TEXTS + texts:
        expected.update(reference.shingle_hashes(text, shingle, 0, lowercase, SPACES))
    f = bloomx.load(path)
    assert f == expected and (overlap(f, TEXTS + texts) == 1).all()
    assert f.to_bytes()[56:64] == old(name).to_bytes()[56:64]  # the key families


def new_filter(name):
    (shingle, lowercase), f = FILTERS[name], bloomx.BloomFilter(old(name).capacity, 1e-9)
    f.update(shingles([NEW], shingle, lowercase=lowercase))
    return f


@pytest.mark.parametrize("name", FILTERS)
def test_a_merge_of_an_old_and_a_new_filter_loses_no_text(name):
    for f in old(name) | new_filter(name), new_filter(name) | old(name):
        assert (overlap(f, [*TEXTS, NEW]) == 1).all()
        assert (overlap(reloaded(f), [*TEXTS, NEW]) == 1).all()


def test_shingles_of_a_filter_with_both_rules_are_not_silently_missed():
    f = old("word-lowercase") | new_filter("word-lowercase")
    with pytest.warns(bloomx.KeyTypeWarning, match="ask with overlap"):
        f.contains_many(shingles(TEXTS, WORDS, lowercase=True))


@pytest.mark.parametrize("name", ["word", "char-lowercase"])
def test_a_merge_into_a_mapped_old_filter_is_refused(name, tmp_path):
    path = shutil.copy(FOLDER / f"{name}.bloomx", tmp_path)
    with bloomx.load(path, "r+") as f, pytest.raises(bloomx.IncompatibleFiltersError, match="copy"):
        f.merge(new_filter(name))
    assert bloomx.load(path).to_bytes() == old(name).to_bytes()


@filters
def test_overlap_tries_the_old_rule_on_a_filter_without_a_record(name, settings):
    data = bytearray(old(name).to_bytes())
    data[56:64] = b"\xff" * 8
    data[16:20] = bytes(4)
    data[16:20] = zlib.crc32(data[: header_size(data)]).to_bytes(4, "little")
    f = bloomx.from_bytes(data)
    assert (overlap(f, TEXTS, settings[0], lowercase=settings[1]) == 1).all()


def test_seen_texts_has_the_documented_bands_and_answers_as_it_did(tier):
    seen = old("seen_texts", "r")
    assert seen == with_old_bands(seen, TEXTS, *stored(seen)[0][1:3])
    assert seen.contains_many(ASKED).tolist() == ANSWERS["seen_texts"]


def test_seen_texts_keeps_its_bands_and_rule_beside_new_sketches():
    seen, (old_fields, old_payload) = old("seen_texts"), stored(old("seen_texts"))
    keep, kept_row, _ = seen.sift([TEXTS[0], NEW, NEW])
    assert (keep.tolist(), kept_row.tolist()) == ([False, True, False], [-1, -1, 1])
    model, (fields, payload) = Model(seen), stored(seen)
    assert model.rule == SPACES and [model.judge(text)[0] for text in ("", NEW)] == [-1, -1]
    assert payload == model.section + old_payload
    assert fields[7:] == (3, 1, *old_fields[1:3], *old_fields[6:])
    for other in reloaded(seen), pickle.loads(pickle.dumps(seen)), seen.copy():
        assert other == seen and other.sift([*TEXTS, NEW]).kept_row.tolist() == [-1] * 4 + [1]
        assert other.contains_many([*TEXTS, NEW]).all() and other.add_many(RESPELLED[::2]).all()


def test_seen_texts_with_bands_does_not_merge():
    new = SeenTexts(4, shingle=WORDS, seed=3)
    for ours, theirs in (old("seen_texts"), new), (new, old("seen_texts")):
        with pytest.raises(bloomx.IncompatibleFiltersError):
            ours.merge(theirs)
    with pytest.raises(bloomx.IncompatibleFiltersError, match="no sketches"):
        old("seen_texts").merge(old("seen_texts"))


def test_a_state_of_paragraphs_goes_on():
    seen = SeenParagraphs.from_filter(old("paragraphs"))
    assert seen.shingle == WORDS and seen.add_many([NEW]).all()
    for other in reloaded(seen), SeenParagraphs.from_filter(seen), seen:
        assert not other.add_many([*TEXTS[:3], NEW]).any()
        assert other.add_many(RESPELLED[:1]).all()


def test_a_filter_index_answers_as_it_did_and_takes_more_by_its_rule():
    index = old("filter_index")
    assert [index.candidates(shingles([text], WORDS)) for text in ASKED] == ANSWERS["filter_index"]
    index.add("new", shingles([NEW], WORDS))
    for other in index, reloaded(index):
        assert other.candidates(shingles([*TEXTS, NEW], WORDS)) == [*"0123", "new"]
        count = len(reference.runs(NEW, WORDS, rule=SPACES))
        assert other.matches(shingles([NEW], WORDS))[0].tolist() == list(range(count))


def test_an_lsh_index_answers_as_it_did_and_refuses_other_words():
    index, new = old("lsh_index"), MinHash(32, shingle=WORDS, seed=3)
    assert index.family == MinHash(32, shingle=WORDS, seed=3, words="spaces")
    assert index.query(index.family.sign_texts(ASKED)).pairs.tolist() == ANSWERS["lsh_index"]
    for call in index.query, index.update:
        with pytest.raises(bloomx.IncompatibleFiltersError, match='words="spaces"'):
            call(new.sign_texts(TEXTS))
    index.update(new.sign_sets([[1, 2]]))  # which have no words
    assert reloaded(index).family == index.family and len(index) == 5


def test_a_pickled_family_signs_as_it_did():
    family, signed = pickle.loads((FOLDER / "signatures.pickle").read_bytes())
    for one in family, pickle.loads(pickle.dumps(family)), eval(repr(family)):
        assert one.words == "spaces" and one.sign_texts(TEXTS) == signed
    with pytest.raises(bloomx.IncompatibleFiltersError, match="words"):
        MinHash(32, shingle=WORDS, seed=3).estimated_jaccard(signed, signed)


def test_a_summary_compares_with_texts_but_not_with_a_new_summary():
    comparer, summary = DocumentComparer(100, shingle=WORDS), old("summary")
    expected = pytest.approx(ANSWERS["summary"])
    assert [comparer.compare(text, summary).jaccard for text in ASKED] == expected
    assert comparer.jaccard_matrix([summary], iter(ASKED))[0].tolist() == expected
    with pytest.raises(bloomx.IncompatibleFiltersError, match="compare it with text"):
        comparer.compare(summary, comparer.summarize(TEXTS[0]))
