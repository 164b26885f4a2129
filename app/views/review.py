"""What a reviewer sees in the terminal."""

from amicus.app.terminal import number, out, plain, say
from amicus.item import Item
from amicus.rubric import Criterion
from amicus.verdict import Score, Verdict


def show_item(item: Item, verdict: Verdict, heading: str, blind: bool) -> None:
    """Labels and the item's author are never shown, and in blind mode nor is what the judge gathered."""
    out.rule(plain(heading, "bold"), align="left")
    for field in ("input", "context", "reference", "steps", "output"):
        for place, text in enumerate(item.texts(field), 1):
            say(f"Step {place}" if field == "steps" else field.capitalize(), "bold cyan")
            say(text or "(empty)")
    if blind:
        return
    if verdict.evidence:
        say("Evidence", "bold cyan")
    for evidence in verdict.evidence:
        say(evidence.describe())
    if verdict.first_wrong_step:
        say(str(verdict.first_wrong_step), "green")
    if verdict.error:
        say(f"The judge gave no scores: {verdict.error}", "yellow")


def show_draft(criterion: Criterion, score: Score) -> None:
    label = criterion.scale.nearest(score.value)
    exact = "" if criterion.scale.points[label] == score.value else f" ({number(score.value)})"
    say(f"The judge's draft: {label}{exact}. {score.reason}".strip(), "green")
