"""However runs of dedup --state end, and whichever overlap, every row is in some output."""

import json
from pathlib import Path

import pytest

from support.children import run_python
from support.effort import EFFORT

SCHEDULER = Path(__file__).parents[1] / "support/scheduler.py"


@pytest.mark.unsanitized
@pytest.mark.parametrize("seed", range(1, 1 + min(EFFORT, 2)))
def test_no_row_is_missing(seed):
    code = f"import runpy; runpy.run_path({str(SCHEDULER)!r}, run_name='__main__')"
    outcomes = json.loads(run_python(code, seed, 35 * EFFORT, OPENBLAS_NUM_THREADS="1"))
    struck = ["SIGKILL: -9", "SIGTERM: -15", "full disk: 2", "reader dies: 141", "at once"]
    assert min(outcomes.get(name, 0) for name in struck) >= 5, outcomes
