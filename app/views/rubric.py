"""What `amicus rubric` shows."""

from typing import TYPE_CHECKING

from amicus.app.terminal import say, show_table
from amicus.eval_runs.store.criteria import traits
from amicus.prompts import built_in_rubrics, load_rubric
from amicus.rubric import Criterion

if TYPE_CHECKING:
    from amicus.eval_runs.studies.rubrics.checking import RubricCheck


def show_built_in() -> None:
    rubrics = {name: load_rubric(name) for name in built_in_rubrics()}
    rows = ([name, ", ".join(rubric.by_name), rubric.task] for name, rubric in rubrics.items())
    show_table(["rubric", "criteria", "task"], rows, text_columns=3)
    say("To start from one: amicus rubric show NAME > mine.yaml", "dim")


def show_criterion(criterion: Criterion, lead: str = "") -> None:
    say(f"\n{lead}{criterion.name} ({'; '.join([str(criterion.scale), *traits(criterion)])})", "bold")
    say(criterion.definition)
    for level, description in criterion.levels.items():
        say(f"  {level}: {description}")
    if criterion.tools:
        say(f"  Tools: {', '.join(criterion.tools)}", "dim")


def show_check(check: "RubricCheck") -> None:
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
