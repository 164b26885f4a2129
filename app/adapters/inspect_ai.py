"""A judge as an Inspect scorer."""

import math

from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState

from amicus.app.adapters.cases import item_of, result_names, results_of
from amicus.eval_runs.judge import Judge


def amicus_scorer(judge: Judge) -> Scorer:
    """Returns a scorer that gives a value for each criterion.

    Inspect counts what is unscored or N/A, and leaves it out of its metrics. A lower-is-better score is
    mirrored on its scale, and named NAME_reversed.
    """

    # The metrics are named here, as "*" finds no criterion when every sample is unscored.
    @scorer(name="amicus", metrics={name: [mean(), stderr()] for name in result_names(judge.rubric)})
    def build() -> Scorer:
        async def score(state: TaskState, target: Target) -> Score:
            answer = state.output.completion
            verdict = await judge.ascore(
                item_of(judge, state.sample_id, *_split_messages(state), list(target), state.metadata)
            )
            metadata = {"verdict": verdict.model_dump(mode="json")}
            if verdict.status == "unscored":
                return Score.unscored(answer=answer, explanation=verdict.error, metadata=metadata)
            results = results_of(verdict, judge.rubric)
            reasons = [f"{name}: {result.reason}" for name, result in results.items() if result.reason]
            return Score(
                value={name: math.nan if r.value is None else r.value for name, r in results.items()},
                answer=answer,
                explanation="\n".join(
                    reasons + [str(verdict.first_wrong_step)] * bool(verdict.first_wrong_step)
                ),
                metadata=metadata,
            )

        return score

    return build()


def _split_messages(state: TaskState) -> tuple[object, object]:
    """Splits the messages into input and output, at the first assistant message that the sample lacks."""
    messages = list(state.messages)
    if state.output.choices and state.output.message not in messages:
        replies = [message.text for message in messages if message.role == "assistant"]
        messages += [state.output.message] * (replies[-1:] != [state.output.completion])
    given = {message.id for message in state.input} if isinstance(state.input, list) else set()
    written = (at for at, m in enumerate(messages) if m.role == "assistant" and m.id not in given)
    start = next(written, len(messages))
    return messages[:start], messages[start:] or state.output.completion
