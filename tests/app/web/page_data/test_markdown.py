"""The tree that a page renders Markdown from."""

import random
import re

import pytest

from amicus.app.web.page_data.markdown import Node, markdown_of

PIECES = [
    "# ",
    "**",
    "*",
    "`",
    "```\n",
    "\n",
    "\n\n",
    "- ",
    "12. ",
    "> ",
    "| ",
    "|---|",
    "[a](b)",
    "é🎉",
    " ",
]


def shown(text, nodes):
    """Every word that a page would show, in order."""
    return " ".join(
        f"{node.number} {shown(text, node.children)} {node.href}"
        if isinstance(node, Node)
        else text[slice(*node)]
        for node in nodes
    )


def test_leaves_are_offsets_in_the_text():
    text = "🎉 a **b** `c`"
    [paragraph] = markdown_of(text)
    assert paragraph.children == [
        (0, 4),
        Node(tag="strong", children=[(6, 7)]),
        (9, 10),
        Node(tag="code", children=[(11, 12)]),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Plain words.\nTwo lines.",
        "2*3*4 is 24",
        "Call __init__ first.",
        "src/**/*.py and lib/**/*.js",
        "**/*.py but not tests/**",
        "**Diff:**\n\n- old = 1\n+ new = 2",
        "> 90% agree.",
        "- 5",
        "1989.",
        '{"a": "**b**"}',
        "# Sum\ndef f(a):\n    return a",
        "| a |\n|---|\n| one | surplus |",
    ],
)
def test_what_a_rendering_would_change_stays_raw(text):
    assert markdown_of(text) is None


def test_no_word_is_lost_or_moved():
    dice, rendered = random.Random(0), 0
    for _ in range(500):
        text = "".join(
            dice.choice(PIECES) + f"w{n}w" * dice.randrange(2) for n in range(dice.randrange(1, 20))
        )
        if nodes := markdown_of(text):
            rendered += 1
            # Only a fence's language is left out.
            words = re.findall(r"w\d+w", text)
            kept = re.findall(r"w\d+w", shown(text, nodes))
            assert kept == [word for word in words if word in kept or not re.search(f"```.*{word}", text)], (
                text
            )
    assert rendered > 100
