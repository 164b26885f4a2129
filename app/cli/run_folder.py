"""What the commands that start a run have in common."""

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
    stem = f"{file.name.partition('.')[0].strip('-') or 'items'}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    return next(folder for name in names if not (folder := Path("runs", name)).exists())


def resume_hint(folder: Path) -> str:
    return f"What is done is kept. To resume, run the same command with --out {shlex.quote(str(folder))}"


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    # A full collection of the libraries' objects stalls the loop, and bunches requests past a rate limit.
    gc.freeze()
    try:
        yield
    except KeyboardInterrupt:
        err.print(plain(f"Interrupted. {resume_hint(folder) if folder.exists() else ''}"))
        raise typer.Exit(ExitStatus.INTERRUPTED) from None
    except RunStopped as error:
        error.add_note(resume_hint(folder))
        raise
