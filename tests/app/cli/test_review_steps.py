"""Reviews of the first wrong step, and its agreement."""

import io
import json

import pytest

from amicus import InputError, Rubric, Run
from amicus.eval_runs.store.reviews import Review, reviews_of, save_review
from amicus.eval_runs.studies.agreement.report import agree_run

RUBRIC = Rubric(criteria=[{"name": "quality", "definition": "Good."}], first_wrong_step=True)
STEPS = [{"role": "assistant", "content": text} for text in ("One.", "Two.", "Three.")]


@pytest.fixture
def graded(make_judge, endpoint):
    """Scores a run of three steps for each of `labels`. The judge always names step 2."""

    def make(*labels):
        endpoint.replies("It guessed.\nStep[first wrong]: 2\nBad.\nScore[quality]: 1")
        rows = [
            {"id": f"i{n}", "input": f"Task {n}.", "output": STEPS, "human": {"first_wrong_step": label}}
            for n, label in enumerate(labels)
        ]
        make_judge(rubric=RUBRIC, mode="plain").run(rows, out="run")
        return Run("run")

    return make


def test_a_reviewer_confirms_or_corrects_the_step_and_agree_measures_it(graded, amicus, monkeypatch):
    run = graded(*[None] * 4)
    monkeypatch.setattr("sys.stdin", io.StringIO("\n\n" + "\n4\n3\nLater.\n" + "\nnone\n\n" + "2\nq\n"))
    shown = amicus("review", "run", "--reviewer", "ann")
    assert "The judge's draft: 2. It guessed." in shown.out and "Give a step from 1 to 3" in shown.err
    *named, unanswered = reviews_of(run)
    assert [(r.first_wrong_step.step, r.note) for r in named] == [(2, ""), (3, "Later."), (None, "")]
    assert (unanswered.scores, unanswered.first_wrong_step) == ({"quality": 2}, None)

    found = json.loads(amicus("agree", "run", "--json").out)["first_wrong_step"]
    assert (found["items"], found["earlier"], found["false_alarms"]) == (3, 1, 1)
    assert "The same step, where people found one: 0.500" in amicus("agree", "run").out


def test_items_own_labels_count_unless_reviews_replace_them(graded):
    run = graded(2, 1, "none", 3, None)
    for reviewer, step in zip("abc", (1, 2, 2), strict=True):
        review = Review(item="i3", reviewer=reviewer, scores={"quality": 1}, first_wrong_step={"step": step})
        save_review(run, review)
    report = agree_run(run)
    found = report.first_wrong_step
    assert (found.items, found.reviewed, found.same.value, found.later) == (4, 1, 0.5, 1)
    assert [(d.id, d.step, d.human) for d in found.disagreements] == [("i1", 2, 1), ("i2", 2, None)]
    assert report.unmatched == []


def test_what_is_no_step_is_refused(graded):
    run = graded(1.5)
    with pytest.raises(InputError, match="its steps are 1 to 3"):
        save_review(run, Review(item="i0", reviewer="a", scores={"quality": 1}, first_wrong_step={"step": 4}))
    with pytest.raises(InputError, match=r"1\.5 is no step"):
        agree_run(run)
