import pytest

from amicus.agent.setup import CalibratedStage, Guarantee, MemberSetup, PanelSetup
from amicus.eval_runs.results.stages import stage_outcomes
from amicus.verdict import Verdict, Vote

MEMBERS = [MemberSetup(model=n, name=n, weight=1, stage=s, fit=None) for s, n in enumerate("ab", 1)]
CASCADE = PanelSetup(members=MEMBERS, sure=0.8, people=False)


def verdict(voters, **fields):
    votes = {name: Vote(weight=1, confidence=0.6) for name in voters}
    return Verdict(id="x", status="scored", votes=votes, **fields)


@pytest.mark.parametrize(
    ("given", "decides", "words"),
    [
        (verdict("a"), [True, False], ["gave the verdict", "not asked, as stage 1"]),
        (verdict("ab", for_review=True), [False, True], ["passed the item on", "left to people"]),
        (verdict("a", missing={"b": "down"}), [True, False], ["its verdict stands", "no verdict"]),
        (verdict("b", missing={"a": "down"}), [False, True], ["no verdict", "gave the verdict"]),
    ],
)
def test_each_stage_says_what_became_of_its_votes(given, decides, words):
    stages = stage_outcomes(CASCADE, given)
    assert [stage.decides for stage in stages] == decides
    assert all(said in stage.outcome for said, stage in zip(words, stages, strict=True))


def test_a_calibrated_stage_has_its_confidence_threshold_and_chance():
    stages = {"a": CalibratedStage.model_construct(threshold=0.55)}
    guarantee = Guarantee.model_construct(of_people=True, stages=stages)
    first, _ = stage_outcomes(CASCADE.model_copy(update={"guarantee": guarantee}), verdict("a", chance=0.93))
    assert first.outcome == (
        "Its confidence is 0.600, and it needs 0.550. It gave the verdict. "
        "The chance that people would agree is 93%."
    )


def test_a_plain_panel_and_a_pending_item_have_no_stages():
    assert stage_outcomes(PanelSetup(members=MEMBERS[:1], sure=0.8, people=False), verdict("a")) == []
    assert stage_outcomes(CASCADE, verdict("")) == []
