"""The hash of every key in a batch, for code that places or groups keys."""

from typing import cast

from bloomx._core import Driver
from bloomx._engine.kernel import HashKernel, Op
from bloomx._engine.probes import Probes
from bloomx._types import Counts, Keys


def hash_keys(keys: Keys, seed: int = 0, *, threads: int | None = None) -> Counts:
    """h_0 of each key under a filter seed."""
    return hash_keys_with_families(keys, seed, threads=threads)[0]


def hash_keys_with_families(
    keys: Keys, seed: int = 0, *, threads: int | None = None
) -> tuple[Counts, int]:
    """h_0 of each key, and the key families that were among them."""
    driver = _Hasher()
    driver._install(HashKernel(Probes(seed)))
    return cast(Counts, driver._run_batch(Op.COUNT, keys, threads)), driver.families


class _Hasher(Driver):
    families = 0

    def _unknown_families(self, asked: int) -> None:
        self.families = asked
