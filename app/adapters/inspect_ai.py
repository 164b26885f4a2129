"""A judge as an Inspect scorer."""

from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState

from amicus.app.adapters.cases import item_of
from amicus.eval_runs.judge import Judge


def amicus_scorer(judge: Judge) -> Scorer:
    """Gives a value for each criterion. Inspect counts an unscored sample, and leaves it out of metrics."""

    # The metrics are named here, as "*" finds no criterion when every sample is unscored.
    @scorer(name="amicus", metrics={name: [mean(), stderr()] for name in judge.rubric.by_name})
    def build() -> Scorer:
        async def score(state: TaskState, target: Target) -> Score:
            asked = state.input
            given = asked if isinstance(asked, str) else [{"role": m.role, "content": m.text} for m in asked]
            answer = state.output.completion
            verdict = await judge.ascore(
                item_of(state.sample_id, given, answer, list(target), state.metadata)
            )
            metadata = {"verdict": verdict.model_dump(mode="json")}
            if verdict.status == "unscored":
                return Score.unscored(answer=answer, explanation=verdict.error, metadata=metadata)
            return Score(
                value={name: score.value for name, score in verdict.scores.items()},
                answer=answer,
                explanation="\n".join(f"{name}: {score.reason}" for name, score in verdict.scores.items()),
                metadata=metadata,
            )

        return score

    return build()
