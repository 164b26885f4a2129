"""`amicus failures`: names a run's kinds of failure, and counts them."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from amicus import event_loop
from amicus.agent.spec import Connection
from amicus.app.cli.commands.rubric import Force, check_writable
from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.options import AsJson, JudgeOptions, RunFolder, with_judge_options
from amicus.app.cli.run_totals import show_usage
from amicus.app.cli.terminal import err, say, show_error, show_json, show_table
from amicus.errors import InputError, RunStopped
from amicus.eval_runs.results.failures import (
    FIELD,
    FailureReport,
    count_kinds,
    read_bounds,
    require_kinds,
    with_kinds_as_criteria,
)
from amicus.eval_runs.store.failures import MOST_KINDS, OTHER
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.failures import FailureSorter, kinds_to_fill
from amicus.prompts.rubric_files import save_rubric

_LONGEST_REASON = 160
_MANY_OTHERS = 0.25


@with_judge_options(only=[*Connection.model_fields, "timeout", "budget", "cache"])
def failures(
    folder: RunFolder,
    *,
    on: Annotated[
        list[str] | None,
        Option(metavar="NAME[=SCORE]", help="Count only this criterion; worse than SCORE fails. Repeatable."),
    ] = None,
    most: Annotated[
        int | None,
        Option(min=1, max=30, metavar="N", help=f"At most N kinds. Default: {MOST_KINDS}."),
    ] = None,
    again: Annotated[bool, Option("--again", help="Start anew, in place of the stored kinds.")] = False,
    kinds: Annotated[Path | None, Option(metavar="RUN", help="Use the kinds of this other run.")] = None,
    as_criterion: Annotated[
        list[str] | None, Option(metavar="KIND", help="Write the rubric with this kind added. Repeatable.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write that rubric.")] = Path("rubric.yaml"),
    force: Force = False,
    as_json: AsJson = False,
    options: JudgeOptions,
) -> None:
    """Have the judge name the kinds of failure in a run, and assign every failed item to one."""
    run = StoredRun(folder).of_items()
    if as_criterion:
        if on or most or again or kinds or as_json:
            raise InputError("--as-criterion uses the stored kinds, and takes only --out and --force.")
        return _write_rubric(run, as_criterion, out, force)
    if kinds and most:
        raise InputError("Give either --kinds or --most, not both.")
    like = require_kinds(StoredRun(kinds)) if kinds else None
    stored = kinds_to_fill(run, read_bounds(run.manifest.rubric, on or ()), like, most, again)
    try:
        with err.status("The judge is reading the failures") as status:
            sorter = FailureSorter(
                run, stored, options, lambda n, total: status.update(f"{n:,} of {total:,}")
            )
            event_loop.run(sorter.sort())
    except RunStopped as error:
        if not stored.items:
            raise
        show_error(error)
    report = count_kinds(run, stored)
    show_json(report) if as_json else _show_report(report)
    if report.causes:
        raise typer.Exit(ExitStatus.INCOMPLETE)


def _write_rubric(run: StoredRun, names: list[str], out: Path, force: bool) -> None:
    check_writable(out, force)
    rubric = with_kinds_as_criteria(run, names)
    save_rubric(rubric.model_copy(update={"name": out.stem}), out)
    say(f"Wrote {out}, with {', '.join(rubric.by_name)}.")


def _show_report(report: FailureReport) -> None:
    folder = shlex.quote(report.run)
    unscored = f" {report.unscored:,} are unscored, and not counted." * bool(report.unscored)
    say(f"{report.failed:,} of {report.scored:,} scored items failed.{unscored}", "bold")
    if not report.failed:
        return say("To count every score short of the best, add --on NAME=SCORE.", "dim")
    show_table(
        ["kind", "items", "of failures", *(f"of {name}'s {n:,}" for name, n in report.systems.items())],
        (
            [
                kind.name,
                f"{kind.count:,}",
                _share(kind.count, report.failed),
                *(_share(kind.systems.get(name, 0), n) for name, n in report.systems.items()),
            ]
            for kind in report.kinds
        ),
    )
    for kind in (kind for kind in report.kinds if kind.count or kind.also):
        say(f"{kind.name}: {_one_line(kind.definition)}", "bold")
        if kind.also:
            say(f"  It is also in {kind.also:,} of the failures that are counted under a graver kind.")
        for example in kind.examples:
            reason = _one_line(example.reason)
            say(f"  {example.id}  {reason[:_LONGEST_REASON]}{'…' * (len(reason) > _LONGEST_REASON)}")
    say("")
    show_usage(report.usage)
    if report.cost:
        say(f"Cost of these kinds, over all attempts: ${report.cost:,.4f}.")
    for cause, count in report.causes.items():
        say(f"{count:,} unassigned: {cause}", "red")
    if report.causes:
        say("What is done is kept. To go on, run the command once more, without --again.")
    if any(kind.name == OTHER and kind.count > _MANY_OTHERS * report.failed for kind in report.kinds):
        say("Many failures fit no kind. A higher --most, or --again, finds new kinds.", "yellow")
    say(f"To open an example: amicus trace {folder} ID. For all: amicus view {folder}, by {FIELD}", "dim")


def _share(count: int, total: int) -> str:
    """Formats a share, so that a rare kind does not look like one that never occurs."""
    return "<1%" if 0 < count < total / 100 else f"{count / total:.0%}"


def _one_line(text: str) -> str:
    return " ".join(text.split())
