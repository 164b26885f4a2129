"""Never paying twice, and never paying more than the budget."""

import asyncio

import pytest
from support.endpoint import say

ROWS = [{"output": f"Text {n}."} for n in range(40)]


def test_a_cache_that_is_asked_for_is_shared_between_runs_and_costs_nothing(make_judge, endpoint):
    first, second = (make_judge(cache=True).score(ROWS[0]) for _ in range(2))
    assert first.scores == second.scores and second.usage.requests == 0
    assert (len(endpoint.plans), len(endpoint.requests)) == (1, 1)


@pytest.mark.parametrize(
    "change",
    [
        {"criteria": "quality: other"},
        {"scale": "1-7"},
        {"tools": "format"},
        {"model": "other"},
        {"cache": False},
    ],
)
def test_no_stale_hit(make_judge, endpoint, change):
    make_judge(cache=True).score(ROWS[0])
    make_judge(**{"cache": True} | change).score(ROWS[0])
    assert len(endpoint.requests) == 2


def test_identical_requests_are_independent_samples(make_judge, endpoint):
    endpoint.script = lambda body: asyncio.sleep(0.05, "Score: 3")
    verdicts = make_judge(mode="plain", samples=3).batch([ROWS[0]] * 5)
    assert len(endpoint.requests) == 15 and {v.scores["quality"].method for v in verdicts} == {"samples"}


async def test_two_judges_on_one_model_share_its_limits(make_judge, endpoint):
    endpoint.script = lambda body: asyncio.sleep(0.02, "Score: 3")
    one, other = (make_judge(mode="plain", concurrency=3) for _ in range(2))
    await asyncio.gather(one.abatch(ROWS[:10]), other.abatch(ROWS[10:20]))
    assert endpoint.most_open == 3


@pytest.mark.parametrize(
    "flags",
    [
        ["--budget", "10k tokens"],
        ["--budget", "0.01", "--price", "1,1"],
        ["--budget", "$0.0024", "--judge", "gpt-4o-mini"],
    ],
)
def test_the_budget_is_a_hard_stop_for_the_whole_run(score, endpoint, flags):
    endpoint.script = lambda body: asyncio.sleep(0.02, say("Score: 3", usage=(800, 200)))
    for _ in range(2):
        result = score(ROWS, "--mode", "plain", *flags)
        assert result.status == 3 and "budget" in result.err
        assert 8 <= len(endpoint.requests) <= 10
    assert score(ROWS, "--mode", "plain", *flags[2:]).status == 0
    assert len(endpoint.requests) == 40


def test_a_dollar_budget_needs_a_price(score, endpoint):
    result = score(ROWS, "--budget", "5")
    assert result.status == 2 and "--price" in result.err and not endpoint.times


def test_an_ambiguous_budget_is_refused(score):
    assert "Write the budget" in score(ROWS, "--budget", "2,50", "--price", "1,1").err


def test_a_dry_run_sends_nothing_and_comes_close(score, endpoint):
    estimate = score(ROWS, "--mode", "plain", "--dry-run", "--json", "--price", "1,2", "--rpm", "20").json
    assert not endpoint.times and (estimate["requests"], estimate["seconds"]) == (40, 120)
    assert estimate["cost"] == pytest.approx((estimate["input_tokens"] + 2 * estimate["output_tokens"]) / 1e6)
    used = score(ROWS, "--mode", "plain", "--json").json["usage"]
    assert estimate["input_tokens"] == pytest.approx(used["input_tokens"], rel=0.3)
