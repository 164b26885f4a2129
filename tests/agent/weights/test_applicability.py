"""Which items are unlike those that the embedded judge was measured on."""

import pytest

from amicus import Item
from amicus.agent.weights.applicability import out_of_domain

CALL = {"id": "1", "type": "function", "function": {"name": "hours", "arguments": "{}"}}
RUN = [
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "From nine."},
    {"role": "assistant", "content": "It opens at nine."},
]


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("It opens at nine [1].", None),
        ("Hours (weekdays):\n\n- **Opens:** nine\n- **Closes:** five", None),
        ("Call `hours()` to see when it opens.\nIt is open from nine.", None),
        ("| Opens |\n|---|\n| nine |", "the output has a table"),
        ("Try this:\n```\nopen\n```", "the output has code"),
        ("def opens(day):\n    return 9", "the output has code"),
        ('{"opens": 9}', "the output has code"),
        ("Der Laden öffnet jeden Morgen pünktlich um neun Uhr.", "the output is not in English"),
        ("", "the output has no words"),
        (RUN, "the output is an agent's run"),
    ],
)
def test_the_reason(output, reason):
    assert out_of_domain(Item(context="The shop opens at nine.", output=output)) == reason


@pytest.mark.parametrize(
    "record",
    [
        '{"opens": 9}',
        '[{"opens": 9}, {"opens": 10}]',
        '```json\n{"opens": 9}\n```',
        "{'opens': 9, 'sundays': None}",
        'Found this:\n{"opens": 9}\n{"opens": 10}',
        "Shop(opens=9, closes=17)",
        "name: Corner Shop\nopens: 9\ncloses: 17",
        "name,opens,closes\nCorner Shop,9,17",
        "<shop><opens>9</opens><closes>17</closes></shop>",
    ],
)
def test_a_record_is_no_prose_wherever_it_is(record):
    result = {"role": "tool", "tool_call_id": "1", "content": record}
    called = [{"role": "user", "content": "When does it open?"}, RUN[0], result]
    for fields in ({"context": ["It is a small shop.", record]}, {"input": called}):
        assert "structured data" in out_of_domain(Item(output="The shop opens at 9.", **fields))


def test_prose_with_colons_quotes_and_commas_is_no_record():
    context = 'Hours: from nine.\nAnn said, "Listen": it has 1,200,000 books, maps, and prints.'
    assert out_of_domain(Item(context=context, output="The shop opens at nine.")) is None


@pytest.mark.parametrize(
    "output",
    [
        "No.",
        "Yes, it is.",
        "It is Sydney.",
        "About 90 days.",
        "The answer is Sydney.",
        "Yes, that is correct!",
    ],
)
def test_a_short_answer_cannot_be_checked_without_its_question(output):
    assert out_of_domain(Item(input="Which is it?", context="Sydney is large.", output=output))


@pytest.mark.parametrize("output", ["The capital is Canberra.", "The passages do not say which it is."])
def test_a_statement_or_a_refusal_can_be_checked(output):
    assert out_of_domain(Item(input="Which is it?", context="Sydney is large.", output=output)) is None


def test_a_question_alone_is_no_source_but_will_do_for_a_dialogue():
    item = Item(input="What is the capital of Peru?", output="The capital of Peru is Lima.")
    assert "no source" in out_of_domain(item)
    assert out_of_domain(item, checks_claims=False) is None
