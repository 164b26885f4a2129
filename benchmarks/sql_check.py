"""How often `check: sql` agrees with the execution labels of Spider, given the reference queries."""

import time

from common import parser, print_row, read_lines

from amicus import Judge, Rubric


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--misses", action="store_true", help="print each query that was not right")
    given = arguments.parse_args()
    references = {row["id"]: row["sql"] for row in read_lines(given.data / "gold" / "spider.jsonl")}
    rows = [
        row | {"reference": references[row["id"]], "files": str(given.data / row["files"])}
        for row in read_lines(given.data / "spider.jsonl")
    ]
    began = time.monotonic()
    verdicts = Judge(rubric=Rubric(criteria=[{"name": "same_rows", "check": "sql"}])).batch(rows)
    seconds = time.monotonic() - began
    pairs = [(row["human"]["correctness"], v.weighted) for row, v in zip(rows, verdicts, strict=True)]
    # An unscored query counts as a miss.
    right = sum(label == value for label, value in pairs)
    print_row("as labelled", "wrong queries passed", "right queries failed", "seconds")
    print_row(f"{right} of {len(rows)}", pairs.count((0, 1)), pairs.count((1, 0)), f"{seconds:.1f}")
    for row, verdict, (label, value) in zip(rows, verdicts, pairs, strict=True):
        if given.misses and label != value:
            print(row["id"], label, row["reference"], verdict.error or verdict.scores["same_rows"].reason)


if __name__ == "__main__":
    main()
