"""Exact Jaccard similarities of texts, in code that shares nothing with bloomx."""

import numpy as np
import regex
from scipy import sparse

SEPARATOR = r"[\p{White_Space}\p{Cc}\p{P}\p{Sm}\p{Sk}\p{Sc}\u200b\ufeff]"
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# Any such mark that other scripts use too is one of Latin or Bopomofo.
MARKS = r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}]--[\p{scx=Latin}\p{scx=Bopomofo}]]"
ALONE = rf"[\p{{So}}{UNSPACED}{MARKS}]"
WORD = regex.compile(rf"[^{SEPARATOR}{ALONE}]+|[^{SEPARATOR}]", regex.VERSION1)


def shingles(text):
    w = WORD.findall(text)
    if len(w) < 5:
        return {" ".join(w)} if w else set()
    return set(map(" ".join, zip(w, w[1:], w[2:], w[3:], w[4:], strict=False)))


def similarities(texts):
    """A matrix of each text's similarity to each earlier one, and 0 elsewhere."""
    numbers = {}
    rows = [[numbers.setdefault(one, len(numbers)) for one in shingles(text)] for text in texts]
    sizes = np.array([*map(len, rows)])
    columns = np.concatenate([np.array(row, np.int32) for row in rows])
    sets = sparse.csr_array((np.ones_like(columns), columns, np.r_[0, sizes.cumsum()]))
    shared = np.tril((sets @ sets.T).toarray(), -1)
    return shared / np.maximum(sizes[:, None] + sizes - shared, 1)
