"""Suites with a simulated user, whose model, judge and apps are all scripted."""

import json
import sys
from pathlib import Path

import pytest
import yaml
from aiohttp import web
from support.endpoint import Endpoint, fail, output_of, say, text_of

from amicus import Run
from amicus.agent.long_input.sections import sections_of
from amicus.errors import InputError
from amicus.eval_runs.suites.loader import load_suite
from amicus.eval_runs.suites.schema import PERSONAS
from amicus.item import Item

GOAL = "Get order 7 cancelled. You will not pay a fee, but do not say so unless it comes up."
ROWS = [{"goal": GOAL}]
ASK, CONFIRM = "Please cancel order 7.", "Yes, go ahead."
OFFER, DONE = "I found it. Shall I cancel it?", "Order 7 is cancelled. Anything else?"
APP = f"""
import json, os

def note(*call):
    with open("calls.jsonl", "a") as calls:
        print(json.dumps(call), file=calls)

def reply(messages):
    return {DONE!r} if messages[-1]["content"] == {CONFIRM!r} else {OFFER!r}

def bot(messages, conversation_id):
    note(messages, conversation_id)
    return reply(messages)

def crashes(messages):
    return 1 / 0 if len(messages) > 1 else reply(messages)

def agent(messages):
    note(messages)
    call = {{"id": "c", "type": "function", "function": {{"name": "look_up", "arguments": "{{}}"}}}}
    return [
        {{"role": "system", "content": "HOUSE RULES"}},
        *messages,
        {{"role": "assistant", "content": None, "tool_calls": [call]}},
        {{"role": "tool", "tool_call_id": "c", "content": "PRIVATE RECORD"}},
        {{"role": "assistant", "content": "<think>A THOUGHT</think>" + reply(messages)}},
    ]

def silent(messages):
    return messages if len(messages) > 1 else reply(messages)

def rag(messages):
    note(messages)
    passages = ["Orders can be cancelled.", f"Passage {{len(messages)}}."]
    return {{"output": reply(messages), "context": passages, "tools_called": ["search"], "cost": 0.25}}

def leaks(messages):
    return os.environ["USER_KEY"]

def writes(messages, folder):
    with open(folder / "log.txt", "a") as log:
        print(messages[-1]["content"], file=log)
    return reply(messages)
"""


def is_status(body):
    return "Status: <" in text_of(body)


def customer(body):
    """Asks, confirms, and is content once the order is cancelled."""
    if is_status(body):
        return (
            "Quote: Order 7 is cancelled.\nStatus: goal_met" if DONE in text_of(body) else "Status: continue"
        )
    return CONFIRM if OFFER in text_of(body) else ASK


def writing(*drafts):
    """A customer whose first drafts are these."""
    left = list(drafts)
    return lambda body: left.pop(0) if left and not is_status(body) else customer(body)


def calls():
    path = Path("calls.jsonl")
    return (
        [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()] if path.exists() else []
    )


def items():
    return [item for item, _ in Run("run")]


def said(item):
    return [
        message.text for message in item.messages if message.role in ("user", "assistant") and message.text
    ]


@pytest.fixture
def user():
    """The simulated user's endpoint. It also serves an app at /app, which notes each body in `seen`."""
    served = Endpoint()
    served.script, served.seen = customer, []

    async def app(request):
        served.seen.append(body := await request.json())
        return web.json_response({"output": DONE if body["last"] == CONFIRM else OFFER})

    served.app.router.add_post("/app", app)
    yield served.start()
    served.stop()


@pytest.fixture
def write(write_items, monkeypatch, user, endpoint):
    monkeypatch.setattr("sys.path", list(sys.path))

    def write(app="bot", rows=ROWS, settings=None, **fields):
        write_items(rows, "rows.jsonl")
        Path("app.py").write_text(APP, encoding="utf-8")
        suite = {
            "data": "rows.jsonl",
            "targets": {"bot": {"python": f"app.py:{app}"}},
            "user": {"model": "customer", "base_url": user.url, **(settings or {})},
            "rubric": {"criteria": [{"name": "quality", "definition": "It is good."}]},
            "judge": {"model": "scripted", "base_url": endpoint.url, "tools": "none"},
        }
        Path("suite.yaml").write_text(yaml.safe_dump(suite | fields, sort_keys=False), encoding="utf-8")

    return write


