import math
import random
import re

import pytest
from support.endpoint import call, has_results, output_of, spell, text_of

PAIR = {"id": "p", "input": "Count.", "output_a": "1", "output_b": "2", "system_a": "secret", "human": "b"}


def shown(body):
    return {
        letter: float(output_of(body, f"output_{letter}"))
        for letter in re.findall(r"<output_(\w)>", text_of(body))
    }


def fair(body):
    return f"Larger.\nWinner: {max(shown(body), key=shown(body).get)}"


def biased(body, letter=2, position=0):
    """Prefers the larger number, but leans towards the letter A or the first position, in log-odds."""
    lean = letter + (position if next(iter(shown(body))) == "A" else -position)
    p = 1 / (1 + math.exp(shown(body)["B"] - shown(body)["A"] - lean))
    return spell("Winner:", (" A" if p > 0.5 else " B", {" A": p, " B": 1 - p}))


def pairs(count):
    rng = random.Random(0)
    for n in range(count):
        a, b = rng.gauss(0, 1), rng.gauss(0, 1)
        yield {"id": f"p{n}", "output_a": f"{a:.3f}", "output_b": f"{b:.3f}", "human": "a" if a > b else "b"}


@pytest.fixture
def compare(amicus, endpoint, write_items):
    def run(rows, *flags, command="compare"):
        judge = ["--judge", "m", "--base-url", endpoint.url, "--mode", "plain"]
        return amicus(command, write_items(rows), *judge, "--out", "run", *flags)

    return run


def test_both_orders_are_asked_and_combined(compare, amicus, endpoint):
    endpoint.script = fair
    summary = compare([PAIR], "--json").json
    assert (summary["accuracy"], summary["raw"]["consistency"], summary["raw"]["position_bias"]) == (1, 1, 0)
    (line,) = amicus("export", "run").lines
    assert (line["winner"], line["p_a"], line["usage"]["requests"]) == ("b", 0, 2) and "scores" not in line
    assert "secret" not in str(endpoint.requests)
    assert (
        "exchanged" in amicus("trace", "run", "p").out
        and "winner" in amicus("export", "run", "--format", "csv").out
    )
    assert amicus("agree", "run", "--json").json["accuracy"]["value"] == 1
    assert amicus("diff", "run", "run").status == 2


@pytest.mark.parametrize("reply", ["Winner: A", "**Winner:** Output A", '{"winner": "A"}'])
def test_a_judge_that_contradicts_itself_gives_a_tie(compare, endpoint, reply):
    endpoint.replies(reply)
    summary = compare([PAIR], "--json").json
    assert (summary["winners"], summary["raw"]["position_bias"]) == ({"tie": 1}, 0.5)


def test_one_unreadable_order_leaves_the_pair_unscored(compare, amicus, endpoint):
    endpoint.script = lambda body: "Winner: A" if shown(body)["A"] == 1 else "Hard to say."
    assert compare([PAIR]).status == 3
    assert amicus("export", "run").lines[0]["p_a"] is None


def test_a_tool_runs_once_on_the_answer_that_is_meant(make_judge, endpoint):
    def script(body):
        letter = max(shown(body), key=shown(body).get)
        return fair(body) if has_results(body) else call(("overlap", f'{{"answer": "{letter}"}}'))

    endpoint.script = script
    (verdict,) = make_judge().compare([PAIR])
    assert [(evidence.tool, evidence.side) for evidence in verdict.evidence] == [("overlap", "b")]


def test_calibration_recovers_accuracy_with_one_request_and_is_reused(compare, endpoint):
    endpoint.script = biased
    raw = compare(pairs(60), "--debias", "none", "--json", "--out", "raw").json
    flags = ["--debias", "calibra", "--sample", "30", "--calibration", "map.json", "--json", "--no-cache"]
    fixed = compare(pairs(60), *flags).json
    assert raw["accuracy"] < 0.7 < 0.9 < fixed["accuracy"] and fixed["usage"]["requests"] == 30 * 3 + 30
    assert fixed["calibrated"]["icc"] > fixed["raw"]["icc"] and fixed["recall_spread"] < raw["recall_spread"]
    assert compare(pairs(20), *flags, "--out", "again").json["usage"]["requests"] == 20
    assert "was made for m" in compare(pairs(20), *flags, "--out", "other", "--judge", "other").err


