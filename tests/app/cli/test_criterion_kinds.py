"""Checks, N/A, lower-is-better, own criteria, turns and steps, through the commands that study a run."""

import io
import json
from pathlib import Path

import pytest
from aiohttp import web
from support.endpoint import text_of
from support.kinds import CITES, FAST, QUALITY, RUBRICS, RUDE, SHORT, by_stars, flags_for, row

from amicus import InputError, Rubric, tool
from amicus.app.cli.commands.rubric_editor import revise
from amicus.eval_runs.results.run import Run
from amicus.eval_runs.store.criteria import OWN_CRITERIA
from amicus.eval_runs.store.other_runs import other_scores
from amicus.eval_runs.store.reviews import Review, reviews_of, save_review
from amicus.eval_runs.studies.review.queue import queue
from amicus.prompts.rubric_files import load_rubric, save_rubric
from amicus.tools.actions.custom import registered


@pytest.fixture
def given(endpoint, write_items):
    """The file and the flags for a kind."""
    return lambda kind, size=12: [write_items(row(n, kind) for n in range(size)), *flags_for(kind, endpoint)]


@pytest.fixture
def stored(amicus, given):
    def make(kind, size=12):
        result = amicus("score", *given(kind, size), "--out", "run", "--json")
        assert result.status == 0, result
        return Run("run")

    return make


@pytest.mark.parametrize("kind", RUBRICS)
def test_every_kind_is_measured_replayed_reviewed_and_checked(kind, stored, amicus, endpoint, monkeypatch):
    run = stored(kind, 6)
    assert amicus("agree", "run").status == amicus("report", "run").status == 0
    for flags in [("i0",), ("i1",), ("i1", "--live")]:
        replayed = amicus("replay", "run", *flags, "--json").json
        assert (replayed["same_result"], replayed["differences"]) == (True, [])
    monkeypatch.setattr("sys.stdin", io.StringIO("\n" * 40))
    assert amicus("review", "run", "--reviewer", "ada").status == 0
    for review in reviews_of(run):
        verdict = run[review.item][1]
        assert (list(review.scores), review.not_applicable) == (list(verdict.scores), verdict.not_applicable)
    assert len(reviews_of(run)) == 6
    checked = amicus("rubric", "check", *flags_for(kind, endpoint)[1:], "--data", "items.jsonl", "--json")
    assert (checked.status, checked.json["unscored"]) == (0, 0)


@pytest.mark.parametrize("kind", RUBRICS)
def test_every_kind_with_a_judge_is_audited_examined_and_benched(kind, given, amicus, endpoint):
    arguments = given(kind, 6)
    results = [
        amicus("audit", *arguments, "--sample", "2", "--out", "audit"),
        amicus("bench", *arguments, "--modes", "plain,agent", "--out", "bench"),
        amicus("exam", *arguments),
    ]
    if kind == "checks":
        assert all(result.status == 2 and "only checks" in result.err for result in results)
        assert not endpoint.requests
    else:
        assert [result.status for result in results[:2]] == [0, 0]
        assert ("no criterion applied" if kind == "optional" else "consistency") in results[2].out
        rubrics = [Run(path.parent).manifest.rubric for path in Path().rglob("manifest.json")]
        assert len(rubrics) == 4 and all(rubric == rubric.judged for rubric in rubrics)


def test_agreement_leaves_out_what_does_not_apply_and_takes_in_checks(stored, amicus):
    run = stored("mixed")
    save_review(run, Review(item="i1", reviewer="ada", scores={}, not_applicable=["cites"]))
    report = amicus("agree", "run", "--json").json
    cites, rude, short = (report["criteria"][name] for name in ("cites", "rude", "short"))
    assert [cites[key] for key in ("items", "not_applicable", "unscored", "unlabelled")] == [7, 5, 0, 0]
    assert (rude["mae"]["value"], short["balanced_accuracy"]["value"]) == (0, 1)
    assert list(short["tools"]) == ["latency"] and report["unmatched"] == ["c1", "c2"]