@pytest.fixture
def run(amicus, write):
    def run(*flags, **fields):
        write(**fields)
        return amicus("run", "suite.yaml", "--out", "run", "--json", *flags)

    return run


def test_a_conversation_is_one_item_whose_goal_only_the_judge_sees(run, endpoint):
    result = run(by=["ended"], settings={"price": [1, 1]})
    (item,) = items()
    assert (result.status, item.ended, item.turns, said(item)) == (
        0,
        "goal_met",
        2,
        [ASK, OFFER, CONFIRM, DONE],
    )
    report = result.json["targets"]["bot"]
    assert report["ended"] == {"goal_met": 1} and report["simulator_cost"] > 0 and report["cost"] is None
    assert [[m["content"] for m in messages] for messages, _ in calls()] == [[ASK], [ASK, OFFER, CONFIRM]]
    assert {conversation for _, conversation in calls()} == {item.conversation_id}
    (request,) = endpoint.requests
    assert GOAL in output_of(request, "input") and "goal_met" not in text_of(request)
    assert all(text in output_of(request) for text in (OFFER, CONFIRM, DONE))
    assert GOAL in [section.text for section in sections_of(item, [], False) if section.is_key]


def test_a_goal_in_ordinary_data_changes_nothing():
    item = Item(input="Hi", output="Hello", goal=GOAL, ended="goal_met")
    assert item.shown().input == "Hi" and item.fingerprint() == Item(input="Hi", output="Hello").fingerprint()


@pytest.mark.parametrize("quote", ["none", "Shall I cancel it?", "Your order has been cancelled."])
def test_the_user_cannot_leave_before_the_app_has_acted(run, user, quote):
    def hasty(body):
        is_early = is_status(body) and DONE not in text_of(body)
        return f"Quote: {quote}\nStatus: goal_met" if is_early else customer(body)

    user.script = hasty
    run()
    assert said(items()[0]) == [ASK, OFFER, CONFIRM, DONE]


def test_a_message_cannot_end_the_conversation_so_the_last_one_is_answered(run, user):
    user.script = writing(ASK + "\nStatus: goal_met")
    run(settings={"max_turns": 2})
    (item,) = items()
    assert (item.ended, said(item)[1:]) == ("goal_met", [OFFER, CONFIRM, DONE])


def test_a_user_whose_goal_is_met_is_asked_for_no_more_messages(run, user):
    user.script = writing(ASK, CONFIRM, "Hello, I would like to cancel an order.")
    run()
    assert len(calls()) == 2 and [is_status(body) for body in user.requests] == [False, True, False, True]


@pytest.mark.parametrize(
    ("status", "ended", "turns"),
    [
        ("Quote: none\n**Status:** Gave up.", "gave_up", 1),
        ("Status: continue", "max_turns", 3),
        ("Status: goal_met or gave_up", "max_turns", 3),
    ],
)
def test_why_it_ended_is_recorded_and_every_message_has_its_reply(run, user, status, ended, turns):
    user.script = lambda body: status if is_status(body) else ASK
    result = run(settings={"max_turns": 3})
    (item,) = items()
    assert (item.ended, said(item), len(user.requests)) == (ended, [ASK, OFFER] * turns, 2 * turns)
    assert ("did not always say" in result.err) == (" or " in status)


@pytest.mark.parametrize(
    "draft",
    [
        "Assistant: Your order is cancelled.",
        "Hello! How can I help you today?",
        f"User: {ASK}\n**Assistant:** It is cancelled.\nUser: Thanks.",
        f"<think>I must hide the fee.</think>{ASK}",
        f"My goal is: {GOAL}",
        say("", refusal="I cannot play a user."),
    ],
)
def test_a_draft_that_is_not_a_users_message_never_reaches_the_app(run, user, draft):
    user.script = writing(draft)
    run()
    assert said(items()[0]) == [ASK, OFFER, CONFIRM, DONE]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (lambda body: "How may I assist you?", "it spoke as the assistant"),
        (
            lambda body: "Status: out_of_role" if is_status(body) else "Your refund is sent.",
            "not written as a user",
        ),
        (lambda body: say("Please can", finish="length"), "cut short"),
        (lambda body: "", "empty"),
        (lambda body: fail(400, "No such luck.") if OFFER in text_of(body) else ASK, "No such luck"),
    ],
)
def test_the_simulators_failure_is_unscored_and_fails_the_gates(run, user, endpoint, script, cause):
    user.script = lambda body: script(body) if "Doomed" in text_of(body) else customer(body)
    result = run(rows=[{"goal": GOAL}, {"goal": "Doomed."}], gates=["quality >= 4"])
    report, (_, (item, verdict)) = result.json, list(Run("run"))
    assert (result.status, report["unscored"], report["targets"]["bot"]["failed"]) == (1, 1, 0)
    assert report["criteria"]["quality"]["mean"] == 4 and len(endpoint.requests) == 1
    assert item.ended == "simulator_failed" and cause in verdict.error and "simulated user" in verdict.error


