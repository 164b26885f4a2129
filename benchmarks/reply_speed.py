"""How the time to read a degenerate reply grows at ten times the size. Linear is 10, quadratic 100."""

import argparse
import contextlib
import time
import timeit

from driver import print_head, print_row

from amicus.agent.models.logprobs import Token
from amicus.agent.models.reply_format import ReplyFormat, Slot
from amicus.agent.scoring.probabilities import read_probabilities
from amicus.agent.scoring.reply_parser.parser import Unreadable, parse_reply
from amicus.agent.scoring.reply_parser.tool_calls import claimed_results, find_calls
from amicus.scale import Scale

FORM = ReplyFormat((Slot("quality", Scale.model_validate("1-5")),))
# What a reply begins with, and what it then repeats.
REPLIES = {
    "dots": ("4/5", "."),
    "dots after the value": ("Score[quality]: 4", "."),
    "blank lines": ("", "\n"),
    "spaces": ("Score: 4", " "),
    "digits": ("Score: ", "1"),
    "stars": ("", "*"),
    "an open fence": ("```json", " \n"),
    "fences": ("", "```\na\n"),
    "score lines": ("", "Score[quality]: 4\n"),
    "leads on one line": ("", "Score: 4 ("),
    "open brackets": ("", "Score["),
    "headings": ("", "## quality\n"),
    "introductions": ("", "It says:\n"),
    "open quotations": ("", "“a 'b «"),
    "open tags": ("", "<output><input>"),
    "table rows": ("", "| quality | 4 |\n"),
    "table cells": ("| quality ", "| 4 "),
    "open JSON": ("", '{"name": '),
    "JSON objects": ("", '{"score": 4} '),
    "JSON escapes": ('{"a": "', '\\"'),
    "broken JSON calls": ("", '{"name": "nli" x}\n'),
    "a call's arguments": ("Call: nli(", "a"),
    "call tags": ("", "<function=nli"),
    "claimed results": ("", "nli tool "),
    "open thinking": ("a", "<think>"),
    "thinking blocks": ("", "<think>a</think>"),
}


def seconds(text: str) -> float:
    """The least CPU time that all readers together take."""
    tokens = [Token(text[at : at + 4]) for at in range(0, len(text), 4)]

    def read_all() -> None:
        find_calls(text, ["nli"])
        claimed_results(text, ["nli"])
        read_probabilities(text, tokens, FORM)
        with contextlib.suppress(Unreadable):
            parse_reply(text, FORM)

    return min(timeit.repeat(read_all, timer=time.process_time, number=1, repeat=3))


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--size", type=int, default=10_000, help="characters in the smaller reply")
    size = cli.parse_args().size
    print_head("reply", f"{size:,} characters", f"{10 * size:,} characters", "ratio")
    for name, (opening, unit) in REPLIES.items():
        small, large = (
            sum(seconds(opening + unit * (n // len(unit)) + end) for end in ("x", "x\nScore[quality]: 4")) / 2
            for n in (size, 10 * size)
        )
        print_row(name, f"{small * 1000:.1f} ms", f"{large * 1000:.1f} ms", f"{large / small:.1f}×")


if __name__ == "__main__":
    main()
