"""How a command ends. Status 1 means a failed gate, so Python and Typer may not use it for anything else."""

import os
import sys
import traceback
from enum import IntEnum
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from amicus.errors import AmicusError, RunStopped


class ExitStatus(IntEnum):
    GATE_FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    CRASHED = 4
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class Commands(TyperGroup):
    """Takes the endings that Typer would turn into status 1, or pass on with a stranger's status."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (SystemExit, EOFError, BrokenPipeError, typer.Abort) as error:
            exit_with_error(error)


def exit_with_error(error: BaseException) -> NoReturn:
    """Says what went wrong, and exits with its status."""
    from amicus.app.cli.terminal import err, plain, show_error

    # Rich answers a closed pipe with an exit of its own.
    if isinstance(error.__context__ if isinstance(error, SystemExit) else error, BrokenPipeError):
        # The reader, such as `head`, has all that it wants. Python would complain at exit.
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
