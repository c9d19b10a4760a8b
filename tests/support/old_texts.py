"""What 1.1.0 stored of texts that the later word rule cuts otherwise, and what it answered.

The samples are never made again. This file wrote them, when run by a Python with bloomx 1.1.0.
"""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import bloomx
from bloomx.apps import DocumentComparer
from bloomx.similarity import LSHIndex, MinHash, SeenTexts, overlap, shingles

FOLDER = Path(__file__).parents[1] / "similarity/golden/1.1.0"
TEXTS = [
    "Don't panic: the well-known, oft-quoted guide (2nd ed.) says so, twice, on its cover!",
    "THE CAFÉ ON THE STRASSE OPENS AT 9:30, AND SHUTS WHEN THE LAST GUEST'S GONE.",
    "今天天气很好，我们去公园散步。 明天 可能会下雨， 所以 请带上雨伞。 "
    "谢谢 大家 的 关心 和 帮助。",
    "Hi, you!",
]
RESPELLED = [TEXTS[0].replace(",", " ;"), TEXTS[1].replace("É", "E"), TEXTS[2].replace(" ", "")]
NEW = "Quite another text, isn't it? 完全不同的文字。 It's NEW, and long enough for six n-grams."
ASKED = [*TEXTS, *RESPELLED, TEXTS[1].lower(), f"Before it. {TEXTS[0]} And after.", NEW, ""]
WORDS = ("word", 3)
FILTERS = {
    f"{unit}{'-lowercase' * lowercase}": ((unit, size), lowercase)
    for unit, size in (WORDS, ("char", 14))
    for lowercase in (False, True)
}


def record():
    answers = {}
    for name, (shingle, lowercase) in FILTERS.items():
        f = bloomx.BloomFilter(400 if shingle[0] == "char" else 100, 1e-9)
        f.update(shingles(TEXTS, shingle, lowercase=lowercase))
        f.save(FOLDER / f"{name}.bloomx")
        answers[name] = overlap(f, ASKED, shingle, lowercase=lowercase).tolist()

    seen = SeenTexts(4, shingle=WORDS, seed=3)
    seen.add_many(TEXTS)
    seen.save(FOLDER / "seen_texts.bloomx")
    answers["seen_texts"] = [not seen.copy().add_many([text])[0] for text in ASKED]

    sets = bloomx.FilterIndex(1e-6)
    for number, text in enumerate(TEXTS):
        sets.add(str(number), shingles([text], WORDS))
    sets.save(FOLDER / "filter_index.bloomx")
    answers["filter_index"] = [sets.candidates(shingles([text], WORDS)) for text in ASKED]

    signed = MinHash(32, shingle=WORDS, seed=3).sign_texts(TEXTS)
    index = LSHIndex(signed.family, 0.5)
    index.update(signed)
    index.save(FOLDER / "lsh_index.bloomx")
    (FOLDER / "signatures.pickle").write_bytes(pickle.dumps((signed.family, signed), 4))
    answers["lsh_index"] = index.query(signed.family.sign_texts(ASKED)).pairs.tolist()

    comparer = DocumentComparer(100, shingle=WORDS)
    (summary := comparer.summarize(" ".join(TEXTS))).save(FOLDER / "summary.bloomx")
    answers["summary"] = [comparer.compare(summary, text).jaccard for text in ASKED]

    flags = ["--paragraphs", "--shingle", "word:3", "--capacity", "200", "--state"]
    command = [sys.executable, "-m", "bloomx", "dedup", *flags, FOLDER / "paragraphs.bloomx"]
    subprocess.run(command, input="\n".join(TEXTS).encode(), check=True)
    lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in answers.items())
    (FOLDER / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    assert bloomx.__version__ == "1.1.0"
    FOLDER.mkdir()
    record()
