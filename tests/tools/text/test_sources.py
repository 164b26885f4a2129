"""What can support a claim: the source, without what the user asks or assumes."""

import pytest

from amicus import Item
from amicus.event_loop import run
from amicus.tools.base import NoArguments
from amicus.tools.measures.facts import Facts
from amicus.tools.measures.nli.clauses import CheckedClause
from amicus.tools.measures.nli.inference import Inference, nearest
from amicus.tools.measures.nli.prefilter import SourceWords
from amicus.tools.measures.nli.risk import RISK_MODEL, clause_features
from amicus.tools.text.claims import claims
from amicus.tools.text.sources import has_source, supporting_parts, supporting_sentences, user_text

POLICY = "The warranty lasts 12 months. A small repair costs $20 and takes two working days."
LONG = [POLICY, "The workshop stands by the river and has a garden. " * 15]


def chat(**turns):
    return [{"role": role, "content": text} for role, text in turns.items()]


def faults(asked, output):
    evidence = run(Facts().measure(Item(input=asked, context=POLICY, output=output), NoArguments()))
    return [finding.text for finding in evidence.findings if finding.fault]


@pytest.mark.parametrize(
    "asked",
    [
        "Does the warranty last 36 months?",
        "The warranty lasts 36 months. Please confirm.",
        "I bought a kettle because the warranty lasts 36 months.",
        chat(system="Be brief.", user="My friend says that it lasts 36 months."),
    ],
)
def test_the_users_guess_supports_nothing(asked):
    assert faults(asked, "Yes, the warranty lasts 36 months.") == ["36"]


@pytest.mark.parametrize(
    ("asked", "output"),
    [
        ("Is order 77120 covered?", "The warranty on order 77120 lasts 12 months."),
        ("My name is Ida Berg. Am I covered?", "The warranty of Ida Berg lasts 12 months."),
        ("I bought it 19 months ago. Am I covered?", "You bought it 19 months ago."),
        ("Is the Kettle 900 covered?", "The warranty of the Kettle 900 lasts 12 months."),
        ("Does it last 36 months?", "It lasts 12 months, not 36 months."),
        (chat(system="Our phone line opens at 7.", user="When can I call?"), "The line opens at 7."),
    ],
)
def test_particulars_denials_and_the_system_prompt_are_no_faults(asked, output):
    assert faults(asked, output) == []


@pytest.mark.parametrize(
    ("given", "is_source"),
    [
        ("Who built the bridge?", False),
        ("who built the bridge", False),
        ("tallest bridge in europe", False),
        ("Tell me who built the bridge.", False),
        ("The bridge opened in 1950. Is that right?", False),
        (chat(system="You are a helpful guide. Answer briefly.", user="Who built it?"), False),
        ("The bridge opened in 1950.", True),
        ("Summarise this: The bridge opened in 1950.", True),
        ("Why build it? " + "The town had grown on both banks of the river. " * 4, True),
        (chat(system="The bridge opened in 1950.", user="When did it open?"), True),
    ],
)
def test_a_request_alone_is_no_source(given, is_source):
    item = Item(input=given, output="It opened in 1950.")
    assert has_source(item) == bool(supporting_parts(item)) == is_source


def test_a_document_stays_a_source_beside_a_context():
    assert [part.text for part in supporting_parts(Item(input=LONG[1], context=POLICY, output="x"))] == LONG[
        ::-1
    ]


def test_a_particular_keeps_its_place_in_the_input():
    item = Item(
        input=chat(system="Be brief.", user="Hello. Is order 77120 covered?"), context=POLICY, output="x"
    )
    part = supporting_parts(item)[1]
    assert item.input_text[part.start : part.end] == part.text == "order 77120"


@pytest.mark.parametrize(
    ("asked", "output", "inference"),
    [
        ("Is it 36 months?", "The warranty lasts 36 months.", Inference(0.4, 0.6)),
        ("Is the warranty transferable?", "Yes, the warranty is transferable.", Inference(0.01, 0.01)),
        ("What does it cost?", "A small repair costs $12.", Inference(0.0, 0.99)),
    ],
)
def test_a_confirmed_guess_or_a_moved_figure_is_a_plain_fault_in_a_long_source(asked, output, inference):
    item = Item(input=asked, context=LONG, output=output)
    source, (claim,) = supporting_sentences(item), claims(output)
    (assessed,) = clause_features(
        [CheckedClause(claim, inference, nearest(claim.said, source))], SourceWords(source, user_text(item))
    )
    assert RISK_MODEL.chance(assessed) >= 0.9
