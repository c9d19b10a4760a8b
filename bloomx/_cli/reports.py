"""Prints figures, for people or as JSON."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence

import click

_UNITS = ("bytes", "kB", "MB", "GB", "TB", "PB")


def print_figures(figures: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        click.echo(
            json.dumps({name: _for_json(value) for name, value in figures.items()}, indent=2)
        )
    else:
        print_table([_label(name), _for_people(name, value)] for name, value in figures.items())


def print_table(rows: Iterable[Sequence[str]]) -> None:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("   ".join(map(str.ljust, row, widths)).rstrip())


def format_bytes(size: int) -> str:
    power = min((len(str(size)) - 1) // 3, len(_UNITS) - 1)
    return f"{size / 1000**power:,.{1 if power else 0}f} {_UNITS[power]}"


def format_rate(rate: float) -> str:
    return f"{100 * rate:#.3g}".rstrip(".") + "%" if rate >= 1e-5 else f"{rate:.3g}"


def format_span(seconds: float) -> str:
    """As --ttl takes it."""
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if not seconds % length:
            return f"{seconds / length:.0f}{unit}"
    return f"{seconds:.15g}s"


def _for_json(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _label(name: str) -> str:
    return "memory" if name == "nbytes" else name.removeprefix("num_").replace("_", " ")


def _for_people(name: str, value: object) -> str:
    if value is None:
        return "unknown"
    if isinstance(value, list):
        return ", ".join(value) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):  # a shingle, as --shingle takes it
        return ":".join(map(str, value))
    if name == "ttl" and isinstance(value, float):
        return format_span(value)
    if isinstance(value, float):
        return format_rate(value) if name.endswith("error_rate") else f"{value:.4g}"
    if name == "nbytes" and isinstance(value, int):
        return format_bytes(value) + (f" ({value:,} bytes)" if value >= 1000 else "")
    return f"{value:,}" if isinstance(value, int) and name != "seed" else str(value)
