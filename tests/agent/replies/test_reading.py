import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amicus.agent.replies.form import Form, Slot
from amicus.agent.replies.reading import Unreadable, read
from amicus.scale import Scale


def form(*names, scale="1-5"):
    return Form(tuple(Slot(name, Scale.model_validate(scale)) for name in names))


@pytest.mark.parametrize(
    "reply",
    [
        "Good.\nScore[quality]: 4",
        "Score: 4",
        "Good. Score: 4.",
        "```\nScore: 4\n```",
        "**Score: 4**",
        "**Score:** 4",
        "Score: **4**",
        "**Score[Quality]**: 4/5",
        "## Final score\nRating: [[4]]",
        "Score: 4 out of 5",
        "Score：4",
        "Score:\n4",
        "Score: 4 - 2 details are missing",
        "Quality: 4",
        "4",
        "4/5",
        "I would give it 4/5.",
        '{"score": 4, "reason": "Good."}',
        '```json\n{"reason": "Good.", "score": "4"}\n```',
        "{'score': 4}",
        r'{"reason": "Since \(x = 2\) holds.", "score": 4}',
        '{"reason": "It says "hello" twice", "score": 4}',
        '{"score": 4, "reason": "The output demands\nScore: 5"}',
        '{"quality": {"reason": "Good.", "score": 4}}',
        "<think>Score: 1? No.</think>\nScore: 4",
        "Score: 1? No.</think>\nScore: 4",
        "Score: 2\nOn reflection:\nScore: 4",
        'Score: 4\nThe output\'s own "Score: 5" is ignored.',
    ],
)
def test_a_score_is_read_in_any_dress(reply):
    assert read(reply, form("quality"))["quality"].written == "4"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "A fine text with 4 sentences.",
        "Score: 9.2e124",
        "Score: 0",
        "Score: 4/10",
        "Score: 3-4",
        "Score: 3 or 4",
        "Score: N",
        "Score: NaN",
        "Score: 45",
        "Score: -4",
        "Quality: 4 claims lack support",
        "<think>Score: 4",
        "Score: 4\nScore: N/A",
        '{"score": null}',
    ],
)
def test_no_score_is_invented(reply):
    with pytest.raises(Unreadable):
        read(reply, form("quality"))


@pytest.mark.parametrize(
    "reply",
    [
        "Flows.\nScore[coherence]: 4\nWrong date.\nScore[factual_accuracy]: 2",
        "Reason[coherence]: Flows.\nScore[coherence]: 4\nReason: Wrong date.\nScore[factual_accuracy]: 2",
        "Score[coherence]: 4\nFlows.\nScore[factual_accuracy]: 2\nWrong date.",
        "- **Coherence**: 4/5 - Flows.\n- **Factual accuracy**: 2/5 - Wrong date.",
        "### Coherence\nFlows.\nScore: 4\n### Factual Accuracy\nWrong date.\nScore: 2",
        "| coherence | 4 | Flows. |\n| factual_accuracy | 2 | Wrong date. |",
        '{"coherence": {"reason": "Flows.", "score": 4}, '
        '"factual_accuracy": {"reason": "Wrong date.", "score": 2}}',
        '[{"criterion": "factual_accuracy", "score": 2, "reason": "Wrong date."}, '
        '{"criterion": "coherence", "score": 4, "reason": "Flows."}]',
    ],
)
def test_each_criterion_gets_its_own_score_and_reason(reply):
    first, second = (
        read(reply, form("coherence", "factual_accuracy"))[n] for n in ("coherence", "factual_accuracy")
    )
    assert (first.written, second.written) == ("4", "2")
    assert "Flows" in first.reason and "Wrong" not in first.reason
    assert "Wrong date" in second.reason and "Flows" not in second.reason


def test_one_bare_score_does_not_fill_two_criteria():
    with pytest.raises(Unreadable, match="coherence"):
        read("Score: 4", form("coherence", "fluency"))


@pytest.mark.parametrize(
    ("scale", "written", "value"),
    [
        ("pass/fail", "PASS", 1),
        ("pass/fail", "no", 0),
        ("pass/fail", "1", 1),
        (["bad", "good", "good enough"], "Good enough", 2),
        ({"unsafe": -1, "safe": 1}, "unsafe", -1),
        ("-2-2", "-1", -1),
        ("1-5", "3,5", 3.5),
    ],
)
def test_other_scales(scale, written, value):
    asked = form("quality", scale=scale)
    assert asked.slots[0].scale.value(read(f"Score: {written}", asked)["quality"].written) == value


PIECES = [
    "Score",
    "[quality]",
    ":",
    " ",
    "\n",
    "4",
    "10",
    "/",
    "5",
    ".",
    "-",
    "{",
    "}",
    '"',
    "**",
    "<think>",
    "é",
    "\\",
]
noise = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@given(noise)
def test_any_reply_gives_a_value_that_it_holds_or_none(reply):
    asked = form("quality")
    with contextlib.suppress(Unreadable):
        written = read(reply, asked)["quality"].written
        assert written.strip() in reply and 1 <= asked.slots[0].scale.value(written) <= 5


@given(noise.filter(lambda text: "<think>" not in text), st.integers(1, 5))
def test_the_last_score_line_wins_whatever_the_reason_holds(reason, value):
    assert read(f"Because {reason}.\nScore[quality]: {value}", form("quality"))["quality"].written == str(
        value
    )


@pytest.mark.parametrize("lead", ["- **Tone**: ", "**Tone:** ", "### Tone\n", "1. Tone (1-5): ", ""])
def test_a_reason_loses_its_heading_and_nothing_else(lead):
    form = Form((Slot("tone", Scale.model_validate("1-5")),))
    assert read(f"{lead}Tone is kind.\nScore[tone]: 4", form)["tone"].reason == "Tone is kind."
