"""Checks that each text parser takes linear time. On ten times the text, linear is 10 and quadratic 100."""

import argparse
import contextlib
import time
import timeit
from collections.abc import Callable

from amicus import Item
from amicus.agent import plan
from amicus.agent.models import faults
from amicus.agent.tasks import chat
from amicus.eval_runs.chat import paste
from amicus.eval_runs.datasets import cells, conversations
from amicus.eval_runs.studies.audit.alterations import ALTERATIONS
from amicus.eval_runs.studies.rubrics import json_requests
from amicus.field_types import as_label
from amicus.messages import parser, transcript
from amicus.prompts.renderer import fence
from amicus.tools.measures import facts, format, overlap
from amicus.tools.measures.arithmetic import equations, final_answers
from amicus.tools.text import citations, claims, language, markdown, numbers, segments, source_index

# What comes first, what is repeated, and what comes last.
TEXTS = {
    "dots": ("a", ".", "a"),
    "blank lines": ("a", "\n", "a"),
    "spaces": ("a", " ", "a"),
    "digits": ("1 + ", "1", " = 2"),
    "thousands": ("1", ",000", "0 + 1 = 2"),
    "an open fence": ("```json\n", "\n", "a"),
    "braces": ("", "{", ""),
    "open objects": ("", '{"a" ', ""),
    "open lists": ("", '{"criteria": [', ""),
    "open quotes": ("", '"a ', ""),
    "colons": ("Score", ":", ""),
    "sums": ("", "1 + ", "1 = 2"),
    "equations": ("", "1 + 1 = 3. ", ""),
    "names": ("", "It was Ann. ", ""),
    "claims": ("", "think ", "says"),
    "labels": ("", "Answer: Tools[", ""),
    "errors": ("", "input token count model quotaId none try again in 1", ""),
    "numbered lines": ("", "12 34.\n", ""),
    "different sentences": ("A start. ", "Go on. Stop. ", ""),
    "units": ("1", " cup / 2 a", " = 2"),
    "percentages": ("", "1 % + ", "1 = 2"),
    "tags": ("", "<think> </ ", ""),
    "a printed array": ("[", "'a' ", "]"),
    "brackets": ("a", "[(", ""),
    "citations": ("It is so", " [1]", "."),
    "emphasis": ("", "**a *b _c `", ""),
    "commas": ("Although I cannot say", ", ", "a"),
    "clauses": ("", "it is red, but ", ""),
    "quotations": ("", "> ", "a"),
    "lists": ("", "- a\n  - **B:** 1\n", ""),
    "table rows": ("|a|b|\n|-|-|\n", "|1|Ann|\n", ""),
    "a long cell": ("|a|\n|-|\n|", "about 1 kg fell, Ann ", "|"),
    "wrapped lines": ("", "a line that is long enough to have been wrapped by an editor\n", ""),
    "one word": ("It is ", "Aa", ""),
    "addresses": ("", "[a](http://", ""),
    "counted sentences": ("", "Ship {n} took about {n}1 kg. ", ""),
}
READERS: dict[str, Callable[[str], object]] = {
    "sentences": segments.sentences,
    "Markdown": lambda text: (list(markdown.blocks(text)), markdown.without_marks(text)),
    "citations": citations.citations,
    "claims": claims.claims,
    "numbers and dates": numbers.possible_values,
    "source": source_index.SourceIndex,
    "language": lambda text: language.non_english_part(Item(input=text, output=text)),
    "overlap": lambda text: overlap.Overlap()._measure(Item(input=text.upper(), output=text)),
    "overlap, with a reference": lambda text: overlap.Overlap()._measure(Item(reference=text, output=text)),
    "format": lambda text: format.Format(json=True)._measure(Item(output=text), format.Arguments()),
    "facts": lambda text: facts.Facts()._measure(Item(input=text.lower().replace("1", "5"), output=text)),
    "equations": equations.check_equations,
    "final answer": final_answers.final_answer,
    "paste": lambda text: (paste.read_paste(text), paste.asks_for_grade(text)),
    "claim in a chat": chat.claim_in,
    "alterations": lambda text: [alteration.apply(text) for alteration in ALTERATIONS],
    "messages": lambda text: fence(transcript.transcript([parser.text_message(text, "assistant")]), "output"),
    "cells": lambda text: (cells.parse_literal(text), as_label(text), conversations.is_prompt(text)),
    "plan": lambda text: (plan.planned_tools(text, ["nli"]), plan._GRADED.search(text)),
    "JSON list": lambda text: json_requests._list_under("criteria", text),
    "provider's error": lambda text: (faults.classify(429, text, {}), faults.duration(text)),
}
CACHED = (
    segments.sentences,
    segments._terms,
    claims.claims,
    claims.prose,
    source_index.index_source,
    language._is_english,
)
# Below this, a ratio is the clock's noise.
LEAST_SECONDS = 1e-4


def seconds(read: Callable[[str], object], shape: tuple[str, str, str], size: int) -> float:
    first, repeated, last = shape
    text = first + "".join(repeated.replace("{n}", str(n)) for n in range(size // len(repeated))) + last

    def once() -> None:
        for cached in CACHED:
            cached.cache_clear()
        with contextlib.suppress(ValueError):
            read(text)

    return min(timeit.repeat(once, timer=time.process_time, number=1, repeat=3))


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--size", type=int, default=5000, help="characters in the shorter text")
    cli.add_argument("readers", nargs="*", help="only these")
    arguments = cli.parse_args()
    size = arguments.size
    print("| reader | worst ratio | on | slowest |\n|---|---|---|---|")
    for name in arguments.readers or READERS:
        read = READERS[name]
        times = {kind: [seconds(read, shape, n) for n in (size, 10 * size)] for kind, shape in TEXTS.items()}
        ratio, kind = max((long / max(short, LEAST_SECONDS), kind) for kind, (short, long) in times.items())
        slowest = max(long for _, long in times.values())
        print(f"| {name} | {ratio:.0f} | {kind} | {slowest * 1000:,.0f} ms |", flush=True)


if __name__ == "__main__":
    main()
