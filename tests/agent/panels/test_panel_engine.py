"""Panels and cascades, over real HTTP."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.endpoint import Endpoint, fail, output_of, spell, text_of

from amicus import Judge, Run
from amicus.agent.panels.panel_engine import join_plans, split_plans
from amicus.agent.panels.panel_file import Member, Panel
from amicus.errors import InputError, RunStopped

ITEM = {"input": "A question.", "output": "An answer."}
ITEMS = [{"id": str(n), "input": "A question.", "output": f"Answer {n}."} for n in range(6)]


@pytest.fixture
def make_panel(endpoint, tmp_path):
    def make(*members, sure=0.8, people=False, **options):
        Panel(members=list(members), sure=sure, people=people).save(tmp_path / "panel.yaml")
        defaults = {"base_url": endpoint.url, "criteria": "quality: how good it is", "mode": "plain"}
        return Judge(panel="panel.yaml", **defaults | options)

    return make


def answer(endpoint, **replies):
    endpoint.script = lambda body: replies[body["model"]]


def asked(endpoint):
    return [body["model"] for body in endpoint.requests]


def test_votes_are_weighed_and_kept_in_any_order(make_panel, endpoint):
    answer(endpoint, a="Good.\nScore: 5", b="Bad.\nScore: 1")
    members = [Member(judge="a", weight=3), Member(judge="b"), Member(judge="unasked", weight=0)]
    verdict = make_panel(*members, cache=False).score(ITEM)
    assert (verdict.scores["quality"].value, verdict.weighted, verdict.disagreement) == (4, 0.75, 0.75)
    assert {name: vote.scores["quality"].value for name, vote in verdict.votes.items()} == {"a": 5, "b": 1}
    assert verdict.usage.requests == 2
    assert make_panel(*members[::-1], cache=False).score(ITEM) == verdict


def test_a_run_resumes_with_its_judges_in_another_order(make_panel, endpoint):
    make_panel("a", "b", cache=False).batch(ITEMS[:2], out="run")
    make_panel("b", "a", cache=False).batch(ITEMS[:3], out="run")
    assert len(endpoint.requests) == 6


def test_each_judge_follows_its_own_plan_and_evidence_is_kept_once(make_panel, endpoint):
    scripted = endpoint.answer

    async def planning(body):
        endpoint.plan = f"Use overlap.\nSo says {body['model']}."
        return await scripted(body)

    endpoint.answer = planning
    judge = make_panel("a", "b", mode="fusion", tools=["overlap"])
    [verdict] = judge.batch([ITEM | {"reference": "An answer."}], out="run")
    assert [one.tool for one in verdict.evidence] == ["overlap"]
    for body in endpoint.requests:
        assert [name for name in "ab" if f"So says {name}." in text_of(body)] == [body["model"]]


def test_a_judge_with_a_bad_key_is_named_once_and_not_asked_again(make_panel, endpoint, caplog):
    answer(endpoint, a="Score: 4", b=fail(401, "bad key"))
    judge = make_panel("a", "b")
    for item in ITEMS:
        verdict = judge.score(item)
        assert (verdict.scores["quality"].value, list(verdict.missing)) == (4, ["b"])
    assert asked(endpoint).count("b") == caplog.text.count("goes on without b") == 1


def test_an_item_that_no_judge_can_grade_is_unscored(make_panel, endpoint):
    endpoint.replies("I would rather not say.")
    verdict = make_panel("a", "b").score(ITEM)
    assert (verdict.status, verdict.scores, list(verdict.missing)) == ("unscored", {}, ["a", "b"])


def test_the_run_stops_when_no_judge_is_left(make_panel, endpoint):
    endpoint.replies(fail(401, "bad key"))
    with pytest.raises(InputError, match="No judge of the panel is left"):
        make_panel("a", "b").batch(ITEMS)


def test_the_judges_share_one_budget(make_panel, endpoint):
    with pytest.raises(RunStopped, match=r"^The budget"):
        make_panel("a", "b", budget="10 tokens").batch(ITEMS)
    assert not endpoint.requests


def test_a_cascade_passes_on_only_what_is_unsure(make_panel, endpoint):
    def script(body):
        sure = output_of(body) in {"cheap": ["easy"], "strong": ["hard"]}[body["model"]]
        point = {"cheap": " 4", "strong": " 2"}[body["model"]]
        return spell("Score:", (point, {point: 1.0} if sure else {point: 0.5, " 1": 0.25, " 5": 0.25}))

    endpoint.script = script
    judge = make_panel("cheap", Member(judge="strong", stage=2), people=True)
    easy, hard, open_ = judge.batch([ITEM | {"output": text} for text in ("easy", "hard", "open")])
    assert (list(easy.votes), list(hard.votes)) == (["cheap"], ["cheap", "strong"])
    assert (easy.scores["quality"].value, hard.scores["quality"].value) == (4, 2)
    assert (easy.for_review, hard.for_review, open_.for_review) == (False, False, True)
    assert asked(endpoint).count("strong") == 2


def test_a_pair_goes_on_where_the_cheap_judge_contradicts_itself(make_panel, endpoint):
    def script(body):
        text = text_of(body)
        if body["model"] == "cheap" and "Tricky." in text:
            return "Winner: A"
        return f"Winner: {'A' if text.index('Paris.') < text.index('Lyon.') else 'B'}"

    endpoint.script = script
    pairs = [{"input": asks, "output_a": "Lyon.", "output_b": "Paris."} for asks in ("Plain.", "Tricky.")]
    plain, tricky = make_panel("cheap", Member(judge="strong", stage=2)).compare(pairs)
    assert (plain.winner, list(plain.votes)) == ("b", ["cheap"])
    assert (tricky.winner, tricky.p_a, tricky.votes["cheap"].winner) == ("b", 0, "tie")
    assert asked(endpoint).count("strong") == 2


def test_the_command_takes_a_panel(amicus, endpoint, write_items):
    answer(endpoint, a="Score: 5", b="Score: 2")
    flags = ["--criterion", "quality: how good it is", "--mode", "plain", "--out", "run"]
    result = amicus("score", write_items(ITEMS), "--panel", f"a@{endpoint.url},b@{endpoint.url}", *flags)
    assert result.status == 0, result.err
    assert {verdict.scores["quality"].value for _, verdict in Run("run")} == {3.5}


def test_one_bare_score_is_not_taken_for_certainty(make_panel, caplog):
    verdict = make_panel("cheap", Member(judge="strong", stage=2)).score(ITEM)
    assert list(verdict.votes) == ["cheap", "strong"]
    assert "does not show how sure cheap is" in caplog.text


def test_a_key_goes_only_to_its_own_endpoint(make_panel, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-run")
    monkeypatch.setenv("OTHER_KEY", "key-of-c")
    other = Endpoint().start()
    try:
        own = Member(judge="c", base_url=other.url, api_key_env="OTHER_KEY")
        make_panel("a", f"b@{other.url}", own).score(ITEM)
    finally:
        other.stop()
    assert set(endpoint.keys) == {"Bearer key-of-the-run"}
    assert "Bearer key-of-c" in other.keys
    assert "Bearer key-of-the-run" not in other.keys


@given(
    st.dictionaries(st.sampled_from(["a", "b:7b"]), st.text(min_size=1) | st.just("x\nPlan of a:\n    y\n"))
)
def test_plans_can_be_split_again(plans):
    assert split_plans(join_plans(plans)) == plans


@pytest.mark.parametrize("name", ["panel.yaml", "panel.json"])
def test_a_panel_file_round_trips(name):
    panel = Panel(
        members=["@cf/model@v2", "b@http://localhost:1/v1", Member(judge="c", price=(1, 2), stage=2)]
    )
    panel.save(name)
    assert Panel.of(name) == panel
    assert [member.judge for member in panel.members] == ["@cf/model@v2", "b", "c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 2\nmembers: [a]", "Upgrade Amicus"),
        ("members: [a, a]", "its own name"),
        ("members: [{judge: a, weight: 0}]", "every weight is 0"),
        ("members: []", "field 'members'"),
        ("members: [{judge: a, rpm: -1}]", "rpm"),
        ("members: [a@ftp://host]", "must be a URL"),
        ("members: [{judge: a, api_key: sk-secret}]", "is not known"),
        ("members: [{judge: a, api_key_env: sk-secret}]", "not a key"),
        ("members: [{api_key: sk-secret", "line 1"),
        ("- a", "is not a panel"),
    ],
)
def test_a_wrong_panel_file_is_explained_without_its_keys(tmp_path, text, message):
    (tmp_path / "panel.yaml").write_text(text)
    with pytest.raises(InputError, match=message) as caught:
        Panel.of("panel.yaml")
    assert "sk-secret" not in str(caught.value)


def test_a_panel_ranks(make_judge, endpoint):
    def by_size(body):
        order = sorted("ABC", key=lambda letter: output_of(body, f"output_{letter}"))
        order = order if body["model"] == "up" else [order[1], order[0], order[2]]
        return "\n".join(f"Rank[{letter}]: {order.index(letter) + 1}" for letter in "ABC")

    endpoint.script = by_size
    items = [{"id": text, "input": "Say one.", "output": text} for text in "zxy"]
    (verdict,) = make_judge(model=None, panel=["up", "mixed"], mode="plain").rank(items)
    assert {id_: score.value for id_, score in verdict.scores.items()} == {"x": 1.5, "y": 1.5, "z": 3}
    assert list(verdict.scores)[-1] == "z"
