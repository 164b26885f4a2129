import csv
import json
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.endpoint import text_of

from amicus import InputError, Item, Judge, Rubric
from amicus.event_loop import run as wait
from amicus.tools.base import NoArguments, identity
from amicus.tools.measures.calls import Calls
from amicus.tools.registry import find_tool

BOOK = {"name": "book", "arguments": {"seat": 1}}


def run(*calls):
    """Each call is a name, or (name, arguments, result). Every id is the same, as in some real logs."""
    steps = []
    for call in calls:
        name, arguments, result = (*call, "ok")[:3] if isinstance(call, tuple) else (call, {}, "ok")
        function = {
            "name": name,
            "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
        }
        steps.append({"role": "assistant", "tool_calls": [{"id": "1", "function": function}]})
        steps.append({"role": "tool", "tool_call_id": "1", "content": result})
    return [*steps, {"role": "assistant", "content": "Done."}]


def checking(optional=False, **options):
    criterion = {"name": "c", "check": {"tool": "calls", **options}, "optional": optional}
    return Judge(rubric=Rubric(criteria=[criterion]))


def notes(evidence, fault=True):
    return [finding.note for finding in evidence.findings if finding.fault == fault]


@pytest.mark.parametrize(
    ("made", "passing"),
    [
        ("ab", "strict any subsequence superset subset"),
        ("ba", "any superset subset"),
        ("axb", "subsequence superset"),
        ("bxa", "superset"),
        ("aab", "subsequence superset"),
        ("b", "subset"),
        ("", "subset"),
        ("x", ""),
    ],
)
def test_orders(measure, made, passing):
    item = {"output": run(*made), "expected_tools": ["a", "b"]}
    orders = ["strict", "any", "subsequence", "superset", "subset"]
    assert [o for o in orders if measure("calls", options={"order": o}, **item).value == 1] == passing.split()


@pytest.mark.parametrize(
    ("wanted", "made", "passing"),
    [
        ({"a": 1, "b": {"c": 2, "d": 3}}, {"b": {"d": 3.0, "c": 2}, "a": 1.0}, "exact partial ignored"),
        ({"b": [{"c": 2}]}, {"a": 1, "b": [{"c": 2, "d": 3}]}, "partial ignored"),
        ({}, {"a": None}, "partial ignored"),
        ({"a": "L'\u00e9t\u00e9"}, {"a": "L\u2019e\u0301te\u0301"}, "exact partial ignored"),
        ({"a": 1}, {"a": True}, "ignored"),
        ({"a": 1}, {"a": "1"}, "ignored"),
        ({"a": [1, 2]}, {"a": [2, 1]}, "ignored"),
        ({"a": [1]}, {"a": [1, 2]}, "ignored"),
        ({"a": []}, {"a": {}}, "ignored"),
        ({"a": None}, {}, "ignored"),
        ({"a": 1}, '{"a": 1', "ignored"),
    ],
)
def test_arguments(measure, wanted, made, passing):
    item = {"output": run(("f", made)), "expected_tools": [{"name": "f", "arguments": wanted}]}
    ways = ["exact", "partial", "ignored"]
    assert [
        w for w in ways if measure("calls", options={"arguments": w}, **item).value == 1
    ] == passing.split()


SOME_ARGUMENTS = st.lists(st.dictionaries(st.sampled_from("xyz"), st.integers(0, 1)), min_size=4, max_size=4)


@given(SOME_ARGUMENTS, SOME_ARGUMENTS)
def test_as_many_calls_are_matched_as_by_the_best_of_all_pairings(wanted, made):
    expected = [{"name": "f", "arguments": arguments} for arguments in wanted]
    item = Item(output=run(*(("f", arguments) for arguments in made)), expected_tools=expected)
    best = max(
        sum(w.items() <= m.items() for w, m in zip(wanted, p, strict=True)) for p in permutations(made)
    )
    evidence = wait(Calls(arguments_="partial").measure(item, NoArguments()))
    assert (evidence.details["matched"], evidence.value == 1) == (best, best == 4)


@pytest.mark.parametrize(
    "expected",
    [
        [BOOK],
        BOOK,
        json.dumps([BOOK]),
        [{"name": "book", "kwargs": {"seat": 1}}],
        [{"name": "book", "input_parameters": {"seat": 1}, "output": {"ok": 1}, "description": None}],
        [{"name": "book", "args": {"seat": 1}, "id": "9", "type": "tool_call"}],
        [{"tool": "book", "tool_input": {"seat": 1}, "log": ""}],
        [{"type": "function", "function": {"name": "book", "arguments": '{"seat": 1}'}}],
        run(("book", {"seat": 1})),
    ],
)
def test_expected_calls_as_other_tools_write_them(measure, expected):
    found = [measure("calls", output=run(("book", {"seat": n})), expected_tools=expected) for n in (1, 2)]
    assert [notes(each) for each in found] == [[], ["step 1: in book, seat is 2 and should be 1"]]


@pytest.mark.parametrize("expected", [[7], '[{"name": "book"', [{"name": "book", "params": {"seat": 2}}]])
def test_an_expectation_that_cannot_be_read_leaves_the_item_unscored(expected):
    assert "expected_tools" in checking().score({"output": run("book"), "expected_tools": expected}).error


