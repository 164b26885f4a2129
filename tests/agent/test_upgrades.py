"""Better built-in prompts, rubrics and tools do not lock users out of their runs and fits."""

import json
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest
from support.endpoint import PAIRS, larger

from amicus import InputError
from amicus.agent.weights.fit_file import Fit
from amicus.prompts.rubric_files import load_rubric, rubric_digest

EARLIER = Path(__file__).parents[1] / "released" / "faithfulness.yaml"
ROWS = [{"input": "We open at 9.", "output": f"At {hour}."} for hour in (9, 10)]


@contextmanager
def as_released():
    """The manifest of the folder `run`, to be edited into what the first release wrote."""
    manifest = json.loads(Path("run/manifest.json").read_text(encoding="utf-8"))
    del manifest["revision"], manifest["prompts"]["consulted"]
    yield manifest
    Path("run/manifest.json").write_text(json.dumps(manifest), encoding="utf-8")


@pytest.fixture
def earlier_run(make_judge):
    make_judge(rubric=EARLIER, tools=["facts", "overlap"]).run(ROWS[:1], out="run")
    with as_released() as manifest:
        manifest["tools"]["facts"]["version"] = 0


def test_a_run_of_an_earlier_release_resumes_with_a_warning(earlier_run, make_judge, endpoint, caplog):
    verdicts = make_judge(rubric="faithfulness", tools=["facts"]).batch(ROWS, out="run")
    assert [verdict.status for verdict in verdicts] == ["scored"] * 2 and len(endpoint.requests) == 2
    assert "earlier Amicus" in caplog.text


@pytest.mark.parametrize("changed", [{"rubric": "rag"}, {"mode": "fusion"}, {"model": "another"}])
def test_what_the_user_changed_is_still_refused(changed, earlier_run, make_judge):
    with pytest.raises(InputError, match="different"):
        make_judge(**{"rubric": "faithfulness", "tools": ["facts"]} | changed).batch(ROWS, out="run")


@pytest.mark.parametrize(("stored_steps", "resumes"), [(3, True), (5, False)])
def test_a_run_from_before_files_resumes_with_the_same_options(stored_steps, resumes, make_judge):
    make_judge(tools="none").run(ROWS[:1], out="run")
    with as_released() as manifest:
        del manifest["file_tools"]
        manifest["max_steps"] = stored_steps
    with nullcontext() if resumes else pytest.raises(InputError, match="different max_steps"):
        assert len(make_judge(tools="none").batch(ROWS, out="run")) == 2


def test_a_comparison_without_a_rubric_resumes(make_judge, endpoint):
    endpoint.script = larger
    make_judge(rubric=None).compare(PAIRS[:1], out="run")
    with as_released() as manifest:
        manifest["rubric"]["criteria"][0]["tools"] = ["arithmetic", "format", "overlap"]
    verdicts = make_judge(rubric=None, cache=False).compare(PAIRS, out="run")
    assert [verdict.winner for verdict in verdicts] == ["b", "a"] and len(endpoint.requests) == 4


def test_a_run_with_a_users_template_resumes_unless_that_changed(make_judge, endpoint):
    Path("prompts").mkdir()
    Path("prompts/criteria.j2").write_text("Be strict.", encoding="utf-8")
    make_judge(prompts="prompts").run(ROWS[:1], out="run")
    with as_released() as manifest:
        manifest["prompts"]["score"] = "An earlier wording."
    assert len(make_judge(prompts="prompts").batch(ROWS, out="run")) == len(endpoint.requests) == 2
    Path("prompts/criteria.j2").write_text("Be kind.", encoding="utf-8")
    with pytest.raises(InputError, match="different prompts"):
        make_judge(prompts="prompts").run(ROWS, out="run")


def test_a_fit_for_an_earlier_wording_applies(make_judge, caplog):
    stored = Fit.load(EARLIER.parents[1] / "stored" / "1" / "fit.json")
    update = {
        "rubric": rubric_digest(load_rubric(EARLIER)),
        "criteria": {"consistency": stored.criteria["grounded"]},
    }
    stored.model_copy(update=update).save(Path("fit.json"))
    verdict = make_judge(rubric="faithfulness", tools=["facts"], fit="fit.json").score(ROWS[1])
    assert verdict.scores["consistency"].method == "fitted" and "earlier wording" in caplog.text
