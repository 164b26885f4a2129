"""`amicus run` and `amicus init`: run a suite, and write a starter suite."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.gates import Junit, Markdown, exit_by_result
from amicus.app.cli.options import AsJson, Out
from amicus.app.cli.progress import ProgressBar
from amicus.app.cli.run_folder import new_run_folder, resumable
from amicus.app.cli.terminal import number, say, show_json, show_table, with_interval
from amicus.errors import InputError
from amicus.eval_runs.results.gates.files import GateFiles
from amicus.eval_runs.suites.starter import write_starter

if TYPE_CHECKING:
    from amicus.eval_runs.store.run import StoredRun
    from amicus.eval_runs.suites.report import SuiteReport, TargetReport


def run(
    file: Annotated[Path, Argument(metavar="SUITE", help="The suite's YAML file.")],
    out: Out = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Start anew, even if the last run was interrupted.")
    ] = False,
    regrade: Annotated[
        bool, Option("--regrade", help="Grade the outputs that --out holds anew, and call no target.")
    ] = False,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: AsJson = False,
) -> None:
    """Call a suite's targets, grade their outputs, compare the systems and gate each."""
    files = GateFiles("amicus run", junit, markdown)
    with _guard_exit_status():
        # An earlier passing result is withdrawn first, since the process may be killed in the slow imports.
        with files.deciding("every item is scored"):
            from amicus.eval_runs.store.suite_attempt import supersede

            if regrade and not (out and out.is_dir()):
                raise InputError("--regrade needs the folder of an earlier run as --out.")
            if out:
                supersede(out, even_if_open=fresh)

            from amicus.eval_runs.store.run import LatestInput
            from amicus.eval_runs.suites.loader import load_suite
            from amicus.eval_runs.suites.report import report_on
            from amicus.eval_runs.suites.runner import run_suite

            # What the app prints must not get into the JSON.
            with redirect_stdout(sys.stderr):
                progress, folder = ProgressBar(), out or new_run_folder(file)
                suite = load_suite(file, progress, fresh, regrade)
                with resumable(folder), progress:
                    run_suite(suite, folder, regrade, progress.show_target_calls)
                report = report_on(suite, folder)
        files.write(report.checks, [*_failures(report.targets), *report.notes])
        show_json(report) if as_json else _show_suite(report, LatestInput(folder))
        exit_by_result(report, report.checks, bool(suite.gates))


@contextmanager
def _guard_exit_status() -> Iterator[None]:
    """Stops the app under test from ending the process with status 0 or 1, which CI reads as a result.

    It wraps `os._exit` and `os.exec*`, except in child processes. After an exception the wrappers stay, for
    the app's exit handlers.
    """
    pid, real_exit = os.getpid(), os._exit

    def guarded(real: Callable[..., Any], first: Any, *rest: Any, **named: Any) -> Any:
        if os.getpid() != pid:
            return real(first, *rest, **named)
        os.write(2, b"The app ended the process, so this is no verdict on your items.\n")
        return real_exit(
            first if real is real_exit and first % 256 > ExitStatus.GATE_FAILED else ExitStatus.CRASHED
        )

    originals = {name: getattr(os, name) for name in ("_exit", "execv", "execve")}
    vars(os).update({name: partial(guarded, real) for name, real in originals.items()})
    yield
    vars(os).update(originals)


def init(folder: Annotated[Path, Argument(metavar="[DIR]", help="Default: this folder.")] = Path()) -> None:
    """Write a small suite that runs with no key. No file is replaced."""
    paths = write_starter(folder)
    say(f"Wrote {', '.join(map(str, paths))}.")
    say(f"Next: amicus run {shlex.quote(str(paths[0]))} --out runs/first")


def _show_suite(report: SuiteReport, run: StoredRun) -> None:
    from amicus.app.cli.commands.diff import show_diff
    from amicus.app.cli.run_summary import show_summary

    if report.targets:
        _show_targets(report.targets)
        _show_repeats(report.targets)
    for comparison in report.comparisons:
        show_diff(comparison)
    show_summary(report, run)


def _show_targets(targets: dict[str, TargetReport]) -> None:
    show_table(
        ["target", "calls", "failed", "median latency, s", "95th percentile", "cost, $"],
        (
            [name, t.calls, t.failed, number(t.median_latency), number(t.p95_latency), number(t.cost, 4)]
            for name, t in targets.items()
        ),
    )
    for name, target in targets.items():
        if target.ended:
            endings = ", ".join(f"{ending} {count:,}" for ending, count in target.ended.items())
            cost = f" The simulated user cost ${target.simulator_cost:.4f}." if target.simulator_cost else ""
            say(f"Conversations with {name} ended: {endings}.{cost}")
    for failure in _failures(targets):
        say(failure, "red")


def _failures(targets: dict[str, TargetReport]) -> Iterator[str]:
    for name, target in targets.items():
        yield from (f"{name} failed on {count:,}: {cause}" for cause, count in target.causes.items())


def _show_repeats(targets: dict[str, TargetReport]) -> None:
    from amicus.eval_runs.results.summaries.means import left_out_note

    rows = [
        [
            name,
            t.k,
            *(with_interval(c.value, c.interval) for c in (t.pass_at_k, t.pass_hat_k)),
            f"{t.rows:,}{left_out_note(t.left_out)}",
        ]
        for name, target in targets.items()
        for t in target.repeats
    ]
    if rows:
        show_table(["target", "k", "pass@k", "pass^k", "rows"], rows)
