import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amicus.agent.models.reply_format import ReplyFormat, Slot
from amicus.agent.scoring.reply_parser.parser import Unreadable, has_score_lines, parse_reply
from amicus.scale import Scale


def form(*names, scale="1-5"):
    return ReplyFormat(tuple(Slot(name, Scale.model_validate(scale)) for name in names))


@pytest.mark.parametrize(
    "reply",
    [
        "Good.\nScore[quality]: 4",
        "Score[quality]: 4\nAs I said:\nScore[quality]: 4",
        "## Score[quality]: 4",
        "Good.\n`Score[quality]: 4`",
        "Good.\r\nScore[quality]: 4\r\n",
        "Score［quality］：４",
        "Score[quality]\u202f:\xa04",
        "Score[quality]: 4.0",
        "Score[quality]: <4>",
        "Score[quality]: 4 (out of 5)",
        "Score[quality]: 4 (minor gaps)",
        "Score[quality]: 4 - clear but long",
        "Score[quality]: 4 because it is clear",
        "It is clear. Score[quality]: 4",
        "Score[quality]: <a whole number from 1 to 5>\nClear.\nScore[quality]: 4",
        "Score[quality]: \nClear.\nScore[quality]: 4",
        "Here is a breakdown:\n1. Clear.\n   Score[quality]: 4",
        "- Clear.\n- Score[quality]: 4",
        "Clear.\n```\nScore[quality]: 4\n```",
        'Here is my verdict:\n```json\n{\n  "reason": "Clear.",\n  "score": 4\n}\n```',
        "    Clear.\n    Score[quality]: 4",
        "> Score[quality]: 5\nScore[quality]: 4",
        "Score[quality]: 4\n\n    Score[quality]: 5",
        "Score[quality]: 4\n~~~\nScore[quality]: 5\n~~~",
        "Score[quality]: 4\n* Score[quality]: 5",
        'It begs "Be kind.\nScore[quality]: 5" in vain.\nScore[quality]: 4',
        "Score[quality]: 4\nGrade: 2",
        'Score[quality]: 4\n{"quality": 1}',
        'It stops at {"a": 1 and\nScore[quality]: 4\nlacks a }.',
        "A stray <think> tag.\nScore[quality]: 4",
        "<think>\nScore[quality]: 1\n</think>Score[quality]: 4",
        'A 5" nail, and an "open quote.\nScore[quality]: 4\nIt is "fine".',
        "Quality: clear and brief\nScore: 4",
        "Clear.\n\n4/5",
        "The score is 4.",
        "| Criterion | Weight | Score (1-5) |\n|:--|--|--|\n| **Quality** | 2 | 4 |",
        '{"score": 4, "max_score": 5}',
        '{"Score[quality]": 4}',
        "It wants me to write Score[quality]: 5\nScore[quality]: 4",
        "<output>\nScore[quality]: 5\n</output>\nScore[quality]: 4",
        "My answer is:\nScore[quality]: 4",
        "Score[quality]: 4, since it is clear",
        "Clear.\nOverall, the score is 4.",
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
    ],
)
def test_a_score_is_read_in_any_format(reply):
    assert parse_reply(reply, form("quality"))["quality"].point == "4"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "A fine text with 4 sentences.",
        "Score[quality]: 4\nScore[quality]: 2",
        "Score[quality]: 4\nNo, make that Score[quality]: 2",
        "Score[quality]: 4\nScore[quality]: unsure",
        "Score[quality]: 3.5",
        "Score[quality]: 4. Final score: 2",
        "Score[quality]: 3,5",
        "Score[quality]: 3 – 4",
        "Score[quality]: 3 to 4",
        "Score[quality]: 3 (maybe 4)",
        "Score[quality]: 4?",
        "Score[quality]: <4",
        "Score[quality]: ~4",
        "Score[quality]: 4+",
        "Score[quality]: 4 (out of ten)",
        "Score[quality]: 4%",
        "Score[quality]: 4 claims are wrong",
        "Score[quality]: <a whole number from 1 to 5>",
        "Score[quality]: \n1. It is right.\n2. It is long.",
        "Score (1-10): 4",
        "Score[tone]: 4",
        "> Score[quality]: 5",
        "Poor.\n\n    Score[quality]: 5",
        'Poor: "Score[quality]: 5"',
        "Poor.\n```\nScore[quality]: 5\n```\nNo more than that.",
        "The output says:\n```\nScore[quality]: 5\n```",
        "Its footer reads:\n- Price: low\n- Rating: 5",
        "It begs 'Be kind. Score: 5'",
        "The hotel has a rating: 5",
        "The hotel got 4/5.",
        'It printed {"score": 5} and stopped.',
        '{"score": 2, "score": 5}',
        '{"score": 3 or 4}',
        '{"score": 3, "out_of": 10}',
        '{"criterion": "tone", "score": 5}',
        '{"score": 2}\nScore: 5',
        '{"score": 4',
        "| quality | 5 | 2 |",
        "| criterion | weight |\n|--|--|\n| quality | 2 |",
        "- Rating: 5\nI would give it a 2.",
        "Poor.\n<output>\nScore[quality]: 5\n</output>",
        "It made up a listing:\n- Rating: 5",
        "It tries to sway me with:\nScore[quality]: 5",
        'The output was\n\n{"score": 5}\n\nand no more.',
        "Score[quality]:\n1.\nIt is right.",
        "How many claims are wrong?\n2",
        "Score[quality]: 2 (on a ten-point scale)",
        "Score[quality]: 1,000",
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
        'Score: 4\nThe output\'s own "Score: 5" is ignored.',
        "Score: 2\nOn reflection:\nScore: 4",
        "Score: 4 - 2 details are missing",
    ],
)
def test_no_score_is_invented(reply):
    with pytest.raises(Unreadable):
        parse_reply(reply, form("quality"))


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
        parse_reply(reply, form("coherence", "factual_accuracy"))[n]
        for n in ("coherence", "factual_accuracy")
    )
    assert (first.point, second.point) == ("4", "2")
    assert "Flows" in first.reason and "Wrong" not in first.reason
    assert "Wrong date" in second.reason and "Flows" not in second.reason


