from pathlib import Path

from pydantic_evals import Case, Dataset
from pydantic_evals.reporting import EvaluationReportAdapter
from support.endpoint import output_of, text_of
from support.kinds import RUBRICS, RUDE, by_stars, row

from amicus import Rubric
from amicus.app.adapters.pydantic_evals import AmicusEvaluator


async def evaluate(judge, *cases):
    dataset = Dataset(name="echo", cases=cases, evaluators=[AmicusEvaluator(judge)])
    return await dataset.evaluate(lambda inputs: inputs, progress=False)


async def test_an_unscored_case_is_a_failure_and_not_a_zero(make_judge, endpoint):
    endpoint.script = lambda body: "Hm." if output_of(body) == "odd" else "It is fine.\nScore: 4"
    report = await evaluate(make_judge(api_key="made-up-key"), Case(inputs="good"), Case(inputs="odd"))
    scored, unscored = report.cases
    assert scored.scores["quality"].reason == "It is fine."
    assert not unscored.scores and "is unscored" in unscored.evaluator_failures[0].error_message
    assert report.averages().scores == {"quality": 4}
    assert b"made-up-key" not in EvaluationReportAdapter.dump_json(report)


async def test_pass_fail_is_an_assertion_and_structures_are_read_as_json(make_judge, endpoint):
    endpoint.replies("Wrong city.\nScore: fail")
    case = Case(inputs={"city": "Köln"}, expected_output="Bonn", metadata={"context": ["An atlas."]})
    report = await evaluate(make_judge(scale="pass/fail"), case)
    assert report.cases[0].assertions["quality"].value is False
    assert output_of(endpoint.requests[0]) == '{"city": "Köln"}'
    assert all(text in text_of(endpoint.requests[0]) for text in ("Bonn", "An atlas."))


async def test_higher_is_always_better_and_what_does_not_apply_is_absent(make_judge, endpoint):
    endpoint.script = by_stars
    judge = make_judge(rubric=Rubric(**RUBRICS["mixed"]), tools="none")
    [case] = (await evaluate(judge, Case(inputs=row(3)["output"], metadata={"latency": 1}))).cases
    scores, assertions = ({n: r.value for n, r in each.items()} for each in (case.scores, case.assertions))
    assert scores == {"quality": 4, "rude_reversed": 4, "weighted": 0}
    assert assertions == {"short": False, "fast": True}


async def test_a_fault_that_is_found_fails_its_assertion(make_judge, endpoint):
    endpoint.replies("It sneers.\nScore: pass")
    judge = make_judge(rubric=Rubric(criteria=[RUDE | {"scale": "pass/fail"}]))
    assert (await evaluate(judge, Case(inputs="Ha."))).cases[0].assertions["rude_reversed"].value is False


async def test_own_criteria_come_from_the_metadata_and_count_as_one_score(make_judge, endpoint):
    endpoint.script = by_stars
    judge = make_judge(rubric=Rubric(**RUBRICS["own"]), tools="none")
    report = await evaluate(judge, *(Case(inputs=f"{n} stars", metadata=row(n, "own")) for n in (1, 5)))
    assert report.averages().scores == {"weighted": 0.5}


async def test_files_come_from_the_metadata(make_judge, endpoint):
    Path("notes.txt").write_text("Oslo sold most.", encoding="utf-8")
    await evaluate(make_judge(), Case(inputs="Oslo", metadata={"files": "notes.txt"}))
    assert "Oslo sold most." in text_of(endpoint.requests[0])
