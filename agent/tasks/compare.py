"""The task that picks the better of two outputs, showing them in several orders against position bias."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal, Self

from amicus.agent.grader import Grader
from amicus.agent.models.reply_format import ReplyFormat, Slot
from amicus.agent.question import Abstained, Scores
from amicus.agent.scoring.panel_votes import PanelResult, tally_winners
from amicus.agent.setup import PairSetup, Setup
from amicus.agent.tasks.base import Task
from amicus.agent.tasks.side_by_side import Merit, SideBySide
from amicus.agent.trace import Trace
from amicus.errors import Unscorable
from amicus.event_loop import gather
from amicus.pair import Pair, winner_of
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.verdict import Verdict

Debias = Literal["swap", "calibra", "pride", "none"]

# The letter of each answer, in the order shown. These are s0, s1 and s2 of CalibraEval.
ARRANGEMENTS = {
    "given": {"A": "a", "B": "b"},
    "reordered": {"B": "b", "A": "a"},
    "exchanged": {"A": "b", "B": "a"},
}
_WINNER = Slot("", Scale.model_validate({"A": 1, "B": 0, "tie": 0.5}), "Winner")
_CONFIDENCE = Slot("confidence", Scale.model_validate("50-100"))


def for_a(arrangement: str, letter_a: float) -> float:
    """Converts the probability that the letter A wins into the probability that the answer `a` wins."""
    return letter_a if ARRANGEMENTS[arrangement]["A"] == "a" else 1 - letter_a


@dataclass(frozen=True)
class CompareTask(Task):
    """Compares a pair. A calibration curve in `how` corrects each probability.

    `earlier` holds the verdicts of the pairs that the curve was fitted on, which are not asked again.
    """

    how: PairSetup
    earlier: Mapping[str, Verdict] = field(default_factory=dict)

    kind = "compare"
    row = Pair
    overall = "p_a"
    templates = ("compare", "lineup")

    @classmethod
    def of(cls, setup: Setup) -> Self:
        assert setup.debias
        return cls(setup.debias)

    def options(self) -> dict[str, Any]:
        return {"debias": self.how, "fit": None}

    async def decide(self, pair: Pair, grader: Grader, plan: str, trace: Trace) -> Verdict:
        verdict = self.earlier.get(pair.id or "") or await self._compare(
            SideBySide(pair, grader, plan, trace)
        )
        return self.with_winner(verdict)

    def with_winner(self, verdict: Verdict) -> Verdict:
        """Returns the verdict with the `winner` and the `p_a` that follow from its arrangements."""
        if not verdict.arrangements:
            return verdict
        curve = self.how.curve
        # `reordered` only informs the fit. Its position bias has the other sign, which the curve adds to.
        voting = {name: p for name, p in verdict.arrangements.items() if name != "reordered"}
        each = [for_a(name, curve(p) if curve else p) for name, p in voting.items()]
        contradicts = not curve and {"a", "b"} <= set(map(winner_of, each))
        winner = "tie" if contradicts else winner_of(fmean(each))
        return verdict.model_copy(update={"p_a": fmean(each), "winner": winner})

    def combine(
        self, pair: Pair, verdicts: Mapping[str, Verdict], weights: Mapping[str, float], rubric: Rubric
    ) -> PanelResult:
        return tally_winners(verdicts, weights)

    async def _compare(self, outputs: SideBySide) -> Verdict:
        try:
            if merits := await outputs.merits():
                return _by_evidence(outputs, merits["a"], merits["b"])
        except Unscorable as cause:
            return outputs.verdict(cause)
        form = ReplyFormat((_WINNER, _CONFIDENCE) if self.how.confidence else (_WINNER,))
        failures: dict[str, Unscorable] = {}

        async def ask(name: str) -> Scores:
            try:
                return await outputs.ask(name, ARRANGEMENTS[name], form)
            except Unscorable as cause:
                # The other orders go on, so that their replies are on record for a retry.
                failures[name] = cause
                return {}

        results = await gather(map(ask, self.how.arrangements))
        if failures:
            causes = [failures[name] for name in ARRANGEMENTS if name in failures]
            # After `unknown` in one order, a retry of another could not give a winner.
            return outputs.verdict(max(causes, key=lambda cause: isinstance(cause, Abstained)))
        letters = dict(zip(self.how.arrangements, map(_letter_a, results), strict=True))
        return outputs.verdict(
            method=results[0][""].method, reason=results[0][""].reason, arrangements=letters
        )


def _by_evidence(outputs: SideBySide, a: Merit, b: Merit) -> Verdict:
    """Returns the verdict on a pair that no model was shown, and that therefore has no arrangements."""
    p_a = 0.5 + (a.value - b.value) / 2
    reason = f"By each answer's evidence. a: {a.reason} b: {b.reason}"
    return outputs.verdict(method="fitted", p_a=p_a, winner=winner_of(p_a), reason=reason)


def _letter_a(scores: Scores) -> float:
    """Returns the probability that the letter A wins, using stated confidence if there are no logprobs."""
    winner, confidence = scores[""], scores.get(_CONFIDENCE.name)
    if confidence is None or winner.method != "single":
        return winner.value
    return 0.5 + (winner.value - 0.5) * (confidence.value - 50) / 50
