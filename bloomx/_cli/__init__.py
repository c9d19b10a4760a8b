"""The ``bloomx`` command: finds the subcommand, and turns every failure into one line."""

import contextlib
import gc
import importlib
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import click

from bloomx import __version__
from bloomx._cli import messages
from bloomx._errors import BloomxWarning

_SUBCOMMANDS: tuple[str, ...] = ("build", "check", "dedup", "merge", "info", "size", "measure")
_SUBCOMMANDS += ("index", "locate", "near-dups", "spell")

_FAILED = 2
# What a shell reports for a program that SIGINT or SIGPIPE ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUBCOMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            status = super().invoke(ctx)
            if sys.stdout:
                sys.stdout.flush()
        except BrokenPipeError:  # click would exit with 1, which here means "nothing found"
            return _PIPE_CLOSED
        return status


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="bloomx %(version)s")
def _bloomx() -> None:
    """Bloom filters for big files: "certainly absent" or "maybe present" in little memory."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code: what the subcommand returns, or 0."""
    if arguments is None:
        _tune_process()
    try:
        with _unwinding_at_signals(), warnings.catch_warnings():
            warnings.simplefilter("default", BloomxWarning)
            warnings.showwarning = lambda message, *_, **__: messages.warn(str(message))
            return int(_bloomx.main(arguments, "bloomx", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return _FAILED
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except Exception as error:
        if os.environ.get("BLOOMX_TRACEBACK"):
            raise
        messages.report(messages.describe(error))
        return _FAILED
    finally:
        _settle_stdout()


def _tune_process() -> None:
    gc.freeze()  # or every full collection, and the one at exit, walks through all modules
    gc.enable()
    # Once glibc has freed so large a piece, it keeps the memory of one block for the next.
    bytes(8 << 20)


class _Signalled(BaseException):
    pass


@contextlib.contextmanager
def _unwinding_at_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP still end the process, but first its temporary files are removed."""
    is_main = threading.current_thread() is threading.main_thread()
    ending = (signal.SIGTERM, signal.SIGHUP) if is_main else ()
    caught = [number for number in ending if signal.getsignal(number) == signal.SIG_DFL]
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second must not cut the clean-up short
            raise _Signalled

    try:
        for number in caught:
            signal.signal(number, unwind)
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def _settle_stdout() -> None:
    """Drop what cannot be written, or the interpreter would complain of it as it exits."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
