"""Compares the methods against position bias, on the embedded judge's real logprobs.

Every pair is asked in all three arrangements. A calibration is fitted without labels on four fifths of the
groups and scored on the rest, in turn. As in a run, it is applied only if it passes its own held-out test.
"""

import random
from collections.abc import Sequence

import numpy as np
from common import parser, print_row, read_lines

from amicus import Judge, Pair
from amicus.agent.models.local_model import DEFAULT_MODEL
from amicus.agent.tasks.compare import ARRANGEMENTS
from amicus.analysis.calibration import FITS, Fit, calibrate, keeps_result
from amicus.analysis.resamples import Floats, Ints, bootstrap, codes, folds


def out_of_fold(fit: Fit, raw: Floats, groups: Ints) -> tuple[Floats, Floats, int]:
    """Maps each pair's probabilities by a curve from other groups.

    Returns them with every curve applied, then with only the curves that pass their test, and how many do.
    """
    always, tested, passed = raw.copy(), raw.copy(), 0
    for train, test in folds(groups):
        always[test] = np.vectorize(fit(*raw[train].T))(raw[test])
        if calibrate(fit, raw[train], groups[train])[1].improves:
            tested[test] = always[test]
            passed += 1
    return always, tested, passed


def mean_with_interval(values: Floats, groups: Ints, form: str = "z.2f") -> str:
    low, high = bootstrap(lambda rows: values[rows].mean(), groups, resamples=2000)
    return f"{values.mean():{form}} ({low:{form}} to {high:{form}})"


def compare_methods(raw: Floats, rows: Sequence[dict]) -> None:
    """Prints the table of methods. `raw` has s0, s1 and s2 for each of `rows`, none of which is a tie.

    Each pair counts twice: with the better answer first, and with it second. The gap is the difference in
    recall between the two. `swap` asks both, so it is consistent and has no gap by construction.
    """
    a_is_better = np.array([row["human"] == "a" for row in rows])
    groups = codes([Pair(**row).group_key for row in rows])

    def leads(table: Floats) -> Floats:
        """How far the better answer is above one half when it is shown first, and when it is shown second."""
        first, second = np.where(a_is_better, table[:, [0, 2]].T, table[:, [2, 0]].T)
        return np.array([first - 0.5, 0.5 - second]).round(9)

    def accuracy(lead: Floats) -> Floats:
        return (np.sign(np.atleast_2d(lead)).mean(axis=0) + 1) / 2

    def show(method: str, right: Floats, *others: str) -> None:
        gain = mean_with_interval(right - accuracy(leads(raw)), groups, "+z.2f") if method != "`none`" else ""
        print_row(method, mean_with_interval(right, groups), gain, *others)

    def show_one_request(method: str, table: Floats) -> None:
        first, second = map(accuracy, leads(table))
        consistency = mean_with_interval(keeps_result(table), groups)
        show(method, (first + second) / 2, consistency, mean_with_interval(first - second, groups, "+z.2f"))

    print(f"{len(rows)} pairs in {groups.max() + 1} groups.\n")
    print_row("`--debias`", "accuracy", "against `none`", "consistency", "gap in recall")
    print("|---" * 5 + "|")
    show_one_request("`none`", raw)
    both = leads(raw)
    show("`swap`", accuracy(np.where(both.prod(axis=0) < 0, 0, both.sum(axis=0))), "1", "0")
    show("`swap`, by its `p_a`", accuracy(both.sum(axis=0)), "1", "0")
    for method, fit in FITS.items():
        always, tested, passed = out_of_fold(fit, raw, groups)
        show_one_request(f"`{method}`, applied in {passed} of 5 folds", tested)
        show_one_request(f"`{method}`, always applied", always)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--pairs", type=int, default=100)
    arguments.add_argument("--sets", nargs="+", default=["llmbar", "nfqa"])
    given = arguments.parse_args()
    for name in given.sets:
        rows = [row for row in read_lines(given.data / f"{name}.jsonl") if row["human"] != "tie"]
        rows = random.Random(0).sample(rows, min(given.pairs, len(rows)))
        verdicts = Judge(f"local:{DEFAULT_MODEL}", mode="plain").compare(
            rows, out=given.work / f"debias-{name}", debias="calibra", sample=len(rows)
        )
        print(f"\n{name}")
        compare_methods(np.array([[v.arrangements[key] for key in ARRANGEMENTS] for v in verdicts]), rows)


if __name__ == "__main__":
    main()
