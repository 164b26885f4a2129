"""A conversation with a judge about an item, or about a whole run."""

import asyncio
import secrets
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from amicus import event_loop
from amicus.agent.engine import Engine, fields_named_by, setup_of
from amicus.agent.grader import Grader
from amicus.agent.notices import Notices
from amicus.agent.tasks import chat
from amicus.agent.tasks.score import ScoreTask
from amicus.agent.trace import Sink, Trace
from amicus.errors import InputError, Unscorable, unknown
from amicus.eval_runs.chat.graders import run_grader, with_criterion, with_rubric
from amicus.eval_runs.chat.open_item import (
    HOW_TO_PASTE,
    describe_item,
    edit_item,
    open_item,
    paste_in,
    reasons_of,
    warn_of_replacing,
)
from amicus.eval_runs.chat.paste import asks_for_grade, pasted_item, typed_fields
from amicus.eval_runs.chat.run_files import RunFiles
from amicus.eval_runs.datasets.attachments import Attacher
from amicus.eval_runs.store.chats import SavedChat, SavedTurn, load_session, save_session
from amicus.eval_runs.store.run import StoredRun
from amicus.events import Decided, Event, Streamed, TextMessage, ToolAnswered, ToolCalled
from amicus.item import Item
from amicus.options import option
from amicus.rubric import Rubric
from amicus.verdict import Verdict

COMMANDS = {
    "/input": "TEXT: set the source or prompt",
    "/output": "TEXT: set the text to grade",
    "/context": "TEXT: set a retrieved passage",
    "/reference": "TEXT: set a good answer",
    "/files": "PATH: set the files or folders that the judge may open",
    "/criterion": "NAME: MEANING: add or reword a criterion",
    "/grade": "grade the item as it stands",
    "/item": "ID: open an item of the run; with no ID, show the open item",
    "/new": "put the item and the conversation aside; in a run, talk about the whole run",
    "/help": "show this",
}


@dataclass(frozen=True)
class ChatAnswer:
    """The judge's `text` for one turn of a session.

    `verdict` is set when the turn made or opened one, and `previous` is the one that it follows.
    """

    text: str
    verdict: Verdict | None = None
    previous: Verdict | None = None


