"""What users stored with a release opens whole. `stored/` has each version, made with a scripted judge.

Its files are never edited. A database is kept as its SQL, so that it can be read in a diff.
"""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.endpoint import call, has_results, spell

from amicus import Judge, Run
from amicus.prompts.rubric_files import load_rubric


@pytest.fixture(
    autouse=True, params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda p: p.name
)
def stored(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    for dump in tmp_path.rglob("*.sql"):
        with closing(sqlite3.connect(dump.with_suffix(""))) as db:
            db.executescript(dump.read_text(encoding="utf-8"))


def test_a_run_with_its_reviews_and_traces(amicus):
    wrong, lost = amicus("export", "score").lines
    assert (wrong["scores"]["grounded"]["value"], wrong["evidence"][0]["findings"][0]["text"]) == (2.25, "10")
    assert (wrong["human"], wrong["ticket"], wrong["reviews"][0]["note"]) == (
        {"grounded": 1},
        7,
        "Wrong hour.",
    )
    assert lost["status"] == "unscored" and "could not be read" in lost["error"]
    assert "Tools[grounded]: facts" in amicus("trace", "score", "wrong").out
    assert amicus("replay", "score", "wrong", "--json").json["same_result"]
    assert amicus("report", "score").status == 0


def test_a_panels_run_of_pairs():
    ((pair, verdict),) = Run("compare")
    assert (pair.output_b, verdict.winner, list(verdict.votes)) == ("3", "b", ["small", "senior"])


def test_a_rubric():
    (criterion,) = load_rubric("rubric.yaml").criteria
    assert (criterion.weight, criterion.levels["1"], criterion.examples[0].score) == (2, "Invented.", 1)


def test_a_session(make_judge, endpoint):
    session = make_judge(rubric="rubric.yaml").session("kept")
    assert (session.item.output, session.verdict.scores["grounded"].value) == ("At 10.", 2.25)
    session.ask("Why?")
    assert "By the pages." in [m["content"].partition("\n")[0] for m in endpoint.requests[-1]["messages"]]


def test_a_fit(make_judge, endpoint):
    verdict = spell("Score:", (" 2", {" 2": 0.75, " 3": 0.25}))
    endpoint.script = lambda body: verdict if has_results(body) else call("facts")
    judge = make_judge(rubric="rubric.yaml", tools=None, fit="fit.json")
    score = judge.score({"context": "We open at 9.", "output": "At 10."}).scores["grounded"]
    assert (score.method, score.judged, score.value) == ("fitted", 2.25, pytest.approx(1, abs=0.05))


def test_a_panel(endpoint):
    verdict = Judge(panel="panel.yaml", base_url=endpoint.url, rubric="rubric.yaml").score({"output": "Hi."})
    assert {name: vote.weight for name, vote in verdict.votes.items()} == {"small": 2, "senior": 1}


def test_a_calibration(make_judge, endpoint):
    endpoint.replies(spell("Winner:", (" A", {" A": 0.6, " B": 0.4})))
    pairs = [{"output_a": "x", "output_b": "y"}]
    (verdict,) = make_judge(mode="plain").compare(pairs, debias="pride", calibration="calibration.json")
    assert verdict.winner == "b"


def test_a_suite_and_its_outputs(amicus, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    assert amicus("run", "suite/suite.yaml", "--out", "suite/run").status == 0
    assert [item.output for item, _ in Run("suite/run")] == ["At nine."]


@pytest.mark.parametrize(("is_graded", "output"), [(False, "At nine."), (True, "From nine.")])
def test_a_suite_calls_its_app_again_only_if_grading_had_ended(amicus, monkeypatch, is_graded, output):
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setenv("SHOP_ANSWER", "From nine.")
    amicus("run", "suite/suite.yaml", "--out", "suite/run")
    # Releases up to 0.1.0 did not write this file.
    Path("suite/run/attempt.json").unlink()
    if not is_graded:
        with closing(sqlite3.connect("suite/run/run.db")) as db, db:
            db.execute("DELETE FROM verdicts")
    assert amicus("run", "suite/suite.yaml", "--out", "suite/run").status == 0
    assert [item.output for item, _ in Run("suite/run")] == [output]
