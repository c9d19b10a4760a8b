"""The options that several commands have, and the notation of their values."""

import functools
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeAlias, cast

import click

import bloomx
from bloomx._arguments import MAX_CAPACITY, check_error_rate, check_ttl
from bloomx._cli import files
from bloomx._kinds import Kind
from bloomx._memory import MAX_BYTES

_Decorator: TypeAlias = Callable[[Callable[..., Any]], Any]

KINDS: dict[str, Any] = {kind.option: kind.cls for kind in Kind if kind.option}
# Down to this rate the fastest kind takes less than a tenth more memory than the classic one.
LEAST_BLOCKED_RATE = 0.001

_SUFFIX_EXPONENTS = {"k": 3, "K": 3, "M": 6, "G": 9}
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = re.compile(r"([0-9]{0,15}\.?[0-9]{1,15}(?:e[0-9]{1,2})?) ?(?:([kmgt])(i)?)?b?")
_SPAN = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,15})?) ?(ms|[smhdw]|$) ?")

seed = click.option(
    "--seed", type=click.IntRange(0, 2**64 - 1), default=0, metavar="N", help="The hashes' seed."
)
inputs = click.argument(
    "places",
    nargs=-1,
    metavar="[INPUT]...",
    callback=lambda context, argument, paths: tuple(map(files.input_place, paths or ["-"])),
)
output = click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write the rows here instead of printing them. The name decides the format, as in "
    ".parquet or .jsonl.gz. A folder, as in out/, gets one file for each input.",
)
saved_output = functools.partial(
    click.option, "-o", "--output", required=True, type=files.filter_place
)
quiet = click.option("-q", "--quiet", is_flag=True, help="Do not report the totals.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _parse_count(text: str) -> int:
    exponent = _SUFFIX_EXPONENTS.get(text[-1:], 0)
    try:
        number = Decimal(text[:-1] if exponent else text).scaleb(exponent)
        if 1 <= number <= MAX_CAPACITY and number == int(number):
            return int(number)
    except ArithmeticError:
        pass
    raise ValueError(
        f"{text!r} is not a whole number from 1 to {MAX_CAPACITY:.1e}, such as 5000, 1e6 or 20M"
    )


def parse_bytes(text: str) -> int:
    if found := _BYTES.fullmatch(text.strip().lower()):
        number, prefix, is_binary = found.groups("")
        unit: int = (1024 if is_binary else 1000) ** " kmgt".index(prefix)
        if 1 <= (size := int(Decimal(number) * unit)) <= MAX_BYTES:
            return size
    raise ValueError(f"{text!r} is not a size from 1 byte to 1TiB, such as 1G, 1.5GB or 512MiB")


def _parse_share(text: str) -> float:
    try:
        return float(Decimal(text[:-1]) / 100 if text.endswith("%") else text)
    except (ArithmeticError, ValueError):
        raise ValueError(f"{text!r} is not a share, such as 0.8 or 80%") from None


def _parse_fraction(text: str) -> float:
    if not 0 <= (share := _parse_share(text)) <= 1:
        raise ValueError(f"{text!r} is not a share from 0 to 1, such as 0.8 or 80%")
    return share


def _parse_rate(text: str) -> float:
    try:
        return check_error_rate(_parse_share(text))
    except ValueError:
        raise ValueError(
            f"{text!r} is not a rate between 0 and 1, such as 0.01, 1e-6 or 0.1%"
        ) from None


def _parse_rate_or_zero(text: str) -> float:
    return 0.0 if re.fullmatch(r"0+(\.0*)?%?", text) else _parse_rate(text)


def _parse_ttl(text: str) -> float:
    # In lower case, a month would pass for a minute.
    plain = text.strip() if "M" in text else text.strip().lower()
    parts = _SPAN.findall(plain)
    if not parts or _SPAN.sub("", plain) or (len(parts) > 1 and not parts[-1][1]):
        raise ValueError(f"{text!r} is not a span of time, such as 90s, 15m, 1h30m, 24h or 7d")
    seconds = sum(float(number) * _UNIT_SECONDS[unit or "s"] for number, unit in parts)
    return check_ttl(round(seconds, 6))  # so that 1.1h is 66m


def _parse_shingle(text: str) -> tuple[Any, int]:
    unit, _, size = text.partition(":")
    if unit not in ("word", "char") or not size.isdecimal():
        raise ValueError(f"{text!r} is not like word:5 or char:10")
    bloomx.similarity.shingles([], shingle := (cast(Any, unit), int(size)))  # which checks the size
    return shingle


def shingle(help: str, **settings: Any) -> _Decorator:
    return click.option("--shingle", type=_parse_shingle, metavar="UNIT:N", help=help, **settings)


def ttl(help: str) -> _Decorator:
    return click.option("--ttl", type=_parse_ttl, metavar="SPAN", help=help)


def count(*names: str, help: str, **settings: Any) -> _Decorator:
    return click.option(*names, type=_parse_count, metavar="N", help=help, **settings)


def share(name: str, default: str | None, help: str) -> _Decorator:
    return click.option(
        name, type=_parse_fraction, metavar="SHARE", default=default, show_default=True, help=help
    )


def error_rate(
    help: str = "The most that the chance of a false match may be.",
    default: str | None = "0.01",
    may_be_zero: bool = False,
) -> _Decorator:
    return click.option(
        "--error-rate",
        type=_parse_rate_or_zero if may_be_zero else _parse_rate,
        metavar="RATE",
        default=default,
        show_default=True,
        help=help,
    )


def kind(
    name: str = "kind",
    default_words: str = f"blocked, or bloom for error rates below {LEAST_BLOCKED_RATE}",
    **settings: Any,
) -> _Decorator:
    return click.option(
        "--kind",
        name,
        type=click.Choice(list(KINDS), case_sensitive=False),
        metavar="KIND",
        help=f"One of {', '.join(KINDS)}.  [default: {default_words}]",
        **settings,
    )


def chosen_kind(
    kind: str | None, error_rate: float, ttl: float | None = None
) -> tuple[str, Any, dict[str, Any]]:
    """Its name, its class, and what its constructor needs besides. Any ttl gives the same size."""
    fastest = "blocked" if error_rate >= LEAST_BLOCKED_RATE else "bloom"
    kind = kind or ("expiring" if ttl else fastest if error_rate else "exact")
    if not error_rate and kind != "exact":
        raise ValueError(f"--error-rate 0 needs --kind exact: a {kind} filter has false matches")
    if ttl and kind != "expiring":
        raise ValueError(f"the keys of a {kind} filter do not expire: use --kind expiring")
    return kind, KINDS[kind], {"ttl": ttl or 86_400} if kind == "expiring" else {}
