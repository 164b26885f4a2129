"""`amicus diff`: compares two runs or two systems."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from amicus.app.cli.gates import By, Junit, Markdown, enforce_gates
from amicus.app.cli.options import AsJson
from amicus.app.cli.run_summary import show_slices_omitted, slice_label
from amicus.app.cli.terminal import interval, number, say, show_json, show_table
from amicus.errors import InputError
from amicus.eval_runs.results.diffs.changes import Change, Changes, ItemChange
from amicus.eval_runs.results.diffs.regressions import only_waits
from amicus.eval_runs.results.diffs.report import Diff, SliceChanges, diff_runs
from amicus.eval_runs.results.gates.evaluation import FINISHED
from amicus.eval_runs.results.gates.files import GateFiles
from amicus.eval_runs.results.gates.result import GateResult, failures
from amicus.eval_runs.results.score_values import WEIGHTED
from amicus.eval_runs.results.slices.values import largest, named
from amicus.eval_runs.results.summaries.means import left_out_note
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.store.suite_attempt import why_unfinished

_PAIRED = {"id": "by id", "input": "by input", "id_alone": "by id with the question or group"}
_COLUMNS = ["A", "B", "B - A", "95% interval", "pairs", "better", "worse"]
_LEFT_OUT = {
    "only_in_a": "of A with no single match in B",
    "only_in_b": "of B with no single match in A",
    "unscored_in_a": "unscored in A",
    "unscored_in_b": "unscored in B",
    "unscored_in_both": "unscored in both",
    "for_review": "awaiting review",
    "pending_in_a": "pending in A",
    "pending_in_b": "pending in B",
}


def diff(
    a: Annotated[Path, Argument(metavar="A", help="The baseline run's folder.")],
    b: Annotated[Path | None, Argument(metavar="[B]", help="The new run's folder.")] = None,
    systems: Annotated[
        str | None, Option(metavar="OLD,NEW", help="Compare two systems: of one run, or of A and of B.")
    ] = None,
    by: By = None,
    items: Annotated[int, Option(min=0, help="The most items to list of those that got worse.")] = 100,
    fail_on_regression: Annotated[
        bool,
        Option(
            "--fail-on-regression",
            help="Exit with 1 on a sure change for the worse, or a new unscored item or required failure.",
        ),
    ] = False,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: AsJson = False,
) -> None:
    """Show how scores changed between two runs or two systems, and the items that got worse."""
    old, comma, new = (part.strip() for part in (systems or "").partition(","))
    has_two_sides = bool(old and new) if systems else b is not None
    if not has_two_sides:
        raise InputError("Give two runs, or one run and two of its systems: --systems OLD,NEW.")
    files = GateFiles("amicus diff", junit, markdown)
    with files.deciding("items are compared"):
        found = diff_runs(StoredRun(a), StoredRun(b or a), (old, new) if comma else None, by or [])
        if cause := why_unfinished(b or a):
            found.checks.append(GateResult.that(FINISHED, False, cause))
    files.write(found.checks, found.notes)
    show_json(found) if as_json else show_diff(found, items)
    if fail_on_regression:
        enforce_gates(found.checks)


def show_diff(diff: Diff, most_items: int = 10) -> None:
    """Prints the change in each criterion and slice, the items that got worse, and any regressions."""
    say(f"A is {diff.a}, B is {diff.b}.")
    if changes := _changes(diff, diff):
        show_table(["criterion", *_COLUMNS], (_cells(name, change) for name, change in changes))
    for field, slices in diff.slices.items():
        _show_slices(field, slices, diff)
    _show_items("got worse", diff.worse[:most_items])
    if (total := len(diff.worse)) > most_items:
        say(f"{most_items:,} of the {total:,} that got worse. `amicus diff --items {total}` lists all.")
    _show_items("improved most", [move for move in diff.moved if not move.worse])
    say(f"Paired: {_counts(diff.paired, _PAIRED)}. Scored in both: {diff.compared:,}.")
    say(f"Left out: {_counts(diff.left_out.model_dump(), _LEFT_OUT)}.")
    for name, gaps in diff.not_applicable.items():
        say(f"Left out of {name}, as N/A: {gaps}.")
    for name, gaps in diff.unjudged.items():
        say(f"Left out of {name}, as unjudged: {gaps}.")
    for note in diff.notes:
        say(note, "yellow")
    for outcome in failures(diff.checks):
        if only_waits(outcome):
            say(outcome.detail, "yellow")
        else:
            say(f"Regression: {outcome.detail}", "red")


def _show_items(heading: str, changes: list[ItemChange]) -> None:
    def cells(change: ItemChange) -> list[str]:
        item = change.id_a if change.id_a == change.id_b else f"{change.id_a} / {change.id_b}"
        return [item, change.criterion, number(change.a), number(change.b), f"{change.b - change.a:+.2f}"]

    if changes:
        show_table([heading, "criterion", "A", "B", "B - A"], map(cells, changes), text_columns=2)


def _changes(changes: Changes, diff: Diff) -> list[tuple[str, Change]]:
    """Returns the changes by criterion. `weighted` is left out if it only repeats the single criterion."""
    repeats = len(diff.criteria) == 1 and all(
        move.criterion != WEIGHTED.name for move in diff.moved + diff.worse
    )
    weighted = [(WEIGHTED.name, changes.weighted)] if changes.weighted and not repeats else []
    return [*changes.criteria.items(), *weighted]


def _cells(name: str, c: Change) -> list[object]:
    heading = f"{name} (lower is better)" if c.direction == "lower" else name
    figures = [number(c.a), number(c.b), f"{c.difference:+.3f}", interval(c.interval, 3)]
    return [heading, *figures, f"{c.compared:,}{left_out_note(c.left_out)}", c.better, c.worse]


def _show_slices(field: str, slices: list[SliceChanges], diff: Diff) -> None:
    rows: list[list[object]] = []
    worse = []
    for part in largest(slices):
        changes = _changes(part, diff)
        rows += [[slice_label(part.value), *_cells(name, change)] for name, change in changes]
        rows += [] if changes else [[slice_label(part.value), *[number(None)] * 5, 0, 0, 0]]
        if names := [name for name, change in changes if change.regressed]:
            worse.append(f"{named(field, part.value and slice_label(part.value))} ({', '.join(names)})")
    show_table([field, "criterion", *_COLUMNS], rows, text_columns=2)
    show_slices_omitted(field, slices)
    if worse:
        say(f"Worse by its interval: {'; '.join(worse)}.", "yellow")


def _counts(counts: dict[str, int], words: dict[str, str]) -> str:
    return ", ".join(f"{count:,} {words[name]}" for name, count in counts.items() if count) or "no item"
