"""Coverage and width of prediction-powered intervals on SummEval, with the recorded scores of gpt-4o.

Each trial draws articles with replacement and hides all but a random few labels. The truth is the experts'
mean over the whole data set. Without replacement the intervals would look better than they are, since they
also allow for the choice of articles.
"""

import numpy as np
from common import parser, print_row, read_lines

from amicus.analysis.means import mean, prediction_powered
from amicus.analysis.resamples import Floats, codes

CRITERIA = ("coherence", "consistency", "fluency", "relevance")


def trial(scores: Floats, labels: Floats, count: int, rng: np.random.Generator) -> list[tuple[float, float]]:
    """Whether each interval holds the truth, and its width; NaN if there is none.

    The arrays have a row for each article."""
    articles, systems = scores.shape
    drawn, groups = rng.integers(articles, size=articles), np.repeat(np.arange(articles), systems)
    judged, people = scores[drawn].ravel(), labels[drawn].ravel()
    known = rng.permutation(len(groups)) < count
    estimates = [
        prediction_powered(judged, np.where(known, people, np.nan), groups),
        mean(people[known], groups[known]),
        mean(judged, groups),
    ]
    intervals = [(estimate and estimate.interval) or (np.nan, np.nan) for estimate in estimates]
    return [
        (np.nan if np.isnan(low) else low <= labels.mean() <= high, high - low) for low, high in intervals
    ]


def main() -> None:
    cli = parser(__doc__)
    cli.add_argument("--trials", type=int, default=1600)
    arguments = cli.parse_args()
    rows = sorted(
        read_lines(arguments.data / "summeval.jsonl"), key=lambda row: (row["group"], row["system"])
    )
    recorded = read_lines(arguments.data / "recorded/summeval.jsonl")
    judged = {row["id"]: row["scores"]["gpt-4o"] for row in recorded}
    articles = codes([row["group"] for row in rows]).max() + 1
    rng = np.random.default_rng(0)
    print("| mean of | labels | criterion | prediction-powered | labels alone | judge alone | no interval |")
    print("|---|---|---|---|---|---|---|")
    for scope, count in [("the run", 50), ("the run", 200), ("one system", 30)]:
        for name in CRITERIA:
            scores = np.array([judged[row["id"]][name] for row in rows], dtype=float).reshape(articles, -1)
            labels = np.array([row["human"][name] for row in rows], dtype=float).reshape(articles, -1)
            results = []
            for number in range(arguments.trials):
                system = number % scores.shape[1]
                part = slice(None) if scope == "the run" else slice(system, system + 1)
                results.append(trial(scores[:, part], labels[:, part], count, rng))
            cells = [f"{covered:.1%}, {width:.2f}" for covered, width in np.nanmean(results, axis=0)]
            missing = np.isnan(np.array(results)[:, 0, 1]).mean()
            print_row(scope, count, name, *cells, f"{missing:.1%}")


if __name__ == "__main__":
    main()
