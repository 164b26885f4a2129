"""Runs a suite into a folder, either as a new attempt or by resuming an interrupted one."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from amicus import event_loop
from amicus.agent.engine import fields_read_by
from amicus.agent.notices import log
from amicus.agent.tasks.score import ScoreTask
from amicus.eval_runs.judge import attacher_of, engine_of
from amicus.eval_runs.results.slices.fields import store_columns
from amicus.eval_runs.runners.batch_api import job_store
from amicus.eval_runs.store.archive import archive_and_clear, drop_outdated_verdicts
from amicus.eval_runs.store.folder import create_empty_run
from amicus.eval_runs.store.gates import store_gates
from amicus.eval_runs.store.outputs import OutputStore, open_outputs
from amicus.eval_runs.store.run_lock import lock
from amicus.eval_runs.store.suite_attempt import Attempt, attempt_in
from amicus.eval_runs.suites.loader import Suite
from amicus.eval_runs.suites.target_calls import (
    OnCall,
    call_targets,
    items_of,
    stored_count,
    with_stored_outputs,
)
from amicus.eval_runs.suites.targets.modules import AppCode


def run_suite(suite: Suite, folder: Path, regrade: bool = False, on_call: OnCall | None = None) -> None:
    """Calls the targets and grades their outputs. With `regrade`, only grades the stored outputs."""
    engine = engine_of(suite.judge)
    with ExitStack() as locked:
        lock(folder, locked)
        last = attempt_in(folder)
        suite = _with_files(suite, folder if regrade or (last and last.is_open) else None)
        with open_outputs(folder) as outputs:
            if regrade:
                suite = with_stored_outputs(suite, outputs, folder)
            attempt = _resumed(last, suite, regrade) or _begin(folder, last, outputs, regrade)
            stored = stored_count(suite, outputs, regrade)
            attempt.regraded, attempt.resumed = (stored, 0) if regrade else (0, stored)
            attempt.save(folder)
            setup, reads = engine.describe(ScoreTask()), fields_read_by(engine)
            create_empty_run(folder, setup)
            store_gates(folder, suite.file.gates, [])
            if not regrade:
                _call(suite, folder, outputs, attempt, on_call)
            drop_outdated_verdicts(
                folder, setup, items_of(suite, outputs), reads, is_kept=attempt is not last
            )
            store_columns(folder, suite.file.map)
            # The batch loop takes the lock itself.
            locked.close()
            suite.judge.run(items_of(suite, outputs), out=folder)
    attempt.finished = True
    attempt.save(folder)


def _with_files(suite: Suite, resumed: Path | None) -> Suite:
    """Attaches the rows' files, so that a wrong path is found before any target is called."""
    attacher = attacher_of(suite.judge, resumed)
    return replace(
        suite, rows=[attacher.attach(row, f"{suite.file.data}, id '{row.id}'") for row in suite.rows]
    )


def _resumed(last: Attempt | None, suite: Suite, regrade: bool) -> Attempt | None:
    """Returns the last attempt if it was interrupted and can be resumed, and otherwise None."""
    if not (last and last.is_open) or bool(last.regraded) != regrade:
        return None
    if not regrade and (changed := AppCode(suite.folder, last.code).changed()):
        log.warning("%s has changed since the run was interrupted, so the app is called anew.", changed[0])
        return None
    return last


def _begin(folder: Path, last: Attempt | None, outputs: OutputStore, keeps_outputs: bool) -> Attempt:
    """Starts a new attempt. The last one is marked superseded first, so a crash here cannot resume it."""
    if last:
        last.model_copy(update={"superseded": True}).save(folder)
        archive_and_clear(folder, outputs, keeps_outputs)
        # The last attempt's batch jobs must not answer this one's requests.
        for path in list(folder.glob(f"{job_store.FILE}*")):
            path.unlink()
    return Attempt()


def _call(suite: Suite, folder: Path, outputs: OutputStore, attempt: Attempt, on_call: OnCall | None) -> None:
    named = [target.python for target in suite.file.targets.values() if target.python]
    code = AppCode(suite.folder, attempt.code, named)

    budget = suite.user.budget if suite.user else None
    unit = "tokens" if budget and budget.in_tokens else "dollars"
    if budget:
        budget.spent = attempt.user_spent.get(unit, 0)

    def note_progress() -> None:
        if budget:
            attempt.user_spent[unit] = budget.spent
        if (named and code.note_imports()) or budget:
            attempt.save(folder)

    attempt.calls = len(suite.systems) * len(suite.rows) * suite.file.repeats
    attempt.save(folder)
    note_progress()
    try:
        event_loop.run(call_targets(suite, outputs, note_progress, on_call))
    finally:
        note_progress()
    attempt.calls = 0
    attempt.save(folder)
