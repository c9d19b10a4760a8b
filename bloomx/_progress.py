"""Progress bars. A call that has ``progress=True`` shows one on stderr."""

import contextlib
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(
    is_shown: bool, label: str, total: int | None, unit: str
) -> Iterator[Callable[[int], object]]:
    """A function that says how much more is done."""
    if not is_shown:
        yield lambda amount: None
        return
    from tqdm import tqdm  # slow to import

    is_large = total is None or total >= 1000
    with tqdm(desc=label, total=total, unit=unit, unit_scale=is_large, leave=False) as bar:
        yield bar.update
