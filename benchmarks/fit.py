"""What `amicus fit` gains on recorded judges, out of fold. These judges saw no tool results."""

from statistics import fmean

import numpy as np
from common import (
    DATA,
    evidence_of,
    human,
    parser,
    print_row,
    read_items,
    read_lines,
    spearman,
    with_interval,
)
from scipy.stats import kendalltau

from amicus.agent.weights.fit_file import inputs_of
from amicus.analysis.regression import fit_formula, out_of_fold
from amicus.analysis.resamples import codes, folds

# Name: the data, the recorded judges (None for all), and the recorded metrics that are inputs.
CASES = {
    "SummEval: gpt-4o": ("summeval", ["gpt-4o"], False),
    "SummEval: eight judges": ("summeval", None, False),
    "TopicalChat: gpt-3.5 samples, UniEval": ("topical_chat", None, True),
}


def judged(record: dict, judges: list[str] | None) -> dict[str, float]:
    readers = {"scores": float, "probs": lambda p: np.dot(p, range(1, 6)) / sum(p), "samples": fmean}
    return {
        f"judge.{judge}.{criterion}": float(read(value))
        for field, read in readers.items()
        for judge, values in record.get(field, {}).items()
        for criterion, value in values.items()
        if value != [] and (judges is None or judge in judges)
    }


def few_labels(
    rows: list[dict], people: np.ndarray, groups: np.ndarray, signs: dict, labels: int
) -> np.ndarray:
    """Out of fold, where each fold learns from a random `labels` of the other folds' items."""
    scores, rng = np.empty(people.shape), np.random.default_rng(0)
    for train, test in folds(groups):
        kept = rng.permutation(train)[:labels]
        for column, ratings in enumerate(people.T):
            formula = fit_formula([rows[i] for i in kept], ratings[kept], groups[kept], signs)
            scores[test, column] = [formula.predict(rows[i]) for i in test]
    return scores


def main() -> None:
    data = parser(__doc__).parse_args().data
    for case, (name, judges, metrics) in CASES.items():
        rubric, count, criteria = DATA[name]
        items, records = read_items(data, name), read_lines(data / "recorded" / f"{name}.jsonl", count)
        people, groups = human(items, criteria), codes([item.group_key for item in items])
        base = [judged(record, judges) | (record["metrics"] if metrics else {}) for record in records]
        tools = [inputs_of({}, found) for found in evidence_of(items, None, rubric)]
        rows = [ours | theirs for ours, theirs in zip(tools, base, strict=True)]
        own = [
            [[v for k, v in row.items() if k.startswith("judge") and k.endswith(c)] for c in criteria]
            for row in base
        ]
        print_row(
            case,
            "unfitted mean",
            with_interval(np.array([[fmean(v or [0.5]) for v in row] for row in own]), people, items),
        )
        for label, inputs in ("fitted without tools", base), ("fitted with our tools", rows):
            signs = dict.fromkeys(sorted({key for row in inputs for key in row}), 0)
            scores, margins = np.array(
                [out_of_fold(inputs, column, groups, signs) for column in people.T]
            ).transpose(1, 2, 0)
            systems = codes([item.system for item in items])
            means = [
                [np.bincount(systems, c) / np.bincount(systems) for c in table.T]
                for table in (scores, people)
            ]
            kendall = fmean(kendalltau(ours, theirs)[0] for ours, theirs in zip(*means, strict=True))
            covered = np.mean(np.abs(scores - people) <= margins)
            print_row(
                case,
                label,
                with_interval(scores, people, items),
                f"system Kendall {kendall:.3f}",
                f"cover {covered:.1%}",
            )
        curve = [
            f"{n} labels {spearman(few_labels(rows, people, groups, signs, n), people):.3f}"
            for n in (50, 100, 400)
            if n < len(rows) * 0.8
        ]
        print_row(case, *curve)


if __name__ == "__main__":
    main()
