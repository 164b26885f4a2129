import pytest

from amicus import InputError, Judge, Rubric


def checking(optional=False, **check):
    return Judge(
        rubric=Rubric(criteria=[{"name": "c", "check": {"tool": "match"} | check, "optional": optional}])
    )


@pytest.mark.parametrize(
    ("options", "good", "bad", "note"),
    [
        ({"equals": "Paris"}, " Paris\n", "paris", 'is not "Paris"'),
        ({"equals": ["yes", 1]}, "1", "no", '"yes" or "1"'),
        ({"equals": ""}, "", "x", 'is not ""'),
        ({"equals": False}, "false", "0", '"false"'),
        ({"equals": "Straße", "ignore_case": True}, "STRASSE", "Strase", "is not"),
        ({"equals": "caf\u00e9"}, "cafe\u0301", "cafe", "is not"),
        ({"equals": "a + b", "ignore_space": True}, "a+\nb", "a-b", "is not"),
        ({"equals": '{"a": 1, "b": 2}'}, '{"b":2.0,"a":1}', '{"a": true, "b": 2}', "is not"),
        ({"contains": ["a.", "b"]}, "b a.", "b ax", 'lacks "a."'),
        ({"contains_any": ["a", "b"]}, "b", "c", 'lacks "a" or "b"'),
        ({"contains_none": ["sorry"], "ignore_case": True}, "No.", "So SORRY.", 'contains "sorry"'),
        ({"number": 0}, "It is 0.00.", "None.", "not one number"),
        ({"number": 3.14, "tolerance": 0.01}, "About 3.15", "3.151", "within 0.01 of 3.14"),
        ({"number": -1200, "relative_tolerance": 0.05}, "-$1,250.50", "1,200", "1,200 is not"),
        ({"number": 0.0015}, "1.5e-3", "1.5", "1.5 is not"),
        ({"number": 3}, "2 boxes hold 3", r"\boxed{\frac{3}{4}}", "is not 3"),
        ({"number": 0.75}, "3/4", "3", "3 is not"),
        ({"number": 42}, "The answer is 42. That took 3 steps.", "42 + 1 = 43", "43 is not"),
        ({}, "7 km", "7", 'is not "7 km"'),
        ({"tolerance": 0.5}, "7.4", "7.6", "of 7"),
        ({"contains": {"field": "reference"}}, "It is 7 km.", "It is far.", "7 km"),
        ({"contains": {"field": "cell"}}, "y and x", "x", 'lacks "y"'),
        ({"equals": {"field": "cell"}}, '["x","y"]', '["y","x"]', "is not"),
        ({"number": {"field": "zero"}}, "0", "1", "is not 0"),
    ],
)
def test_comparisons(measure, options, good, bad, note):
    fields = {"reference": "7 km", "cell": '["x", "y"]', "zero": 0}
    assert measure("match", options=options, output=good, **fields).value == 1
    evidence = measure("match", options=options, output=bad, **fields)
    assert evidence.value < 1 and note in evidence.findings[0].note


@pytest.mark.parametrize(
    "options",
    [{}, {"tolerance": 1}, {"contains_none": {"field": "reference"}}, {"contains": {"field": "json"}}],
)
@pytest.mark.parametrize("fields", [{}, {"reference": " ", "json": ""}])
def test_an_item_with_nothing_to_compare_with_never_passes(options, fields):
    assert "needs the item's" in checking(**options).score({"output": "", **fields}).error
    assert checking(optional=True, **options).score({"output": "", **fields}).not_applicable == ["c"]


def test_every_field_that_is_named_is_needed():
    judge = checking(contains={"field": "wanted"}, contains_none={"field": "banned"})
    assert judge.score({"output": "a", "wanted": "a"}).status == "unscored"


def test_a_reference_without_a_number_leaves_the_item_unscored():
    assert "not one number" in checking(tolerance=1).score({"output": "1", "reference": "many"}).error


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"tool": "format", "contains": "a"}, "'contains' is an option of the tool match"),
        ({"tool": "equals", "value": "a"}, "'equals' is an option of the tool match"),
        ({"max_chars": 9}, "'max_chars' is an option of the tool format"),
        ({"pattern": "a"}, "'patterns' is an option of the tool format"),
        ({"tool": "format", "max_length": 9}, "Its options: .*max_chars"),
        ({"contain": "a"}, "Did you mean 'contains'"),
        ({"equals": "reference"}, "{field: reference}"),
        ({"equals": "{{ city }}"}, "{field: city}"),
        ({"equals": {"a": 1}}, "{field: NAME}"),
        ({"equals": 3, "tolerance": 1}, "goes with `number`"),
        ({"number": "many"}, "not one number"),
        ({"contains": []}, "empty"),
        ({"contains": ""}, "empty"),
    ],
)
def test_a_wrong_guess_is_pointed_the_right_way(check, message):
    with pytest.raises(InputError, match=message):
        checking(**check)


@pytest.mark.parametrize(
    ("reference", "good", "bad"),
    [
        ({"content": "ok", "type": "a"}, '{"type": "a", "content": "ok"}', '{"type": "b", "content": "ok"}'),
        ({"text": "ok"}, '{"text": "ok"}', '{"text": "no"}'),
        ({"text": "ok"}, "ok", "no"),
        ([{"text": "Ann", "type": "name"}], '[{"type": "name", "text": "Ann"}]', '[{"text": "Ann"}]'),
        ([{"id": 1, "text": "ok"}, {"page_content": "fine"}], "fine", "no"),
        ({"said": 'a "b"'}, '{"said": "a “b”"}', "{“said”: “a”}"),
    ],
)
def test_a_reference_may_be_a_structured_answer(measure, reference, good, bad):
    assert [measure("match", output=output, reference=reference).value for output in (good, bad)] == [1, 0]


@pytest.mark.parametrize(
    ("option", "words", "output", "value"),
    [
        ("contains_none", "cheap; free", "It is free.", None),
        ("contains_none", "cheap, free", "It is dear.", 1),
        ("contains_none", "Sorry, no", "Sorry, no.", 0),
        ("contains_none", "1,200", "It is 200.", 1),
        ("contains", "tea, milk", "Milk, or milk and tea", None),
        ("contains", "tea, milk", "Only tea", 0),
    ],
)
def test_a_text_that_may_be_a_list_decides_only_if_both_readings_agree(measure, option, words, output, value):
    assert measure("match", options={option: {"field": "words"}}, output=output, words=words).value == value
