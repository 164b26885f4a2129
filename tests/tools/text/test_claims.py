import random

import pytest

from amicus.tools.text.claims import claims, prose


def said(text):
    return [claim.said for claim in claims(text)]


@pytest.mark.parametrize(
    "text",
    [
        "Great question! I'd be happy to help. Here's a quick overview. Would you like more details?",
        "Based on the passages, here are the top 5 facts:",
        "To book a cabin, follow these steps:",
        "The context doesn't have anything on Sunday sailings in 2025.",
        "Unfortunately, that isn't covered in the provided context. I'd recommend checking their website.",
        "It's unclear from the text whether Visa is accepted.",
        "Here is a 50-word summary:",
        "Sure! Here's the report in 80 words or less:\n\n(Word count: 78)",
        "As for parking, the documents do not say.",
        "As an AI language model, I cannot browse the web.",
        "Sources:\n- Passage 1\n\n## References\n1. Timetable 2024, p. 33",
        "## Overview\n\n```sh\nls -l\n```\n\n---\n*Safe travels!*",
    ],
)
def test_what_is_no_claim(text):
    assert said(text) == []


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        ("Although I don't know the times, a ticket costs €19.", "a ticket costs €19."),
        ("The bar is open and the passages do not say why.", "The bar is open"),
        ("Here's the thing, the bar is closed.", "the bar is closed."),
        ("Here is the answer: the bar is closed.", "the bar is closed."),
        ("Thank you for waiting, your refund was sent.", "your refund was sent."),
        ("Did you know that it sank twice?", "it sank twice?"),
        ("Sources: [1]\n\nThe bar is closed.", "The bar is closed."),
        ("Sources:\n- Spinach is rich in iron.", "Spinach is rich in iron."),
        ("**Bergen**", "Bergen"),
        ("| Deck | Use |\n|--|--|\n| 2 | **Cars** |", "Deck: 2; Use: Cars."),
        *(
            (whole, whole)
            for whole in [
                "I hope you enjoy the free breakfast on deck 9!",
                "The cause could not be determined by the police.",
                "The ferry has no information desk.",
                "The line was closed for these reasons:",
                "Please contact the purser.",
                "Nordvik Inc. opened Pier No. 4 on Feb. 2, 2020.",
            ]
        ),
    ],
)
def test_a_claim_beside_an_aside_is_kept(text, claim):
    assert said(text) == [claim]


@pytest.mark.parametrize(
    ("text", "passages"),
    [
        ("Dogs need a lead [1][3].", {1, 3}),
        ("Dogs need a lead. [1-3]", {1, 2, 3}),
        ("Dogs need a lead [[2]](https://example.com/a).", {2}),
        ("Dogs need a lead (Source 2).", {2}),
        ("Dogs need a lead [Passage 3, p. 14].", {3}),
        ("As stated in the second passage, Dogs need a lead.", {2}),
        ("Dogs need a lead [rules_2.pdf].", set()),
    ],
)
def test_a_citation_is_taken_out_and_its_passages_kept(text, passages):
    (claim,) = claims(text)
    assert (claim.said, claim.cites) == ("Dogs need a lead.", passages)


PIECES = [
    *[
        "\n",
        "\n\n",
        "\r\n",
        " ",
        "\t",
        "\n- ",
        "\n  2. ",
        "\n## ",
        "\n> ",
        "\n```\n",
        "\n|a|b|\n|-|-|\n|",
        "|",
    ],
    *[
        "**",
        "*",
        "`",
        "(",
        ")",
        '"',
        ". ",
        ": ",
        ", but ",
        "; ",
        " [2]",
        "[a](http://b.c)",
        "\nSources:",
        "\0",
    ],
    *[
        "It is red",
        "Ann Lee",
        "I cannot say",
        "Thanks",
        "−4,2 kg",
        "€5m",
        "7 pm",
        "3 May",
        "1/2",
        "0",
        "9" * 50,
    ],
    *["İ", "ß", "ﬁ", "好。", "😊", "٣", "½", "\\u00e9", "\u2028", "about ", "two", "%", " total "],
]


@pytest.mark.parametrize("seed", range(10))
def test_spans_point_at_their_text(measure, seed):
    choices = random.Random(seed).choices
    for _ in range(30):
        text, source = ("".join(choices(PIECES, k=25)) for _ in range(2))
        read = [each for claim in claims(text) for each in (claim, *claim.clauses)]
        assert all(len(claim.bare) == len(claim.span.text) for claim in read)
        for span in [*prose(text), *(claim.span for claim in read)]:
            assert text[span.start : span.end] == span.text
        turns = [{"role": role, "content": f"So {source}"} for role in ("user", "assistant", "user")]
        for tool in ("facts", "overlap"):
            # The fixture checks each finding and its passage.
            measure(tool, input=turns, context=[source], output=text)
