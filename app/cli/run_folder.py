"""Names a new run's folder, and tells the user how to resume a run that stopped."""

import gc
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import typer

from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.terminal import err, plain
from amicus.errors import RunStopped


def new_run_folder(file: Path) -> Path:
    """Returns an unused path in `runs/`, named after the input file and the time."""
    stem = f"{file.name.partition('.')[0].strip('-') or 'items'}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    return next(folder for name in names if not (folder := Path("runs", name)).exists())


def _resume_hint(folder: Path) -> str:
    return f"What is done is kept. To resume, run the same command with --out {shlex.quote(str(folder))}"


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    """Wraps a run. If it is interrupted or stopped, the message says how to resume it."""
    # A full garbage collection stalls the event loop, and the burst after it can exceed a rate limit.
    gc.freeze()
    # A request makes thousands of short-lived objects, and collecting every 700 is slow.
    gc.set_threshold(20_000)
    try:
        yield
    except KeyboardInterrupt:
        err.print(plain(f"Interrupted. {_resume_hint(folder) if folder.exists() else ''}"))
        raise typer.Exit(ExitStatus.INTERRUPTED) from None
    except RunStopped as error:
        error.add_note(_resume_hint(folder))
        raise