@pytest.mark.parametrize("method", ["calibra", "pride"])
def test_the_pairs_of_the_sample_are_free_of_position_bias_too(method, compare, endpoint):
    endpoint.script = lambda body: biased(body, letter=0, position=2)
    summary = compare(pairs(20), "--debias", method, "--json").json
    assert summary["recall"] == {"a": 1, "b": 1}
    assert summary["held_out"]["calibrated"] > summary["held_out"]["raw"]
    assert summary["notes"][0].startswith("The calibration is applied.")


def test_a_calibration_that_does_not_help_is_not_applied(compare, amicus, endpoint):
    endpoint.script = lambda body: biased(body, letter=0)
    flags = ["--debias", "calibra", "--sample", "10", "--calibration", "map.json"]
    for folder in ("run", "run", "reused"):
        result = compare(pairs(12), *flags, "--out", folder)
        assert result.status == 0 and "not applied" in result.out and "--debias swap" in result.err
    assert "not applied" in amicus("summary", "run").out
    lines = amicus("export", "reused").lines
    assert [line["p_a"] for line in lines] == [line["arrangements"]["given"] for line in lines]


def test_calibration_says_early_that_it_needs_probabilities(compare, endpoint):
    endpoint.script = fair
    result = compare(pairs(50), "--debias", "calibra")
    assert result.status == 2 and "logprobs or samples" in result.err and len(endpoint.requests) == 3


ITEMS = [
    {"input": f"Question {g}", "output": f"{s}.{g}", "system": f"s{s}"} for g in range(6) for s in range(4)
]


@pytest.mark.parametrize(("flags", "judged"), [([], 36), (["--max-pairs", "24"], 24)])
def test_items_of_a_group_are_paired_for_a_leaderboard(compare, endpoint, flags, judged):
    endpoint.script = fair
    summary = compare(ITEMS, "--json", *flags).json
    assert [standing["system"] for standing in summary["leaderboard"]] == ["s3", "s2", "s1", "s0"]
    assert summary["scored"] == judged and "length-controlled" in compare(ITEMS, *flags).out


def test_a_group_is_ranked_in_a_shuffled_order_and_its_reverse(compare, amicus, endpoint):
    def script(body):
        order = sorted(shown(body), key=shown(body).get, reverse=True)
        return "\n".join(f"Rank[{letter}]: {place}" for place, letter in enumerate(order, 1))

    endpoint.script = script
    assert compare(ITEMS, "--json", command="rank").json["leaderboard"][0]["system"] == "s3"
    assert {id_: s["value"] for id_, s in amicus("export", "run").lines[0]["scores"].items()} == {
        "4": 1,
        "3": 2,
        "2": 3,
        "1": 4,
    }
    assert len({int(shown(body)["A"]) for body in endpoint.requests}) > 2


@pytest.mark.parametrize(
    "flags",
    [(), ("--debias", "none"), ("--debias", "calibra", "--sample", "10"), ("--panel", "one,two")],
    ids=" ".join,
)
def test_a_dry_run_counts_the_requests_that_are_then_sent(flags, amicus, endpoint, write_items):
    endpoint.script = biased
    judge = [] if "--panel" in flags else ["--judge", "m"]
    command = [
        "compare",
        write_items(pairs(14)),
        *judge,
        "--base-url",
        endpoint.url,
        "--mode",
        "plain",
        *flags,
    ]
    estimate = amicus(*command, "--dry-run", "--json").json
    assert not endpoint.times
    assert amicus(*command, "--out", "run").status == 0
    assert (estimate["items"], estimate["requests"]) == (14, len(endpoint.requests))
    assert amicus(*command, "--out", "run", "--dry-run", "--json").json["requests"] == 0


def test_the_plan_and_the_price_count_in_the_totals(compare, endpoint):
    endpoint.script = fair
    summary = compare([PAIR], "--mode", "agent", "--price", "1e6,0", "--json").json
    assert summary["usage"]["requests"] == len(endpoint.times) == 3
    assert summary["cost"] == summary["usage"]["input_tokens"]


@pytest.mark.parametrize("mode", ["plain", "agent"])
def test_the_cost_counts_each_request_of_the_calibrations_sample_once(make_judge, endpoint, amicus, mode):
    endpoint.replies(spell("Winner:", (" A", {" A": 0.6, " B": 0.4})))
    pairs = [{"output_a": f"x{n}", "output_b": f"y{n}"} for n in range(12)]
    # A reply has ten tokens, so each request costs one dollar.
    make_judge(mode=mode, price=(0, 100_000)).compare(pairs, debias="pride", sample=10, out="run")
    cost = amicus("summary", "run", "--json").json["cost"]
    assert cost == pytest.approx(len(endpoint.requests) + len(endpoint.plans))
