"""The viewer's routes for a chat about an item."""

import asyncio
from collections.abc import AsyncIterator
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from amicus.agent.models.connect import capabilities_of
from amicus.agent.models.local_model import stored_judge
from amicus.agent.restore import arguments_for
from amicus.app.web.page_data.markdown import markdown_of
from amicus.app.web.viewer.request_data import body_of, run_of
from amicus.errors import AmicusError
from amicus.eval_runs.chat.session import Session
from amicus.eval_runs.judge import Judge
from amicus.eval_runs.store.chats import SavedChat, SavedTurn, load_session
from amicus.eval_runs.store.run import StoredRun
from amicus.events import Event, Retried, Streamed, ToolAnswered, ToolCalled, Waited
from amicus.item import digest
from amicus.verdict import Verdict

_Line = dict[str, Any]


class _Message(BaseModel):
    """A user's message. Without a `session`, it begins a new chat."""

    item: str
    text: str = Field(min_length=1)
    session: str | None = None


def _open(request: Request) -> Response:
    """Returns the item's latest chat, with each turn in the lines that were streamed for it."""
    run, item = run_of(request), request.query_params.get("item", "")
    (_, stored), (latest, _) = run[item], _chats_of(run, item)
    turns = [
        {"asked": turn.asked, "lines": [*map(_step_line, turn.steps), _answer_line(turn, stored)]}
        for turn in (latest.turns if latest else ())
    ]
    chat = {"session": latest and latest.id, "turns": turns, "refusal": _refusal(run)}
    return Response(to_json(chat), media_type="application/json")


def _chats_of(run: StoredRun, item: str) -> tuple[SavedChat | None, str]:
    """Returns the item's latest chat, and the id for its next one. The ids follow from the run and item."""
    prefix = digest(str(run.folder.resolve()), str(run.manifest.created), item, run[item][0].fingerprint())
    ids, latest = (f"{prefix[:10]}-{number}" for number in count(1)), None
    while saved := load_session(unused := next(ids)):
        latest = saved
    return latest, unused


def _refusal(run: StoredRun) -> str:
    """Says why nobody can chat with the run's judge. It is empty if they can."""
    manifest = run.manifest
    if not manifest.rubric.needs_judge:
        return "Checks alone scored this run, so it has no judge to ask."
    if manifest.panel:
        cause = "A panel cannot chat."
    elif not capabilities_of(stored_judge(manifest.judge.model, manifest.fit)).reasons:
        cause = "The embedded judge cannot explain itself."
    elif not manifest.judge.base_url:
        cause = "This run's judge was made in Python, so the viewer cannot reach it."
    else:
        return _setup_error(run.folder, manifest.created)
    return f"{cause} To ask a language model, run `amicus chat RUN --item ID --judge MODEL`."


@lru_cache(maxsize=16)
def _setup_error(folder: Path, created: object) -> str:
    """Returns why the run's judge cannot be set up here, such as a missing key. Nothing is sent."""
    try:
        Judge(**arguments_for(StoredRun(folder).manifest)).session()
    except AmicusError as error:
        return f"The judge cannot be asked here. {error}"
    return ""


async def _send(request: Request) -> Response:
    message = await body_of(request, _Message)
    run = run_of(request)
    session = await run_in_threadpool(_session, run, message)
    _, stored = run[message.item]
    return StreamingResponse(_reply(session, message.text, stored), media_type="application/x-ndjson")


def _session(run: StoredRun, message: _Message) -> Session:
    id_ = message.session or _chats_of(run, message.item)[1]
    session = Judge(**arguments_for(run.manifest)).session(id_, run=run.folder, item=message.item)
    session.pinned = True
    return session


async def _reply(session: Session, text: str, stored: Verdict) -> AsyncIterator[bytes]:
    """Streams a turn as JSON Lines: pieces of text and tool steps, and then the whole answer or an error."""
    loop = asyncio.get_running_loop()
    events: asyncio.Queue[Event | None] = asyncio.Queue()

    def on_event(event: Event) -> None:
        # Events arrive on the thread of Amicus's event loop.
        loop.call_soon_threadsafe(events.put_nowait, event)

    turn = asyncio.create_task(session.send(text, on_event=on_event))
    turn.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while event := await events.get():
            if line := _step_line(event):
                yield _encoded(line)
        turn.result()
        # The id goes last, because a session is stored only once a turn has ended.
        yield _encoded(_answer_line(session.saved.turns[-1], stored) | {"session": session.id})
    except AmicusError as error:
        # The HTTP status has been sent already, so the error goes in the stream.
        yield _encoded({"kind": "error", "error": str(error)})
    finally:
        # If the client disconnected, this stops the requests to the judge.
        turn.cancel()


def _encoded(line: _Line) -> bytes:
    return to_json(line) + b"\n"


def _answer_line(turn: SavedTurn, stored: Verdict) -> _Line:
    text = {"text": turn.text, "markdown": markdown_of(turn.text)}
    return {"kind": "answer", "verdict": turn.verdict, "stored": turn.verdict and stored, **text}


def _step_line(event: Event) -> _Line | None:
    match event:
        case Streamed():
            return {"kind": "text", "text": event.text}
        case ToolAnswered(evidence=found) if found:
            return {
                "kind": event.kind,
                "step": found.check_lead + found.in_words().summary(),
                "evidence": found,
            }
        case ToolAnswered():
            step = f"{event.tool} failed: {event.error}"
        case ToolCalled(call=call):
            step = f"Calls {call.name} {to_json(call.arguments).decode() if call.arguments else ''}".strip()
        case Retried():
            step = f"Trying again in {event.seconds:.0f} s: {event.cause}"
        case Waited():
            step = f"Waited {event.seconds:.1f} s for the rate limit"
        case _:
            return None
    return {"kind": event.kind, "step": step}


routes = [Route("/api/runs/{run}/chat", _open), Route("/api/runs/{run}/chat", _send, methods=["POST"])]
