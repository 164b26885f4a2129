"""`amicus cascade`, and the runs that apply its panel file.

Of every ten items, six are easy, three are hard and one is open. The cheap judge knows the easy ones, and the
dear judge the hard ones too. Where a judge does not know, it is unsure and wrong.
"""

import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from support.endpoint import Endpoint, fail, output_of, spell, text_of

from amicus import Judge, Run
from amicus.agent.panels.panel_file import Panel
from amicus.errors import InputError
from amicus.eval_runs.store.reviews import Review, save_review
from amicus.eval_runs.studies.review.queue import queue
from amicus.testing import assert_scores

KINDS = ["easy"] * 6 + ["hard"] * 3 + ["open"]
KNOWS = {"cheap": ["easy"], "dear": ["easy", "hard"]}
PRICES = {"cheap": (1, 1), "dear": (10, 10)}
CRITERION = "correct: it is right"
RUBRIC = ["--criterion", CRITERION, "--scale", "pass/fail"]


def items(count, **fields):
    return [
        {"id": f"i{n}", "input": f"Question {n}.", "output": KINDS[n % 10], **fields} for n in range(count)
    ]


def by_logprobs(body):
    if output_of(body) in KNOWS[body["model"]]:
        return spell("Score:", (" pass", {" pass": 0.99, " fail": 0.01}))
    return spell("Score:", (" fail", {" pass": 0.45, " fail": 0.55}))


def grade(endpoint, rows, judges=KNOWS, **options):
    options = {
        "criteria": CRITERION,
        "scale": "pass/fail",
        "mode": "plain",
        "base_url": endpoint.url,
    } | options
    for name in judges:
        Judge(name, price=PRICES[name], **options).run(rows, out=name)


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    endpoint, folder = Endpoint().start(), tmp_path_factory.mktemp("runs")
    endpoint.script = by_logprobs
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setenv("AMICUS_CACHE_DIR", str(folder / "cache"))
        grade(endpoint, items(100, human={"correct": "pass"}), api_key="")
    yield endpoint, folder
    endpoint.stop()


@pytest.fixture
def server(graded):
    """The endpoint, with the labelled runs `cheap` and `dear` in the working folder."""
    endpoint, folder = graded
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    endpoint.script, endpoint.requests = by_logprobs, []
    return endpoint


@pytest.fixture
def apply(server, amicus, write_items):
    assert amicus("cascade", "cheap", "dear", "--agreement", 0.92, "--out", "panel.yaml").status == 0
    return lambda *flags: amicus(
        "score", write_items(items(20)), "--panel", "panel.yaml", "--out", "run", *flags
    )


def test_it_reports_what_each_target_buys(server, amicus):
    report = amicus("cascade", "cheap", "dear", "--agreement", 0.92, "--json").json
    chosen = report["chosen"]
    assert [(s["asked"], s["decided"]) for s in chosen["stages"]] == [(1, 0.6), (0.4, 0.3)]
    assert (chosen["agreement"], chosen["decided"]) == (1, pytest.approx(0.9))
    assert chosen["cost"] == pytest.approx(0.5 * report["last_judge_cost"], rel=0.01)
    assert [outcome["target"] for outcome in report["targets"]] == [0.8, 0.85, 0.9, 0.92, 0.95]
    shown = amicus("cascade", "cheap", "dear", "--agreement", 0.92, "--plot", "reliability.png").out
    assert "at least 92% of the verdicts that the cascade keeps agree with people, on correct" in shown
    assert Path("reliability.png").read_bytes().startswith(b"\x89PNG")
    assert not server.requests


def test_a_run_applies_the_thresholds_and_sums_up_the_stages(apply, server):
    summary = apply(*RUBRIC, "--json").json["cascade"]
    assert [(s["asked"], s["decided"]) for s in summary["stages"]] == [(20, 12), (8, 6)]
    assert (summary["for_review"], summary["saving"]) == (2, pytest.approx(0.5, abs=0.01))
    assert len(server.requests) == 28
    easy, hard, open_ = (Run("run")[id_][1] for id_ in ("i0", "i6", "i9"))
    assert [(v.stage, v.for_review) for v in (easy, hard, open_)] == [(1, False), (2, False), (2, True)]
    assert [vote.confidence for vote in hard.votes.values()] == pytest.approx([0.55, 0.99])
    assert min(easy.chance, hard.chance) > 0.9 > 0.5 > open_.chance
    assert "2 (10%) are left to people" in apply(*RUBRIC).out
    with pytest.raises(AssertionError, match="left to people"):
        assert_scores(open_, correct=0)


def test_what_is_left_to_people_comes_before_all_but_the_random_share(apply):
    run = Judge(panel="panel.yaml", criteria=CRITERION, scale="pass/fail").run(items(60), out="run")
    entries = queue(run, "Ann", size=None)
    left = [at for at, entry in enumerate(entries) if run[entry.id][1].for_review]
    assert any(entries[at].random for at in left)
    assert all(entry.random or at in left for at, entry in enumerate(entries[: max(left)]))


