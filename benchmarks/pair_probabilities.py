"""Records a real judge's probability for each letter, and compares the methods against position bias on them.

    python benchmarks/pair_probabilities.py DATA collect probabilities.jsonl --base-url http://127.0.0.1:8080
    python benchmarks/pair_probabilities.py DATA report probabilities.jsonl

The server is llama-server. The judge gets the product's pair prompt, and its reply is begun with "Winner:",
so one forward pass gives the verdict. The shortest pairs come first, from each set in turn. Each pair is
appended as one line, and the same command resumes.
"""

import argparse
import json
import math
import time
from collections import Counter
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path

import httpx
import numpy as np
from common import read_lines
from debias import compare_methods
from langchain_core.language_models import SimpleChatModel

from amicus import Judge, Pair
from amicus.agent.tasks.compare import ARRANGEMENTS
from amicus.prompts.renderer import Prompts

SETS = ("llmbar", "arena")
TEXTS = ("input", "output_a", "output_b")
LEAD = "Winner:"
# A small model often writes "Winner: Output A", so the letter is also read one token later.
LONG_LEAD = f"{LEAD} Output"


class Recorder(SimpleChatModel):
    """Keeps the messages that the product sends."""

    sent: tuple[str, ...] = ()

    @property
    def _llm_type(self) -> str:
        return "recorder"

    def _call(self, messages, *args, **kwargs) -> str:
        self.sent = tuple(message.text for message in messages)
        return f"{LEAD} A"


def pair_of(row: dict) -> Pair:
    return Pair(**{name: row[name] for name in TEXTS})


def lineup(pair: Pair, arrangement: str) -> str:
    """Returns the user's message for one arrangement."""
    items = pair.sides()
    outputs = {letter: items[side].output for letter, side in ARRANGEMENTS[arrangement].items()}
    return Prompts().render("lineup", item=items["a"], outputs=outputs, results=[])


def instructions(pair: Pair) -> str:
    """Returns the product's system message, and checks that `lineup` matches its user message."""
    recorder = Recorder()
    Judge(recorder, mode="plain", cache=False).compare([pair], debias="none")
    system, user = recorder.sent
    if user != lineup(pair, "given"):
        raise SystemExit(f"The product shows a pair differently:\n{user}")
    return system


def length(row: dict) -> int:
    return sum(len(row[name]) for name in TEXTS)


def shortest_first(data: Path) -> Iterator[dict]:
    """Yields the pairs of each set in turn, by length."""
    sets = [sorted((row | {"set": n} for row in read_lines(data / f"{n}.jsonl")), key=length) for n in SETS]
    return filter(None, chain.from_iterable(zip_longest(*sets)))


def ask(server: httpx.Client, system: str, user: str) -> dict:
    """Returns the judge's verdict after each lead."""
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    prompt = server.post("/apply-template", json={"messages": messages}).raise_for_status().json()["prompt"]
    return next_token(server, prompt + LEAD) | {"after_output": next_token(server, prompt + LONG_LEAD)}


def next_token(server: httpx.Client, prompt: str) -> dict:
    """Returns the probability of each verdict as the next token, with the likeliest tokens."""
    request = {"prompt": prompt, "n_predict": 1, "n_probs": 40, "temperature": 0, "cache_prompt": True}
    reply = server.post("/completion", json=request).raise_for_status().json()
    top = [(t["token"], math.exp(t["logprob"])) for t in reply["completion_probabilities"][0]["top_logprobs"]]
    mass = {
        verdict: sum(p for token, p in top if token.strip() in (verdict, verdict.title()))
        for verdict in ("A", "B", "tie")
    }
    total = sum(mass.values())
    return mass | {
        "letter_a": (mass["A"] + mass["tie"] / 2) / total if total else None,
        "top": top[:10],
        "prompt_tokens": reply["tokens_evaluated"],
        "new_tokens": reply["timings"]["prompt_n"],
    }


def collect(data: Path, path: Path, base_url: str) -> None:
    rows = list(shortest_first(data))
    system = instructions(pair_of(rows[0]))
    server = httpx.Client(base_url=base_url.rstrip("/").removesuffix("/v1"), timeout=None)
    with server, path.open("a+", encoding="utf-8") as out:
        out.seek(0)
        done = {(record["set"], record["id"]) for record in map(json.loads, out)}
        for row in rows:
            if (row["set"], row["id"]) in done:
                continue
            start = time.monotonic()
            replies = {name: ask(server, system, lineup(pair_of(row), name)) for name in ARRANGEMENTS}
            record = {name: row.get(name) for name in ("set", "id", "subset", "human")} | {
                "characters": length(row),
                "arrangements": {name: reply.pop("letter_a") for name, reply in replies.items()},
                "replies": replies,
                "seconds": round(time.monotonic() - start, 1),
            }
            print(json.dumps(record), file=out, flush=True)


def report(data: Path, path: Path) -> None:
    rows = {(row["set"], row["id"]): row for row in shortest_first(data)}
    records = [record for record in read_lines(path) if record["human"] != "tie"]
    readings = {
        LEAD: lambda record, name: record["arrangements"][name],
        LONG_LEAD: lambda record, name: record["replies"][name]["after_output"]["letter_a"],
    }
    print(
        dict(Counter(r["set"] for r in records)), "up to", max(r["characters"] for r in records), "characters"
    )
    for lead, read in readings.items():
        raw = np.array([[read(record, name) for name in ARRANGEMENTS] for record in records], dtype=float)
        readable = np.flatnonzero(~np.isnan(raw).any(axis=1))
        print(f"\nThe letter after {lead!r}. Pairs without one, left out: {len(raw) - len(readable)}.")
        compare_methods(raw[readable], [rows[records[n]["set"], records[n]["id"]] for n in readable])


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", type=Path, help="the folder with llmbar.jsonl and arena.jsonl")
    arguments.add_argument("command", choices=["collect", "report"])
    arguments.add_argument("file", type=Path, help="the probabilities, as JSON lines")
    arguments.add_argument("--base-url", default="http://127.0.0.1:8080", help="where llama-server listens")
    given = arguments.parse_args()
    if given.command == "collect":
        collect(given.data, given.file, given.base_url)
    else:
        report(given.data, given.file)


if __name__ == "__main__":
    main()