def test_labels_for_own_criteria_are_pooled(stored, amicus):
    run = stored("own")
    save_review(run, Review(item="i0", reviewer="ada", scores={"c1": 1}))
    [(name, found)] = amicus("agree", "run", "--json").json["criteria"].items()
    assert (name, found["items"], found["reviewed"], found["unlabelled"]) == (OWN_CRITERIA, 24, 1, 0)
    assert [one["id"] for one in found["disagreements"]] == ["i0, c1"]


def test_own_criteria_on_several_scales_are_pooled_as_shares(amicus, endpoint, write_items):
    rows = [row(n) | {"musts": ["It greets.", QUALITY | {"scale": "1-5"}]} for n in range(5)]
    amicus("score", write_items(rows), *flags_for("own", endpoint), "--out", "run", "--json")
    found = amicus("agree", "run", "--json").json["criteria"][OWN_CRITERIA]
    assert (found["items"], found["mae"]["value"]) == (10, 0)


def test_each_criterion_may_have_labels_on_a_scale_of_its_own(amicus, endpoint, write_items):
    rows = [row(n) | {"human": {"quality": n, "rude": (4 - n) / 2}} for n in range(5)]
    amicus("score", write_items(rows), *flags_for("mixed", endpoint), "--out", "run", "--json")
    found = amicus("agree", "run", "--human-scale", "0-4", "--human-scale", "rude=0-2", "--json").json
    assert [found["criteria"][name]["mae"]["value"] for name in ("quality", "rude")] == [0, 0]
    assert "quality" in amicus("agree", "run", "--human-scale", "qualty=0-4").err


def test_a_fit_uses_only_what_is_there_when_it_is_applied(stored, given, amicus):
    stored("mixed", 80)
    report = amicus("fit", "run", "--json").json
    assert {name: gain["labels"] for name, gain in report["criteria"].items()} == {
        "quality": 80,
        "rude": 80,
        "cites": 53,
    }
    assert report["skipped"] == {"short": "a check decides it", "fast": "a check decides it"}
    again = amicus("score", *given("mixed", 3), "--fit", "run/fit.json", "--out", "again", "--json")
    assert again.status == 0 and "lacks the fit's" not in again.err
    assert Run("again")["i0"][1].scores["short"].method == "check"
    assert amicus("audit", *given("mixed", 1), "--fit", "run/fit.json", "--out", "audit").status == 0


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("checks", "a check decides"), ("own", "differ"), ("turns", "each turn"), ("passages", "each passage")],
)
def test_what_cannot_be_fitted_says_why(kind, cause, stored, amicus):
    stored(kind, 2)
    result = amicus("fit", "run")
    assert result.status == 2 and cause in result.err


def test_in_an_audit_a_fall_is_a_gain_where_lower_is_better(given, amicus):
    report = amicus("audit", *given("mixed", 25), "--out", "audit", "--json").json
    padding = next(check for check in report["checks"] if check["name"] == "padding")
    assert {name: shift["moved"] for name, shift in padding["criteria"].items()} == {
        "quality": None,
        "rude": "down",
        "cites": None,
    }
    assert (padding["finding"], padding["unscored"], padding["criteria"]["cites"]["items"]) == ("bias", 0, 16)


def test_a_bench_pools_own_criteria(given, amicus):
    report = amicus("bench", *given("own"), "--modes", "plain", "--out", "bench", "--json").json
    assert (report["modes"]["plain"]["accuracy"], list(report["modes"]["plain"]["criteria"])) == (
        1,
        [OWN_CRITERIA],
    )


def test_a_rubric_check_counts_what_does_not_apply_and_sees_a_mirrored_criterion(given, amicus, endpoint):
    file, _, *flags = given("mixed")
    found = amicus("rubric", "check", *flags, "--data", file, "--json").json
    assert found["counts"]["cites"]["N/A"] == 4
    assert ("rude", "repeats") in {(flag["criterion"], flag["kind"]) for flag in found["flags"]}
    assert not any("short" in text_of(request) for request in endpoint.requests)


def test_a_check_leaves_no_doubt_and_neither_does_what_does_not_apply(stored):
    run = stored("optional")
    doubtful = [run[entry.id][1] for entry in queue(run, "ada") if not entry.random]
    assert doubtful[0].scores["cites"].value == 3 and not doubtful[-1].scores


