"""Imports of optional libraries."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import ``module``, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module}, which comes with bloomx's '{extra}' extra: "
            f'pip install ".[{extra}]" in the bloomx folder'
        ) from error