def test_a_dry_run_uses_the_measured_shares(apply, server):
    assert apply(*RUBRIC, "--dry-run", "--json").json["requests"] == 28
    assert not server.requests


def test_a_gate_waits_for_people_and_then_goes_by_their_scores(apply):
    gate = [*RUBRIC, "--gate", "pass_rate(correct) >= 80%"]
    waiting = apply(*gate)
    assert (waiting.status, "2 of 20 await review" in waiting.err) == (1, True)
    assert apply(*gate, "--gate", "for_review <= 10%").status == 0
    assert apply(*gate, "--gate", "for_review <= 5%").status == 1
    for id_, value in ("i9", 1), ("i19", 0):
        save_review(Run("run"), Review(item=id_, reviewer="Ann", scores={"correct": value}))
    assert apply(*RUBRIC, "--gate", "pass_rate(correct) >= 95%").status == 0
    assert apply(*RUBRIC, "--gate", "pass_rate(correct) >= 96%").status == 1


def test_diff_and_history_wait_for_people_and_then_go_by_their_scores(apply, amicus):
    apply(*RUBRIC)
    shutil.copytree("run", "next")

    def review(run, **values):
        for id_, value in values.items():
            save_review(Run(run), Review(item=id_, reviewer="Ann", scores={"correct": value}))

    def last_point():
        return amicus("history", "run", "next", "--json").json["series"][0]["points"][-1]

    review("run", i9=1, i19=1)
    waiting = amicus("diff", "run", "next", "--fail-on-regression")
    assert (waiting.status, "2 of 20 in B await review" in waiting.err) == (1, True)
    assert "Left out: 2 awaiting review." in waiting.out
    assert amicus("diff", "next", "run", "--fail-on-regression").status == 0
    point = last_point()
    assert (point["scored"], point["left_out"], point["newly_failing"]) == (18, {"for_review": 2}, [])
    assert point["mean"] == pytest.approx(0.99)

    review("next", i9=1, i19=0)
    found = Run("run").diff("next")
    assert (found.compared, [(move.id_b, move.a, move.b) for move in found.moved]) == (20, [("i19", 1, 0)])
    assert last_point()["newly_failing"] == ["i19"]


@pytest.mark.parametrize(
    ("random", "value", "contradicts"), [(True, 0, True), (True, 1, False), (False, 0, False)]
)
def test_only_random_reviews_can_contradict_the_guarantee(apply, amicus, random, value, contradicts):
    apply(*RUBRIC)
    for n in range(4):
        save_review(
            Run("run"), Review(item=f"i{n}", reviewer="Ann", scores={"correct": value}, random=random)
        )
    assert ("contradict the guarantee: 0 of 4" in amicus("summary", "run").out) == contradicts


@pytest.mark.parametrize(
    ("labels", "status", "said"),
    [
        ({"human": {"correct": "fail"}}, 1, "The run's labels contradict the guarantee: 0 of 18"),
        ({"ratings": {"Correct": [0, None, 0]}}, 1, "The run's labels contradict the guarantee: 0 of 18"),
        ({"human": {"correct": "pass"}}, 0, "In the run's labels, 18 of 18 do."),
    ],
)
def test_the_rows_own_labels_test_the_guarantee(apply, amicus, write_items, labels, status, said):
    rows = write_items(items(20, **labels))
    result = amicus("score", rows, "--panel", "panel.yaml", *RUBRIC, "--gate", "for_review <= 50%")
    assert (result.status, said in result.out) == (status, True)
    assert ("at least 92%" in result.out) == (not status)


@pytest.mark.parametrize(
    ("edit", "flags", "message"),
    [
        (("", ""), ["--criterion", "correct: it is polite", "--scale", "pass/fail"], "rubric differs"),
        (("", ""), [*RUBRIC, "--param", "temperature=1"], "in its parameters"),
        (("- judge: dear", "- judge: other"), RUBRIC, "not for other judges"),
        (("dear", "other"), RUBRIC, "was edited"),
        (("agreement: 0.92", "agreement: 0.99"), RUBRIC, "was edited"),
        (("people: true\ng", "people: false\ng"), RUBRIC, "was edited"),
    ],
)
def test_the_panel_is_refused_for_anything_else(apply, server, edit, flags, message):
    file = Path("panel.yaml")
    file.write_text(file.read_text(encoding="utf-8").replace(*edit), encoding="utf-8")
    result = apply(*flags)
    assert (result.status, message in result.err, server.requests) == (2, True, []), result.err


def test_a_target_out_of_reach_writes_nothing_and_says_what_would_help(server, amicus):
    result = amicus("cascade", "cheap", "dear", "--agreement", 0.99, "--json")
    assert (result.status, Path("panel.yaml").exists()) == (1, False)
    assert 200 < result.json["more_labels"] < 500
    assert amicus("cascade", "cheap", "dear", "--agreement", result.json["in_reach"]["target"]).status == 0


