"""The chat in a terminal, or on a pipe."""

import json
import sys
from collections.abc import Iterator, Sequence

from amicus.app.status import Status
from amicus.app.terminal import complain, err, number, out, plain, show_table
from amicus.errors import AmicusError, InputError
from amicus.eval_runs.runners.chat.paste import read_paste
from amicus.eval_runs.runners.chat.session import COMMANDS, Answer, Session
from amicus.eval_runs.store.chats import Saved
from amicus.events import Event, Prompted, Replied, Retried, Streamed, ToolAnswered, ToolCalled
from amicus.verdict import Verdict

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
                return Status.INTERRUPTED
        except AmicusError as error:
            complain(error)
            status = Status.BAD_INPUT if isinstance(error, InputError) else Status.INCOMPLETE
        else:
            _show_verdict(answer)
            if text == "/help":
                out.print(plain(_KEYS), soft_wrap=True)
    if session.saved.title:
        err.print(plain(f"To go on: amicus chat --resume {session.id}", "dim"))
    return 0 if typed else status


def show_sessions(sessions: Sequence[Saved]) -> None:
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


def _show_verdict(answer: Answer) -> None:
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
