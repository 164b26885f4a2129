"""What `amicus rubric tune` shows."""

from amicus.app.terminal import interval, number, say, show_table
from amicus.eval_runs.studies.rubrics.gains import Comparison
from amicus.eval_runs.studies.rubrics.tuning import Tuning

_OUTCOMES = {
    "improved": "The new wording is closer to people, on groups that the search never saw.",
    "no_gain": "The test shows no real gain, so the old rubric is kept.",
    "orders_worse": "The new wording is closer to people but orders items worse, so the old rubric is kept.",
    "no_candidate": "No new wording did better, so the old rubric is kept. The test was not run.",
    "incomplete": "Tuning did not finish, so the old rubric is kept.",
}
_COLOURS = {"+": "green", "-": "red", "@": "dim"}


def show_tuning(tuning: Tuning) -> None:
    sizes = (f"{size.items:,} ({size.groups:,}) to {name}" for name, size in tuning.parts.items())
    say(f"Labelled items (groups): {', '.join(sizes)}", "bold")
    if tuning.rounds:
        rows = (
            [r.number, number(r.before, 3), number(r.after, 3), r.unscored, "yes" if r.kept else "no"]
            for r in tuning.rounds
        )
        show_table(["round", "old closeness", "candidate's", "unscored", "best so far"], rows)
    for line in tuning.diff.split("\n") if tuning.diff else ():
        say(line, _COLOURS.get(line[:1], ""))
    if tuning.test:
        _show_test(tuning.test)
    for note in tuning.notes:
        say(note, "yellow")
    say(_OUTCOMES[tuning.outcome], "bold")


def _show_test(test: Comparison) -> None:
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
