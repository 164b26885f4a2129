"""The viewer's route for a chat about an item."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from amicus.agent.restore import arguments_for
from amicus.app.web.viewer.request_data import body_of, run_of
from amicus.errors import AmicusError
from amicus.eval_runs.chat.session import Session
from amicus.eval_runs.judge import Judge
from amicus.eval_runs.store.run import StoredRun
from amicus.events import Event, Retried, Streamed, ToolAnswered, ToolCalled, Waited
from amicus.verdict import Verdict


class _Message(BaseModel):
    item: str
    text: str = Field(min_length=1)
    session: str | None = None


async def _send(request: Request) -> Response:
    message = await body_of(request, _Message)
    run = run_of(request)
    session = await run_in_threadpool(_session, run, message)
    _, stored = run[message.item]
    return StreamingResponse(_reply(session, message.text, stored), media_type="application/x-ndjson")


def _session(run: StoredRun, message: _Message) -> Session:
    session = Judge(**arguments_for(run.manifest)).session(message.session, run=run.folder, item=message.item)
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
            if isinstance(event, Streamed):
                yield _json_line(kind="text", text=event.text)
            elif isinstance(event, ToolAnswered) and (found := event.evidence) and found.contents:
                yield _json_line(kind=event.kind, step=found.summary(), evidence=found)
            elif step := _describe_step(event):
                yield _json_line(kind=event.kind, step=step)
        answer = turn.result()
        # The id goes last, because a session is stored only once a turn has ended.
        yield _json_line(kind="answer", session=session.id, stored=stored, **vars(answer))
    except AmicusError as error:
        # The HTTP status has been sent already, so the error goes in the stream.
        yield _json_line(kind="error", error=str(error))
    finally:
        # If the client disconnected, this stops the requests to the judge.
        turn.cancel()


def _describe_step(event: Event) -> str | None:
    match event:
        case ToolCalled(call=call):
            return f"Calls {call.name} {to_json(call.arguments).decode() if call.arguments else ''}".strip()
        case ToolAnswered(evidence=evidence):
            return evidence.describe() if evidence else f"{event.tool} failed: {event.error}"
        case Retried():
            return f"Trying again in {event.seconds:.0f} s: {event.cause}"
        case Waited():
            return f"Waited {event.seconds:.1f} s for the rate limit"
    return None


def _json_line(**fields: Any) -> bytes:
    return to_json(fields) + b"\n"


routes = [Route("/api/runs/{run}/chat", _send, methods=["POST"])]
