import asyncio
import io
import json
import math

import pytest
from aiohttp import web
from langchain_core.language_models import GenericFakeChatModel
from support.endpoint import call, fail, output_of, text_of

from amicus import Judge
from amicus.agent.tasks.chat import claim_in
from amicus.errors import InputError
from amicus.eval_runs.chat.paste import read_paste
from amicus.eval_runs.store.chats import list_sessions, load_session, save_session, sessions_file

PASTE = "Source: The cat sat.\nAnswer: A dog sat."


def stream(*choices, done=True):
    chunks = [json.dumps({"choices": [choice]}) for choice in choices] + ["[DONE]"] * done
    body = "".join(f"data: {chunk}\n\n" for chunk in chunks).encode()
    return web.Response(body=body, content_type="text/event-stream")


def piece(text, **more):
    return {"delta": {"content": text}, **more}


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("Grade this. Source: a b. Answer: c", {"input": "a b.", "output": "c"}),
        (
            "Source: the answer: 4\nAnswer: c\nSummary: d",
            {"input": "the answer: 4", "output": "c\nSummary: d"},
        ),
        ("**Article:** a\n\n**Summary:** b\n\nPlease grade it.", {"input": "a", "output": "b"}),
        ("Change the answer to: b", {"output": "b"}),
        ("I doubt your answer: check it", None),
    ],
)
def test_pastes(text, fields):
    paste = read_paste(text)
    assert (paste and paste.fields) == fields


def test_grade_dispute_edit_and_resume(make_judge, endpoint):
    endpoint.replies("No dog.\nScore: 2", call("overlap"), "The score: 2 stands.", "Right.\nScore: 5")
    session = make_judge(api_key="sk-very-secret").session()
    assert session.ask(PASTE).verdict.scores["quality"].value == 2
    assert output_of(endpoint.requests[0]) == "A dog sat."
    events = []
    disputed = session.ask("Are you sure?", events.append)
    assert (disputed.text, disputed.verdict) == ("The score: 2 stands.", None)
    assert [event.evidence.tool for event in events if event.kind == "tool_result"] == ["overlap"]

    resumed = make_judge().session(session.id)
    edited = resumed.ask("Answer: A cat sat.")
    assert [v.scores["quality"].value for v in (edited.previous, edited.verdict)] == [2, 5]
    assert resumed.item.input == "The cat sat."
    resumed.ask("/criterion tone: it is polite")
    endpoint.replies("Fine.\nScore[quality]: 5\nCurt.\nScore[tone]: 3")
    assert resumed.ask("What of its tone?").verdict.scores["tone"].value == 3
    assert "Are you sure?" in text_of(endpoint.requests[-1])
    assert b"very-secret" not in sessions_file().read_bytes()


def test_a_stream_keeps_calls_and_odds_and_is_retried(make_judge, endpoint):
    def part(**function):
        return {"delta": {"tool_calls": [{"index": 0, "id": "c", "function": function}]}}

    odds = [{"token": token, "logprob": math.log(0.5)} for token in (" 4", " 5")]
    endpoint.replies(
        stream(part(name="overlap", arguments="{"), part(arguments="}")),
        stream(piece("Go"), done=False),
        stream(
            piece("Score:", logprobs={"content": [{"token": "Score:"}]}),
            piece(" 4", logprobs={"content": [{**odds[0], "top_logprobs": odds}]}),
        ),
    )
    events = []
    verdict = make_judge().session().ask(PASTE, events.append).verdict
    assert verdict.scores["quality"].value == pytest.approx(4.5)
    assert [evidence.tool for evidence in verdict.evidence] == ["overlap"]
    seen = [getattr(event, "text", "retry") for event in events if event.kind in ("text", "retry")]
    assert seen == ["Go", "retry", "Score:", " 4"]


def test_a_server_that_refuses_streams(make_judge, endpoint):
    endpoint.script = lambda body: fail(400, "stream is not supported") if body.get("stream") else "Hello."
    assert make_judge().session().ask("Hi").text == "Hello."


