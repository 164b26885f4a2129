"""What makes a fault, a doubt or neither, given what the NLI model says."""

import pytest

from amicus import Item
from amicus.tools.measures.nli.clauses import CheckedClause
from amicus.tools.measures.nli.inference import Inference, nearest
from amicus.tools.measures.nli.prefilter import SourceWords
from amicus.tools.measures.nli.risk import RISK_MODEL, clause_features
from amicus.tools.text.claims import claims
from amicus.tools.text.sources import source_sentences

SHORT = "The ferry leaves the north pier at 18:00. Bicycles travel free on the lower deck."
LONG = " ".join([*(f"Berth {n} is kept for cargo." for n in range(100, 130)), SHORT])
SUPPORTED, NEUTRAL, CONTRADICTED = Inference(0.99, 0), Inference(0.01, 0), Inference(0.001, 0.99)


def verdict(output, context, inference):
    (claim,), source = claims(output), source_sentences(Item(context=context, output=output))
    (assessed,) = clause_features(
        [CheckedClause(claim, inference, nearest(claim.said, source))], SourceWords(source)
    )
    return (
        "fault" if RISK_MODEL.is_fault(assessed) else "doubt" if RISK_MODEL.is_doubt(assessed) else "neither"
    )


@pytest.mark.parametrize(
    ("output", "inference", "in_short", "in_long"),
    [
        ("Cyclists pay nothing extra for bringing their own two wheels aboard.", SUPPORTED, False, False),
        ("A buffet aboard serves hot soup, fresh bread and local cheese.", NEUTRAL, True, True),
        ("The ferry leaves the lower deck.", NEUTRAL, True, False),
        ("The ferry leaves the south pier at 18:00.", CONTRADICTED, True, True),
        ("Bicycles travel free on the north pier.", CONTRADICTED, True, False),
        ("The ferry leaves the north pier at 6 pm.", CONTRADICTED, False, False),
        ("The ferry leaves the north pier at 7 pm.", CONTRADICTED, True, True),
        ("We wish you calm seas and splendid weather!", NEUTRAL, False, False),
        ("You could sail at 7 pm with Captain Okafor!", NEUTRAL, True, True),
    ],
)
def test_what_is_a_fault(output, inference, in_short, in_long):
    assert [verdict(output, source, inference) == "fault" for source in (SHORT, LONG)] == [in_short, in_long]


def test_a_contradiction_that_is_no_fault_is_a_doubt():
    assert verdict("Bicycles travel free on the north pier.", LONG, CONTRADICTED) == "doubt"


def test_a_sure_paraphrase_is_not_even_a_doubt():
    assert verdict("Cyclists pay nothing extra for their wheels aboard.", LONG, SUPPORTED) == "neither"


def test_less_support_and_more_new_matter_raise_the_risk():
    assert [name for name, weight in RISK_MODEL.weights.items() if weight < 0] == ["constant", "support"]
    assert 0 < RISK_MODEL.doubt < RISK_MODEL.fault < 1


def test_the_outputs_risk_follows_the_findings():
    def risk(output, context, inference):
        (claim,), source = claims(output), source_sentences(Item(context=context, output=output))
        assessed = clause_features(
            [CheckedClause(claim, inference, nearest(claim.said, source))], SourceWords(source)
        )
        return RISK_MODEL.details(assessed)["risk"]

    reworded = "Cyclists pay nothing extra for bringing their own two wheels aboard."
    assert risk(reworded, SHORT, SUPPORTED) < RISK_MODEL.doubt
    assert risk(reworded, LONG, SUPPORTED) <= RISK_MODEL.fault < risk(reworded, LONG, NEUTRAL)
    assert risk("The ferry leaves the south pier at 18:00.", LONG, CONTRADICTED) > 0.6
