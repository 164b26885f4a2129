"""Does `amicus rubric tune` learn a convention of people's from a one-line criterion?

summeval: the experts of Fabbri et al. rate fluency without regard to casing and tokenisation. The article is
left out, and three of its sixteen summaries are taken, since 90 items would otherwise be six groups: the
least fluent and two at random. In a plain draw nearly all have a 5, and there is little to tell apart.
topical_chat: the raters of Mehri and Eskenazi count a reply as grounded where no fact was given. It takes the
fifteen shortest dialogues, whole. Either makes at most 212 requests, if every reply can be read.
"""

import random
from collections import defaultdict
from pathlib import Path

from common import parser, read_lines

from amicus import Judge
from amicus.app.cli.commands.rubric import show_tuning
from amicus.eval_runs.studies.rubrics.tune.search import tune_rubric
from amicus.event_loop import run

CRITERIA = {
    "summeval": ("fluency: The summary is well written.", "1-5"),
    "topical_chat": ("groundedness: The reply uses the given fact.", "0-1"),
}


def sample(data: Path, name: str) -> list[dict]:
    groups, chance = defaultdict(list), random.Random(0)
    for row in read_lines(data / f"{name}.jsonl"):
        groups[row["group"]].append(row)
    if name == "topical_chat":
        shortest = sorted(groups.values(), key=lambda rows: len(rows[0]["input"] + rows[0]["context"]))
        return [row for rows in shortest[:15] for row in rows]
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
    arguments.add_argument("--set", choices=CRITERIA, default="summeval")
    given = arguments.parse_args()
    criterion, scale = CRITERIA[given.set]
    settings = {"base_url": given.base_url, "timeout": 3600, "cache": False, "concurrency": 100}
    judge = Judge(given.judge, criteria=criterion, scale=scale, mode="plain", **settings)
    scored = judge.run(sample(given.data, given.set), out=given.work / f"tune-{given.set}")
    tuning = run(tune_rubric(scored, rounds=2, **settings))
    (given.work / f"tune-{given.set}.json").write_text(tuning.model_dump_json(indent=2), encoding="utf-8")
    show_tuning(tuning)


if __name__ == "__main__":
    main()