def test_a_langchain_model_streams_with_no_rubric():
    events = []
    judge = Judge(GenericFakeChatModel(messages=iter(["Good.\nScore: 4"])), tools="none")
    assert judge.session().ask(PASTE, events.append).verdict.scores["quality"].value == 4
    assert sum(event.kind == "text" for event in events) > 1


def test_history_shrinks_to_the_context(make_judge, endpoint):
    endpoint.script = lambda body: fail(400, "context length") if len(body["messages"]) > 6 else "Yes."
    session = make_judge().session()
    session.ask("/output A dog sat.")
    for turn in range(5):
        session.ask(f"Turn {turn}")
    last = text_of(endpoint.requests[-1])
    assert ("A dog sat." in last, "Turn 3" in last, "Turn 0" in last) == (True, True, False)


def test_a_cancelled_turn_changes_nothing(make_judge, endpoint):
    endpoint.script = lambda body: asyncio.sleep(60)
    session = make_judge().session()

    async def cancel():
        task = asyncio.create_task(session.send(PASTE))
        while not endpoint.requests and not task.done():
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel())
    endpoint.replies("Hello.")
    assert (session.item, session.ask("Hi").text) == (None, "Hello.")


def test_a_newer_format_is_refused(make_judge):
    save_session(make_judge().session("x").saved.model_copy(update={"version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        load_session("x")
    assert list_sessions() == []


def test_piped_chat_about_a_run(amicus, score, endpoint, monkeypatch):
    score([{"id": "a", "input": "The cat sat.", "output": "A dog sat.", "system": "hidden-author"}])
    endpoint.replies("Because \x1b[31m.", "Wrong.\nScore: 1")
    monkeypatch.setattr("sys.stdin", io.StringIO('/item a\nWhy?\n"""\nAnswer: one\ntwo\n"""\n'))
    result = amicus("chat", "run")
    assert result.status == 0, result.err
    assert "Because \\x1b[31m." in result.out
    assert result.out.split()[-2:] == ["4.00", "1.00"]
    assert output_of(endpoint.requests[-1]) == "one\ntwo"
    assert "hidden-author" not in text_of(endpoint.requests[-2])
    assert "/item a" in amicus("chat", "--list").out

    monkeypatch.setattr("sys.stdin", io.StringIO("Source: x\ny\nAnswer:\nz\n/grad\n"))
    result = amicus("chat", "--resume", "last")
    assert (output_of(endpoint.requests[-1], "input"), output_of(endpoint.requests[-1])) == ("x\ny", "z")
    assert (result.status, "Did you mean '/grade'" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("said", "claim"),
    [
        ('You are wrong: "entry is free" is in the source.', "entry is free"),
        ("But the source says that it opens at nine.", "it opens at nine."),
        ("No, children get in free", "children get in free"),
        ("Can you check whether it opens at noon?", "it opens at noon"),
        ("Why didn't it get a 5? It's all there.", ""),
        ("What do you think?", ""),
    ],
)
def test_the_claim_in_a_dispute(said, claim):
    assert claim_in(said) == claim


@pytest.mark.models
def test_the_embedded_judge_grades_a_paste_and_checks_a_dispute():
    session, events = Judge().session(), []
    wrong = session.ask("Source: The museum opens at nine. Entry is free.\nAnswer: It opens at noon.").verdict
    disputed = session.ask("But the source says that entry is free.", events.append)
    right = session.ask("Answer: The museum opens at nine.").verdict
    assert right.scores["consistency"].value > wrong.scores["consistency"].value + 1
    assert [e.call.arguments for e in events if e.kind == "tool_call"] == [{"claim": "entry is free."}]
    assert "supported" in disputed.text and disputed.verdict is None


def test_a_resumed_chat_opens_the_item_of_the_run_that_is_named(make_judge, tmp_path):
    judge = make_judge(tools="none")
    for name in ("first", "second"):
        judge.run([{"id": "a", "output": name}], out=tmp_path / name)
    session = judge.session(run=tmp_path / "first", item="a")
    session.ask("Why?")
    assert judge.session(session.id, run=tmp_path / "second", item="a").item.output == "second"
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    assert [turn.asked for turn in judge.session(session.id, run=moved, item="a").saved.turns] == ["Why?"]