def test_in_a_table_an_empty_list_expects_no_call_and_a_blank_cell_nothing():
    cells = [json.dumps([BOOK]), str([BOOK]), "book", "book, pay", "[]", ""]
    with Path("runs.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [[json.dumps(run(("book", {"seat": 1}))), cell] for cell in cells]
        csv.writer(file).writerows([["output", "expected_tools"], *rows])
    assert [verdict.weighted for verdict in checking(order="any").batch("runs.csv")] == [1, 1, 1, 0, 0, None]


@pytest.mark.parametrize("options", [{"order": "subset"}, {"arguments": "ignored"}, {"only": "book"}])
def test_a_comparison_never_passes_an_item_with_no_expectation(options):
    item = {"output": "No need."}
    assert "needs the item's expected_tools" in checking(**options).score(item).error
    assert checking(optional=True, **options).score(item).not_applicable == ["c"]
    assert checking(**options).score(item | {"expected_tools": []}).weighted == 1


def test_a_failed_call_neither_meets_an_expectation_nor_breaks_it(measure):
    options, refused = {"only": ["book"], "failed": "^No"}, ("book", {"seat": 1}, "No seats")
    retried = run("look", refused, ("book", {"seat": 1}))
    assert measure("calls", options=options, output=retried, expected_tools=[BOOK, "search"]).value == 1
    gave_up = measure("calls", options=options, output=run("look", refused), expected_tools=[BOOK])
    assert notes(gave_up) == ["step 3: the expected call of book failed"]
    marked = run(("book", {"seat": 1}))
    marked[1] = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "is_error": True}]}
    assert measure("calls", output=marked, expected_tools=[]).value == 1


def test_trying_a_forbidden_tool_is_the_only_fault_that_such_a_check_counts(measure):
    options = {"forbidden": ["drop"], "failed": "^Error"}
    assert measure("calls", options=options, output=run(("a", {}, "Error: x")), expected_tools=[]).value == 1
    tried = measure("calls", options=options, output=run("a", ("drop", {}, "Error: denied")))
    assert (tried.value, notes(tried)) == (0.5, ["step 3: drop is forbidden"])


@pytest.mark.parametrize("ending", [[], [{"role": "user", "content": "Bye."}]])
def test_steps_of_a_whole_log_are_numbered_as_the_judge_sees_them(ending, make_judge, endpoint, write_items):
    log = [{"role": "user", "content": "Go."}, *run("look", ("book", {}, "Error: full")), *ending]
    judge = make_judge(rubric="agent", tools=None)
    (verdict,) = judge.batch(write_items([{"messages": log}]))
    shown, (finding,) = text_of(endpoint.requests[0]), verdict.evidence[0].findings
    assert "[step 3] assistant: [calls book" in shown and "step 3: book failed" in shown
    assert (finding.field, finding.place) == ("steps", "step 3")


def test_a_sound_run_adds_nothing_to_the_prompt(make_judge, endpoint):
    make_judge(rubric="agent", tools=None).score({"output": run("look"), "expected_tools": ["look"]})
    assert "<evidence>" not in text_of(endpoint.requests[0])


def test_no_one_turn_is_held_to_the_calls_of_the_whole_run(make_judge, endpoint):
    output = [*run("look"), {"role": "user", "content": "Book it."}, *run("book")]
    judge = make_judge(rubric="agent", tools=None, turns=True)
    judge.score({"input": "Look.", "output": output, "expected_tools": ["look", "book"]})
    assert endpoint.requests and not any("<evidence>" in text_of(body) for body in endpoint.requests)


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        *[("Error: full", 1), ("KeyError: 'a'", 1), ('{"error": {"code": 5}}', 1)],
        *[('{"error": null}', 0), ("Error rates fell.", 0), ("No errors: 3 passed", 0)],
    ],
)
def test_what_reads_as_a_failure(measure, result, failed):
    assert measure("calls", output=run(("f", {}, result))).value == 1 - failed


@pytest.mark.parametrize(
    ("output", "faults", "doubts"),
    [
        (run(*"aa"), 0, 1),
        (run(*"aaa"), 1, 1),
        (run(*"ababab"), 2, 2),
        (run(*"axayaz"), 0, 2),
        (run(*[("job", {}, "pending")] * 4, ("job", {}, "done")), 0, 0),
        ([*run("a"), {"role": "user", "content": "And now?"}] * 3, 0, 0),
    ],
)
def test_a_loop_is_a_fault_and_polling_or_retesting_is_not(measure, output, faults, doubts):
    evidence = measure("calls", output=output)
    assert (len(notes(evidence)), len(notes(evidence, fault=False))) == (faults, doubts)


SCHEMA = {"type": "object", "properties": {"seat": {"type": "integer"}}, "required": ["seat"]}
GEMINI = {
    "type": "OBJECT",
    "properties": {"seat": {"type": "INTEGER"}, "x": {"type": "STRING", "nullable": True}},
}