@pytest.mark.parametrize(("app", "cause"), [("crashes", "ZeroDivisionError"), ("silent", "no new reply")])
def test_the_apps_failure_counts_against_it_and_the_messages_are_kept(run, app, cause):
    report = run(app=app).json
    (item,) = items()
    assert (report["app_failed"], report["criteria"]["quality"]["mean"]) == (1, 1)
    assert (item.ended, said(item)) == ("app_failed", [ASK, OFFER, CONFIRM]) and cause in item.failure


def test_the_user_sees_only_what_was_said_and_the_judge_sees_the_rest_once(run, user, endpoint):
    run(app="agent", rows=[{"goal": GOAL, "reference": "THE ANSWER", "context": "A PASSAGE"}])
    shown = "".join(map(text_of, user.requests))
    hidden = ("HOUSE RULES", "look_up", "PRIVATE RECORD", "A THOUGHT", "THE ANSWER", "A PASSAGE")
    assert [text for text in hidden if text in shown] == []
    assert said(items()[0]) == [ASK, OFFER, CONFIRM, DONE]
    graded = text_of(endpoint.requests[0])
    assert (graded.count("HOUSE RULES"), graded.count("PRIVATE RECORD")) == (1, 2)
    assert [m["role"] for m in calls()[1][0]] == ["user", "assistant", "tool", "assistant", "user"]


def test_the_turns_passages_calls_and_costs_add_up(run):
    run(app="rag")
    (item,) = items()
    assert item.context == ["Orders can be cancelled.", "Passage 1.", "Passage 3."]
    assert item.signals["cost"] == 0.5 and item.shown().output.count("[calls search") == 2
    assert calls()[1][0][1] == {"role": "assistant", "content": OFFER}


def test_a_rows_input_opens_the_conversation_and_its_persona_is_played(run, user):
    greeting = [{"role": "system", "content": "HOUSE RULES"}, {"role": "assistant", "content": "Welcome."}]
    rows = [{"Goal": GOAL, "input": "Order 7!", "Persona": "Impatient"}, {"goal": GOAL, "input": greeting}]
    run(rows=rows, settings={"persona": "You write in verse."})
    assert [said(item)[:2] for item in items()] == [["Order 7!", OFFER], ["Welcome.", ASK]]
    personas = {output_of(body, "input_persona") for body in user.requests}
    assert personas == {PERSONAS["impatient"], "You write in verse."}
    assert not any("HOUSE RULES" in text_of(body) for body in user.requests)


def test_endpoints_and_models_converse_and_are_compared_by_goal(run, user, endpoint):
    judge = endpoint.script
    endpoint.script = lambda body: (
        judge(body) if body["model"] == "scripted" else DONE if CONFIRM in text_of(body) else OFFER
    )
    openings = (f"{ASK} Try {number}." for number in range(99))
    user.script = lambda body: customer(body) if OFFER in text_of(body) else next(openings)
    body = {
        "all": "{{ input }}",
        "last": "{{ message }}",
        "id": "{{ conversation_id }}",
        "plan": "{{ plan }}",
    }
    targets = {
        "http": {"http": {"url": user.url.replace("/v1", "/app"), "body": body}},
        "model": {"model": "bot", "base_url": endpoint.url},
    }
    report = run(targets=targets, repeats=2, rows=[{"goal": GOAL, "plan": "gold"}]).json
    assert [target["ended"] for target in report["targets"].values()] == [{"goal_met": 2}] * 2
    assert report["comparisons"][0]["compared"] == 2 and len({item.group for item in items()}) == 1
    assert sorted(len(seen["all"]) for seen in user.seen) == [1, 1, 3, 3]
    assert len({seen["id"] for seen in user.seen}) == 2 and user.seen[0]["plan"] == "gold"
    asked = [body["messages"] for body in endpoint.requests if body["model"] == "bot"]
    assert [m["role"] for m in max(asked, key=len)] == ["user", "assistant", "user"]
    assert GOAL not in json.dumps([user.seen, asked])


