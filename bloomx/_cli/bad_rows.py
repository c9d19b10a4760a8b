"""``--bad-rows``"""

import numpy as np

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.messages import plural, report, warn
from bloomx._types import Mask


class BadRows:
    """Keeps or drops the rows whose key cannot be read, and counts them."""

    def __init__(self, policy: str) -> None:
        self._keeps, self._count = policy == "keep", 0

    def decide(self, block: Block, chosen: Mask) -> Mask:
        if problems := block.bad_rows():
            if not self._count:
                first = min(problems)
                warn(f"{block.place(first)}: {problems[first]}; later bad rows are only counted")
            self._count += len(problems)
            chosen[np.array(list(problems))] = self._keeps
        return chosen

    def report(self) -> None:
        if self._count:
            report(f"{'kept' if self._keeps else 'dropped'} {plural(self._count, 'bad row')}")
