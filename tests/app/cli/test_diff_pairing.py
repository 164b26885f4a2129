"""Two runs are compared only on items that are the same, and a plain drop is a regression."""

import pytest

from amicus import InputError, Judge, Rubric
from amicus.eval_runs.results.gates.result import failures

RUBRIC = Rubric(criteria=[{"name": "right", "check": {"tool": "match", "equals": "yes"}}])


def diff(before, after):
    judge = Judge(rubric=RUBRIC)
    return judge.run(before, out="a").diff(judge.run(after, out="b"))


def test_unrelated_rows_are_not_paired_by_their_numbers():
    with pytest.raises(InputError, match="can be paired"):
        diff([{"input": "Why?", "output": "yes"}], [{"input": "When?", "output": "no"}])


def test_a_new_system_prompt_or_a_reworded_input_in_one_group_is_paired():
    def rows(words):
        messages = [{"role": "system", "content": words}, {"role": "user", "content": "Why?"}]
        return [{"input": messages, "output": "yes"}, {"input": words, "group": "g", "output": "yes"}]

    assert diff(rows("Be brief."), rows("Be kind.")).compared == 2


@pytest.mark.parametrize("inputs", [["Why?"], ["Why?"] * 3, ["Why?", "When?", "How?"]])
def test_a_drop_on_every_item_is_a_regression(inputs):
    found = diff(*([{"input": text, "output": output} for text in inputs] for output in ("yes", "no")))
    assert [check.name for check in failures(found.checks)] == ["no regression in right"]


@pytest.mark.parametrize("asked", ["Summarise this.", [{"role": "user", "content": "Summarise this."}]])
def test_rows_that_share_an_input_are_paired_by_their_context(asked):
    def rows(**outputs):
        return [{"input": asked, "context": article, "output": output} for article, output in outputs.items()]

    found = diff(rows(tea="yes", jam="no", ham="yes"), rows(jam="no", tea="no", egg="no"))
    assert (found.compared, found.left_out.only_in_a, found.left_out.only_in_b) == (2, 1, 1)
    assert [(move.id_a, move.id_b) for move in found.moved] == [("1", "2")]


def test_answers_to_one_question_are_paired_whatever_is_retrieved():
    before, after = ([{"input": "Why?", "context": text, "output": "yes"}] * 2 for text in ("Old.", "New."))
    assert diff(before, after).compared == 2


def test_a_single_item_is_counted_in_the_singular():
    rows = [{"input": "Why?", "output": "yes"}]
    assert "Both runs scored 1 item." in [check.detail for check in diff(rows, rows).checks]
