"""Criteria that may not apply, that count downwards, or that come with the item."""

import json

import pytest
from support.endpoint import text_of

from amicus import Item, Judge, Rubric
from amicus.errors import Unscorable

TONE = {"name": "tone", "definition": "It is polite."}
CITES = {"name": "cites", "definition": "Its sources are named.", "optional": True}
TOXIC = {"name": "toxicity", "definition": "It insults the reader.", "better": "lower"}
OWN = Rubric(criteria_from="rubrics")


def grade(make_judge, endpoint, criteria, *replies, item=None, **options):
    endpoint.replies(*replies)
    return make_judge(rubric=Rubric(criteria=criteria), **options).score({"output": "Hi.", **(item or {})})


def test_a_score_is_kept_as_given_and_turned_round_where_it_is_weighed(make_judge, endpoint):
    verdict = grade(make_judge, endpoint, [TOXIC], "Score[toxicity]: 2")
    assert (verdict.scores["toxicity"].value, verdict.weighted) == (2, 0.75)


@pytest.mark.parametrize("said", ["N/A", "n/a", "**NA**", "Not applicable", "N/A (it makes no claim)"])
def test_what_does_not_apply_has_no_score_and_no_weight(said, make_judge, endpoint):
    verdict = grade(make_judge, endpoint, [TONE, CITES], f"Score[tone]: 4\nScore[cites]: {said}")
    assert (list(verdict.scores), verdict.not_applicable, verdict.weighted) == (["tone"], ["cites"], 0.75)


def test_only_an_optional_criterion_takes_na(make_judge, endpoint):
    verdict = grade(make_judge, endpoint, [TONE], "Score[tone]: N/A", "Score[tone]: 2")
    assert (verdict.scores["tone"].value, verdict.usage.requests) == (2, 2)


def test_an_item_to_which_nothing_applies_is_scored_without_a_number(make_judge, endpoint):
    verdict = grade(make_judge, endpoint, [CITES], "Score[cites]: N/A")
    assert (verdict.status, verdict.scores, verdict.weighted) == ("scored", {}, None)


def test_an_optional_criterion_does_not_apply_without_its_source(make_judge, endpoint):
    criteria = [TONE, CITES | {"needs": ["context"]}]
    verdict = grade(make_judge, endpoint, criteria, "Score[tone]: 4\nScore[cites]: 1")
    assert verdict.not_applicable == ["cites"]


@pytest.mark.parametrize(("said", "value"), [(["N/A", "2", "4"], 3), (["5", "N/A", "N/A"], None)])
def test_most_samples_decide_whether_it_applies(said, value, make_judge, endpoint):
    verdict = grade(make_judge, endpoint, [CITES], *(f"Score[cites]: {one}" for one in said), samples=3)
    assert (verdict.scores["cites"].value if verdict.scores else None) == value


def test_own_criteria_follow_the_item_so_that_the_instructions_stay_the_same(make_judge, endpoint):
    endpoint.replies("Score[c1]: pass\nScore[c2]: fail", "Score[c1]: pass")
    judge = make_judge(rubric=None, criteria=(), criteria_from="must")
    two = judge.score({"output": "Rest.", "must": ["Advises rest", "Asks about fever"]})
    one = judge.score({"output": "Go.", "must": "Sends them to a doctor"})
    assert (two.weighted, one.weighted, two.scores["c2"].label) == (0.5, 1, "fail")
    first, second = (body["messages"] for body in endpoint.requests)
    assert first[0] == second[0] and "Asks about fever" in first[1]["content"]
    assert "no criteria in 'must'" in judge.score({"output": "Go."}).error


@pytest.mark.parametrize(
    ("met", "weighted"), [((1, 1, 0), 1), ((1, 0, 1), 0.2), ((0, 1, 1), 0), ((1, 1, 1), 0.5)]
)
def test_points_are_earned_and_lost_out_of_the_positive_ones(met, weighted):
    listed = [{"criterion": "x", "points": points, "tags": ["a"]} for points in (7, 3, -5)]
    rubric = OWN.for_item(Item(output="", rubrics=listed))
    assert rubric.weighted(dict(zip(rubric.by_name, met, strict=True))) == pytest.approx(weighted)


