"""Does `amicus rubric tune` learn a convention of people's from a one-line criterion?

SummEval's experts (Fabbri et al.) rate fluency without regard to casing and tokenisation. The article is left
out, and three of its sixteen summaries are taken, since 90 items would otherwise be six groups: the least
fluent and two at random. In a plain draw nearly all have a 5, and there is little to tell apart. It makes at
most 212 requests, if every reply can be read.
"""

import random
from collections import defaultdict
from pathlib import Path

from common import parser, read_lines

from amicus import Judge
from amicus.app.cli.commands.rubric import show_tuning
from amicus.eval_runs.studies.rubrics.tune.search import tune_rubric
from amicus.event_loop import run

CRITERION = "fluency: The summary is well written."


def sample(data: Path) -> list[dict]:
    groups, chance = defaultdict(list), random.Random(0)
    for row in read_lines(data / "summeval.jsonl"):
        groups[row["group"]].append(row)
    drawn = []
    for rows in chance.sample(list(groups.values()), 30):
        worst, *others = sorted(rows, key=lambda row: row["human"]["fluency"])
        drawn += [worst, *chance.sample(others, 2)]
    chance.shuffle(drawn)
    return [{field: row[field] for field in ("id", "group", "output", "human")} for row in drawn]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--judge", required=True)
    arguments.add_argument("--base-url")
    given = arguments.parse_args()
    settings = {"base_url": given.base_url, "timeout": 3600, "cache": False, "concurrency": 100}
    judge = Judge(given.judge, criteria=CRITERION, scale="1-5", mode="plain", **settings)
    scored = judge.run(sample(given.data), out=given.work / "tune")
    tuning = run(tune_rubric(scored, rounds=2, **settings))
    (given.work / "tune.json").write_text(tuning.model_dump_json(indent=2), encoding="utf-8")
    show_tuning(tuning)


if __name__ == "__main__":
    main()