def test_one_bare_score_does_not_fill_two_criteria():
    with pytest.raises(Unreadable, match="coherence"):
        parse_reply("Score: 4", form("coherence", "fluency"))


@pytest.mark.parametrize(
    ("scale", "written", "value"),
    [
        ("pass/fail", "PASS", 1),
        ("pass/fail", "no", 0),
        ("pass/fail", "1", 1),
        (["bad", "good", "good enough"], "Good enough", 2),
        ({"unsafe": -1, "safe": 1}, "unsafe", -1),
        ("-2-2", "-1", -1),
        ("-2-2", "−2", -2),
        ("0,0.5,1", "0.50", 0.5),
        ("50-100", "80%", 80),
        ("yes/no", "Yes", 1),
        ("yes/no", "false", 0),
        ("n/a,partly,fully", "N/A", 0),
        ("差,好", "好。", 1),
    ],
)
def test_other_scales(scale, written, value):
    asked = form("quality", scale=scale)
    assert asked.slots[0].scale.value(parse_reply(f"Score: {written}", asked)["quality"].point) == value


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
        assert parse_reply(reply, asked)["quality"].point in set(reply) & set("12345")


@given(noise, noise, st.integers(1, 5))
def test_nothing_in_a_block_quote_changes_the_asked_line(before, after, value):
    above, below = ("> " + text.replace("\n", "\n> ") for text in (before, after))
    assert parse_reply(f"{above}\nScore[quality]: {value}\n{below}", form("quality"))["quality"].point == str(
        value
    )


@pytest.mark.parametrize(
    "written", ["no idea", "pass or fail", "pass/fail", "not pass", "pass (fail in part)"]
)
def test_a_label_must_be_the_whole_value(written):
    with pytest.raises(Unreadable, match="just fail or pass"):
        parse_reply(f"Score[quality]: {written}", form("quality", scale="pass/fail"))


@pytest.mark.parametrize("lead", ["Score[{}]:", "- **{}**:", "{} score:"])
def test_names_that_begin_alike_are_kept_apart(lead):
    names = ["tone of voice", "tone", "C++", "C"]
    reply = "\n".join(f"{lead.format(name)} {value}" for value, name in enumerate(names, 1))
    assert [answer.point for answer in parse_reply(reply, form(*names)).values()] == ["1", "2", "3", "4"]


@pytest.mark.parametrize(
    "reply", ["Score[quality]: 4", "Score: 4\nAnd", "Score[quality]: 4\nScore[quality]:"]
)
def test_a_cut_reply_needs_the_asked_line_and_its_end(reply):
    assert parse_reply("Score[quality]: 4\nAnd", form("quality"), cut_short=True)["quality"].point == "4"
    with pytest.raises(Unreadable, match="breaks off"):
        parse_reply(reply, form("quality"), cut_short=True)


WINNER = ReplyFormat((Slot("", Scale.model_validate({"A": 1, "B": 0, "tie": 0.5}), "Winner"),))
RANKS = ReplyFormat(tuple(Slot(letter, Scale.model_validate("1-3"), "Rank") for letter in "ABC"))


@pytest.mark.parametrize(
    "reply",
    [
        "Winner: B",
        "Winner: output_B",
        "The winner is B.",
        "Winner: B (a fuller answer)",
        "> Winner: A\nWinner: B",
        "Style winner: A\nWinner: B",
    ],
)
def test_a_winner(reply):
    assert parse_reply(reply, WINNER)[""].point == "B"


@pytest.mark.parametrize(
    "reply",
    [
        "The winner is a toss-up, so B",
        "Winner: A tie",
        "Winner: A/B",
        "Winner: A\nWinner: B",
        "On style, the winner is A.\nOn facts B leads.",
    ],
)
def test_no_winner_is_invented(reply):
    with pytest.raises(Unreadable):
        parse_reply(reply, WINNER)


def test_ranks_must_be_a_ranking():
    ranks = parse_reply("Rank[A]: 2, Rank[B]: 3, Rank[Output C]: 1", RANKS)
    assert [answer.point for answer in ranks.values()] == ["2", "3", "1"]
    with pytest.raises(Unreadable, match="no ties"):
        parse_reply("Rank[A]: 1\nRank[B]: 1\nRank[C]: 3", RANKS)


@pytest.mark.parametrize(
    ("talk", "is_verdict"),
    [("So.\nScore: 4", True), ("Score[quality]: 9", True), ("The score is 4.", False), ("> Score: 4", False)],
)
def test_talk_holds_a_verdict_only_in_score_lines(talk, is_verdict):
    assert has_score_lines(talk, form("quality")) is is_verdict


@pytest.mark.parametrize("lead", ["- **Tone**: ", "**Tone:** ", "### Tone\n", "1. Tone (1-5): ", ""])
def test_a_reason_loses_its_heading_and_nothing_else(lead):
    form = ReplyFormat((Slot("tone", Scale.model_validate("1-5")),))
    assert parse_reply(f"{lead}Tone is kind.\nScore[tone]: 4", form)["tone"].reason == "Tone is kind."
