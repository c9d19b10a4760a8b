"""Rows in and out: lines, CSV, JSON Lines and Parquet.

Bad data is a ValueError that names its file, and doubtful data gives a BloomxWarning.
"""

from bloomx._tables.blocks import Block
from bloomx._tables.inputs import Inputs
from bloomx._tables.layout import Layout
from bloomx._tables.outputs import Output, open_output

__all__ = ["Block", "Inputs", "Layout", "Output", "open_output"]
