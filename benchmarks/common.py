"""The command line, data loading and output that the benchmarks on public data share."""

import argparse
import itertools
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from amicus import Evidence, Item
from amicus.analysis.resamples import Floats, bootstrap, codes
from amicus.eval_runs.measurements import measure
from amicus.event_loop import run
from amicus.prompts.rubric_files import load_rubric
from amicus.tools.selection import choose_tools

# File: its rubric, the rows used (whole groups), and the criteria that published means are over.
DATA = {
    "qags_cnndm": ("faithfulness", 235, ["consistency"]),
    "summeval": ("summary", 800, ["coherence", "consistency", "fluency", "relevance"]),
    "topical_chat": ("dialogue", 360, ["naturalness", "coherence", "engagingness", "groundedness"]),
}


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help="the folder with summeval.jsonl and the others")
    made.add_argument("--work", type=Path, default=Path("runs/benchmarks"), help="where runs are kept")
    return made


def read_lines(path: Path, limit: int | None = None) -> list[dict]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in itertools.islice(file, limit)]


def read_items(data: Path, name: str, limit: int | None = None) -> list[Item]:
    rows = read_lines(data / f"{name}.jsonl", limit or DATA[name][1])
    if name == "qags_cnndm":
        # Its labels are shares from 0 to 1, and the rubric's scale is 1 to 5.
        rows = [row | {"human": {"consistency": 1 + 4 * row["human"]["consistency"]}} for row in rows]
    return [Item(**row) for row in rows]


def evidence_of(
    items: Sequence[Item], tools: str | None, rubric: str, cache: bool = True
) -> list[list[Evidence]]:
    async def collect() -> list[list[Evidence]]:
        results = [
            result async for result in measure(items, choose_tools(tools, load_rubric(rubric)), cache=cache)
        ]
        if failed := [result for result in results if result.errors]:
            raise SystemExit(f"{failed[0].id}: {failed[0].errors}")
        return [result.evidence for result in results]

    return run(collect())


def human(items: Sequence[Item], criteria: Sequence[str]) -> Floats:
    return np.array([[item.human[name] for name in criteria] for item in items], dtype=float)


def spearman(scores: Floats, people: Floats) -> float:
    """Returns the mean Spearman correlation over the columns, which are criteria."""
    return float(
        np.mean([spearmanr(ours, theirs)[0] for ours, theirs in zip(scores.T, people.T, strict=True)])
    )


def with_interval(scores: Floats, people: Floats, items: Sequence[Item]) -> str:
    groups = codes([item.group_key for item in items])
    low, high = bootstrap(lambda rows: spearman(scores[rows], people[rows]), groups) or (np.nan, np.nan)
    return f"{spearman(scores, people):.3f} ({low:.2f} to {high:.2f})"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
