"""Puts judges through the whole exam, and compares its ranking of them with that by people's labels.

    python benchmarks/exam.py DATA small@http://127.0.0.1:8080/v1 large@http://127.0.0.1:8081/v1

The pairs are the shortest with distinct inputs from arena and from LLMBar's natural subset. LLMBar's other
subsets are built to mislead. The exam never reads the labels, and accuracy comes from the verdicts of its
consistency test, so it costs no more requests. The same command resumes.
"""

from collections.abc import Sequence
from itertools import combinations, islice
from pathlib import Path

import numpy as np
from common import parser, print_row
from debias import mean_with_interval
from pair_probabilities import TEXTS, shortest_first

from amicus.agent.panels.panel_file import Member, Panel
from amicus.analysis.resamples import Floats
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.exam.procedure import CandidateReport, ExamScore, exam


def labelled_pairs(data: Path, count: int) -> list[dict]:
    by_input: dict[str, dict] = {}
    for row in shortest_first(data):
        is_decided = row["human"] != "tie" and row["output_a"] != row["output_b"]
        if is_decided and row.get("subset", "natural") == "natural":
            by_input.setdefault(row["input"], {name: row[name] for name in (*TEXTS, "human")})
    return list(islice(by_input.values(), count))


def credit(card: CandidateReport, rows: Sequence[dict]) -> Floats:
    """For each pair: 1 if the judge chose as people did, 0 if not, and a half for a tie or no verdict."""
    winners = {tuple(getattr(pair, name) for name in TEXTS): v.winner for pair, v in StoredRun(card.run)}
    chosen = [(winners[tuple(row[name] for name in TEXTS)], row["human"]) for row in rows]
    return np.array([float(ours == human) if ours in ("a", "b") else 0.5 for ours, human in chosen])


def standing(card: CandidateReport) -> tuple[int, float]:
    """The exam's order: by the number of tests passed, and then by consistency, which sets the weights."""
    tests = (card.consistency, card.pertinence, card.self_confidence)
    return sum(test.passed for test in tests if test), card.consistency.value


def cell(test: ExamScore | None) -> str:
    return f"{test.value:.2f}, {'passed' if test.passed else 'failed'}" if test else "not tested"


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("judges", nargs="+", metavar="MODEL@URL")
    arguments.add_argument("--pairs", type=int, default=24, help="each costs a judge six requests")
    arguments.add_argument("--timeout", type=float, default=1800, help="seconds for one request")
    given = arguments.parse_args()
    rows = labelled_pairs(given.data, given.pairs)
    panel = Panel(members=[Member.parse(judge) for judge in given.judges])
    found = exam(rows, panel, given.work / "exam", len(rows), mode="plain", timeout=given.timeout)

    print(f"Pairs: {found.pairs}\n")
    cards = sorted((card for card in found.candidates if not card.error), key=standing, reverse=True)
    right, groups = {card.name: credit(card, rows) for card in cards}, np.arange(len(rows))
    print_row(
        "judge, in the exam's order", "consistency", "pertinence", "self-confidence", "weight", "accuracy"
    )
    print("|---" * 6 + "|")
    for card in cards:
        tests = map(cell, (card.consistency, card.pertinence, card.self_confidence))
        print_row(card.name, *tests, f"{card.weight:.2f}", mean_with_interval(right[card.name], groups))
    print("\nDifferences in accuracy. Above zero, people's labels give the exam's order.")
    for higher, lower in combinations(cards, 2):
        difference = mean_with_interval(right[higher.name] - right[lower.name], groups, "+z.2f")
        level = " (level in the exam)" * (standing(higher) == standing(lower))
        print(f"{higher.name} minus {lower.name}{level}: {difference}")
    print()
    for card in found.candidates:
        used = "{requests} requests, {input_tokens} tokens in, {output_tokens} out".format(**dict(card.usage))
        print(f"{card.name}: {card.outcome}; {used}; {card.unscored} unscored. {card.error or ''}".strip())


if __name__ == "__main__":
    main()
