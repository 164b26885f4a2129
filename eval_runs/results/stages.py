"""Explains how a cascade came to one verdict, stage by stage."""

from pydantic import BaseModel

from amicus.agent.setup import PanelSetup
from amicus.verdict import Verdict

_PASSED_ON = "It was not sure enough, so it passed the item on. Its votes do not count."


class StageOutcome(BaseModel):
    """What one stage did with an item, in `outcome`. Only the votes of the stage that `decides` count."""

    number: int
    judges: list[str]
    decides: bool
    outcome: str


def stage_outcomes(panel: PanelSetup | None, verdict: Verdict) -> list[StageOutcome]:
    """Returns every stage in order. It is empty unless a cascade was asked about the item."""
    if not (panel and panel.is_cascade and (verdict.votes or verdict.missing)):
        return []
    deciding = max((member.stage for member in panel.members if member.name in verdict.votes), default=0)
    stages = []
    for number in sorted({member.stage for member in panel.members}):
        judges = [member.name for member in panel.members if member.stage == number]
        if verdict.votes.keys() & judges:
            result = _decision(verdict, panel, number) if number == deciding else _PASSED_ON
            outcome = f"{_confidence(verdict, panel, judges[0])} {result}".strip()
        elif verdict.missing.keys() & judges:
            outcome = "It gave no verdict."
        else:
            outcome = f"It was not asked, as stage {deciding} was sure enough."
        stages.append(StageOutcome(number=number, judges=judges, decides=number == deciding, outcome=outcome))
    return stages


def _decision(verdict: Verdict, panel: PanelSetup, number: int) -> str:
    if verdict.for_review:
        words = "It was not sure enough, so its verdict is a draft that is left to people."
    elif any(member.stage > number and member.name in verdict.missing for member in panel.members):
        words = "It was not sure enough, but its verdict stands, as no later stage gave one."
    else:
        words = "It gave the verdict."
    if verdict.chance is None or not panel.guarantee:
        return words
    who = "people" if panel.guarantee.of_people else panel.guarantee.last_judge
    return f"{words} The chance that {who} would agree is {verdict.chance:.0%}."


def _confidence(verdict: Verdict, panel: PanelSetup, judge: str) -> str:
    """Sets a calibrated judge's confidence against its threshold."""
    vote, stage = verdict.votes.get(judge), panel.guarantee and panel.guarantee.stages.get(judge)
    if not (vote and stage) or vote.confidence is None:
        return ""
    return f"Its confidence is {vote.confidence:.3f}, and it needs {stage.threshold:.3f}."
