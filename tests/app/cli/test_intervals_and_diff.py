"""Intervals in the summary, and `amicus diff`."""

import re
from pathlib import Path

import pytest
from support.endpoint import output_of

from amicus.eval_runs.results.run import Run
from amicus.eval_runs.results.summaries.scores import summarise
from amicus.eval_runs.store.reviews import Review, save_review


def rows(grades, prefix="q"):
    return [
        {"id": f"{prefix}{n}", "input": f"Task {n}", "output": f"grade {g}"} for n, g in enumerate(grades)
    ]


@pytest.fixture
def graded(score, endpoint):
    """Scores rows into a folder. Each output names its own score; 'x' cannot be read."""
    endpoint.script = lambda body: "Score: " + re.search(r"grade (\w)", output_of(body))[1]

    def run(folder, items, *flags):
        result = score(items, *flags)
        Path("run").rename(folder)
        return result

    return run


def test_the_summary_has_intervals_a_corrected_mean_and_a_cost(graded):
    items = [row | {"system": "one"} for row in rows("2345" * 5)]
    for row in items[:12]:
        row["human"] = {"quality": int(row["output"][-1]) - 1}
    shown = graded("a", items, "--price", "1e6,2e6").out
    assert "3.50 [2.96, 4.04]" in shown and "random sample" in shown
    summary = summarise(Run("a"))
    corrected = summary.systems["one"]["quality"].prediction_powered
    assert (corrected.mean, corrected.labelled) == (pytest.approx(2.5), 12)
    assert summary.cost == summary.usage.input_tokens + 2 * summary.usage.output_tokens > 0


def test_only_the_random_share_of_the_reviews_corrects_the_mean(graded):
    graded("a", rows("2345" * 6))
    for n in range(16):
        given = n % 4 + 1 if n < 12 else 1
        save_review(Run("a"), Review(item=f"q{n}", reviewer="r", scores={"quality": given}, random=n < 12))
    corrected = summarise(Run("a")).criteria["quality"].prediction_powered
    assert (corrected.mean, corrected.labelled) == (pytest.approx(2.5), 12)


def test_equal_scores_and_labels_off_the_scale_are_explained(graded):
    shown = graded("a", [row | {"human": {"quality": 80}} for row in rows("55")]).out
    assert "scores that vary" in shown and "off the scale" in shown


def test_a_drop_fails_the_gate_and_a_gain_does_not(graded, amicus):
    graded("a", rows("545454"))
    graded("b", rows("433133"))
    result = amicus("diff", "a", "b", "--json", "--fail-on-regression")
    change = result.json["criteria"]["quality"]
    assert (result.status, change["difference"], change["worse"]) == (1, pytest.approx(-10 / 6), 6)
    assert (result.json["moved"][0]["id_a"], result.json["notes"]) == ("q3", [])
    shown = amicus("diff", "a", "b")
    assert shown.status == 0 and "Regression: quality fell" in shown.out
    assert amicus("diff", "b", "a", "--fail-on-regression").status == 0
    assert amicus("diff", "a", "a", "--fail-on-regression").status == 0


def test_an_input_outranks_a_row_number(graded, amicus):
    items = [row | {"id": None} for row in rows("1245")]
    graded("a", items)
    graded("b", items[::-1])
    found = amicus("diff", "a", "b", "--json").json
    assert (found["paired"]["input"], found["moved"]) == (4, [])


def test_what_is_left_out_is_counted_and_a_newly_unscored_item_fails(graded, amicus):
    graded("a", rows("333x3"))
    graded("b", rows("33x3", prefix="other"))
    result = amicus("diff", "a", "b", "--fail-on-regression")
    assert result.status == 1 and "Scored in both: 2" in result.out
    assert "1 of A with no single match in B, 1 unscored in A, 1 unscored in B" in result.out


def test_other_judges_are_named_and_what_cannot_be_compared_is_refused(graded, amicus):
    graded("a", rows("12"))
    graded("judge", rows("12"), "--judge", "another")
    graded("scale", rows("12"), "--scale", "1-3")
    graded("twins", [row | {"input": "Task 0"} for row in rows("12", prefix="other")])
    assert "scripted in A, another in B" in amicus("diff", "a", "judge").out
    assert "same name and scale" in amicus("diff", "a", "scale").err
    assert amicus("diff", "a", "twins").status == 2


def test_two_systems_of_one_run_are_compared(graded, amicus):
    old = [row | {"system": "old"} for row in rows("5454")]
    new = [row | {"system": "new"} for row in rows("3233", prefix="n")]
    graded("a", old + new)
    result = amicus("diff", "a", "--systems", "old,new", "--json", "--fail-on-regression")
    assert (result.status, result.json["compared"]) == (1, 4)
    assert result.json["criteria"]["quality"]["difference"] == pytest.approx(-7 / 4)
    assert "Did you mean 'new'?" in amicus("diff", "a", "--systems", "old,neww").err
    assert amicus("diff", "a").status == amicus("diff", "a", "--systems", "old").status == 2
