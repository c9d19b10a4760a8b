"""Starts the ``bloomx`` command. It lies outside the package, to run before NumPy is imported."""

import gc
import os


def main() -> int:
    # No command uses BLAS, whose threads would spin on every core for a tenth of a second.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # the imports make no garbage, and `main` turns it on again
    from bloomx import _cli

    return _cli.main()
