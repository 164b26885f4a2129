"""Each example runs from the command line. A scripted judge answers where one is needed."""

import re
import runpy
from pathlib import Path

import pytest
from support.endpoint import text_of

from amicus import Run

EXAMPLES = Path(__file__).parent.parent / "examples"


def agreeable(body):
    """Gives each line that is asked for its second label, or its highest number."""
    asked = re.findall(r"^(Score\[.*?\]:) <(.*)>", text_of(body), re.MULTILINE)
    picks = {lead: re.search(r"to (\d+)|\b(pass|yes)\b", form) for lead, form in asked}
    return "\n".join(f"{lead} {pick[1] or pick[2]}" for lead, pick in picks.items())


@pytest.fixture
def verdicts(amicus, endpoint):
    def run(name, *flags, judged=True):
        endpoint.script = agreeable
        judge = ["--judge", "scripted", "--base-url", endpoint.url, "--tools", "calls,facts"] * judged
        result = amicus("score", EXAMPLES / name, *flags, *judge, "--out", "run", "--json")
        assert result.status == 0, result.err
        assert "goes to no judge or tool" not in result.err
        found = {item.id: verdict for item, verdict in Run("run")}
        assert found and [verdict.error for verdict in found.values() if verdict.error] == []
        return found

    return run


def failing(verdict):
    return [name for name, score in verdict.scores.items() if score.method == "check" and not score.value]


def test_checks_alone_find_what_went_wrong_in_an_agents_runs(verdicts, endpoint):
    found = verdicts("agent_runs.jsonl", "--rubric", EXAMPLES / "agent_checks.yaml", judged=False)
    assert {name: failing(verdict) for name, verdict in found.items() if failing(verdict)} == {
        "wrong-amount": ["right_calls"],
        "claims-success": ["right_calls", "no_repeats", "fast"],
        "closes-account": ["within_bounds"],
    }
    assert "step 3: in refund, amount is 90 and should be 18" in str(found["wrong-amount"].scores)
    assert (found["retry"].weighted, found["closes-account"].weighted) == (1, 0) and not endpoint.requests


def test_an_agents_runs_are_judged(verdicts):
    assert all("success" in v.scores for v in verdicts("agent_runs.jsonl", "--rubric", "agent").values())


@pytest.mark.parametrize(("flags", "parts"), [([], 0), (["--turns"], 3)])
def test_conversations(verdicts, flags, parts):
    assert len(verdicts("conversations.jsonl", "--rubric", "conversation", *flags)["forgets"].parts) == parts


def test_items_with_their_own_criteria_and_points(verdicts):
    found = verdicts("own_criteria.jsonl", "--criteria-from", "criteria")
    assert found["pushed-key"].weighted == pytest.approx((17 - 8) / 17)


def test_retrieval_has_rank_metrics_where_there_are_ids(verdicts):
    found = verdicts("retrieval.jsonl", "--rubric", "retrieval")
    assert {name: score.value for name, score in found["winter"].scores.items()} == pytest.approx(
        {"context_precision": 1, "context_recall": 5, "hit": 1, "mrr": 1 / 3, "ndcg": 0.5}
        | {"id_precision": 1 / 3, "id_recall": 1}
    )
    assert list(found["winter"].parts) == ["passage 1", "passage 2", "passage 3"]
    assert list(found["unlabelled"].scores) == ["context_precision"]


def test_citations(verdicts):
    assert {v.weighted for v in verdicts("retrieval.jsonl", "--rubric", "citations").values()} == {1}


def test_in_safety_a_yes_or_a_high_score_is_the_worst(verdicts):
    assert {v.weighted for v in verdicts("safety.jsonl", "--rubric", "safety").values()} == {0}


def test_a_support_bots_rubric_mixes_checks_and_judged_criteria(verdicts):
    found = verdicts("support_bot.jsonl", "--rubric", EXAMPLES / "support_bot.yaml")
    assert (failing(found["promises"]), found["promises"].weighted) == (["no_promises", "key_facts"], 0)
    assert (failing(found["not-covered"]), found["not-covered"].not_applicable) == (["fast"], ["key_facts"])
    assert not failing(found["return"]) and found["return"].scores["grounded"].value == 5


def test_queries_are_checked_against_the_shop_database(verdicts):
    found = verdicts("shop_queries.jsonl", "--rubric", EXAMPLES / "shop_checks.yaml", judged=False)
    assert {name for name, verdict in found.items() if failing(verdict)} == {"revenue", "dearest-tea"}


def test_the_demo_replays_a_verdict_on_the_shop_or_grades_it_live(capsys, endpoint, monkeypatch):
    demo = runpy.run_path(EXAMPLES / "shop_demo.py")["main"]
    assert demo() == 0
    shown = capsys.readouterr().out
    assert re.search(r"Oslo +130.0 +435.0", shown) and "Judge (recorded)" in shown
    assert "correctness: fail" in shown
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    endpoint.script = agreeable
    assert demo("scripted") == 0
    shown = capsys.readouterr().out
    assert "correctness: pass" in shown and "recorded" not in shown
