"""A progress bar that is updated by a run's events."""

from __future__ import annotations

import time
from types import TracebackType

from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from amicus.app.cli.terminal import err
from amicus.events import Event

_LOG_SECONDS = 30


class ProgressBar:
    """Shows a run's progress on stderr. If that is not a terminal, it prints a line every 30 seconds."""

    def __init__(self) -> None:
        self._bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.description}"),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=err,
            transient=True,
            refresh_per_second=4,
            disable=not err.is_terminal,
        )
        self._task = self._bar.add_task("", total=None)
        self._done = self._total = self._unscored = 0
        self._logged = time.monotonic()

    def __enter__(self) -> ProgressBar:
        self._bar.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if err.is_terminal:
            self._bar.stop()

    def __call__(self, event: Event) -> None:
        if event.kind == "start":
            # A comparison in rounds starts again for each, with the earlier rounds done.
            if event.done and not self._total:
                err.print(f"Resuming: {event.done:,} of {event.total:,} items are already scored.")
            self._done, self._total, self._unscored = event.done, event.total, 0
        elif event.kind == "verdict":
            self._done += 1
            self._unscored += event.verdict.status == "unscored"
        else:
            return
        note = f"{self._unscored:,} unscored" if self._unscored else ""
        self._show(self._done, self._total, note)

    def show_target_calls(self, done: int, total: int) -> None:
        """Shows the progress of the calls to a suite's targets, which come before the grading."""
        self._show(done, total, "Calling the targets")

    def _show(self, done: int, total: int, note: str) -> None:
        if not self._bar.disable:
            self._bar.update(self._task, total=total, completed=done, description=note)
        elif time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            err.print(f"{done:,} of {total:,} done. {note}".strip())
