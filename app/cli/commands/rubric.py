"""`amicus rubric`: drafts, checks, tunes and shows rubrics, and adds examples from reviews."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from amicus import event_loop
from amicus.app.cli.commands.rubric_editor import revise
from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.options import (
    FIT,
    REMOTE_RUNNERS,
    RUBRIC,
    AsJson,
    Columns,
    JudgeOptions,
    RunFolder,
    human_scales,
    mapped,
    with_judge_options,
)
from amicus.app.cli.progress import ProgressBar
from amicus.app.cli.terminal import (
    choose,
    err,
    interval,
    number,
    say,
    show_json,
    show_table,
    show_unified_diff,
)
from amicus.errors import InputError
from amicus.eval_runs.datasets.loader import draw_sample
from amicus.prompts.rubric_files import RUBRIC_FILE, built_in_rubrics, load_rubric, rubric_yaml, save_rubric

if TYPE_CHECKING:
    from amicus.eval_runs.studies.rubrics.check import RubricCheck
    from amicus.eval_runs.studies.rubrics.tune.comparison import RubricComparison
    from amicus.eval_runs.studies.rubrics.tune.search import Tuning


rubric = typer.Typer(
    name="rubric", help="Draft, check, tune and show rubrics.", no_args_is_help=True, rich_markup_mode=None
)

Data = Annotated[Path, Option(metavar="FILE", help="Items to draw a sample from.")]
OutFile = Annotated[Path, Option(metavar="FILE", help="Where to write the rubric.")]
Force = Annotated[bool, Option("--force", help="Replace the rubric in that file.")]

_UNUSED_OPTIONS = [
    "panel",
    "mode",
    "plan",
    "prompts",
    "samples",
    "max_steps",
    "thinking",
    "otel",
    *RUBRIC,
    *FIT,
    *REMOTE_RUNNERS,
]
_FILES = ("files", "files_root")

_TUNING_OUTCOMES = {
    "improved": "The new wording is closer to people, on groups that the search never saw.",
    "no_gain": "The test shows no real gain, so the old rubric is kept.",
    "orders_worse": "The new wording is closer to people but orders items worse, so the old rubric is kept.",
    "no_candidate": "No new wording did better, so the old rubric is kept. The test was not run.",
    "incomplete": "Tuning did not finish, so the old rubric is kept.",
}


@rubric.command()
@with_judge_options(
    without=[*_UNUSED_OPTIONS, "tools", "tool_timeout", "concurrency", "criteria_from", "turns", *_FILES]
)
def draft(
    task: Annotated[str, Argument(metavar="TASK", help="What the outputs are meant to do.")],
    data: Data,
    options: JudgeOptions,
    out: OutFile = Path("rubric.yaml"),
    yes: Annotated[bool, Option("--yes", help="Approve every criterion.")] = False,
    browser: Annotated[bool, Option("--browser", help="Save the draft and revise it in the viewer.")] = False,
    force: Force = False,
    columns: Columns = None,
) -> None:
    """Have the judge propose criteria, then approve, edit, delete and add to them."""
    from amicus.app.cli.commands.view import serve_viewer
    from amicus.eval_runs.studies.rubrics.draft import ITEMS_SHOWN, draft_rubric

    check_writable(out, force)
    items = draw_sample(mapped(data, columns), ITEMS_SHOWN)
    with err.status("The judge is drafting criteria"):
        drafted = event_loop.run(draft_rubric(task, items, **options))
    try:
        approved = drafted if yes or browser else revise(drafted)
    except EOFError:
        raise InputError(
            "The input ended before the last question, so no rubric was written. --yes approves them all."
        ) from None
    check_writable(out, force)  # The file may have been created meanwhile.
    save_rubric(approved.model_copy(update={"name": out.stem}), out)
    say(f"Wrote {out}, with {', '.join(approved.by_name)}.")
    given = {
        "--data": data,
        "--judge": options.get("model"),
        "--base-url": options.get("base_url"),
        "--map": ",".join(columns or ()),
    }
    flags = [str(word) for flag, value in given.items() if value for word in (flag, value)]
    say(f"To try it: {shlex.join(['amicus', 'rubric', 'check', str(out), *flags])}")
    if browser:
        serve_viewer(Path("runs"), page="#/rubric", rubric_file=out)


@rubric.command()
@with_judge_options(without=_UNUSED_OPTIONS)
def check(
    name: Annotated[str, Argument(metavar="NAME|FILE", help="A built-in rubric or a YAML file.")],
    data: Data,
    options: JudgeOptions,
    sample: Annotated[int, Option(min=1, metavar="N", help="Items to score.")] = 20,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Try a rubric on a sample, and flag criteria that are needless or missing, or that need a tool."""
    from amicus.eval_runs.studies.judge_options import for_rubric, rubric_of
    from amicus.eval_runs.studies.rubrics.check import check_rubric

    loaded = rubric_of(options | {"rubric": name})
    items = draw_sample(for_rubric(mapped(data, columns, options.get("tools")), loaded), sample)
    with ProgressBar() as progress:
        found = event_loop.run(check_rubric(loaded, items, on_event=progress, **options))
    show_json(found) if as_json else _show_check(found)
    if found.unscored:
        raise typer.Exit(ExitStatus.INCOMPLETE)


