import itertools
import re
from pathlib import Path

import pytest
from support.endpoint import fail, output_of, spell, text_of

from amicus.agent.panels.panel_file import Panel

QUALITY = {"strong": 5, "good": 4, "weak": 2}
RUBRIC = ("--criterion", "quality: how good it is")


def answer(topic, system):
    return f"Here is an answer on topic{topic} of grade {QUALITY[system]} overall"


def pairs(systems=True):
    return [
        {"input": f"Explain topic{n}", "output_a": answer(n, a), "output_b": answer(n, b)}
        | ({"system_a": a, "system_b": b} if systems else {})
        for n in range(3)
        for a, b in itertools.combinations(QUALITY, 2)
    ]


def items():
    return [{"input": f"Explain topic{n}", "output": answer(n, s)} for n in range(3) for s in QUALITY]


def worth(body, text):
    found = re.fullmatch(r"Here is an answer on (topic\d) of grade (\d) overall", text)
    if not found:
        return 1
    return int(found[2]) if body["model"] == "dazzled" or f"Explain {found[1]}" in text_of(body) else 1


def script(body):
    """Each model has the fault that it is named for."""
    model = body["model"]
    if model == "junk":
        return "Bananas."
    if model == "locked":
        return fail(401, "Incorrect API key provided")
    if "Winner" not in text_of(body):
        return f"Score: {3 if model == 'flat' else worth(body, output_of(body))}"
    gap = worth(body, output_of(body, "output_A")) - worth(body, output_of(body, "output_B"))
    letter, other = "AB" if gap > 0 or model == "first" else "BA"
    sure = 0.99 - abs(gap) / 10 if model == "backwards" else 0.55 + abs(gap) / 10
    stated = f"\nScore[confidence]: {100 if model == 'cocksure' else round(100 * sure)}"
    if model in ("stating", "cocksure"):
        return f"Winner: {letter}{stated}"
    return spell("Winner", ":", (f" {letter}", {f" {letter}": sure, f" {other}": 1 - sure}), stated)


@pytest.fixture
def sit(amicus, endpoint, write_items):
    endpoint.script = script

    def run(rows, candidates, *flags):
        judge = ["--base-url", endpoint.url, "--mode", "plain", "--no-cache"]
        return amicus("exam", write_items(rows), "--candidates", candidates, *judge, *flags)

    return run


def cards(result):
    return {card["name"]: card for card in result.json["candidates"]}


@pytest.mark.parametrize("systems", [True, False])
def test_each_fault_fails_its_own_test(sit, endpoint, systems):
    result = sit(pairs(systems), "sound,first,dazzled,backwards", "--json")
    found = cards(result)
    assert result.status == 0
    assert result.json["easy_from"] == ("systems" if systems else "damage")
    assert found["first"]["consistency"]["value"] == 0
    for name, test in [("dazzled", "pertinence"), ("backwards", "self_confidence")]:
        assert found[name]["consistency"]["passed"]
        assert not found[name][test]["passed"]
    assert [(m.judge, m.base_url, m.weight) for m in Panel.of("panel.yaml").members] == [
        ("sound", endpoint.url, 1)
    ]


def test_judges_without_logprobs(sit):
    found = cards(sit(pairs(), "stating,cocksure", "--json"))
    assert found["stating"]["confidence_from"] == "stated"
    assert found["stating"]["self_confidence"]["passed"]
    assert found["cocksure"]["self_confidence"] == {"value": 1, "mark": 1, "passed": False}


def test_compare_takes_the_panel(sit, amicus):
    assert sit(pairs(), "sound,stating,junk").status == 3
    assert (
        amicus("compare", "items.jsonl", "--panel", "panel.yaml", "--mode", "plain", "--out", "run").status
        == 0
    )
    assert {(v["winner"], *v["votes"]) for v in amicus("export", "run").lines} == {("a", "sound", "stating")}


def test_a_lone_candidate_can_fail(sit):
    result = sit(pairs(), "first")
    assert result.status == 1
    assert "No candidate passed" in result.out
    assert not Path("panel.yaml").exists()


def test_scores_are_compared_and_broken_candidates_set_aside(sit):
    result = sit(items(), "sound,flat,dazzled,junk,locked", *RUBRIC, "--json")
    found = cards(result)
    assert result.status == 3
    assert [card["outcome"] for card in found.values()] == ["passed", *["failed"] * 2, *["not examined"] * 2]
    assert not found["flat"]["consistency"]["passed"]
    assert not found["dazzled"]["pertinence"]["passed"]
    assert "answered 0 of" in found["junk"]["error"]
    assert "API key" in found["locked"]["error"]


def test_items_that_share_no_input(sit):
    rows = [{"input": f"Explain topic{n}", "output": answer(n, s)} for n, s in enumerate([*QUALITY] * 3)]
    assert cards(sit(rows, "sound", *RUBRIC, "--json"))["sound"]["pertinence"]["value"] == 1


@pytest.mark.parametrize(("rows", "flags"), [(pairs(), ()), (items(), RUBRIC)])
def test_it_resumes_and_reads_no_labels(sit, endpoint, rows, flags):
    first, asked = sit(rows, "sound", *flags), len(endpoint.requests)
    again = sit([row | {"human": ["not", "a", "label"]} for row in rows], "sound", *flags)
    assert (again.status, again.out, len(endpoint.requests)) == (0, first.out, asked)
    assert "sound: passed" in first.out


def test_one_budget_covers_all_candidates(sit):
    used = cards(sit(items(), "sound", *RUBRIC, "--json", "--out", "one.yaml"))["sound"]["usage"]
    budget = f"{2 * (used['input_tokens'] + used['output_tokens'])} tokens"
    result = sit(items(), "sound,second,third", *RUBRIC, "--budget", budget)
    assert result.status == 3
    assert "budget" in result.err
    assert not Path("panel.yaml").exists()


def test_a_key_stays_with_its_endpoint(amicus, endpoint, write_items, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-another-endpoint")
    endpoint.script = script
    amicus("exam", write_items(items()), "--candidates", f"sound@{endpoint.url}", *RUBRIC, "--mode", "plain")
    assert endpoint.keys
    assert "sk-for-another-endpoint" not in str(endpoint.keys)


def test_the_candidates_file_is_not_overwritten(sit):
    Panel.of("sound,flat").save("panel.yaml")
    assert sit(items(), "panel.yaml", *RUBRIC).status == 2
    assert sit(items(), "panel.yaml", *RUBRIC, "--out", "passed.yaml").status == 0
    assert [len(Panel.of(name).members) for name in ("panel.yaml", "passed.yaml")] == [2, 1]


def test_items_need_a_rubric(sit):
    result = sit(items(), "sound")
    assert result.status == 2
    assert "--rubric" in result.err
