"""A text without some of its lines."""

from collections.abc import Sequence
from typing import AnyStr


def join_lines(lines: Sequence[AnyStr], keep: Sequence[bool], cr: AnyStr, lf: AnyStr) -> AnyStr:
    """The lines to keep. A CR goes with its LF, if the last line does."""
    text = lf.join(line for line, is_kept in zip(lines, keep, strict=True) if is_kept)
    return text if keep[-1] else text.removesuffix(cr)
