"""Asks the user a line at a time, so that answers can be typed or piped in."""

import sys
from collections.abc import Sequence

from amicus.app.terminal import err, plain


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
        object_to(f"'{answer}' is not one of these.")


def object_to(problem: object) -> None:
    err.print(plain(problem, "yellow"))
