"""All that goes to stderr: errors, warnings and totals."""

import contextlib
import sys

import click

from bloomx._errors import BloomxError
from bloomx._files.transfers import without_secrets
from bloomx._files.writing import NO_ROOM

# Controls, also as bytes that are not UTF-8; line separators; and what turns text around.
_UNSAFE = [
    *(*range(0x20), *range(0x7F, 0xA0), *range(0xDC80, 0xDCA0)),
    *(*range(0x2028, 0x202F), *range(0x2066, 0x206A)),
]
_ESCAPES = {code: ascii(chr(code))[1:-1].replace("udc", "x") for code in _UNSAFE}


def describe(error: Exception) -> str:
    """An exception in words for someone who does not write Python."""
    if isinstance(error, click.UsageError):
        command = error.ctx.command_path if error.ctx else "bloomx"
        return f"{without_secrets(error.format_message())} (see '{command} --help')"
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, OSError) and error.strerror:
        # Every other file that is written names itself.
        name = error.filename or (error.errno in NO_ROOM and "stdout")
        return f"{name}: {error.strerror}" if name else error.strerror
    if isinstance(error, MemoryError):
        return f"out of memory: {error}" if str(error) else "out of memory"
    if isinstance(error, BloomxError | OSError | ImportError | ValueError | TypeError):
        return str(error)
    return f"unexpected {type(error).__name__}: {error} (BLOOMX_TRACEBACK=1 shows where)"


def escaped(name: str) -> str:
    """A file's name for output, where it must neither steer a terminal nor start a line."""
    return name.translate(_ESCAPES)


def report(message: str) -> None:
    """Print one line. Control characters, which may come from the input, are made harmless."""
    line = "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in message.strip())
    wipe = "\r\x1b[K" if on_terminal() else ""  # a progress bar may be in the way
    with contextlib.suppress(OSError):
        click.echo(f"{wipe}bloomx: {line}", err=True)


def warn(message: str) -> None:
    """Print a warning, once in a run even if the input is read twice."""
    context = click.get_current_context(silent=True)
    said: set[str] = context.meta.setdefault(__name__, set()) if context else set()
    if message not in said:
        said.add(message)
        report(f"warning: {message}")


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