@rubric.command()
@with_judge_options(
    without=[*(name for name in _UNUSED_OPTIONS if name != "prompts"), "criteria_from", "turns", *_FILES]
)
def tune(
    folder: RunFolder,
    options: JudgeOptions,
    out: OutFile = Path("tuned.yaml"),
    rounds: Annotated[int, Option(min=1, metavar="N", help="The most rewordings to try.")] = 3,
    human_scale: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]SCALE", help="People's scale, if it is not the rubric's. Repeatable."),
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Approve the change, if it is a real gain.")] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Have the judge reword a run's rubric where it disagrees with people, and test the gain."""
    from amicus.eval_runs.store.run import StoredRun
    from amicus.eval_runs.studies.rubrics.tune.search import tune_rubric

    check_writable(out, force)
    run, scales = StoredRun(folder), human_scales(human_scale)
    with ProgressBar() as progress:
        found = event_loop.run(tune_rubric(run, rounds=rounds, scales=scales, on_event=progress, **options))
    if not as_json:
        show_tuning(found)
    if writes := found.outcome == "improved" and (yes or (not as_json and _confirm_write(out))):
        check_writable(out, force)  # The file may have been created meanwhile.
        save_rubric(found.rubric, out)
    if as_json:
        show_json(found.model_dump(mode="json") | {"file": str(out) if writes else None})
    else:
        say(f"Wrote {out}." if writes else "Nothing was written.")
    if found.outcome == "incomplete":
        raise typer.Exit(ExitStatus.INCOMPLETE)


def _confirm_write(out: Path) -> bool:
    try:
        return choose(f"Write the new rubric to {out}?", ["yes", "no"]) == "yes"
    except EOFError:
        raise InputError("The input ended, so no rubric was written. --yes approves the change.") from None


@rubric.command()
def show(
    name: Annotated[str | None, Argument(metavar="[NAME|FILE]", help="Default: list the built-in.")] = None,
) -> None:
    """List the built-in rubrics, or print one as YAML."""
    say(rubric_yaml(load_rubric(name)).rstrip()) if name else _show_built_in()


@rubric.command()
def examples(
    folder: RunFolder,
    out: OutFile,
    most: Annotated[int, Option(min=1, metavar="N", help="New examples a criterion.")] = 3,
    force: Force = False,
) -> None:
    """Write a run's rubric with its reviewers' corrections as scored examples."""
    from amicus.eval_runs.store.run import StoredRun
    from amicus.eval_runs.studies.review.examples import with_examples

    check_writable(out, force)
    extended, used = with_examples(StoredRun(folder), most)
    save_rubric(extended, out)
    for name, ids in used.items():
        say(f"{name}: {'examples from ' + ', '.join(ids) if ids else 'no corrections'}")
    say(f"Wrote {out}. The judge will see these items' scores, so measure agreement on other items.")


def check_writable(path: Path, force: bool) -> None:
    """Raises `InputError` unless `path` is new, or holds a rubric and `force` is set."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --out a file's name, such as {path / 'rubric.yaml'}.")
    if path.exists() and not force:
        raise InputError(f"{path} already exists. Choose another --out, or replace it with --force.")
    RUBRIC_FILE.check(path)


def _show_built_in() -> None:
    rubrics = {name: load_rubric(name) for name in built_in_rubrics()}
    rows = ([name, ", ".join(each.by_name), each.task] for name, each in rubrics.items())
    show_table(["rubric", "criteria", "task"], rows, text_columns=3)
    say("To start from one: amicus rubric show NAME > mine.yaml", "dim")


def _show_check(check: RubricCheck) -> None:
    say(f"{check.items - check.unscored:,} of {check.items:,} items scored", "bold")
    rows = (
        [name, ", ".join(f"{label} ({count})" for label, count in counts.items())]
        for name, counts in check.counts.items()
    )
    show_table(["criterion", "scores given (items)"], rows, text_columns=2)
    for flag in check.flags:
        say(f"{flag.criterion}: {flag.message}", "yellow")
    if check.uncovered:
        say("\nFaults that no criterion covers, in the judge's opinion", "bold")
    for found in check.uncovered:
        say(f"- {found.fault} (in {', '.join(found.items)})")
        if found.criterion:
            say(f"  Consider adding {found.criterion}")
    if not check.flags and not check.uncovered:
        say("Nothing was flagged.")
    for note in check.notes:
        say(note, "yellow")


def show_tuning(tuning: Tuning) -> None:
    """Prints the rounds of a tuning, the new wording, and its result on the held-out items."""
    sizes = (f"{size.items:,} ({size.groups:,}) to {name}" for name, size in tuning.parts.items())
    say(f"Labelled items (groups): {', '.join(sizes)}", "bold")
    if tuning.rounds:
        rows = (
            [r.number, number(r.before, 3), number(r.after, 3), r.unscored, "yes" if r.kept else "no"]
            for r in tuning.rounds
        )
        show_table(["round", "old closeness", "candidate's", "unscored", "best so far"], rows)
    if tuning.diff:
        show_unified_diff(tuning.diff.split("\n"))
    if tuning.test:
        _show_held_out_test(tuning.test)
    for note in tuning.notes:
        say(note, "yellow")
    say(_TUNING_OUTCOMES[tuning.outcome], "bold")


def _show_held_out_test(test: RubricComparison) -> None:
    each = [(f"  {name}", change) for name, change in test.criteria.items() if len(test.criteria) > 1]
    rows = [
        [name, number(change.before, 3), number(change.after, 3), interval(change.interval, 3)]
        for name, change in [("closeness", test.closeness), *each, ("Spearman", test.spearman)]
    ]
    show_table(["test", "before", "after", "gain (95%)"], [*rows, ["unscored", *test.unscored, ""]])
    say(
        "Closeness is 1 less the mean distance from people's labels, as a share of the scale. "
        f"One score for all items would reach {test.constant:.3f}.",
        "dim",
    )
