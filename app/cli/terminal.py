"""Asks the user a line at a time, so that answers can be typed or piped in."""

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
# GitHub obeys a line that begins with two colons. It, Azure and TeamCity obey ##NAME[ anywhere in a line.
_CI_COMMAND = re.compile(
    r"(?:^|[\r\u2028\u2029])(?:[^\S\r\n]|\x1b\[[\d;]*m)*:(?=:)|##[a-z]*(?=\[)", re.I | re.M
)


class _Stream:
    """Standard output or error, in which a backslash breaks up each command to a CI system.

    It sees the lines as they are after wrapping, and also a command that arrives in several writes.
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


_stdout, _stderr = cast(IO[str], _Stream("stdout")), cast(IO[str], _Stream("stderr"))
out = Console(file=_stdout, markup=False, emoji=False, highlight=False)
err = Console(file=_stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def plain(text: object, style: str = "") -> Text:
    """Escape codes are spelled out, so that they cannot drive the terminal."""
    visible = _CONTROL.sub(lambda match: ascii(match.group())[1:-1], str(text).replace("\r\n", "\n"))
    return Text(visible, style)


def say(text: object, style: str = "") -> None:
    out.print(plain(text, style), soft_wrap=True)


def show_error(error: BaseException) -> None:
    err.print(Text.assemble(("Error: ", "bold red"), plain(str(error))))
    for note in getattr(error, "__notes__", ()):
        err.print(plain(note))


def show_json(value: object) -> None:
    data = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
    print_json(json.dumps(data, ensure_ascii=False, indent=2))


def print_json(text: str) -> None:
    """A backslash would break the JSON, so the bracket of a CI command is written as its code."""
    print(re.sub(r"(?i)(##[a-z]*)\[", r"\1\\u005b", text), flush=True)


def number(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{value:z.{digits}f}"


def interval(bounds: tuple[float, float] | None, digits: int = 2) -> str:
    return f"[{number(bounds[0], digits)}, {number(bounds[1], digits)}]" if bounds else "–"


def with_interval(value: float | None, bounds: tuple[float, float] | None, digits: int = 2) -> str:
    return f"{number(value, digits)} {interval(bounds)}" if bounds else number(value, digits)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """The first `text_columns` are aligned left, and the numbers after them right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(plain(heading), justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    # Output to a file has no width to fit.
    (out if out.is_terminal else Console(file=_stdout, width=200)).print(table)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(plain(record.getMessage(), "yellow"))


def show_warnings() -> None:
    log = logging.getLogger("amicus")
    log.handlers = [_Notices()]


def ask(question: str) -> str:
    """Raises `EOFError` when the input ends."""
    err.print(plain(f"{question} ", "bold"), end="")
    line = sys.stdin.readline()
    if not line or not sys.stdin.isatty():
        err.print(plain(line.strip()))
    if not line:
        raise EOFError
    # Bytes that are not UTF-8 arrive as lone surrogates, which no file can hold.
    return line.strip().encode(errors="replace").decode()


def choose(question: str, words: Sequence[str]) -> str:
    """One of the words, from its first letters. Enter takes the first."""
    listed = ", ".join(f"[{word[0]}]{word[1:]}" for word in words)
    while True:
        answer = ask(f"{question} {listed} (Enter: {words[0]}):").lower()
        if chosen := next((word for word in words if word.startswith(answer)), None):
            return chosen
        warn(f"'{answer}' is not one of these.")


def warn(problem: object) -> None:
    err.print(plain(problem, "yellow"))
