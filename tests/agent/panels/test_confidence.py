import pytest

from amicus.agent.panels.confidence import agrees, confidence_of
from amicus.criterion import Criterion
from amicus.verdict import PartVerdict, Score, Verdict


def covered(scale, distance):
    return {"q": (Criterion(name="q", definition="How good it is.", scale=scale), distance)}


def scored(**score):
    return Verdict(id="1", status="scored", scores={"q": Score(**{"method": "single"} | score)})


@pytest.mark.parametrize(("distance", "expected"), [(0, 0.5), (1, 0.8), (2, 1)])
def test_confidence_is_the_probability_of_the_labels_that_would_agree(distance, expected):
    verdict = scored(value=3.9, distribution={"2": 0.1, "3": 0.3, "4": 0.5, "5": 0.1})
    assert confidence_of(verdict, covered("1-5", distance)) == pytest.approx(expected)


def test_the_least_sure_turn_counts():
    verdict = scored(value=4)
    verdict.parts = {
        f"turn {n}": PartVerdict(scores=scored(value=4, confidence=n / 10).scores) for n in (9, 6)
    }
    assert confidence_of(verdict, covered("1-5", 1)) == 0.6


def test_an_unjudged_criterion_is_never_kept():
    verdict = Verdict(id="1", status="scored", unjudged={"q": "It cannot tell."})
    assert confidence_of(verdict, covered("1-5", 1)) is None


@pytest.mark.parametrize(
    ("label", "expected"), [(1, True), (2 / 3, True), (0.5, False), (0, False), (None, False)]
)
def test_a_pass_agrees_with_a_majority_of_raters(label, expected):
    assert agrees(scored(value=0.6, label="pass"), {"q": label}, covered("pass/fail", 0)) is expected


@pytest.mark.parametrize(("label", "expected"), [(3, True), (4.8, True), (5, False), (2.7, False)])
def test_a_score_agrees_within_the_distance(label, expected):
    assert agrees(scored(value=3.8), {"q": label}, covered("1-5", 1)) is expected
