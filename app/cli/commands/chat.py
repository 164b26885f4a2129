"""The chat in a terminal, or on a pipe."""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.options import REMOTE_RUNNERS, JudgeOptions, with_judge_options
from amicus.app.cli.terminal import err, number, out, plain, show_error, show_table
from amicus.errors import AmicusError, InputError
from amicus.eval_runs.chat.paste import read_paste
from amicus.eval_runs.chat.session import COMMANDS, ChatAnswer, Session
from amicus.eval_runs.store.chats import SavedChat
from amicus.events import Event, Prompted, Replied, Retried, Streamed, ToolAnswered, ToolCalled
from amicus.verdict import Verdict


@with_judge_options(without=["panel", *REMOTE_RUNNERS])
def chat(
    folder: Annotated[Path | None, Argument(metavar="[RUN]", help="A run to talk about.")] = None,
    *,
    item: Annotated[str | None, Option(metavar="ID", help="Open this item of the run.")] = None,
    resume: Annotated[str | None, Option(metavar="ID|last", help="Go on with a stored session.")] = None,
    listing: Annotated[bool, Option("--list", help="List the stored sessions.")] = False,
    options: JudgeOptions,
) -> None:
    """Talk with the judge: paste a text for a grade, ask why, dispute it, change the criteria."""
    from amicus.agent.restore import arguments_for
    from amicus.agent.setup import Setup
    from amicus.eval_runs.judge import Judge
    from amicus.eval_runs.store.chats import list_sessions, load_session
    from amicus.eval_runs.store.run import StoredRun

    if listing:
        return show_sessions(list_sessions())
    setup: Setup | None = StoredRun(folder).manifest if folder else None
    if resume:
        saved = next(iter(list_sessions()), None) if resume == "last" else load_session(resume)
        if saved is None:
            raise InputError(f"There is no session '{resume}'. `amicus chat --list` shows those stored.")
        setup, resume = saved.setup, saved.id
    given = options
    judge = Judge(**(arguments_for(setup, **given) if setup else given))
    raise typer.Exit(converse(judge.session(resume, run=folder, item=item)))


_BLOCK = '"""'
_KEYS = f"""/quit       leave, as Ctrl-D does. Ctrl-C cancels a reply
Alt-Enter starts a new line. Lines between two lines of {_BLOCK} are one message."""


def converse(session: Session) -> int:
    """Returns the exit status, which on a pipe tells whether every turn was answered."""
    judge, typed, status = session.saved.setup.judge, sys.stdin.isatty(), 0
    where = f" at {judge.base_url}" if judge.base_url else ""
    err.print(plain(f"Session {session.id} with {judge.model}{where}. /help lists the commands.", "dim"))
    for message in session.saved.messages[-2:]:
        err.print(plain(f"{message.role}: {message.content}", "dim"))
    for text in _messages(_typed(session) if typed else _piped()):
        if text in ("/quit", "/exit"):
            break
        try:
            with _Display() as display:
                answer = session.ask(text, display)
        except KeyboardInterrupt:
            err.print(plain("Cancelled.", "yellow"))
            if not typed:
                return ExitStatus.INTERRUPTED
        except AmicusError as error:
            show_error(error)
            status = ExitStatus.BAD_INPUT if isinstance(error, InputError) else ExitStatus.INCOMPLETE
        else:
            _show_verdict(answer)
            if text == "/help":
                out.print(plain(_KEYS), soft_wrap=True)
    if session.saved.title:
        err.print(plain(f"To go on: amicus chat --resume {session.id}", "dim"))
    return 0 if typed else status


def show_sessions(sessions: Sequence[SavedChat]) -> None:
    rows = [(s.id, f"{s.updated.astimezone():%Y-%m-%d %H:%M}", s.run or "", s.title) for s in sessions]
    show_table(["session", "last turn", "run", "began with"], rows, text_columns=4)


def _typed(session: Session) -> Iterator[str]:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter
    from prompt_toolkit.history import InMemoryHistory
    from prompt_toolkit.key_binding import KeyBindings

    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    prompt: PromptSession[str] = PromptSession(
        "> ",
        history=InMemoryHistory([m.content for m in session.saved.messages if m.role == "user"]),
        completer=WordCompleter([*COMMANDS, "/quit"], sentence=True),
        complete_while_typing=False,
        key_bindings=keys,
    )
    while True:
        try:
            yield prompt.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _piped() -> Iterator[str]:
    """A message is a line, but one that gives a source runs on to the line that gives the answer."""
    held: list[str] = []
    in_block = False
    for line in (line.rstrip("\r\n") for line in sys.stdin):
        if line.startswith("/") or line.strip() == _BLOCK or in_block:
            in_block ^= line.strip() == _BLOCK
            yield from ["\n".join(held), line] if held else [line]
            held = []
        elif (paste := read_paste(line)) and "output" in paste.fields:
            held.append(line)
            if paste.fields["output"]:
                yield "\n".join(held)
                held = []
        elif held and line.strip() and "output" in getattr(read_paste(held[-1]), "fields", ()):
            yield "\n".join([*held, line])
            held = []
        elif held or paste:
            held.append(line)
        else:
            yield line
    yield "\n".join(held)


def _messages(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if line.strip() == _BLOCK:
            line = "\n".join(iter(lambda: next(lines, _BLOCK), _BLOCK))
        if line.strip():
            yield line.strip()


class _Display:
    """Shows a turn's events as they come: the reply on stdout, and the steps on stderr."""

    def __init__(self) -> None:
        self._in_a_line = self._replied = False

    def __enter__(self) -> "_Display":
        return self

    def __exit__(self, *_: object) -> None:
        self._end_line()

    def __call__(self, event: Event) -> None:
        match event:
            case Streamed(text=text):
                out.print(plain(text), end="", soft_wrap=True)
                self._in_a_line = not text.endswith("\n")
                if self._replied:  # The reply came whole, and a warning may follow.
                    self._end_line()
            case ToolCalled(call=call):
                arguments = json.dumps(call.arguments, ensure_ascii=False) if call.arguments else ""
                self._step(f"→ {call.name} {arguments}".strip())
            case ToolAnswered(evidence=evidence):
                found = evidence.describe() if evidence else f"{event.tool} failed: {event.error}"
                self._step(f"← {found}")
            case Retried():
                self._step(f"Trying again: {event.cause}")
            case Prompted() | Replied():
                self._replied = isinstance(event, Replied)
                self._end_line()

    def _step(self, text: str) -> None:
        self._end_line()
        err.print(plain(text, "cyan"))

    def _end_line(self) -> None:
        if self._in_a_line:
            out.print()
        self._in_a_line = False


def _show_verdict(answer: ChatAnswer) -> None:
    if answer.verdict is None:
        return
    verdict = answer.verdict
    columns = {"before": answer.previous} if answer.previous else {}
    columns["now" if columns else "score"] = verdict
    methods = {name: f"{score.method}{', weak' * score.weak}" for name, score in verdict.scores.items()}
    rows = [
        [name, methods.get(name, ""), *(_value(column, name) for column in columns.values())]
        for name in [*verdict.scores, *verdict.not_applicable, *verdict.unjudged]
    ]
    show_table(["criterion", "method", *columns], rows, text_columns=2)


def _value(verdict: Verdict, name: str) -> str:
    if score := verdict.scores.get(name):
        # A mean of turns or passages lies between the labels.
        return (not verdict.parts and score.label) or number(score.value)
    return "N/A" if name in verdict.not_applicable else "–"
