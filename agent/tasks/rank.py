"""The task that ranks the outputs of a group."""

import random
from collections.abc import Collection, Mapping
from statistics import fmean
from string import ascii_uppercase
from typing import Any

from amicus.agent.grader import Grader
from amicus.agent.models.reply_format import ReplyFormat, Slot
from amicus.agent.question import Scores
from amicus.agent.scoring.panel_votes import PanelResult, tally_scores
from amicus.agent.tasks.base import Task
from amicus.agent.tasks.side_by_side import Merit, SideBySide
from amicus.agent.trace import Trace
from amicus.errors import Unscorable
from amicus.event_loop import gather
from amicus.item import digest
from amicus.pair import Lineup
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.verdict import Score, Verdict


class RankTask(Task):
    """Shows the outputs in a shuffled order and in its reverse. A score is an output's mean rank."""

    kind = "rank"
    row = Lineup
    templates = ("compare", "lineup")

    def options(self) -> dict[str, Any]:
        return {"fit": None}

    async def decide(self, lineup: Lineup, grader: Grader, plan: str, trace: Trace) -> Verdict:
        outputs, order = SideBySide(lineup, grader, plan, trace), list(lineup.outputs)
        random.Random(digest(lineup.outputs)).shuffle(order)
        form = ReplyFormat(
            tuple(Slot(letter, _rank_scale(order), "Rank") for letter in ascii_uppercase[: len(order)])
        )

        async def ask(name: str, ids: list[str]) -> Scores:
            shown = dict(zip(ascii_uppercase, ids, strict=False))
            ranks = await outputs.ask(name, shown, form)
            return {id_: ranks[letter] for letter, id_ in shown.items()}

        try:
            if merits := await outputs.merits():
                return outputs.verdict(scores=_best_first(_ranks(merits)))
            first, second = await gather([ask("shuffled", order), ask("reversed", order[::-1])])
        except Unscorable as cause:
            return outputs.verdict(cause)
        scores = {
            id_: Score(
                value=fmean([first[id_].value, second[id_].value]),
                method=first[id_].method,
                reason=f"Shown as {ascii_uppercase[order.index(id_)]}. {first[id_].reason}",
            )
            for id_ in lineup.outputs
        }
        return outputs.verdict(scores=_best_first(scores))

    def combine(
        self, lineup: Lineup, verdicts: Mapping[str, Verdict], weights: Mapping[str, float], rubric: Rubric
    ) -> PanelResult:
        ids = next(iter(verdicts.values())).scores
        tally = tally_scores(verdicts, weights, dict.fromkeys(ids, _rank_scale(ids)))
        return tally._replace(fields={"scores": _best_first(tally.fields["scores"])})


def _ranks(merits: Mapping[str, Merit]) -> Scores:
    """Ranks the outputs by their evidence. Equal outputs share their mean rank."""
    order = sorted((merit.value for merit in merits.values()), reverse=True)
    return {
        id_: Score(
            value=order.index(merit.value) + (order.count(merit.value) + 1) / 2,
            method="fitted",
            reason=f"By its evidence: {merit.reason}",
        )
        for id_, merit in merits.items()
    }


def _rank_scale(outputs: Collection[str]) -> Scale:
    return Scale.model_validate(f"1-{len(outputs)}")


def _best_first(scores: Scores) -> Scores:
    return dict(sorted(scores.items(), key=lambda entry: entry[1].value))
