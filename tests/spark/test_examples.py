"""The examples of bloomx.spark run here, where they find a session."""

import doctest
import re
from pathlib import Path

import pytest

import bloomx.spark

pytestmark = pytest.mark.unsanitized

PAGE = Path(__file__).parents[2] / "docs/spark.md"


@pytest.mark.parametrize("name", bloomx.spark.__all__)
def test_the_example_of_a_docstring_runs(spark, name):
    text = getattr(bloomx.spark, name).__doc__
    test = doctest.DocTestParser().get_doctest(text, {"bloomx": bloomx}, name, None, 0)
    assert test.examples
    assert doctest.DocTestRunner().run(test).failed == 0


def test_the_examples_of_the_manual_run(spark):
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    exec(compile("\n".join(blocks), PAGE, "exec"), {})
