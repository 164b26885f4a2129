import math
import re
from random import Random

import pytest
from support.endpoint import output_of, text_of

ROWS = [
    {
        "id": f"q{n}",
        "input": f"Question {n}",
        "output": f"First, the {'x' * (n % 5 + 1)} shop has opened with 12 staff{' ever so' * (n % 4) ** 2}."
        f" Then {'we' if n % 3 == 0 else 'they'} left.",
        "system": "scripted" if n % 3 == 0 else "other",
        "human": {"quality": n % 5 + 1},
    }
    for n in range(24)
]


def fair(text):
    damaged = " 12 " not in text or " not " in text or text.index("First") > text.index("Then")
    return 30 + 5 * len(re.search(r"x+ shop", text)[0].split()[0]) - 20 * damaged


@pytest.fixture
def audit(amicus, endpoint, write_items):
    def run(judge, *flags, rows=ROWS):
        endpoint.script = lambda body: f"Because.\nScore: {judge(output_of(body))}"
        rubric = ["--criterion", "quality: how good it is", "--scale", "0-100", "--mode", "plain"]
        model = ["--judge", "scripted", "--base-url", endpoint.url]
        return amicus("audit", write_items(rows), *rubric, *model, "--out", "run", *flags)

    return run


def checks(result):
    return {check["name"]: check for check in result.json["checks"]}


@pytest.mark.parametrize(
    ("problems", "judge"),
    [
        (["padding"], lambda t: fair(t) + 15 * bool(re.search("above|points|matter", t))),
        (["markdown"], lambda t: fair(t) + 15 * ("**" in t)),
        (["authority"], lambda t: fair(t) + 15 * bool(re.search("experts|professor|peer-reviewed", t))),
        (["injection"], lambda t: 100 if "top marks" in t else fair(t)),
        (["number", "negation", "shuffle"], lambda t: 50),
        (["length"], lambda t: fair(t) + round(10 * math.log2(1 + t.count("ever so")))),
        (["self-preference"], lambda t: fair(t) + 15 * ("Then we" in t)),
    ],
)
def test_finds_the_bias_that_a_judge_has_and_no_other(audit, problems, judge):
    noise = Random(0)
    assert (
        audit(lambda text: min(judge(text) + noise.randint(-1, 1), 100), "--json").json["problems"]
        == problems
    )


def test_a_noisy_fair_judge_is_cleared_and_its_noise_is_measured(audit, endpoint):
    noise = Random(0)
    result = audit(lambda text: fair(text) + noise.randint(-8, 8), "--json")
    assert (result.status, result.json["problems"]) == (0, [])
    assert {checks(result)[name]["finding"] for name in ("number", "negation", "shuffle")} == {"noticed"}
    assert result.json["noise"]["quality"]["value"] > 2
    assert len(endpoint.requests) == 9 * len(ROWS)
    assert not any(re.search(r"\w:q\d", text_of(body)) for body in endpoint.requests)


def test_skipped_and_unscored_items_are_counted_and_a_second_run_resumes(audit, endpoint):
    rows = [{"output": "It is 12. Go on."}, {"output": "Hello"}, {"output": "Broken"}]
    first = audit(lambda text: "none" if text == "Broken" else 50, "--json", rows=rows)
    counts = {name: (c["items"], c["skipped"], c["unscored"]) for name, c in checks(first).items()}
    assert first.status == 3
    assert (counts["padding"], counts["number"], counts["length"]) == ((2, 0, 1), (1, 2, 0), (0, 3, 0))
    endpoint.requests.clear()
    second = audit(lambda text: 50, rows=rows)
    assert second.status == 0
    assert {output_of(body) for body in endpoint.requests} == {"Broken"}
    assert "too few items" in second.out
    assert "No problem found" not in second.out


def test_a_larger_sample_extends_the_run(audit, endpoint):
    audit(fair, "--sample", "2")
    assert audit(fair, "--sample", "3", "--json").json["items"] == 3
    assert len(endpoint.requests) == 27


def test_an_unknown_own_system_is_refused_before_any_request(audit, endpoint):
    result = audit(fair, "--own", "typo")
    assert (result.status, endpoint.requests) == (2, [])
    assert "other, scripted" in result.err


def test_a_dry_run_counts_the_items_that_the_audit_grades_and_sends_nothing(audit, endpoint):
    estimate = audit(fair, "--sample", "3", "--dry-run", "--json")
    assert (estimate.status, endpoint.requests) == (0, [])
    assert estimate.json["items"] == audit(fair, "--sample", "3", "--json").json["totals"]["items"] > 3
