import csv
import io
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from support.endpoint import output_of, spell

from amicus import InputError
from amicus.eval_runs.results.run import Run
from amicus.eval_runs.store.reviews import Review, reviews_of, save_review
from amicus.eval_runs.studies.review.labels import ReviewLabels
from amicus.eval_runs.studies.review.queue import queue
from amicus.prompts.rubric_files import load_rubric

ROWS = [{"id": f"i{n}", "input": f"Q{n}", "output": f"{n} [red]\x1b[2J"} for n in range(12)]


@pytest.fixture
def run(score, endpoint):
    """The judge says 4, and is the less sure of it the higher the item's number."""

    def script(body):
        doubt = 0.01 * (int(output_of(body).split()[0]) + 1)
        return spell("Sound work.\nScore:", (" 4", {" 4": 1 - doubt, " 3": doubt}))

    endpoint.script = script
    assert score(ROWS, "--mode", "plain").status == 0
    return Run("run")


@pytest.fixture
def review(amicus, monkeypatch):
    def sit(typed, *flags):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        return amicus("review", "run", "--reviewer", "ann", *flags)

    return sit


def give(run, item, value, reviewer="ann", **fields):
    save_review(run, Review(item=item, reviewer=reviewer, scores={"quality": value}, **fields))


def test_the_least_certain_come_first_and_the_random_share_stays_put(run):
    entries = queue(run, "ann")
    assert [entry.random for entry in entries] == [False, False, False, True] * 3
    doubtful = [int(entry.id[1:]) for entry in entries if not entry.random]
    assert doubtful == sorted(doubtful, reverse=True)
    give(run, entries[0].id, 2)
    assert queue(run, "ann") == entries[1:]
    assert queue(run, "bob", size=2) == entries[:2]


def test_accepting_correcting_and_skipping_leave_the_verdicts_alone(run, review):
    before, ids = list(run), [entry.id for entry in queue(run, "ann")]
    result = review("\n9\n2\nToo vague.\ns\n\nq\n")
    found = [(r.item, r.scores["quality"], r.note, r.random) for r in reviews_of(run)]
    assert found == [(ids[0], 4, "", False), (ids[1], 2, "Too vague.", False), (ids[3], 4, "", True)]
    assert "Sound work." in result.out and "drawn at random" in result.out
    assert "[red]\\x1b[2J" in result.out and "on the scale (1-5)" in result.err
    assert list(run) == before


def test_blind_review_shows_no_draft_and_has_no_default(run, review):
    result = review("\n5\n", "--blind")
    assert "Sound work." not in result.out and "draft" not in result.out
    assert [(r.scores, r.blind) for r in reviews_of(run)] == [({"quality": 5}, True)]


@pytest.mark.parametrize(
    ("item", "scores", "message"),
    [
        ("i1", {"quality": 6}, "not on the scale"),
        ("i1", {"qualty": 3}, "Did you mean 'quality'"),
        ("i1", {}, "no scores"),
        ("zz", {"quality": 3}, "no item 'zz'"),
    ],
)
def test_bad_reviews_are_refused(run, item, scores, message):
    with pytest.raises(InputError, match=message):
        save_review(run, Review(item=item, reviewer="ann", scores=scores))


def test_reviewers_at_once_lose_nothing_and_a_newer_format_is_refused(run):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: [give(run, row["id"], 3, name) for row in ROWS[:5]], "abcd"))
    assert len(reviews_of(run)) == 20
    with closing(sqlite3.connect("run/reviews.db")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="Upgrade"):
        reviews_of(run)


def test_reviews_feed_agree_fit_and_the_export(run, amicus):
    assert "no reviews of items drawn at random" in amicus("agree", "run", "--random-only").err
    give(run, "i0", 1)
    give(run, "i0", 2)
    give(run, "i0", 5, "bob")
    give(run, "i1", 3, random=True)
    assert [item.human for item, _ in ReviewLabels(run).entries] == [{"quality": 3.5}, {"quality": 3}]
    assert "Labels from reviews: 2 (1 drawn at random)" in amicus("agree", "run").out
    assert amicus("agree", "run", "--random-only", "--json").json["criteria"]["quality"]["items"] == 1
    assert "2 scored items have a label" in amicus("fit", "run").err
    assert [r["reviewer"] for r in amicus("export", "run").lines[0]["reviews"]] == ["ann", "bob"]
    rows = list(csv.DictReader(io.StringIO(amicus("export", "run", "--format", "csv").out)))
    assert [row["reviewed.quality"] for row in rows[:3]] == ["3.5", "3.0", ""]


def test_reviews_are_not_mixed_with_labels_on_another_scale(score, amicus):
    score([{"id": "a", "output": "x", "human": {"quality": 80}}, {"id": "b", "output": "y"}])
    give(Run("run"), "b", 2)
    assert "Reviews are left out" in amicus("agree", "run").out
    found = amicus("agree", "run", "--human-scale", "0-100", "--json").json["criteria"]["quality"]
    assert {row["id"]: row["human"] for row in found["disagreements"]} == {"a": 80, "b": 25}


def test_undisputed_corrections_become_examples(run, amicus):
    give(run, "i0", 4)
    assert "no new corrections" in amicus("rubric", "examples", "run", "--out", "r.yaml").err
    give(run, "i1", 1)
    give(run, "i2", 2, note="Too vague.")
    give(run, "i3", 1)
    give(run, "i3", 5, "bob")
    assert amicus("rubric", "examples", "run", "--out", "r.yaml").status == 0
    found = [(e.input, e.score, e.reason) for e in load_rubric(Path("r.yaml")).criteria[0].examples]
    assert found == [("Q2", "2", "Too vague."), ("Q1", "1", "")]


def test_q_in_place_of_a_note_keeps_the_scores_and_quits(run, review):
    review("2\nq\n\n\n")
    assert [(r.scores["quality"], r.note) for r in reviews_of(run)] == [(2, "")]
