"""The `agent` rubric on a search agent's runs, beside twenty recorded judges on the same runs.

Reports the accuracy of the outcome and of the first wrong step, where "none" is an answer too. The questions
are split in two: the rubric was worded on `--part dev` alone.
"""

from statistics import fmean, median

import numpy as np
from common import parser, read_lines

from amicus import Judge, Run
from amicus.analysis.resamples import bootstrap, codes
from amicus.item import digest

FILE = "agent_steps_hotpot.jsonl"
_REPORTED_QUESTIONS = 12


def first_wrong(labels: dict[str, int]) -> int | None:
    """The data counts messages from 0, and a verdict from 1."""
    return min((int(place) + 1 for place, label in labels.items() if label == -1), default=None)


def main() -> None:
    cli = parser(__doc__)
    cli.add_argument("verb", choices=["run", "report"])
    cli.add_argument("--part", choices=["dev", "test"], default="test")
    cli.add_argument("--name", default="agent")
    cli.add_argument("--judge")
    cli.add_argument("--base-url")
    given = cli.parse_args()
    folder, rows = given.work / f"steps-{given.part}-{given.name}", read_lines(given.data / FILE)
    reported = sorted({row["group"] for row in rows}, key=digest)[:_REPORTED_QUESTIONS]
    rows = [row for row in rows if (row["group"] in reported) == (given.part == "test")]
    if given.verb == "run":
        options = {"base_url": given.base_url, "timeout": 3600, "concurrency": len(rows), "cache": False}
        Judge(given.judge, rubric="agent", **options).run(rows, out=folder)
        return
    gold = {row["id"]: first_wrong(row["steps"]) for row in read_lines(given.data / "gold" / FILE)}
    recorded = {row["id"]: row for row in read_lines(given.data / "recorded" / FILE)}
    verdicts = {verdict.id: verdict for _, verdict in Run(folder)}
    outcome, step = {"Amicus": []}, {"Amicus": []}
    for row in rows:
        verdict, theirs, success = verdicts[row["id"]], recorded[row["id"]], row["human"]["success"]
        # No verdict is a miss.
        outcome["Amicus"].append(
            "success" in verdict.scores and round(verdict.scores["success"].value) == success
        )
        step["Amicus"].append(
            bool(verdict.first_wrong_step) and verdict.first_wrong_step.step == gold[row["id"]]
        )
        for judge, scores in theirs["scores"].items():
            outcome.setdefault(judge, []).append(scores["success"] == success)
            step.setdefault(judge, []).append(
                first_wrong(theirs["steps"].get(judge) or {}) == gold[row["id"]]
            )
    groups = codes([row["group"] for row in rows])
    for what, hits in (("outcome", outcome), ("first wrong step", step)):
        ours = np.array(hits.pop("Amicus"), float)
        low, high = bootstrap(lambda at, ours=ours: ours[at].mean(), groups)
        others = {judge: fmean(each) for judge, each in hits.items()}
        best = max(others, key=others.get)
        ahead = sum(share > ours.mean() for share in others.values())
        print(
            f"{what}, {len(rows)} runs: {ours.mean():.2f} ({low:.2f} to {high:.2f}); recorded judges: best "
            f"{others[best]:.2f} ({best}), median {median(others.values()):.2f}, "
            f"worst {min(others.values()):.2f}; {ahead} of {len(others)} do better"
        )


if __name__ == "__main__":
    main()
