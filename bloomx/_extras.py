"""Imports of optional libraries."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import ``module``, or say which extra brings it. A broken one gives its own error."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise ImportError(
            f"this needs {module}, which comes with bloomx's '{extra}' extra: "
            f'pip install ".[{extra}]" in the bloomx folder'
        ) from error
