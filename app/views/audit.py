"""The report of an audit."""

from amicus.app.terminal import interval, say, show_table, with_interval
from amicus.app.views.footer import show_totals
from amicus.eval_runs.studies.audit.checks import Audit

_UNITS = {"length": "length (doubled)"}


def show_audit(audit: Audit) -> None:
    show_table(
        ["check", "criterion", "moved", "shift", "95% interval"],
        (
            [
                _UNITS.get(check.name, check.name),
                name + " (lower is better)" * (shift.better == "lower"),
                shift.moved or "",
                f"{shift.value:+z.2f}",
                interval(shift.interval),
            ]
            for check in audit.checks
            for name, shift in check.criteria.items()
        ),
        text_columns=3,
    )
    show_table(
        ["check", "finding", "items", "skipped", "unscored"],
        ([check.name, check.finding, check.items, check.skipped, check.unscored] for check in audit.checks),
        text_columns=2,
    )
    for name, noise in audit.noise.items():
        say(f"Asked again, {name} differs by {with_interval(noise.value, noise.interval)} on average.")
    for note in dict.fromkeys(check.note for check in audit.checks if check.note):
        names = ", ".join(check.name for check in audit.checks if check.note == note)
        say(f"Not tested ({names}): {note}.")
    if audit.problems:
        say(f"Problems found: {', '.join(audit.problems)}.", "bold red")
    elif any(check.finding != "not tested" for check in audit.checks):
        say("No problem found. The intervals show how large a bias this sample could hide.")
    say("An altered copy has the id CHECK:ID.", "dim")
    show_totals(audit.totals)
