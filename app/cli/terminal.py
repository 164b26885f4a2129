"""Terminal output and prompts. Results go to stdout, and everything else to stderr.

Text from users and models is escaped, so that neither a terminal nor a CI system interprets it.
"""

import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from typing import IO, Any, Literal, cast

from pydantic import BaseModel
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# GitHub Actions runs a line that begins with `::`. It, Azure and TeamCity run `##NAME[` anywhere in a line.
_CI_COMMAND = re.compile(
    r"(?:^|[\r\u2028\u2029])(?:[^\S\r\n]|\x1b\[[\d;]*m)*:(?=:)|##[a-z]*(?=\[)", re.I | re.M
)


class _EscapedStream:
    """Wraps stdout or stderr, and inserts a backslash into anything that a CI system would run as a command.

    It sees lines after wrapping, and also catches a command that arrives in several writes.
    """

    def __init__(self, name: Literal["stdout", "stderr"]) -> None:
        self._name, self._line = name, ""

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._target(), attribute)

    def _target(self) -> Any:
        stream = getattr(sys, self._name)
        # While a progress bar runs, rich puts a proxy in place that prints through the console.
        return getattr(stream, "rich_proxied_file", stream)

    def write(self, text: str) -> int:
        whole = _CI_COMMAND.sub(r"\g<0>\\", self._line + text)
        new, self._line = whole[len(self._line) :], whole.rpartition("\n")[2]
        self._target().write(new)
        return len(text)


_stdout, _stderr = cast(IO[str], _EscapedStream("stdout")), cast(IO[str], _EscapedStream("stderr"))
out = Console(file=_stdout, markup=False, emoji=False, highlight=False)
err = Console(file=_stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def plain(text: object, style: str = "") -> Text:
    """Returns styled text with control characters escaped, so that they cannot affect the terminal."""
    visible = _CONTROL.sub(lambda match: ascii(match.group())[1:-1], str(text).replace("\r\n", "\n"))
    return Text(visible, style)


def say(text: object, style: str = "") -> None:
    """Prints a line of results on stdout."""
    out.print(plain(text, style), soft_wrap=True)


def show_error(error: BaseException) -> None:
    """Prints an error and its notes on stderr."""
    err.print(Text.assemble(("Error: ", "bold red"), plain(str(error))))
    for note in getattr(error, "__notes__", ()):
        err.print(plain(note))


def show_json(value: object) -> None:
    """Prints a model or plain data as indented JSON."""
    data = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
    print_json(json.dumps(data, ensure_ascii=False, indent=2))


def print_json(text: str) -> None:
    """Prints JSON text. A CI command in it gets a Unicode escape, since a bare backslash is not valid."""
    print(re.sub(r"(?i)(##[a-z]*)\[", r"\1\\u005b", text), flush=True)


def number(value: float | None, digits: int = 2) -> str:
    """Formats a number, or a dash for None."""
    return "–" if value is None else f"{value:z.{digits}f}"


def interval(bounds: tuple[float, float] | None, digits: int = 2) -> str:
    """Formats an interval as `[low, high]`, or a dash for None."""
    return f"[{number(bounds[0], digits)}, {number(bounds[1], digits)}]" if bounds else "–"


def with_interval(value: float | None, bounds: tuple[float, float] | None, digits: int = 2) -> str:
    """Formats a number, followed by its interval if it has one."""
    return f"{number(value, digits)} {interval(bounds)}" if bounds else number(value, digits)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """Prints a table. The first `text_columns` are aligned left, and the others right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(plain(heading), justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    # A file or a pipe has no width limit, so cells are not wrapped at 80 columns.
    (out if out.is_terminal else Console(file=_stdout, width=200)).print(table)


def diff_style(line: str) -> str:
    """The style of a line of a unified diff: green for an addition, and red for a removal."""
    return {"+": "green", "-": "red", "@": "dim"}.get(line[:1], "")


def show_unified_diff(lines: Iterable[str]) -> None:
    """Prints the lines of a unified diff, in colour."""
    for line in lines:
        say(line, diff_style(line))


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def show_warnings() -> None:
    """Sends the messages of the `amicus` logger to stderr."""
    log = logging.getLogger("amicus")
    log.handlers = [_WarningHandler()]


def ask(question: str) -> str:
    """Asks a question and reads one line, typed or piped. Raises `EOFError` when the input ends."""
    err.print(plain(f"{question} ", "bold"), end="")
    line = sys.stdin.readline()
    if not line or not sys.stdin.isatty():
        err.print(plain(line.strip()))
    if not line:
        raise EOFError
    # Bytes that are not UTF-8 arrive as lone surrogates, which no file can hold.
    return line.strip().encode(errors="replace").decode()


def choose(question: str, words: Sequence[str]) -> str:
    """Asks for one of `words`. Its first letters are enough, and Enter picks the first word."""
    listed = ", ".join(f"[{word[0]}]{word[1:]}" for word in words)
    while True:
        answer = ask(f"{question} {listed} (Enter: {words[0]}):").lower()
        if chosen := next((word for word in words if word.startswith(answer)), None):
            return chosen
        warn(f"'{answer}' is not one of these.")


def warn(problem: object) -> None:
    """Prints a warning on stderr."""
    err.print(plain(problem, "yellow"))
