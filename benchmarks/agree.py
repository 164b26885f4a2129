"""Agreement of recorded judges with SummEval's experts (Fabbri et al.), and the time of `amicus agree`."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from amicus.analysis.agreement import Levels
from amicus.eval_runs.studies.agreement.labels import Labelled
from amicus.eval_runs.studies.agreement.report import agreement_of

CRITERIA = ("coherence", "consistency", "fluency", "relevance")
QWEN = "qwen2.5-72b-instruct"


def weighted(probabilities: list[float]) -> float:
    return float(np.average(range(1, 6), weights=probabilities))


def all_judges(row: dict, name: str) -> float:
    scores = [judge[name] for judge in row["scores"].values()]
    return float(np.mean(scores + [weighted(judge[name]) for judge in row["probs"].values()]))


SCORERS = {
    "BERTScore": lambda row, name: row["metrics"]["BERTScore"],
    f"{QWEN}, probability-weighted": lambda row, name: weighted(row["probs"][QWEN][name]),
    "gpt-4o": lambda row, name: row["scores"]["gpt-4o"][name],
    "mean of eight judges": all_judges,
}


def read(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def print_row(label: str, each: list[Levels]) -> None:
    figures = [(f.item.spearman.value, f.group.spearman.value, f.system.kendall.value) for f in each]
    print("|", " | ".join([label, *(f"{mean:.3f}" for mean in np.mean(figures, axis=0))]), "|", flush=True)


def print_time(rows: list[dict], count: int) -> None:
    """The whole process, start-up included. Copies of the data get groups of their own."""
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.jsonl")
        with table.open("w", encoding="utf-8") as file:
            for index in range(count):
                copy, place = divmod(index, len(rows))
                row = rows[place]
                kept = {key: row[key] for key in ("system", "human", "ratings")}
                kept |= {"group": f"{row['group']}-{copy}", "score": all_judges(row, "coherence")}
                print(json.dumps(kept), file=file)
        command = [Path(sys.executable).with_name("amicus"), "agree", table, "--score", "score"]
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run([*command, "--human", "human.coherence"], check=True, stdout=subprocess.DEVNULL)
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{count:,} rows: {wall:.1f} s wall, {cpu:.1f} s CPU, {after.ru_maxrss / 1024:.0f} MB", flush=True)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("data", type=Path, help="holds summeval.jsonl and recorded/summeval.jsonl")
    cli.add_argument("--rows", type=int, nargs="*", default=[1600, 100_000], help="table sizes to time")
    args = cli.parse_args()
    recorded = {row["id"]: row for row in read(args.data / "recorded/summeval.jsonl")}
    rows = [row | recorded[row["id"]] for row in read(args.data / "summeval.jsonl")]

    print("| scorer | item Spearman | group Spearman | system Kendall |\n|---|---|---|---|")
    for label, score in SCORERS.items():
        each = []
        for name in CRITERIA:
            table = [
                Labelled(
                    r["id"], score(r, name), r["human"][name], r["group"], r["system"], r["ratings"][name]
                )
                for r in rows
            ]
            each.append(agreement_of(table, None, None, len(table)))
        print_row(label, each)
    print_row("one expert against the other two", [found.raters for found in each])
    for count in args.rows:
        print_time(rows, count)


if __name__ == "__main__":
    main()
