from pathlib import Path

import pytest
from support.endpoint import call, has_results, spell

ROWS = [{"id": "a", "input": "Cats purr.", "output": "Cats purr."}]


@pytest.fixture(autouse=True)
def stored(score, endpoint):
    verdict = spell("Fine.\nScore:", (" 4", {" 4": 0.5, " 5": 0.5}))
    endpoint.script = lambda body: verdict if has_results(body) else call("overlap")
    score(ROWS)
    endpoint.requests.clear()


def test_recorded_replies_give_the_same_verdict_with_no_request(amicus, endpoint):
    result = amicus("replay", "run", "a", "--json").json
    assert (result["same_result"], result["differences"], endpoint.requests) == (True, [], [])
    assert result["after"]["scores"]["quality"]["value"] == 4.5 and result["after"]["evidence"]


def test_another_prompt_shows_as_a_difference(amicus):
    Path("item.j2").write_text("Grade: {{ item.output }}", encoding="utf-8")
    assert "+Grade: Cats purr." in amicus("replay", "run", "a", "--prompts", ".").out


def test_another_judge_is_asked_live_and_the_run_is_kept(amicus, endpoint):
    endpoint.replies("Poor.\nScore: 1")
    shown = amicus("replay", "run", "a", "--judge", "other", "--base-url", endpoint.url).out
    assert "+[score] quality: 1 (one reply)" in shown and endpoint.requests[0]["model"] == "other"
    assert amicus("export", "run").lines[0]["scores"]["quality"]["value"] == 4.5


def test_a_pair_is_replayed(amicus, endpoint, write_items):
    endpoint.script = lambda body: "Winner: A" if has_results(body) else call("overlap")
    file = write_items([{"output_a": "x", "output_b": "y"}])
    amicus("compare", file, "--judge", "m", "--base-url", endpoint.url, "--out", "pairs")
    assert "Nothing differs" in amicus("replay", "pairs", "1").out