def test_without_labels_the_guarantee_is_of_the_last_judge(server, amicus):
    shown = amicus("cascade", "cheap", "dear", "--ignore-labels").out
    assert "agree with the last judge, dear" in shown
    judge = Judge(panel="panel.yaml", criteria=CRITERION, scale="pass/fail")
    found = [(v.stage, v.for_review, v.chance) for v in judge.batch(items(10))]
    assert found == [(1, False, None)] * 6 + [(2, False, None)] * 4
    server.script = lambda body: by_logprobs(body) if body["model"] == "cheap" else fail(401)
    assert judge.score({"output": "hard"}).for_review


def test_only_random_reviews_are_labels(endpoint, amicus):
    endpoint.script = by_logprobs
    grade(endpoint, items(30), ["dear"])
    for random, status in (False, 2), (True, 0):
        for n in range(30):
            save_review(
                Run("dear"), Review(item=f"i{n}", reviewer="Ann", scores={"correct": 1}, random=random)
            )
        result = amicus("cascade", "dear", "--agreement", 0.7)
        assert (result.status, "30 reviews are left out" in result.err) == (status, not random)


def test_each_stage_is_asked_as_it_was_calibrated(endpoint, amicus):
    def script(body):
        knows = output_of(body) in KNOWS[body["model"]]
        stated = f"\nScore[your confidence]: {95 if knows else 40}" * ("your confidence" in text_of(body))
        return f"Score[correct]: {4 if knows else 1}{stated}"

    endpoint.script, rows = script, items(60, human={"correct": 5})
    grade(endpoint, rows, ["cheap"], scale="1-5", confidence=True, mode="agent", tools="none")
    grade(endpoint, rows, ["dear"], scale="1-5", samples=2)
    calibrated, endpoint.requests = endpoint.requests, []
    assert amicus("cascade", "cheap", "dear", "--agreement", 0.7, "--within", 0).status == 1
    assert "correct within 1" in amicus("cascade", "cheap", "dear", "--agreement", 0.75).out
    easy, hard = Judge(panel="panel.yaml", criteria=CRITERION).batch([rows[0], rows[6]])
    assert (easy.votes["cheap"].confidence, hard.scores["correct"].method) == (0.95, "samples")
    assert len(endpoint.requests) == 4
    assert all(request in calibrated for request in endpoint.requests)


def test_pairs(endpoint, amicus, write_items):
    def script(body):
        right, wrong = (" A", " B") if output_of(body, "output_A") == "Right." else (" B", " A")
        if output_of(body, "input").split()[0] in KNOWS[body["model"]]:
            return spell("Winner:", (right, {right: 0.99, wrong: 0.01}))
        return spell("Winner:", (wrong, {right: 0.4, wrong: 0.6}))

    endpoint.script = script
    pairs = [
        {"input": f"{KINDS[n % 10]} {n}", "output_a": "Wrong.", "output_b": "Right.", "human": "b"}
        for n in range(50)
    ]
    for name, debias in ("cheap", "none"), ("dear", "swap"):
        Judge(name, base_url=endpoint.url, mode="plain").compare(pairs, out=name, debias=debias)
    assert amicus("cascade", "cheap", "dear", "--agreement", 0.88).status == 0
    assert Panel.load("panel.yaml").guarantee.stages["cheap"].pairs.arrangements == ("given",)
    endpoint.requests.clear()
    command = ["compare", write_items(pairs[:10]), "--panel", "panel.yaml", "--json"]
    summary = amicus(*command).json
    assert [s["decided"] for s in summary["cascade"]["stages"]] == [6, 3]
    assert (summary["for_review"], len(endpoint.requests)) == (1, 10 + 2 * 4)
    assert amicus(*command, "--dry-run").json["requests"] == 18
    with pytest.raises(InputError, match="cannot be used to rank"):
        Judge(panel="panel.yaml").rank([{"input": "Say one.", "output": text} for text in "xy"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cheap", "cheap"], "named twice"),
        (["cheap", "dear", "--agreement", 90], "such as 0.9"),
        (["cheap", "dear", "--criterion", "corect"], "correct"),
        (["cheap", "other"], "another text in other"),
    ],
)
def test_wrong_input_is_explained(server, amicus, arguments, message):
    options = {"criteria": CRITERION, "scale": "pass/fail", "mode": "plain", "base_url": server.url}
    Judge("dear", **options).run([{"id": "i0", "output": "hard"}], out="other")
    result = amicus("cascade", *arguments)
    assert (result.status, message in result.err) == (2, True), result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--ignore-labels"], "name the run of a stronger judge"), (["dear", "--within", 1], "is for scales")],
)
def test_an_option_that_cannot_apply_is_refused(server, amicus, arguments, message):
    result = amicus("cascade", "cheap", *arguments)
    assert (result.status, message in result.err) == (2, True)
