from pathlib import Path

import pytest
from support.endpoint import text_of
from support.live import hold

from amicus import Criterion, InputError, Judge, RunStopped
from amicus.app.adapters.trl import reward_function
from amicus.testing import ScriptedJudge


def as_a_trainer_calls(reward, prompts, completions, **columns):
    own = {"completion_ids": [[1]] * len(prompts), "trainer_state": object(), "log_metric": print}
    return reward(prompts=prompts, completions=completions, **own, **columns)


def test_an_unscored_completion_gets_none_and_the_worst_gets_zero(make_judge, endpoint, caplog):
    hold(endpoint)
    reward = reward_function(make_judge(mode="plain"))
    assert as_a_trainer_calls(reward, ["q"] * 4, ["5", "x", "1", "3"], id=[7] * 4) == [1, None, 0, 0.5]
    assert "1 of 4 completions get no reward" in caplog.text
    assert as_a_trainer_calls(reward, [], []) == []


def test_the_judge_sees_messages_and_sources_but_no_other_answer(make_judge, endpoint):
    reward = reward_function(make_judge(mode="plain"), columns={"reference": "solution"})
    prompt = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Which city?"}]
    columns = {"solution": ["Paris"], "documents": [["An atlas."]], "instruction": ["Unseen."]}
    columns |= {"messages": [[{"role": "assistant", "content": "Unseen."}]], "completion": ["Unseen."]}
    assert as_a_trainer_calls(reward, [prompt], [[{"role": "assistant", "content": "Lyon"}]], **columns) == [
        0.75
    ]
    seen = text_of(endpoint.requests[0])
    assert all(text in seen for text in ("Be brief.", "Which city?", "Lyon", "Paris", "An atlas."))
    assert "Unseen." not in seen


def test_one_criterion_is_a_reward_with_its_own_name_and_higher_is_better():
    criteria = [
        Criterion(name="rude", definition="It insults.", better="lower"),
        Criterion(name="cites", definition="It names sources.", optional=True),
    ]
    judge = Judge(ScriptedJudge(scores={"rude": 2, "cites": "N/A"}), criteria=criteria, mode="plain")
    rude, cites = reward_function(judge, "rude"), reward_function(judge, "cites")
    assert (rude.__name__, rude(["q"], ["a"]), cites(["q"], ["a"])) == ("amicus_rude", [0.75], [None])
    with pytest.raises(InputError, match="Did you mean 'rude'"):
        reward_function(judge, "rud")


def test_an_empty_completion_does_not_stop_the_training(make_judge):
    reward = reward_function(make_judge(mode="plain"))
    assert len(reward(["q", "q"], ["", [{"role": "assistant", "content": ""}]])) == 2


def test_what_would_spoil_every_reward_stops_the_training(make_judge):
    with pytest.raises(RunStopped, match="budget"):
        reward_function(make_judge(budget="10 tokens"))(["q"], ["a"])
    with pytest.raises(InputError, match="solution"):
        reward_function(make_judge(), columns={"reference": "solution"})(["q"], ["a"])
    with pytest.raises(InputError, match="one value for each"):
        reward_function(make_judge())(["q"], ["a"], context=["c", "d"])


def test_each_completion_has_its_rows_files_as_they_are_at_that_step():
    reward = reward_function(Judge(rubric={"criteria": [{"name": "same", "check": "sql"}]}))
    columns = {"reference": ["SELECT sum(n) FROM sales"] * 2, "files": [["sales.csv"]] * 2}
    for text, rewards in (("n\n1\n", [1, 0]), ("n\n1\n2\n", [0, 1])):
        Path("sales.csv").write_text(text, encoding="utf-8")
        assert as_a_trainer_calls(reward, ["q"] * 2, ["SELECT 1", "SELECT 3"], **columns) == rewards
