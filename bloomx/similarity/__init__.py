"""Similar documents, sets and vectors in bulk: MinHash, random hyperplanes, bit sampling and LSH.

>>> from bloomx.similarity import near_duplicates
>>> near_duplicates(["cat", "dog", "cat", ""]).keep.tolist()
[True, True, False, True]
"""

from bloomx.similarity._baskets import similar_items
from bloomx.similarity._bit_sampling import BitSampling
from bloomx.similarity._duplicates import NearDuplicates, near_duplicates
from bloomx.similarity._fields import texts_in
from bloomx.similarity._hash_family import Signatures
from bloomx.similarity._hyperplanes import Hyperplanes
from bloomx.similarity._index import LSHIndex
from bloomx.similarity._minhash import FastMinHash, MinHash
from bloomx.similarity._overlap import overlap, shingles
from bloomx.similarity._paragraphs import SeenParagraphs
from bloomx.similarity._search import Matches
from bloomx.similarity._seen import SeenTexts, Sifted

__all__ = [
    "BitSampling", "FastMinHash", "Hyperplanes", "LSHIndex", "Matches", "MinHash",
    "NearDuplicates", "SeenParagraphs", "SeenTexts", "Sifted", "Signatures", "near_duplicates",
    "overlap", "shingles", "similar_items", "texts_in",
]  # fmt: skip

# Pickles and tracebacks name the public home, so that private modules are free to move.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