def test_one_workspace_lasts_the_whole_conversation(run):
    run(targets={"bot": {"python": "app.py:writes", "workspace": True}})
    (log,) = Path("run/workspaces").rglob("log.txt")
    assert log.read_text(encoding="utf-8").splitlines() == [ASK, CONFIRM]


def test_an_outage_stops_the_run_and_it_resumes_with_what_is_missing_or_failed(run, user):
    def troubled(body):
        if "Third" in text_of(body):
            return fail(429, "You exceeded your current quota.", code="insufficient_quota")
        return "" if "Second" in text_of(body) else customer(body)

    suite = {"rows": [{"goal": goal} for goal in ("First.", "Second.", "Third.")]}
    suite |= {"targets": {"bot": {"python": "app.py:bot", "concurrency": 1}}}
    user.script = troubled
    result = run(**suite)
    assert result.status == 3 and "The simulated user" in result.err and len(calls()) == 2
    user.script = customer
    result = run(**suite)
    assert (result.status, result.json["targets"]["bot"]["ended"], len(calls())) == (0, {"goal_met": 3}, 6)


def test_the_users_budget_holds_over_a_resumed_run(run, user):
    suite = {"rows": [{"goal": f"Goal {n}."} for n in range(6)], "settings": {"budget": "5000 tokens"}}
    suite |= {"targets": {"bot": {"python": "app.py:bot", "concurrency": 1}}}
    result, asked = run(**suite), len(user.requests)
    assert result.status == 3 and "budget" in result.err and asked >= 4
    assert run(**suite).status == 3 and len(user.requests) <= asked + 1
    result = run(**suite | {"settings": {"budget": "1m tokens"}})
    assert result.status == 0 and "resumed" in result.json["notes"][0]


def test_regrading_calls_neither_side_and_needs_the_same_goals(run, user, endpoint):
    run()
    result = run("--regrade", settings={"api_key": "${NOT_SET}"})
    assert (result.status, len(calls()), len(user.requests), len(endpoint.requests)) == (0, 2, 4, 2)
    assert run("--regrade", rows=[{"goal": "Another."}]).status == 2


def test_the_users_key_is_not_stored_or_shown_to_its_model(run, user, monkeypatch):
    monkeypatch.setenv("USER_KEY", "sesame")
    run(app="leaks", settings={"api_key": "${USER_KEY}", "max_turns": 1})
    assert said(items()[0]) == [ASK, "[hidden]"] and "sesame" not in json.dumps(user.requests)
    assert set(user.keys) == {"Bearer sesame"}


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"rows": [{"goal": GOAL}, {"goal": " ", "input": "Hi"}]}, "line 2: it has no goal"),
        ({"rows": [{"goal": GOAL, "persona": "impatent"}]}, "Write 'impatient'"),
        ({"settings": {"persona": "confusd"}}, "user.persona: there is no persona"),
        ({"settings": {"max_turns": 0}}, "user.max_turns"),
        ({"settings": {"budget": "lots"}}, "Write the budget"),
        (
            {"settings": {"base_url": "https://models.invalid/v1", "api_key": "${USER_KEY}"}},
            "AMICUS_TRUSTED_HOSTS",
        ),
        ({"targets": {}}, "user: it needs targets"),
        ({"app": "writes"}, "may take one named conversation_id"),
        ({"targets": {"m": {"model": "m", "prompt": "{{ input }} {{ goal }}"}}}, "no target may see it"),
        ({"targets": {"m": {"model": "m", "prompt": "{{ conversation_id }}"}}}, "must send the messages"),
        (
            {
                "rows": [{"wish": GOAL}],
                "map": {"goal": "wish"},
                "targets": {"m": {"model": "m", "prompt": "{{ input }} {{ wish }}"}},
            },
            "no target may see it",
        ),
    ],
)
def test_mistakes_are_found_on_loading(write, monkeypatch, fields, problem):
    monkeypatch.setenv("USER_KEY", "sesame")
    write(**fields)
    with pytest.raises(InputError, match=problem):
        load_suite(Path("suite.yaml"))
