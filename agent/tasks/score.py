"""The task that scores one item on each criterion of the rubric."""

from collections.abc import Mapping

from amicus.agent.grader import Grader
from amicus.agent.scoring.panel_votes import PanelResult, tally_verdicts
from amicus.agent.tasks.base import Task
from amicus.agent.tasks.scorecard import Scorecard
from amicus.agent.tasks.turns import grade_turns
from amicus.agent.trace import Trace
from amicus.errors import Unscorable
from amicus.item import Ending, Item
from amicus.rubric import Rubric
from amicus.verdict import Verdict


class ScoreTask(Task):
    """The task of `Judge.score` and of every batch."""

    kind = "score"
    row = Item
    scores_criteria = True

    async def decide(self, item: Item, grader: Grader, plan: str, trace: Trace) -> Verdict:
        rubric, item = grader.rubric, grader.rubric.subject(item)
        scorecard = Scorecard(item, grader, trace)
        try:
            if item.ending is Ending.SIMULATOR_FAILED:
                raise Unscorable(f"the simulated user failed: {getattr(item, 'simulator_error', 'no cause')}")
            rubric = rubric.for_item(item)
            if grader.rubric.criteria_from and rubric.criteria == grader.rubric.criteria:
                trace.notices.say(f"Some items have no criteria in '{grader.rubric.criteria_from}'.")
            if item.failure:
                scorecard.fail_all(rubric.criteria)
            elif grader.spec.turns:
                await grade_turns(scorecard, item, rubric, grader, plan, trace)
            else:
                await scorecard.score(rubric.criteria, plan)
            scorecard.require_judgment(rubric)
        except Unscorable as cause:
            return scorecard.verdict(rubric, cause)
        return scorecard.verdict(rubric)

    def combine(
        self, item: Item, verdicts: Mapping[str, Verdict], weights: Mapping[str, float], rubric: Rubric
    ) -> PanelResult:
        return tally_verdicts(verdicts, weights, rubric.for_item(item))
