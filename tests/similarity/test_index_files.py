"""The index in files: golden bytes, the documented layout, damage, and every instruction tier."""

import contextlib
import io
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bloomx
from bloomx._files import format as file_format
from bloomx._keys.key_type import NO_KEYS
from bloomx.similarity import BitSampling, Hyperplanes, LSHIndex, MinHash

from support import similarity as reference

GOLDEN = Path(__file__).parent / "golden"
TEXTS = ["The Cat", "a dog", "the cats", "", "Élan vital", "the cat"]
PUNCTUATED = ["The cat!", "a dog's", "The, cat", "...", "小猫"]
VECTORS = [[1, 0, 0], [0.5, -2, 3], [0, 0, 0], [0.5, -2, 3.1], [-1, 1e-3, 7]]
PLANES = Hyperplanes(64, dimensions=3, seed=7, words="spaces")
SIGNATURES = {
    "minhash": lambda: MinHash(16, seed=7, shingle=("char", 3), lowercase=True).sign_texts(TEXTS),
    "minhash_words": lambda: MinHash(16, seed=7, shingle=("word", 1)).sign_texts(PUNCTUATED),
    "hyperplanes": lambda: PLANES.sign_vectors(VECTORS),
    "bit_sampling": lambda: BitSampling(64, dimensions=20, seed=7).sign_packed([5, 7, 2**20 - 1]),
}


def build(name):
    signatures = SIGNATURES[name]()
    index = LSHIndex(signatures.family, 0.8)
    index.update(signatures)
    return index


def written(spec, sections):
    """A file with right checksums, whatever it holds."""
    file = io.BytesIO()
    file_format.write(file, spec, NO_KEYS, sections)
    return file.getvalue()


@pytest.mark.parametrize("name", SIGNATURES)
@pytest.mark.parametrize("mmap_mode", [None, "r"])
def test_golden_files_still_load_and_are_still_written(name, mmap_mode):
    path, index = GOLDEN / f"{name}.bloomx", build(name)
    loaded = bloomx.load(path, mmap_mode=mmap_mode)
    assert index.to_bytes() == path.read_bytes()
    assert (type(loaded), loaded.family, loaded.threshold) == (LSHIndex, index.family, 0.8)
    assert reference.as_dict(loaded.query(index.signatures)) == reference.as_dict(
        index.query(index.signatures)
    )


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_manual_is_enough_to_rebuild_the_tables(name):
    data = (GOLDEN / f"{name}.bloomx").read_bytes()
    count, bands, size, _, code, num_hashes = struct.unpack_from("<6Q", data, 72)
    row_bytes, buckets = num_hashes // 8 if code else 4 * num_hashes, 4 if count > 4 else 2
    links, heads = np.zeros((count, bands), "<u4"), np.zeros((bands, buckets), "<u4")
    for number in range(count):
        row = data[192 + number * row_bytes :][:row_bytes]
        for band in range(bands if code == 2 or set(row) != {255} else 0):
            bits = int.from_bytes(row, "little") >> band * size & (1 << size) - 1
            key = bits if code else row[4 * band * size :][: 4 * size]
            bucket = reference.key_hash(key, 7) * buckets >> 64
            links[number, band], heads[band, bucket] = heads[band, bucket], number + 1
    sections = [data[192:][: count * row_bytes], links.tobytes(), heads.tobytes()]
    assert data[192:] == b"".join(section + bytes(-len(section) % 64) for section in sections)


def test_a_loaded_index_grows_and_a_mapped_one_is_read_only(tmp_path):
    index, path = build("minhash"), tmp_path / "index.bloomx"
    index.save(path)
    loaded = bloomx.load(path)
    with bloomx.load(path, mmap_mode="r") as mapped:
        with pytest.raises(bloomx.FilterAccessError, match="read-only"):
            mapped.update(index.signatures)
        view = mapped.signatures
    for each in (loaded, index):
        each.update(view)
    assert loaded == index and len(index) == 12
    with pytest.raises(bloomx.FilterAccessError, match="closed"):
        mapped.pairs()


def test_any_flipped_or_missing_byte_is_noticed():
    data = build("bit_sampling").to_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(bloomx.FormatError):
                bloomx.from_bytes(damaged)


@pytest.mark.parametrize("name", SIGNATURES)
def test_impossible_headers_are_refused(name):
    index = build(name)
    spec, fields = index._spec, index._spec.fields
    changed = [(*fields[:at], 2**63 + 5, *fields[at + 1 :]) for at in range(len(fields))]
    specs = [spec._replace(fields=other) for other in [*changed, (), fields[:-1], (*fields, 0)]]
    for wrong in [*specs, spec._replace(capacity=5)]:
        with pytest.raises(bloomx.FormatError):
            bloomx.from_bytes(written(wrong, index._sections))


@pytest.mark.parametrize("section", [1, 2])
@pytest.mark.parametrize("values", [1, 8, 2**32])
def test_wrong_tables_are_refused_and_harmless_if_unchecked(tmp_path, section, values):
    index, path = build("minhash"), tmp_path / "index.bloomx"
    sections = list(index._sections)
    junk = np.random.default_rng(0).integers(0, values, len(sections[section]) // 4, np.uint32)
    sections[section] = junk.view(np.uint8)
    path.write_bytes(written(index._spec, sections))
    with pytest.raises(bloomx.FormatError, match="do not match"):
        bloomx.load(path)
    unchecked = bloomx.load(path, mmap_mode="r", verify=False)
    for ask in (LSHIndex.pairs, lambda each: each.query(index.signatures)):
        assert reference.as_dict(ask(unchecked)).items() <= reference.as_dict(ask(index)).items()


EVERY_KERNEL = """
import hashlib, numpy as np
from bloomx._keys.key_type import NO_KEYS
from bloomx.similarity import *
rng, digest = np.random.default_rng(0), hashlib.sha256()
texts = ["".join(rng.choice(list("abcÉ \\n\\u2003"), 300)) for _ in range(50)]
texts += [text[9:] for text in texts]
for signatures in (
    MinHash(100, shingle=("word", 2)).sign_texts(texts),
    Hyperplanes(lowercase=True).sign_texts(texts),
    Hyperplanes(dimensions=33).sign_vectors(rng.normal(size=(201, 33))),
):
    index = LSHIndex(signatures.family)
    index.update(signatures)
    digest.update(index.to_bytes() + index.pairs().scores.tobytes())
digest.update(near_duplicates(texts).scores.tobytes())
print(digest.hexdigest())
"""


@pytest.mark.parametrize("tier", ["scalar", "avx2"])
def test_every_tier_gives_the_same_bytes(tier):
    with contextlib.redirect_stdout(io.StringIO()) as here:
        exec(EVERY_KERNEL, {})
    command = [sys.executable, "-P", "-c", EVERY_KERNEL]
    there = subprocess.check_output(command, env=os.environ | {"BLOOMX_SIMD": tier}, text=True)
    assert there == here.getvalue()
