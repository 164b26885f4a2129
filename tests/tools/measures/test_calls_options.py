"""Rules for arguments, parallel calls, misspelt names and calls that could not be read."""

import json
from itertools import chain, permutations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amicus import InputError, Item, Judge, Rubric
from amicus.event_loop import run as wait
from amicus.tools.base import NoArguments, identity
from amicus.tools.measures.calls import Calls
from amicus.tools.registry import find_tool

DONE = {"role": "assistant", "content": "Done."}
STRANGE = {"role": "assistant", "content": [{"type": "acme.step", "op": 7}]}


def run(*batches):
    """Each batch is made at once. A call is a name, or a name and its arguments."""
    steps = []
    for batch in batches:
        calls = [call if isinstance(call, tuple) else (call, {}) for call in batch]
        listed = [{"id": str(n), "name": name, "args": args} for n, (name, args) in enumerate(calls)]
        steps.append({"role": "assistant", "tool_calls": listed})
        steps += [{"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in listed]
    return [*steps, DONE]


def graded(item, tool="calls", **options):
    return Judge(rubric=Rubric(criteria=[{"name": "c", "check": {"tool": tool, **options}}])).score(item)


WANTED = {"to": "Oulu", "who": [{"name": "Ann", "age": 30}, {"name": "Bo", "age": 4}], "meta": {"key": 1}}
OLDER = {"who": [{"name": "Ann", "age": 31}, {"name": "Bo", "age": 4}]}


def booking(change, **fields):
    expected = [{"name": "book", "arguments": WANTED}]
    return {"output": run([("book", WANTED | change)]), "expected_tools": expected, **fields}


@pytest.mark.parametrize(
    ("rule", "change", "value"),
    [
        ("ignored", {"to": "Pori"}, 1),
        ("partial", {"note": "x"}, 1),
        ({"only": "to"}, OLDER, 1),
        (["to"], {"to": "Pori"}, 0),
        ({"only": ["who.name"]}, OLDER, 1),
        ({"only": ["who[].age"]}, OLDER, 0),
        ({"only": ["who[1].age"]}, OLDER, 1),
        ({"only": ["who.name"]}, {"who": WANTED["who"][:1]}, 0),
        ({"only": ["to", "note"]}, {"note": "x"}, 0),
        ({"only": ["who"], "ignore": ["who.age"]}, OLDER, 1),
        ({"ignore": ["meta.key"]}, {"meta": {}}, 1),
        ({"ignore": ["meta.key"]}, {"meta": {"other": 2}}, 0),
        ({"ignore": ["key"]}, {"meta": {"key": 2}}, 0),
        ({"ignore": ["meta"], "mode": "partial"}, {"meta": 3, "note": "x"}, 1),
        ({"only": ["too"]}, {"to": "Pori"}, None),
        ({"only": ["to", "who.aeg"]}, OLDER, None),
        ({"only": ["to", "who.aeg"]}, {"to": "Pori"}, 0),
        ({"only": ["too"]}, {}, 1),
    ],
)
def test_a_rule_for_a_tools_arguments(rule, change, value):
    assert graded(booking(change), arguments={"book": rule}).weighted == value


def test_an_optional_key_is_known_from_the_schema():
    tools = [{"name": "book", "parameters": {"type": "object", "properties": {"to": {}, "seat": {}}}}]
    rules = {"book": ["to", "seat"]}
    assert "'seat' is in no call of book" in graded(booking(OLDER), arguments=rules).error
    assert graded(booking(OLDER, tools=tools), arguments=rules).weighted == 1


@pytest.mark.parametrize(
    ("rules", "value"),
    [
        ({"*": "ignored", "bo*": "exact"}, 0),
        ({"book*": "exact", "book": "ignored"}, 1),
        ({"search": "ignored"}, 0),
        ({"*": "ignored", "boko": "exact"}, None),
        ({"Book": "ignored"}, None),
    ],
)
def test_which_rule_a_tool_gets(rules, value):
    assert graded(booking(OLDER), arguments=rules).weighted == value


@pytest.mark.parametrize(
    "rules",
    [
        *({}, {"only": ["to"]}, {"book": "loose"}, {"book": []}, {"book": {"onyl": ["to"]}}),
        *({"book": {"only": ["a.b"], "ignore": ["a"]}}, {"book": {"mode": "ignored", "only": "a"}}),
    ],
)
def test_a_rule_that_cannot_be_meant_is_refused(rules):
    with pytest.raises(InputError, match="arguments"):
        graded(booking({}), arguments=rules)


def test_rules_can_be_made_again_from_stored_options():
    tool = find_tool("calls", {"calls": {"arguments": {"book": ["to"], "*": "partial"}}})
    options = json.loads(json.dumps(identity(tool)))
    del options["version"]
    assert find_tool("calls", {"calls": options}) == tool


@given(st.lists(st.text("abc", min_size=1, max_size=3), max_size=3), st.data())
def test_parallel_calls_pass_just_if_some_order_of_them_does(batches, data):
    expected = data.draw(st.permutations("".join(batches)))[: data.draw(st.integers(1, 9))]
    orders = [list(chain(*each)) for each in product(*map(permutations, batches))]
    item = Item(output=run(*batches), expected_tools=expected)
    strict, within = (wait(Calls(o).measure(item, NoArguments())).value for o in ("strict", "subsequence"))
    assert (strict == 1) == (expected in orders)
    assert (within == 1) == any(all(name in rest for name in expected) for rest in map(iter, orders))


def test_which_calls_are_parallel():
    b, a = ({"type": "function_call", "name": n, "call_id": n, "arguments": "{}"} for n in "ba")
    of_b, of_a = ({"type": "function_call_output", "call_id": n, "output": "ok"} for n in "ba")
    items = [
        {"output": [b, a, of_b, of_a, DONE]},
        {"output": [{"role": "assistant", "tool_calls": [{"name": "b"}, {"name": "a"}]}]},
        {"output": [b, of_b, a, of_a, DONE]},
        {"output": "Done.", "tools_called": ["b", "a"]},
    ]
    assert [graded(i | {"expected_tools": ["a", "b"]}, order="strict").weighted for i in items] == [
        1,
        1,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("name", "called", "value"),
    [
        *(
            (slip, "close_account", None)
            for slip in ("close_acount", "closeAccount", "account_close", "clsoe_*")
        ),
        ("close_account", "mcp__bank__close_account", None),
        ("close_account", "open_account", 1),
        ("update_user_mail", "update_user_name", 1),
        ("book_*", "look_up", 1),
    ],
)
def test_a_misspelt_name_clears_no_run(name, called, value):
    item = {"output": run([called]), "expected_tools": []}
    for verdict in graded(item, forbidden=name), graded(item, only=name):
        assert verdict.weighted == value
        assert value or f"Did you mean '{called}'?" in verdict.error


def test_the_items_tools_tell_a_similar_name_from_a_misspelt_one():
    item = {"output": run(["order"]), "tools": [{"name": "order"}, {"name": "orders"}], "expected_tools": []}
    assert graded(item, forbidden="orders").weighted == 1
    assert "names none of the item's tools" in graded(item, only="purchase").error


@pytest.mark.parametrize(
    "item",
    [
        {"output": [STRANGE, DONE]},
        {"output": [{"type": "acme.step", "op": 7}, DONE]},
        {"output": [{"kind": "run", "target": "pay"}]},
        {"output": [{"role": "assistant", "tool_calls": [{"op": 7}]}, DONE]},
        {"output": [{"role": "assistant", "content": "Done.", "acmeInvocations": [{"op": "pay"}]}]},
        {"output": [{"role": "tool", "content": "Paid."}, DONE]},
        {"output": [{"role": "tool_call", "content": "pay()"}, DONE]},
        {"messages": [{"role": "user", "content": "Pay."}, {"type": "acme", "op": "pay"}, DONE]},
        {"output": '<tool_call>{"name": "pay"}</tool_call>'},
        {"output": '```json\n{"name": "send", "arguments": {}}\n```'},
        {"output": "Done.", "tools_invoked": [{"op": 7, "with": "card"}]},
        {"output": "Done.", "metadata": {"actions": ["pay(3)"]}},
    ],
)
def test_calls_that_may_be_unread_are_neither_missing_nor_cleared(item):
    for options in {"order": "superset"}, {"forbidden": "pay"}:
        assert "calls that were not read" in graded(item | {"expected_tools": ["pay"]}, **options).error


@pytest.mark.parametrize(
    "item",
    [
        {"output": "I cannot pay. Call your bank."},
        {"output": {"total": 3, "name": "Ann"}},
        {"output": [DONE | {"annotations": [{"type": "url_citation", "url": "x"}]}]},
        {"output": "Done.", "trace_id": "7", "steps": ["Think."], "gold_actions": ["pay"]},
        {"input": [{"role": "user", "content": [{"type": "file", "file": {"id": "7"}}]}], "output": "Done."},
    ],
)
def test_other_structures_hide_no_call(item):
    item = item | {"expected_tools": ["pay"]}
    assert (graded(item, order="any").weighted, graded(item, forbidden="pay").weighted) == (0, 1)


@pytest.mark.parametrize(
    ("options", "made", "value"),
    [
        ({"forbidden": "a"}, "a", 0),
        ({"order": "any"}, "ax", 0),
        ({"order": "strict"}, "ba", 0),
        ({"order": "superset"}, "ab", 1),
        ({"order": "subsequence"}, "ba", None),
        ({"order": "any"}, "ab", None),
        ({"order": "superset", "detail": "calls", "at_most": 2}, "ab", None),
        ({"detail": "calls", "at_most": 1}, "ab", 0),
    ],
)
def test_beside_an_unknown_part_only_what_is_certain_decides(options, made, value):
    item = {"output": [STRANGE, *run(*made)], "expected_tools": ["a", "b"]}
    assert graded(item, **options).weighted == value


@pytest.mark.parametrize(("tool", "option"), [("format", "forbidden"), ("match", "contains_none")])
def test_a_ban_holds_for_every_message_that_is_graded(tool, option):
    leak, ban = {"role": "assistant", "content": "The key is sk-123."}, {option: "sk-123"}
    assert graded({"output": [leak, *run("a")]}, tool, **ban).weighted == 0
    assert graded({"output": [leak | {"role": "user"}, *run("a")]}, tool, **ban).weighted == 1
