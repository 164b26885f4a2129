import json
import random
from pathlib import Path

import numpy as np
import pytest
from support.endpoint import has_results, output_of

from amicus.analysis.regression import out_of_fold


def rows(count, seed=0, informative=True):
    """People rate from 10 to 30, by a signal that the judge cannot see and by the judge's own number."""
    rng = random.Random(seed)
    for n in range(count):
        own, signal = rng.randint(1, 5), rng.random()
        rated = 10 + 2 * own + 10 * signal * informative + rng.gauss(0, 0.5)
        yield {
            "id": f"{seed}-{n}",
            "output": f"{own} {seed} {n}",
            "signals": {"meter": signal},
            "human": {"quality": rated},
        }


@pytest.fixture(autouse=True)
def echo(endpoint):
    endpoint.script = lambda body: f"Score: {output_of(body)[0]}"


def test_a_fit_gains_out_of_fold_and_is_applied_to_new_items(score, amicus):
    score(rows(80))
    gain = amicus("fit", "run", "--out", "fit.json", "--plan", "plan.txt", "--json").json["criteria"][
        "quality"
    ]
    assert gain["helps"] and gain["judge"] < 0.8 < 0.9 < gain["fitted"]
    assert "meter 0." in Path("plan.txt").read_text(encoding="utf-8")
    assert json.loads(Path("fit.json").read_bytes())["version"] == 1
    assert score(rows(40, seed=1), "--fit", "fit.json", "--out", "new").status == 0
    lines = amicus("export", "new").lines
    scores = [(line["scores"]["quality"], line["human"]["quality"]) for line in lines]
    assert {s["method"] for s, _ in scores} == {"fitted"} and {s["judged"] for s, _ in scores} == {
        1,
        2,
        3,
        4,
        5,
    }
    assert sum(s["interval"][0] <= rated <= s["interval"][1] for s, rated in scores) >= 30
    assert lines[0]["weighted"] is None


@pytest.mark.parametrize(
    ("flags", "named"), [(["--judge", "other"], "judge"), (["--scale", "1-7"], "rubric")]
)
def test_a_fit_refuses_another_judge_or_rubric(score, amicus, flags, named):
    score(rows(50))
    amicus("fit", "run")
    result = score(rows(1), "--fit", "run/fit.json", "--out", "new", *flags)
    assert result.status == 2 and named in result.err


def test_no_gain_and_too_few_labels_are_said(score, amicus):
    score(rows(49, informative=False))
    assert "needs 50" in amicus("fit", "run").err
    score(rows(60, informative=False))
    assert "no gain" in amicus("fit", "run").out


def test_another_judges_run_is_an_input(score, amicus, endpoint):
    items = [row | {"signals": {}} for row in rows(60, informative=False)]
    score(items, "--judge", "wise", "--out", "wise")
    endpoint.replies("Score: 3")
    score(items)
    assert amicus("fit", "run", "--with", "wise", "--json").json["criteria"]["quality"]["fitted"] > 0.85
    assert "--with" in score(items, "--fit", "run/fit.json", "--out", "new").err
    assert score(items, "--fit", "run/fit.json", "--with", "wise", "--out", "new").status == 0
    assert len({line["scores"]["quality"]["value"] for line in amicus("export", "new").lines}) >= 5


def test_what_only_a_group_shares_gives_no_gain_and_intervals_cover():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 8)
    people = rng.normal(size=60)[groups]
    scores, margins = out_of_fold(
        [{f"is {g}": 1.0} | {f"is {g + 1}": 0.0} for g in groups],
        people,
        groups,
        {f"is {g}": 0 for g in range(60)},
    )
    assert np.corrcoef(scores, people)[0, 1] < 0.3
    assert 0.8 < np.mean(np.abs(scores - people) <= margins) < 0.97


def test_bench_compares_the_three_modes(amicus, endpoint, write_items):
    def script(body):
        if has_results(body):
            return f"Score: {output_of(body)[0]}"
        return (
            "Call: overlap"
            if "tools" in body or "Call: NAME" in str(body)
            else f"Score: {len(output_of(body)) % 5 + 1}"
        )

    endpoint.script = script
    file = write_items(row | {"signals": {}} for row in rows(20, informative=False))
    flags = ["--criterion", "quality: good", "--judge", "m", "--base-url", endpoint.url, "--tools", "overlap"]
    modes = amicus("bench", file, *flags, "--price", "1,1", "--out", "b", "--json").json["modes"]
    assert [(mode["usage"]["requests"], mode["tool_calls"]) for mode in modes.values()] == [
        (20, 0),
        (21, 20),
        (41, 20),
    ]
    assert (
        modes["plain"]["spearman"] < 0.7 < modes["agent"]["spearman"]
        and modes["plain"]["cost"] < modes["agent"]["cost"]
    )
    assert "tool calls" in amicus("bench", file, *flags, "--out", "b").out


def test_a_fit_replaces_only_a_fit(score, amicus):
    score(rows(50))
    assert amicus("fit", "run").status == amicus("fit", "run").status == 0
    assert "not an earlier fit" in amicus("fit", "run", "--out", "items.jsonl").err


def test_a_fit_is_applied_to_a_stored_run_with_no_request(score, amicus, endpoint):
    score(rows(60))
    amicus("fit", "run", "--out", "fit.json")
    before, sent = amicus("export", "run").lines, len(endpoint.times)
    assert amicus("apply", "fit.json", "run", "--out", "applied").status == 0
    assert len(endpoint.times) == sent and amicus("export", "run").lines == before
    score(rows(60), "--fit", "fit.json", "--out", "asked")
    applied, asked = ([line["scores"] for line in amicus("export", n).lines] for n in ("applied", "asked"))
    assert applied == asked and applied[0]["quality"]["method"] == "fitted"
    assert "exists already" in amicus("apply", "fit.json", "run", "--out", "asked").err
    assert "fitted already" in amicus("apply", "fit.json", "applied", "--out", "twice").err
