"""`amicus chat`: a conversation with the judge, in a terminal or on a pipe."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import RenderableType
from typer import Argument, Option

from amicus.app.cli.evidence_view import call_view, evidence_view
from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.options import REMOTE_RUNNERS, JudgeOptions, with_judge_options
from amicus.app.cli.terminal import err, number, out, plain, show_error, show_table
from amicus.errors import AmicusError, InputError
from amicus.eval_runs.chat.paste import read_paste
from amicus.events import Event, Prompted, Replied, Retried, Streamed, ToolAnswered, ToolCalled
from amicus.verdict import METHOD_WORDS, Verdict

if TYPE_CHECKING:
    from amicus.agent.setup import Setup
    from amicus.eval_runs.chat.session import ChatAnswer, Session
    from amicus.eval_runs.store.chats import SavedChat

_BLOCK_MARK = '"""'
_KEYS_HELP = f"""/quit       leave, as Ctrl-D does. Ctrl-C cancels a reply
Alt-Enter starts a new line. Lines between two lines of {_BLOCK_MARK} are one message."""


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
    from amicus.eval_runs.judge import Judge
    from amicus.eval_runs.store.chats import list_sessions, load_session
    from amicus.eval_runs.store.run import StoredRun

    if listing:
        return _show_sessions(list_sessions())
    setup: Setup | None = StoredRun(folder).manifest if folder else None
    if resume:
        saved = next(iter(list_sessions()), None) if resume == "last" else load_session(resume)
        if saved is None:
            raise InputError(f"There is no session '{resume}'. `amicus chat --list` shows those stored.")
        setup, resume = saved.setup, saved.id
    judge = Judge(**(arguments_for(setup, **options) if setup else options))
    raise typer.Exit(_run_chat(judge.session(resume, run=folder, item=item)))


def _run_chat(session: Session) -> int:
    """Answers messages until the input ends. Returns the exit status, which a failed turn sets on a pipe."""
    judge, is_terminal, status = session.saved.setup.judge, sys.stdin.isatty(), 0
    where = f" at {judge.base_url}" if judge.base_url else ""
    err.print(plain(f"Session {session.id} with {judge.model}{where}. /help lists the commands.", "dim"))
    for message in session.saved.messages[-2:]:
        err.print(plain(f"{message.role}: {message.content}", "dim"))
    for text in _join_blocks(_read_typed(session) if is_terminal else _read_piped()):
        if text in ("/quit", "/exit"):
            break
        try:
            with _TurnPrinter() as display:
                answer = session.ask(text, display)
        except KeyboardInterrupt:
            err.print(plain("Cancelled.", "yellow"))
            if not is_terminal:
                return ExitStatus.INTERRUPTED
        except AmicusError as error:
            show_error(error)
            status = ExitStatus.BAD_INPUT if isinstance(error, InputError) else ExitStatus.INCOMPLETE
        else:
            _show_verdict(answer)
            if text == "/help":
                out.print(plain(_KEYS_HELP), soft_wrap=True)
    if session.saved.title:
        err.print(plain(f"To go on: amicus chat --resume {session.id}", "dim"))
    return 0 if is_terminal else status


def _show_sessions(sessions: Sequence[SavedChat]) -> None:
    rows = [(s.id, f"{s.updated.astimezone():%Y-%m-%d %H:%M}", s.run or "", s.title) for s in sessions]
    show_table(["session", "last turn", "run", "began with"], rows, text_columns=4)


def _read_typed(session: Session) -> Iterator[str]:
    """Yields the messages that are typed, with history and completion of commands."""
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter
    from prompt_toolkit.history import InMemoryHistory
    from prompt_toolkit.key_binding import KeyBindings

    from amicus.eval_runs.chat.session import COMMANDS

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


def _read_piped() -> Iterator[str]:
    """Yields a message for each line. A line that gives a source is joined with those up to the answer."""
    pending: list[str] = []
    in_block = False
    for line in (line.rstrip("\r\n") for line in sys.stdin):
        if line.startswith("/") or line.strip() == _BLOCK_MARK or in_block:
            in_block ^= line.strip() == _BLOCK_MARK
            yield from ["\n".join(pending), line] if pending else [line]
            pending = []
        elif (paste := read_paste(line)) and "output" in paste.fields:
            pending.append(line)
            if paste.fields["output"]:
                yield "\n".join(pending)
                pending = []
        elif pending and line.strip() and "output" in getattr(read_paste(pending[-1]), "fields", ()):
            yield "\n".join([*pending, line])
            pending = []
        elif pending or paste:
            pending.append(line)
        else:
            yield line
    yield "\n".join(pending)


def _join_blocks(lines: Iterator[str]) -> Iterator[str]:
    """Joins the lines between two block marks into one message, and drops blank lines."""
    for line in lines:
        if line.strip() == _BLOCK_MARK:
            line = "\n".join(iter(lambda: next(lines, _BLOCK_MARK), _BLOCK_MARK))
        if line.strip():
            yield line.strip()


class _TurnPrinter:
    """Prints a turn's events as they arrive: the reply on stdout, and tool calls and retries on stderr."""

    def __init__(self) -> None:
        self._line_is_open = self._replied = False

    def __enter__(self) -> _TurnPrinter:
        return self

    def __exit__(self, *_: object) -> None:
        self._end_line()

    def __call__(self, event: Event) -> None:
        match event:
            case Streamed(text=text):
                out.print(plain(text), end="", soft_wrap=True)
                self._line_is_open = not text.endswith("\n")
                if self._replied:  # The reply was not streamed, and a warning may follow it.
                    self._end_line()
            case ToolCalled(call=call):
                self._step(call_view("→", call))
            case ToolAnswered(evidence=evidence) if evidence:
                self._step(evidence_view(evidence, "← "))
            case ToolAnswered():
                self._step(plain(f"← {event.tool} failed: {event.error}"))
            case Retried():
                self._step(plain(f"Trying again: {event.cause}"))
            case Prompted() | Replied():
                self._replied = isinstance(event, Replied)
                self._end_line()

    def _step(self, step: RenderableType) -> None:
        self._end_line()
        # Without wrapping, a table would cut its long cells.
        err.print(step, style="cyan", soft_wrap=False)

    def _end_line(self) -> None:
        if self._line_is_open:
            out.print()
        self._line_is_open = False


def _show_verdict(answer: ChatAnswer) -> None:
    if answer.verdict is None:
        return
    verdict = answer.verdict
    columns = {"before": answer.previous} if answer.previous else {}
    columns["now" if columns else "score"] = verdict
    methods = {name: METHOD_WORDS[s.method] + ", weak" * s.weak for name, s in verdict.scores.items()}
    rows = [
        [name, methods.get(name, ""), *(_value(column, name) for column in columns.values())]
        for name in [*verdict.scores, *verdict.not_applicable, *verdict.unjudged]
    ]
    show_table(["criterion", "method", *columns], rows, text_columns=2)


def _value(verdict: Verdict, name: str) -> str:
    if score := verdict.scores.get(name):
        # A mean over turns or passages may lie between two labels, so it is shown as a number.
        return (not verdict.parts and score.label) or number(score.value)
    return "N/A" if name in verdict.not_applicable else "–"
