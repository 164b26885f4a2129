"""Compares the methods against position bias, on the embedded judge's real logprobs.

Every pair is asked in all three arrangements. The calibration curves are fitted without labels on the even
pairs and scored on the odd ones, and the other way round.
"""

import random

import numpy as np
from common import parser, print_row, read_lines

from amicus import Judge
from amicus.agent.models.local_model import DEFAULT_MODEL
from amicus.agent.tasks.compare import ARRANGEMENTS
from amicus.analysis.calibration import fit_calibra, fit_pride
from amicus.analysis.consistency import fleiss_kappa, icc
from amicus.analysis.resamples import bootstrap, codes


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--pairs", type=int, default=281)
    given = arguments.parse_args()
    for name in ("llmbar", "nfqa"):
        rows = [row for row in read_lines(given.data / f"{name}.jsonl") if row["human"] != "tie"]
        rows = random.Random(0).sample(rows, min(given.pairs, len(rows)))
        verdicts = Judge(f"local:{DEFAULT_MODEL}", mode="plain").compare(
            rows, out=given.work / f"debias-{name}", debias="calibra", sample=len(rows)
        )
        raw = np.array([[verdict.arrangements[key] for key in ARRANGEMENTS] for verdict in verdicts])
        truth, groups = np.array([row["human"] == "a" for row in rows]), codes([row["input"] for row in rows])
        tables = {"none": raw, "swap": raw}
        for method, fit in ("pride", fit_pride), ("calibra", fit_calibra):
            tables[method] = np.empty(raw.shape)
            for half in (0, 1):
                tables[method][half::2] = np.vectorize(fit(*raw[1 - half :: 2].T))(raw[half::2])
        for method, table in tables.items():
            for_a = np.column_stack([table[:, 0], table[:, 1], 1 - table[:, 2]])
            p_a = for_a[:, [0, 2]].mean(axis=1) if method == "swap" else for_a[:, 0]
            right = np.where(p_a == 0.5, 0.5, (p_a > 0.5) == truth)
            low, high = bootstrap(lambda sample, right=right: right[sample].mean(), groups)
            figures = [abs(right[truth].mean() - right[~truth].mean()), fleiss_kappa(for_a), icc(for_a)]
            cells = ["–" if figure is None else f"{figure:.2f}" for figure in figures]
            print_row(name, len(rows), method, f"{right.mean():.3f} ({low:.2f} to {high:.2f})", *cells)


if __name__ == "__main__":
    main()
