"""From texts to sketches: most of the work of a SeenTexts, and none that depends on its order."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bloomx._threads import map_blocks
from bloomx._types import Keys
from bloomx.similarity._blocks import join
from bloomx.similarity._old_bands import OldBands
from bloomx.similarity._shingling import Shingling
from bloomx.similarity._sketches import SKETCH, SketchSigner
from bloomx.similarity._texts import SizedBlock, sized_blocks

# A new sketch has one of these in place of its row, or 0 if the text has no shingle.
TO_JUDGE, _IN_OLD_BANDS = 1, 2


class Sketcher(NamedTuple):
    shingling: Shingling
    spelling: int
    seed: int
    band_size: int
    old: OldBands | None

    def sketch(self, texts: Keys, threads: int | None) -> NDArray[Any]:
        blocks = sized_blocks(texts, self.spelling)
        return join(map_blocks(self._sketch_block, blocks, threads), np.uint8).view(SKETCH)

    def _sketch_block(self, block: SizedBlock) -> NDArray[np.uint8]:
        signer = SketchSigner(self.seed, block.column.length, self.band_size)
        self.shingling.feed(block, self.seed, signer, 0)
        if self.old:
            signer.sketches["row"][self.old.holds_a_band(block)] = _IN_OLD_BANDS
        return signer.sketches.view(np.uint8)  # which NumPy copies much faster