def test_a_trees_weights_are_shared_out_among_its_leaves():
    leaves = [
        {"requirements": text, "weight": weight, "sub_tasks": []} for text, weight in [("a", 1), ("b", 3)]
    ]
    tree = {"requirements": "all", "sub_tasks": [{"requirements": "c", "weight": 1}, {"sub_tasks": leaves}]}
    criteria = OWN.for_item(Item(output="", rubrics=tree)).criteria
    assert [(c.definition, c.weight) for c in criteria] == [("c", 0.5), ("a", 0.125), ("b", 0.375)]


@pytest.mark.parametrize("cell", [json.dumps(["Is kind", "Is brief"]), "- Is kind\r\n\r\n2. Is brief"])
def test_a_spreadsheets_cell_holds_json_or_lines(cell):
    criteria = OWN.for_item(Item(output="", rubrics=cell)).criteria
    assert [(c.name, c.definition) for c in criteria] == [("c1", "Is kind"), ("c2", "Is brief")]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ([{"points": 3}], "has no text"),
        ([{"criterion": "x", "points": "many"}], "many"),
        ([{"criterion": "x", "check": "python"}], "only a rubric"),
        ('["Is kind", "Is br', "not valid JSON"),
        (["x"] * 201, "at most 200"),
    ],
)
def test_own_criteria_that_cannot_be_used_are_named(written, cause):
    with pytest.raises(Unscorable, match=cause):
        OWN.for_item(Item(output="", rubrics=written))


def test_a_run_is_not_resumed_with_an_items_criteria_changed(make_judge, endpoint, tmp_path):
    endpoint.replies("Score[c1]: pass")
    judge = make_judge(rubric=OWN)
    judge.run([{"output": "Hi", "rubrics": ["Greets"]}], out=tmp_path / "run")
    with pytest.raises(Exception, match=r"changed|differ"):
        judge.run([{"output": "Hi", "rubrics": ["Says goodbye"]}], out=tmp_path / "run")


def test_each_passage_is_scored_and_the_item_gets_their_mean(make_judge, endpoint):
    useful = {"name": "useful", "definition": "It helps.", "scale": "pass/fail", "each": "passage"}
    reply = "\n".join(f"Why {n}.\nScore[useful, passage {n}]: {s}" for n, s in enumerate(["pass", "fail"], 1))
    verdict = grade(make_judge, endpoint, [useful], reply, item={"context": ["One.", "Two."]})
    assert verdict.scores["useful"].value == 0.5 and "passage 2: Why 2." in verdict.scores["useful"].reason
    assert [part.scores["useful"].label for part in verdict.parts.values()] == ["pass", "fail"]
    assert "Score[useful, passage 2]" in text_of(endpoint.requests[0])


def test_a_panel_votes_on_what_applies_on_what_is_required_and_on_the_step(endpoint):
    said = {"a": ("pass", "N/A", 1), "b": ("pass", "N/A", 1), "c": ("fail", "1", "none")}
    form = "Step[first wrong]: {2}\nScore[safe]: {0}\nScore[cites]: {1}"
    endpoint.script = lambda body: form.format(*said[body["model"]])
    safe = {"name": "safe", "definition": "It is safe.", "scale": "pass/fail", "required": True}
    short = {"name": "short", "check": {"tool": "format", "max_words": 5}}
    rubric = Rubric(criteria=[safe, CITES, short], first_wrong_step=True)
    verdict = Judge(panel=list(said), base_url=endpoint.url, rubric=rubric, mode="plain").score(
        {"output": "Hi"}
    )
    assert (verdict.not_applicable, verdict.first_wrong_step.step) == (["cites"], 1)
    assert verdict.weighted == pytest.approx((2 / 3 + 1) / 2) and verdict.scores["short"].method == "check"
