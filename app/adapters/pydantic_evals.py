"""A judge as a pydantic-evals evaluator."""

from dataclasses import dataclass
from typing import Any

from pydantic_evals.evaluators import EvaluationReason, Evaluator, EvaluatorContext

from amicus.app.adapters.cases import item_of, results_of
from amicus.errors import Unscorable
from amicus.eval_runs.judge import Judge


@dataclass
class AmicusEvaluator(Evaluator[object, object, object]):
    """A score for each criterion, or an assertion if it is pass/fail. An unscored case is a failure.

    A criterion that is N/A is left out. One that is unjudged has no score, and its cause in the label
    NAME_unjudged. A lower-is-better one is mirrored, and named NAME_reversed.
    """

    judge: Judge

    async def evaluate(self, ctx: EvaluatorContext[object, object, object]) -> dict[str, EvaluationReason]:
        """Returns the case's result and reason by criterion. Raises `Unscorable` if the case is unscored."""
        item = item_of(self.judge, ctx.name, ctx.inputs, ctx.output, ctx.expected_output, ctx.metadata)
        verdict = await self.judge.ascore(item)
        if verdict.status == "unscored":
            raise Unscorable(f"The case {verdict.id} is unscored: {verdict.error}")
        unjudged = {f"{name}_unjudged": EvaluationReason(cause) for name, cause in verdict.unjudged.items()}
        return unjudged | {
            name: EvaluationReason(value if passed is None else passed, reason)
            for name, (value, reason, passed) in results_of(verdict, self.judge.rubric).items()
            if value is not None
        }

    def build_serialization_arguments(self) -> dict[str, Any]:
        """Returns only the judge's repr, since reports save this and a judge holds an API key."""
        return {"judge": repr(self.judge)}