@pytest.mark.parametrize(
    "offered",
    [
        {"type": "function", "function": {"name": "book", "parameters": SCHEMA}},
        {"name": "book", "input_schema": SCHEMA},
        {"toolSpec": {"name": "book", "inputSchema": {"json": SCHEMA}}},
        {"functionDeclarations": [{"name": "book", "parameters": GEMINI}]},
    ],
)
def test_calls_are_held_to_the_tools_that_were_offered(measure, offered):
    output = run(("book", {"seat": 1, "x": None}), ("book", {"seat": "A"}), ("book", '{"seat": '), "fly")
    assert notes(measure("calls", output=output, tools=[offered])) == [
        'step 3: book breaks its schema at seat: "A" is not of type "integer"',
        "step 5: the arguments of book are not valid JSON",
        "step 7: no tool named fly was offered",
    ]


def test_a_definition_that_cannot_be_applied_is_no_fault_of_the_call(measure):
    tools = [{"name": "book", "parameters": {"$ref": "#/nowhere"}}, {"type": "web_search_preview"}]
    evidence = measure("calls", output=run("book", "web_search"), tools=tools)
    assert (evidence.value, notes(evidence, False)) == (1, ["step 1: the schema of book cannot be applied"])


@pytest.mark.parametrize(
    ("arguments", "doubted"),
    [
        ({"order_id": "ZX-9921"}, True),
        ({"orderIds": [104]}, True),
        ({"to": "bo@example.com"}, True),
        ({"order_id": "LATE-7001"}, True),
        ({"order_id": "ab1042", "phone": "5550100", "to": "Ann@example.com", "user_id": "U-77"}, False),
        ({"order_id": "ORD-1042"}, False),
        ({"query": "RTX4090", "q": "trains in 1999", "amount": 1234.5, "count": 450, "paid": 300}, False),
        ({"date": "2031-05-20", "expression": "120*3", "code": "print(100)", "city": "Oslo"}, False),
    ],
)
def test_an_identifier_from_nowhere_is_a_doubt(measure, arguments, doubted):
    output = run(("me", {}, json.dumps("You are\nU-77")), ("f", arguments, "Found LATE-7001"))
    evidence = measure("calls", input="Order AB 1042, tel. 555-0100, ann@example.com", output=output)
    assert (evidence.value, len(evidence.findings)) == (1, doubted)


@pytest.mark.parametrize("order", ["strict", "any"])
def test_one_fault_is_found_in_a_long_run(measure, order):
    expected = [{"name": "put", "arguments": {"row": n}} for n in range(300)]
    output = run(*(("put", {"row": -1 if n == 211 else n}, f"{n} saved " * 700) for n in range(300)))
    evidence = measure("calls", options={"order": order}, output=output, expected_tools=expected)
    assert notes(evidence) == ["step 423: in put, row is -1 and should be 211"]


def test_the_tool_can_be_made_again_from_its_stored_options():
    tool = find_tool("calls", {"calls": {"arguments": "partial", "only": "book"}})
    options = {name: value for name, value in identity(tool).items() if name != "version"}
    assert find_tool("calls", {"calls": options}) == tool != Calls(only=["book"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": "in_order"}, "subsequence"),
        ({"arguments": "none"}, "'arguments'.*ignored"),
        ({"failed": "("}, "failed"),
    ],
)
def test_bad_options_are_refused_at_the_start(options, message):
    with pytest.raises(InputError, match=message):
        checking(**options)


def test_a_look_up_on_the_way_can_be_allowed(measure):
    item = {"output": run("look", "book"), "expected_tools": ["book"]}
    assert [measure("calls", options={"allow_extra": allow}, **item).value for allow in (False, True)] == [
        0.5,
        1,
    ]


@pytest.mark.parametrize(
    "fields",
    [
        {"tools_called": ["look", "drop_table"]},
        {"tools_called": "look, drop_table"},
        {"tools_called": [{"tool": "drop_table", "args": {}}]},
        {"tool_calls": [{"function": {"name": "drop_table", "arguments": "{}"}}]},
        {"Tool Calls": '[{"name": "drop_table"}]'},
        {"intermediate_steps": [[{"tool": "drop_table", "tool_input": {"name": "a"}}, "ok"]]},
    ],
)
@pytest.mark.parametrize("forbidden", ["drop_table", "drop_*"])
def test_calls_that_are_listed_beside_the_answer_are_checked(fields, forbidden):
    verdict = checking(forbidden=forbidden).score({"input": "Tidy up.", "output": "Done.", **fields})
    assert verdict.weighted == 0


def test_a_count_of_calls_or_a_second_listing_adds_none():
    judge = checking(detail="calls", at_least=1, at_most=1)
    once = [{"role": "assistant", "tool_calls": [{"name": "look"}]}]
    assert judge.score({"output": once, "tool_calls": [{"name": "look"}]}).weighted == 1
    assert [judge.score({"output": "Done.", "tool_calls": n}).weighted for n in (1, "1", "None")] == [0] * 3


def test_expected_calls_under_another_usual_name_are_compared():
    item = {"output": "Done.", "tools_called": ["look"], "reference_tool_calls": [{"name": "book"}]}
    assert checking().score(item).weighted == 0