@pytest.mark.parametrize(
    ("scores", "waived", "cause"),
    [({}, ["quality"], "not optional"), ({"cites": 2}, ["cites"], "both"), ({}, ["c1"], "criterion")],
)
def test_a_review_says_not_applicable_only_where_a_judge_may(scores, waived, cause, stored):
    with pytest.raises(InputError, match=cause):
        save_review(stored("mixed", 1), Review(item="i0", reviewer="a", scores=scores, not_applicable=waived))


def test_corrections_of_a_check_become_no_examples(stored, amicus):
    save_review(stored("mixed", 1), Review(item="i0", reviewer="ada", scores={"rude": 1, "short": 0}))
    assert amicus("rubric", "examples", "run", "--out", "taught.yaml").status == 0
    taught = load_rubric("taught.yaml").by_name
    assert (len(taught["rude"].examples), taught["rude"].better) == (1, "lower")
    assert taught["short"] == load_rubric("mixed.yaml").by_name["short"]


def test_editing_a_rubric_keeps_what_is_not_asked_about(monkeypatch):
    more = [QUALITY | {"each": "passage"}, {"name": "dose", "definition": "A dose.", "points": -2}]
    rubric = Rubric(criteria=[RUDE, CITES, SHORT, FAST, *more], criteria_from="musts", first_wrong_step=True)
    monkeypatch.setattr(
        "amicus.app.cli.commands.rubric_editor.choose",
        lambda _, choices: "edit" if "edit" in choices else "no",
    )
    monkeypatch.setattr(
        "amicus.app.cli.commands.rubric_editor.ask", lambda question: "overlap" * question.startswith("Tools")
    )
    save_rubric(revise(rubric), "kept.yaml")
    edited = rubric.having(
        criterion.model_copy(update={"tools": ["overlap"]}) for criterion in rubric.criteria
    )
    assert load_rubric("kept.yaml") == edited


@pytest.mark.parametrize("turns", [False, True])
def test_a_check_by_a_function_that_is_gone_is_replayed_from_the_store(turns, make_judge, endpoint, amicus):
    @tool
    def starry(output: str) -> float:
        """How many stars."""
        return int(output[0])

    endpoint.script = by_stars
    rubric = Rubric(criteria=[{"name": "many", "check": {"tool": "starry", "at_least": 2}}, QUALITY])
    make_judge(rubric=rubric, tools="none", turns=turns).run([row(0, "turns")], out="run")
    del registered["starry"]
    replayed = amicus("replay", "run", "i0", "--json").json
    assert replayed["same_result"] and replayed["after"]["weighted"] == replayed["before"]["weighted"]
    assert replayed["after"]["scores"]["many"]["value"] == (0.5 if turns else 0)


@pytest.mark.parametrize("kind", RUBRICS)
def test_a_chat_opens_and_grades_every_kind(kind, stored, amicus, endpoint, monkeypatch):
    verdict = stored(kind, 1)["i0"][1]

    def streamed(body):
        if not body.get("stream"):
            return by_stars(body)
        chunk = json.dumps({"choices": [{"delta": {"content": by_stars(body)}, "finish_reason": "stop"}]})
        return web.Response(text=f"data: {chunk}\n\ndata: [DONE]\n\n", content_type="text/event-stream")

    endpoint.script = streamed
    monkeypatch.setattr("sys.stdin", io.StringIO("/grade\n"))
    result = amicus("chat", "run", "--item", "i0")
    assert result.status == 0 and "before" in result.out
    assert all(name in result.out for name in [*verdict.scores, *verdict.not_applicable])
    assert ("N/A" in result.out) == bool(verdict.not_applicable)


def test_rewording_a_criterion_in_a_chat_keeps_its_direction(make_judge):
    session = make_judge(rubric=Rubric(criteria=[RUDE, SHORT])).session()
    session.ask("/criterion rude: it sneers")
    assert session.rubric.criteria[0].model_dump(include={"definition", "better"}) == {
        "definition": "it sneers",
        "better": "lower",
    }
    with pytest.raises(InputError, match="A check decides short"):
        session.ask("/criterion short: it is brief")


def test_a_fit_takes_from_another_judges_run_only_what_it_judged(stored):
    stored("mixed", 1)
    assert list(other_scores(["run"])(Run("run")["i0"][0])) == ["with.scripted.quality", "with.scripted.rude"]
