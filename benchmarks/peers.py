"""Grades a file with another library, through its usual batch call and with its display off.

`client_cpu.py` runs this under the peers' interpreter. Each function returns how many items got a score.
"""

import json
import sys
from pathlib import Path
from typing import Any

Rows = list[dict[str, str]]
CRITERION = "The summary is faithful to its source."
# A name that the libraries know, so that each takes its ordinary path.
MODEL = "gpt-4o-mini"


def pydantic_evals(rows: Rows, url: str, concurrency: int) -> int:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import LLMJudge

    async def recorded(inputs: dict[str, str]) -> str:
        return rows[int(inputs["id"])]["output"]

    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url, api_key="none"))
    dataset = Dataset(
        name="benchmark",
        cases=[Case(name=row["id"], inputs={"id": row["id"], "source": row["input"]}) for row in rows],
        evaluators=[LLMJudge(rubric=CRITERION, model=model, include_input=True)],
    )
    report = dataset.evaluate_sync(recorded, max_concurrency=concurrency, progress=False)
    return sum(bool(case.assertions) for case in report.cases)


def inspect(rows: Rows, url: str, concurrency: int) -> int:
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, get_model
    from inspect_ai.scorer import model_graded_qa
    from inspect_ai.solver import Generate, Solver, TaskState, solver

    @solver
    def recorded() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            state.output = ModelOutput.from_content(MODEL, state.metadata["output"])
            return state

        return solve

    samples = [Sample(row["input"], target=CRITERION, metadata={"output": row["output"]}) for row in rows]
    model = get_model(f"openai/{MODEL}", base_url=url, api_key="none", responses_api=False)
    task = inspect_ai.Task(dataset=samples, solver=recorded(), scorer=model_graded_qa())
    (log,) = inspect_ai.eval(task, model=model, max_connections=concurrency, display="none")
    if not log.results:
        raise SystemExit(f"Inspect failed: {log.error}")
    (score,) = log.results.scores
    return round(score.metrics["accuracy"].value * log.results.completed_samples)


def deepeval(rows: Rows, url: str, concurrency: int) -> int:
    from deepeval import evaluate
    from deepeval.evaluate import AsyncConfig, DisplayConfig
    from deepeval.metrics import GEval
    from deepeval.models import GPTModel
    from deepeval.test_case import LLMTestCase, LLMTestCaseParams

    # With its steps given, GEval makes one request an item.
    metric = GEval(
        name="quality",
        evaluation_steps=[CRITERION],
        evaluation_params=[LLMTestCaseParams.INPUT, LLMTestCaseParams.ACTUAL_OUTPUT],
        model=GPTModel(model=MODEL, base_url=url, api_key="none"),
    )
    result: Any = evaluate(
        [LLMTestCase(input=row["input"], actual_output=row["output"]) for row in rows],
        [metric],
        async_config=AsyncConfig(max_concurrent=concurrency),
        display_config=DisplayConfig(show_indicator=False, print_results=False),
    )
    return sum(test.metrics_data[0].score is not None for test in result.test_results)


def main() -> None:
    name, url, file, concurrency = sys.argv[1:]
    rows = [json.loads(line) for line in Path(file).read_text(encoding="utf-8").splitlines()]
    grade = {"pydantic-evals": pydantic_evals, "inspect": inspect, "deepeval": deepeval}[name]
    if (scored := grade(rows, url, int(concurrency))) != len(rows):
        raise SystemExit(f"{name} scored {scored} of {len(rows)} items.")


if __name__ == "__main__":
    main()
