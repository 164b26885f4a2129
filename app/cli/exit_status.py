"""The exit statuses, and the mapping from exceptions to them."""

import os
import sys
import traceback
from enum import IntEnum
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from amicus.app.cli.terminal import err, plain, show_error
from amicus.errors import AmicusError, RunStopped


class ExitStatus(IntEnum):
    """Why a command failed. Status 1 always means a failed gate, so that CI can rely on it."""

    GATE_FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    CRASHED = 4
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class ExitStatusGroup(TyperGroup):
    """A command group that replaces exits by Typer or by users' code with Amicus's own statuses."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (SystemExit, EOFError, BrokenPipeError, typer.Abort) as error:
            exit_with_error(error)


def exit_with_error(error: BaseException) -> NoReturn:
    """Prints the error, and exits with the status for its kind."""

    # Rich turns a closed pipe into SystemExit.
    if isinstance(error.__context__ if isinstance(error, SystemExit) else error, BrokenPipeError):
        # A reader such as `head` closed the pipe. Without this, the flush at exit prints an error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(ExitStatus.PIPE_CLOSED)
    if isinstance(error, typer.Abort):
        err.print("Interrupted.")
        sys.exit(ExitStatus.INTERRUPTED)
    if isinstance(error, AmicusError):
        show_error(error)
        sys.exit(ExitStatus.INCOMPLETE if isinstance(error, RunStopped) else ExitStatus.BAD_INPUT)
    err.print(plain("".join(traceback.format_exception(error))))
    err.print(plain(f"Amicus crashed, and this is no verdict on your items: {error!r}", "bold red"))
    sys.exit(ExitStatus.CRASHED)
