import pytest

from amicus import InputError, Item
from amicus.tools.measures.format import Arguments, Format

SCHEMA = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}


@pytest.mark.parametrize(
    ("options", "good", "bad", "note"),
    [
        ({}, '{"a": 1}', '{"a": 1,}', "not valid JSON"),
        ({"json": True}, "12", "NaN", "not valid JSON"),
        ({"json": True}, "[]", "```json\n[]\n```", "code fence"),
        ({"schema": SCHEMA}, '{"age": 3}', '{"age": "3"}', "$.age"),
        ({"patterns": ["^Dear"]}, "Dear Ann", "Hi Ann", "nothing matches"),
        ({"forbidden": ["(?i)sorry"]}, "No.", "So SORRY.", "forbidden"),
        ({"max_words": 2}, "Don't go.", "Do not go.", "3 words"),
        ({"min_words": 1}, "好", "", "fewer than 1"),
        ({"max_chars": 3}, "{é}", "{ é}", "4 characters, more than 3"),
        ({"min_chars": 2}, "好的", "好", "fewer than 2"),
        ({"patterns": ["name"]}, "{name}, hello", "Hello", "nothing matches"),
    ],
)
def test_checks(measure, options, good, bad, note):
    assert measure("format", options=options, output=good).value == 1
    evidence = measure("format", options=options, output=bad)
    assert evidence.value == 0 and note in evidence.findings[0].note


def test_the_judge_can_set_a_limit(measure):
    assert measure("format", {"max_words": 1}, output="Two words").value == 0


@pytest.mark.parametrize("options", [{"patterns": ["("]}, {"schema": {"type": "thing"}}, {"max_word": 3}])
def test_bad_options_are_refused_at_the_start(measure, options):
    with pytest.raises(InputError):
        measure("format", options=options, output="")


def test_the_judge_cannot_loosen_a_limit(measure):
    assert measure("format", {"max_words": 9}, options={"max_words": 1}, output="Two words").value == 0


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"format": "date"}, '"2024-02-29"', '"2023-02-29"'),
        ({"format": "date-time"}, '"2024-02-29T10:00:00Z"', '"2024-02-29"'),
        ({"format": "email"}, '"ann@example.com"', '"ann@"'),
        ({"format": "uri"}, '"https://example.com/a"', '"our site"'),
        ({"format": "duration"}, '"P3D"', '"3 days"'),
        ({"format": "int32"}, "5", "5000000000"),
        ({"multipleOf": 0.1}, "0.3", "0.35"),
        ({"multipleOf": 0.01}, "4.35", "4.35000000000000000001"),
        ({"multipleOf": 3}, "3e22", "1e22"),
        ({"enum": [1]}, "1.0", "true"),
        ({"pattern": "^[0-9]+$"}, '"123"', r'"123\n"'),
        ({"pattern": r"^\d+$"}, '"123"', '"１２３"'),
        ({"enum": ["ok"]}, '"ok"', r'"ok\u200b"'),
        ({"const": "won't"}, '"won\'t"', '"won’t"'),
        ({"format": "email"}, '"a@example.com"', r'"\ud800"'),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "format": "duration"}, '"P3D"', '"3"'),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", "items": {"$ref": "#"}, "format": "date"},
            '[["2024-01-01"]]',
            '[["later"]]',
        ),
    ],
)
def test_formats_and_multiples_are_checked(measure, schema, good, bad):
    assert [measure("format", options={"schema": schema}, output=text).value for text in (good, bad)] == [
        1,
        0,
    ]


def test_a_format_that_cannot_be_checked_is_refused_at_the_start(measure):
    with pytest.raises(InputError, match="format 'phone' cannot be checked"):
        measure("format", options={"schema": {"$defs": {"a": {"items": {"format": "phone"}}}}}, output="")
    named = {"properties": {"format": {"const": {"format": "phone"}}}}
    assert measure("format", options={"schema": named}, output="{}").value == 1


@pytest.mark.parametrize(
    ("output", "count"),
    [
        ("Wait—no--yes…go", 4),
        ("1. Boil water\n2) Add tea\n- Serve", 5),
        ("A well-known 10–12 cost 1,200.50", 5),
        ("red,green", 2),
        ("42.", 1),
    ],
)
def test_words_are_counted_as_people_count_them(measure, output, count):
    assert measure("format", output=output).details["words"] == count


@pytest.mark.parametrize(
    ("tool", "output"),
    [(Format(forbidden=[r"^(a|aa)+$"]), "a" * 80 + "!"), (Format(max_words=5), "word " * 1000)],
    ids=["a slow pattern", "a long output"],
)
def test_what_is_slow_is_left_to_a_thread(tool, output):
    assert tool.measure_at_once(Item(output="a!"), Arguments()).value == 1
    assert tool.measure_at_once(Item(output=output), Arguments()) is None
