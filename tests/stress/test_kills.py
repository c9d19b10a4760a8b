"""A child is killed at a random moment. Its file must be whole, with every key it vouched for."""

import random
import subprocess
import time
import warnings

import numpy as np
import pytest

import bloomx

from support.children import python_command
from support.effort import EFFORT

KILLS = 6 * EFFORT
STEP = 2000

# Each child prints how many keys are safe, over and over.
SAVING = f"""
    f = bloomx.load(sys.argv[1])
    for safe in range({STEP}, 10**9, {STEP}):
        f.update(np.arange(safe - {STEP}, safe))
        f.save(sys.argv[1])
        print(safe, flush=True)
"""
WRITING_THROUGH = f"""
    for safe in range({STEP}, 10**9, {STEP}):
        with bloomx.load(sys.argv[1], "r+") as f:
            f.update(np.arange(safe - {STEP}, safe))
            f.flush()
            print(safe, flush=True)
            f.update(np.arange(safe, safe + {STEP}))
"""


@pytest.mark.parametrize("code", [SAVING, WRITING_THROUGH], ids=["save", "r+"])
def test_a_kill_loses_nothing_that_was_safe(code, tmp_path):
    chance, path = random.Random(0), tmp_path / "f"
    if code is WRITING_THROUGH:
        warnings.simplefilter("ignore", bloomx.UnclosedFileWarning)
    for _ in range(KILLS):
        bloomx.BloomFilter(2_000_000).save(path)
        with subprocess.Popen(python_command(code, path), stdout=subprocess.PIPE) as child:
            printed = child.stdout.readline()
            time.sleep(chance.uniform(0, 0.05))
            child.kill()
            safe = int((printed + child.stdout.read()).split()[-1])
        assert bloomx.load(path).contains_many(np.arange(safe)).all()
        for leftover in tmp_path.iterdir():
            leftover.unlink()
