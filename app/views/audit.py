"""The report of an audit."""

import shlex

from amicus.app.terminal import number, say, show_table
from amicus.app.views.footer import show_causes, show_usage
from amicus.eval_runs.audit.checks import Audit, Shift

_UNITS = {"length": "length (doubled)"}


def show_audit(audit: Audit) -> None:
    folder, usage = shlex.quote(audit.run), audit.usage
    show_table(
        ["check", "criterion", "moved", "shift", "95% interval"],
        (
            [
                _UNITS.get(check.name, check.name),
                name,
                shift.moved or "",
                f"{shift.value:+z.2f}",
                _range(shift),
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
        interval = f" ({_range(noise)})" if noise.interval else ""
        say(f"Asked again, {name} differs by {number(noise.value)}{interval} on average.")
    for note in dict.fromkeys(check.note for check in audit.checks if check.note):
        say(f"Not tested ({', '.join(check.name for check in audit.checks if check.note == note)}): {note}.")
    if audit.problems:
        say(f"Problems found: {', '.join(audit.problems)}.", "bold red")
    elif any(check.finding != "not tested" for check in audit.checks):
        say("No problem found. The intervals show how large a bias this sample could hide.")
    say(f"{audit.verdicts - audit.unscored:,} of {audit.verdicts:,} texts scored by {audit.judge}.")
    show_usage(usage)
    show_causes(audit.causes)
    if audit.unscored:
        say(f"To retry them, run the same command with --out {folder}")
    say(f"See more: amicus trace {folder} CHECK:ID, amicus export {folder}", "dim")


def _range(shift: Shift) -> str:
    return " to ".join(f"{end:z.2f}" for end in shift.interval) if shift.interval else number(None)
