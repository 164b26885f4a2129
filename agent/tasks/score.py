"""Scores one item on each criterion of the rubric."""

from collections.abc import Mapping

from amicus.agent.scoring.panel_votes import PanelResult, tally_verdicts
from amicus.agent.tasks.base import Judging, Task
from amicus.agent.tasks.scorecard import Scorecard
from amicus.agent.tasks.turns import grade_turns
from amicus.agent.trace import Trace
from amicus.errors import Unscorable
from amicus.item import Item
from amicus.rubric import Rubric
from amicus.verdict import Verdict


class ScoreTask(Task):
    """The task of `Judge.score` and of every batch."""

    kind = "score"
    row = Item
    scores_criteria = True

    async def decide(self, item: Item, judge: Judging, plan: str, trace: Trace) -> Verdict:
        rubric, item = judge.rubric, judge.rubric.subject(item)
        grade = Scorecard(item, judge, trace)
        try:
            rubric = rubric.for_item(item)
            if judge.rubric.criteria_from and rubric.criteria == judge.rubric.criteria:
                trace.notices.say(f"Some items have no criteria in '{judge.rubric.criteria_from}'.")
            if item.failure:
                grade.forfeit(rubric.criteria)
            elif judge.spec.turns:
                await grade_turns(grade, item, rubric, judge, plan, trace)
            else:
                await grade.on(rubric.criteria, plan)
            grade.require_judgment(rubric)
        except Unscorable as cause:
            return grade.verdict(rubric, cause)
        return grade.verdict(rubric)

    def combine(
        self, item: Item, verdicts: Mapping[str, Verdict], weights: Mapping[str, float], rubric: Rubric
    ) -> PanelResult:
        return tally_verdicts(verdicts, weights, rubric.for_item(item))
