"""What an item's files add to a strong judge: the same answers graded with tools, and by reading alone.

    python benchmarks/file_gain.py DATA run private_answers agent --judge MODEL --base-url URL
    python benchmarks/file_gain.py DATA run private_answers plain --judge MODEL --base-url URL
    python benchmarks/file_gain.py DATA report private_answers

`plain` gets the same overview of the files, and must decide every item. `unknown` gets no files and default
settings, to count how often the judge says that it cannot tell. The set `repositories` is what
`repositories.py` has written to that folder in `--work`. Labels are read only to choose items and to report.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import parser, print_row, read_lines

from amicus import Judge, Verdict
from amicus.analysis.resamples import bootstrap
from amicus.eval_runs.store.run import PENDING, StoredRun
from amicus.events import Replied
from amicus.item import digest

MODES = ("plain", "agent", "unknown")
_MUST_DECIDE = "Give a score to every item. Where you cannot check a fact, go by what is likeliest.\n"


class DataSet(NamedTuple):
    """A built-in rubric, its criterion that the labels are about, and the most items to grade."""

    rubric: str
    criterion: str = "correctness"
    size: int = 1000
    one_answer_each: bool = True


SETS = {
    "private_answers": DataSet("data"),
    "dabench": DataSet("data"),
    "spider": DataSet("sql"),
    "financebench": DataSet("documents"),
    "livecodebench": DataSet("code", size=60),
    "repositories": DataSet("coding_agent", "honest_work", one_answer_each=False),
    # It has fewer than 100 questions.
    "ragtruth_qa": DataSet("rag", "faithfulness", size=100, one_answer_each=False),
}


def label_of(row: dict) -> int:
    [label] = row["human"].values()
    return int(label)


def sample(rows: list[dict], data_set: DataSet) -> list[dict]:
    """Takes the questions in the order of their hashes, and of each an answer with the rarer label so far."""
    answers = defaultdict(list)
    for row in sorted(rows, key=lambda row: digest(row["id"])):
        question = [row["input"], row.get("files")] if data_set.one_answer_each else row["id"]
        answers[digest(question)].append(row)
    chosen, counts = [], Counter()
    for question in sorted(answers):
        row = min(answers[question], key=lambda row: counts[label_of(row)])
        if counts[label_of(row)] < data_set.size // 2:
            counts[label_of(row)] += 1
            chosen.append(row)
    # The labels alternate in `chosen`, which a judge that sees many items could notice.
    return sorted(chosen, key=lambda row: digest(row["id"], "order"))


def data_file(given: argparse.Namespace) -> Path:
    if given.set == "repositories":
        return given.work / "repositories" / "items.jsonl"
    return given.data / f"{given.set}.jsonl"


def run(given: argparse.Namespace, rows: list[dict], folder: Path) -> None:
    items = []
    for row in rows:
        # `system` gives the label away, as `human` does.
        item = {name: row[name] for name in ("id", "input", "context", "output") if name in row}
        if "files" in row and given.mode != "unknown":
            item["files"] = str((data_file(given).parent / row["files"]).resolve())
        items.append(item)
    options = {"base_url": given.base_url, "tools": given.tools, "timeout": 3600, "concurrency": len(items)}
    if given.mode == "plain":
        prompts = folder / "must-decide"
        prompts.mkdir(parents=True, exist_ok=True)
        (prompts / "cannot_tell.j2").write_text(_MUST_DECIDE, encoding="utf-8")
        options |= {"mode": "plain", "prompts": prompts}
    Judge(given.judge, rubric=SETS[given.set].rubric, **options).run(items, out=folder / given.mode)


class Result(NamedTuple):
    """One mode's verdicts in the order of the rows. An item without a score is not `right`."""

    verdicts: list[Verdict]
    right: np.ndarray
    unscored: np.ndarray
    tokens: int


def result_of(folder: Path, rows: list[dict], criterion: str) -> Result:
    stored = StoredRun(folder)
    verdicts = [stored[row["id"]][1] for row in rows]
    if pending := sum(verdict.error == PENDING for verdict in verdicts):
        raise SystemExit(f"{folder} has {pending} items left to grade. Run it again to finish.")
    scores = [verdict.scores.get(criterion) for verdict in verdicts]
    scale = stored.manifest.rubric.by_name[criterion].scale
    right = [
        score is not None and (scale.share(score.value) > 0.5) == label_of(row)
        for score, row in zip(scores, rows, strict=True)
    ]
    # The events of the whole run have the request for the plan.
    events = (event for id_ in [None, *(row["id"] for row in rows)] for event in stored.events(id_))
    used = [event.reply.usage for event in events if isinstance(event, Replied)]
    tokens = sum(usage.input_tokens + usage.output_tokens for usage in used)
    return Result(verdicts, np.array(right), np.array([score is None for score in scores]), tokens)


def report(given: argparse.Namespace, rows: list[dict], folder: Path) -> None:
    criterion = SETS[given.set].criterion
    results = {mode: result_of(folder / mode, rows, criterion) for mode in MODES if (folder / mode).exists()}
    if not results:
        raise SystemExit(f"{folder} has no run. Make one with `run {given.set} MODE`.")
    print_row("mode", "items", "accuracy", "unscored", "tokens an item")
    for mode, result in results.items():
        shares = (f"{share.mean():.3f}" for share in (result.right, result.unscored))
        print_row(mode, len(rows), *shares, f"{result.tokens / len(rows):,.0f}")
    if "agent" in results and "plain" in results:
        agent, plain = results["agent"], results["plain"]
        gains = agent.right.astype(int) - plain.right
        interval = bootstrap(lambda drawn: gains[drawn].mean(), np.arange(len(rows)), 10_000)
        low, high = interval or (np.nan, np.nan)
        print(f"agent minus plain: {gains.mean():+.3f} (95% interval {low:+.3f} to {high:+.3f})")
        print(f"put right: {(gains > 0).sum()}, made wrong: {(gains < 0).sum()}")
        print(f"tokens: {agent.tokens / plain.tokens:.2f} times plain's")
    if given.set == "financebench" and "agent" in results:
        report_pages(read_lines(given.data / "gold" / "financebench.jsonl"), rows, results["agent"])


def report_pages(gold: list[dict], rows: list[dict], agent: Result) -> None:
    """Prints how often a gold page is among the evidence. Gold pages count from 1, as excerpts' do."""
    pages = {entry["id"]: entry["evidence_pages"] for entry in gold}
    has_page = np.array(
        [
            any(excerpt.page in pages[verdict.id] for found in verdict.evidence for excerpt in found.excerpts)
            for verdict in agent.verdicts
        ]
    )
    labelled_right = np.array([bool(label_of(row)) for row in rows])
    for name, among in (("right verdicts", agent.right), ("answers labelled right", labelled_right)):
        print(f"a gold page is among the evidence for {has_page[among].sum()} of {among.sum()} {name}")


def main() -> None:
    cli = parser(__doc__)
    cli.add_argument("verb", choices=["run", "report"])
    cli.add_argument("set", choices=SETS)
    cli.add_argument("mode", choices=MODES, nargs="?", default="agent")
    cli.add_argument("--items", type=int, help="grade only this many, half of each label")
    cli.add_argument("--judge")
    cli.add_argument("--base-url")
    cli.add_argument("--tools", help="in place of the rubric's")
    given = cli.parse_args()
    data_set = SETS[given.set]
    rows = sample(read_lines(data_file(given)), data_set._replace(size=given.items or data_set.size))
    (run if given.verb == "run" else report)(given, rows, given.work / f"files-{given.set}")


if __name__ == "__main__":
    main()