class Session:
    """A chat with a judge, made by `Judge.session`. Each turn is stored, unless it is cancelled.

    With a run and no open item, the talk is about the whole run, whose verdicts the judge queries.
    A `pinned` session stays on its item: pasted text is an ordinary message, and only commands edit the item.
    """

    pinned = False

    def __init__(
        self,
        grader: Grader,
        id: str | None,
        run: str | Path | None,
        item: str | None,
        on_event: Sink | None,
        attacher: Attacher,
    ) -> None:
        self.id, self._attacher = id or secrets.token_hex(4), attacher
        self._grader = self._original_grader = grader
        self._on_event, self._notices, self._turn_lock = on_event, Notices(), asyncio.Lock()
        setup = setup_of(grader, ScoreTask()).model_copy(update={"prompts": {}})
        self.saved = (load_session(id) if id else None) or SavedChat(id=self.id, setup=setup)
        self.saved.setup = setup
        earlier_run = self.saved.run
        if run is not None:
            stored = StoredRun(run)
            self.saved.run = str(stored.folder.resolve())
            # Tools stay away from the run's data file, also for an item that is pasted.
            self.saved.origin = next((row.origin for row, _ in stored), None)
        # Runs often share their ids. A run whose folder has been moved is still the same run.
        is_another_run = earlier_run and earlier_run != self.saved.run and Path(earlier_run).exists()
        if item is not None and (is_another_run or item != self.saved.fields.get("id")):
            open_item(self.saved, item, attacher)

    @property
    def item(self) -> Item | None:
        """The item under discussion, or None until it has an output."""
        return self.saved.item

    @property
    def verdict(self) -> Verdict | None:
        """The latest verdict, or None if there is none or an edit has made it stale."""
        return None if self.saved.stale else self.saved.verdict

    @property
    def rubric(self) -> Rubric:
        """The judge's rubric, with any criteria that this session added or reworded."""
        return self.saved.rubric or self._original_grader.rubric

    async def send(self, text: str, on_event: Sink | None = None) -> ChatAnswer:
        """Take one turn and return its `ChatAnswer`. `text` is a message, a labelled paste or a command.

        `on_event` gets the turn's events, with the answer's text as `Streamed` ones. Raises `InputError` for
        an empty message or a bad command, and another `AmicusError` if the judge cannot answer.
        """
        return await event_loop.arun(self._send(text.encode(errors="replace").decode().strip(), on_event))

    def ask(self, text: str, on_event: Sink | None = None) -> ChatAnswer:
        """The synchronous version of `send`, with the same arguments, result and errors."""
        return event_loop.run(self.send(text, on_event))

    async def _send(self, text: str, on_event: Sink | None) -> ChatAnswer:
        steps: list[ToolCalled | ToolAnswered] = []

        def sink(event: Event) -> None:
            if isinstance(event, ToolCalled | ToolAnswered):
                steps.append(event)
            for hook in filter(None, (self._on_event, on_event)):
                hook(event)

        if not text:
            raise InputError(f"The message is empty. {HOW_TO_PASTE}")
        async with self._turn_lock:
            draft = self.saved.model_copy(deep=True)
            answer = await self._answer(
                draft, text, Trace(draft.fields.get("id"), sink, self._notices, streams=True)
            )
            draft.title = draft.title or " ".join(text.split())[:60]
            draft.turns.append(SavedTurn(asked=text, steps=steps, text=answer.text, verdict=answer.verdict))
            save_session(draft)
            self.saved = draft
        return answer

    async def _answer(self, draft: SavedChat, text: str, trace: Trace) -> ChatAnswer:
        word = text.split()[0]
        if word.startswith("/") and word[1:].isalpha():
            return await self._command(draft, word.lower(), text[len(word) :].strip(), trace)
        named = fields_named_by(Engine(self._grader.spec, [self._grader]))
        if not self.pinned and (item := pasted_item(text, named)):
            item = await self._attacher.attach_in_thread(item, "The paste")
            warn_of_replacing(draft, "item")
            edit_item(draft, item.model_dump(mode="json", exclude={"id"}, exclude_defaults=True), is_new=True)
            draft.files += item.attached
            return await self._turn(draft, "(I set the item.) Grade it.", trace, grading=True)
        if not self.pinned and (paste := paste_in(text, draft)):
            warn_of_replacing(draft, " and ".join(paste.fields))
            edit_item(draft, typed_fields(paste.fields))
            if draft.item is None:
                return _plain_answer("Now give the text to grade, after 'Answer:' or /output.", trace)
            pasted = f"(I set the {' and '.join(paste.fields)}.)"
            if paste.remark.endswith("?") and self._original_grader.capabilities.reasons:
                return await self._turn(draft, f"{pasted} {paste.remark}", trace, grading=False)
            return await self._turn(draft, f"{pasted} {paste.remark or 'Grade it.'}", trace, grading=True)
        return await self._turn(draft, text, trace, grading=bool(draft.item) and asks_for_grade(text))

    async def _command(self, draft: SavedChat, name: str, rest: str, trace: Trace) -> ChatAnswer:
        match name:
            case "/item" | "/new" if self.pinned and (rest or name == "/new"):
                raise InputError(
                    f"This chat is about {draft.fields.get('id')}. Open another item for its own."
                )
            case "/input" | "/output" | "/context" | "/reference":
                if not rest:
                    raise InputError(f"Write the text after {name}.")
                edit_item(draft, typed_fields({name[1:]: rest}))
                return _plain_answer(f"The {name[1:]} is set. /grade gives a verdict.", trace)
            case "/files":
                if self.pinned:
                    raise InputError("This chat takes no path. Use `amicus chat` for that.")
                named = await asyncio.to_thread(
                    self._attacher.fresh().attach_typed, Item(output=""), rest, name
                )
                edit_item(draft, {})
                draft.files = list(named.attached)
                names = ", ".join(file.name for file in draft.files) or "no files"
                return _plain_answer(f"The judge can open {names}. /grade gives a verdict.", trace)
            case "/criterion":
                draft.rubric = with_criterion(self.rubric, rest)
                self._grader = with_rubric(self._original_grader, draft.rubric, trace)
                draft.stale = True
                names = ", ".join(draft.rubric.by_name)
                return _plain_answer(f"The criteria are {names}. /grade gives a verdict.", trace)
            case "/grade":
                return await self._turn(draft, "Grade it.", trace, grading=True)
            case "/item":
                if rest:
                    open_item(draft, rest, self._attacher)
                return _plain_answer(describe_item(draft), trace, None if draft.stale else draft.verdict)
            case "/new":
                draft.fields, draft.verdict, draft.evidence, draft.messages = {}, None, [], []
                draft.files, draft.turns = [], []
                return _plain_answer(HOW_TO_PASTE, trace)
            case "/help":
                return _plain_answer(
                    "\n".join([HOW_TO_PASTE, *(f"{n:<11} {use}" for n, use in COMMANDS.items())]), trace
                )
        raise unknown("command", name, COMMANDS)

    async def _turn(self, draft: SavedChat, text: str, trace: Trace, grading: bool) -> ChatAnswer:
        item, previous = draft.item, draft.verdict
        if item:
            item = await self._attacher.attach_in_thread(item, "The item")
            draft.files = list(item.attached)
        if self._grader.rubric != self.rubric:
            self._grader = with_rubric(self._original_grader, self.rubric, trace)
        if not (grading or item) and self._run_files:
            turn = await self._talk_about_run(self._run_files, draft, text, trace)
        elif not grading:
            topic = chat.Topic(item, None if draft.stale else previous, draft.evidence)
            turn = await chat.talk(self._grader, topic, draft.messages, text, trace)
        elif item:
            turn = await _grade(self._grader, item, trace)
        else:
            raise InputError(f"There is nothing to grade yet. {HOW_TO_PASTE}")
        draft.evidence = turn.evidence
        draft.messages += [
            TextMessage(role="user", content=text),
            TextMessage(role="assistant", content=turn.text),
        ]
        if turn.verdict is None:
            return ChatAnswer(turn.text)
        draft.verdict, draft.stale = turn.verdict, False
        trace.emit(Decided(verdict=turn.verdict))
        return ChatAnswer(turn.text, turn.verdict, previous)

    @cached_property
    def _run_files(self) -> RunFiles | None:
        """The files of the session's run, or None unless that is a run of scores."""
        run = StoredRun(self.saved.run) if self.saved.run else None
        return RunFiles(run.folder) if run and run.manifest.task.scores_criteria else None

    @cached_property
    def _run_grader(self) -> Grader:
        return run_grader(self._original_grader)

    async def _talk_about_run(
        self, files: RunFiles, draft: SavedChat, text: str, trace: Trace
    ) -> chat.ChatReply:
        if not self._run_grader.capabilities.reasons:
            advice = f"Name one with {option('model')}, or open an item with /item ID."
            answer = _plain_answer(f"It takes a language model to talk about a whole run. {advice}", trace)
            return chat.ChatReply(answer.text, None, [])
        topic = chat.Topic(None, None, [], await asyncio.to_thread(files.topic))
        return await chat.talk(self._run_grader, topic, draft.messages, text, trace)


async def _grade(grader: Grader, item: Item, trace: Trace) -> chat.ChatReply:
    """Grades the item without the chat's messages, so that two verdicts differ only by the edits."""
    quiet = replace(trace, streams=False)
    # A conversation's turns are graded concurrently, so their streamed replies would be interleaved.
    plan = await grader.plan(quiet) if grader.uses_plan(item) else ""
    verdict = await ScoreTask().decide(item, grader, plan, quiet if grader.spec.turns else trace)
    if verdict.error:
        raise Unscorable(verdict.error)
    text = trace.said or _plain_answer("\n".join(reasons_of(verdict)), trace).text
    return chat.ChatReply(text, verdict, verdict.evidence)


def _plain_answer(text: str, trace: Trace, verdict: Verdict | None = None) -> ChatAnswer:
    trace.emit(Streamed(text=text))
    return ChatAnswer(text, verdict)
