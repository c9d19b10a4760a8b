"""BLOOMX_EFFORT multiplies the rounds of the fuzz, kill, leak and seeded tests."""

import os

EFFORT = int(os.environ.get("BLOOMX_EFFORT", "1"))
