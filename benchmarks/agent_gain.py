"""What tools add to a strong judge: the same items, plain and with tools, on four public sets.

`run` grades one set in one mode, so that each can have its own endpoint. `report` compares what is on disk.
Items are balanced by label, and the groups are split in two: prompts were tuned on `--part dev` alone.
"""

import json

from common import parser, read_lines

from amicus import Criterion, Judge, Rubric
from amicus.app.cli.commands.bench import show_bench
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.agreement.bench import compare_runs
from amicus.item import digest
from amicus.prompts.rubric_files import load_rubric

_FOLLOWS = Criterion(
    name="instruction_following",
    definition="The output keeps every explicit constraint of the instruction, exactly as it is stated.",
    scale="pass/fail",
)

# Worded as the labels were made: by a program, which reads neither content nor style.
_CHECKABLE = Criterion(
    name="instruction_following",
    definition="The output keeps, to the letter, every constraint of the instruction that a program could "
    "check: counts, words, letters, case, punctuation, format, language, and how it begins or ends. "
    "Content, style and whether the task is done well, or at all, do not count.",
    scale="pass/fail",
)


def only(rubric: str, criterion: str) -> Rubric:
    whole = load_rubric(rubric)
    return whole.model_copy(update={"criteria": [whole.by_name[criterion]]})


SETS = {
    "ifeval": lambda: Rubric(criteria=[_FOLLOWS]),
    "ifeval_checkable": lambda: Rubric(criteria=[_CHECKABLE]),
    "humaneval": lambda: only("code", "correctness"),
    "ragtruth_qa": lambda: only("rag", "faithfulness"),
    "summeval": lambda: load_rubric("summary"),
}


def sample(rows: list[dict], part: str, size: int) -> list[dict]:
    """Half of each label where there are two, and otherwise six outputs for each of several inputs."""
    rows = [row for row in rows if (int(digest(row["group"])[:8], 16) % 4 == 0) == (part == "dev")]
    rows.sort(key=lambda row: digest(row["id"]))
    if len(rows[0]["human"]) > 1:
        groups = sorted({row["group"] for row in rows}, key=digest)[: size // 6]
        return [row for group in groups for row in [row for row in rows if row["group"] == group][:6]]
    halves = [[row for row in rows if max(row["human"].values()) == label][: size // 2] for label in (0, 1)]
    return sorted(halves[0] + halves[1], key=lambda row: digest(row["id"], "order"))


def main() -> None:
    cli = parser(__doc__)
    cli.add_argument("verb", choices=["run", "report"])
    cli.add_argument("set", choices=SETS)
    cli.add_argument("--mode", default="agent")
    cli.add_argument("--part", choices=["dev", "test"], default="test")
    cli.add_argument("--items", type=int, default=100)
    cli.add_argument("--judge")
    cli.add_argument("--base-url")
    cli.add_argument("--json", action="store_true")
    given = cli.parse_args()
    folder = given.work / f"gain-{given.set}-{given.part}"
    if given.verb == "report":
        report = compare_runs({mode: StoredRun(folder / mode) for mode in ("plain", given.mode)})
        return print(json.dumps(report.model_dump(mode="json"))) if given.json else show_bench(report)
    rows = read_lines(given.data / f"{given.set.removesuffix('_checkable')}.jsonl")
    if given.set == "ifeval_checkable":
        # Its wording came of reading the misses on `ifeval`, so it gets other instructions.
        seen = {row["group"] for row in sample(rows, "test", 100)}
        rows = [row for row in rows if row["group"] not in seen]
    items = sample(rows, given.part, given.items)
    options = {"base_url": given.base_url, "mode": given.mode, "timeout": 3600, "concurrency": len(items)}
    Judge(given.judge, rubric=SETS[given.set](), **options).run(items, out=folder / given.mode)


if __name__ == "__main__":
    main()
