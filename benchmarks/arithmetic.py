"""`arithmetic` on GSM8K and ProcessBench: final answers, false alarms, and altered results caught."""

import random
import re
from decimal import Decimal
from pathlib import Path

from common import evidence_of, parser, print_row, read_items, read_lines

from amicus import Item

# The parser was developed on the rows before this one.
FIRST_ROW = 400
# Found without the tool's own parser: a result, after a stretch that has two numbers and an operator.
RESULT = re.compile(r"\d[^=\n]*[-+*/x×][^=\n]*\d[^=\n]*=\s*\$?(\d[\d,]*(?:\.\d+)?)")


def alter(item: Item, rng: random.Random) -> tuple[Item, int] | None:
    if not (results := list(RESULT.finditer(item.output))):
        return None
    start, end = rng.choice(results).span(1)
    value = Decimal(item.output[start:end].replace(",", ""))
    wrong = rng.choice([value + 1, value + 10, value * 2 + 1, value - 1 if value > 1 else value + 2])
    return Item(output=f"{item.output[:start]}{wrong}{item.output[end:]}"), start


def competition(data: Path, development: bool) -> None:
    """Every other problem was used in development, and only those rows' misses are ever printed."""
    items = read_items(data, "processbench_math", 500)
    groups = set(sorted({item.group for item in items})[0 if development else 1 :: 2])
    items = [item for item in items if item.group in groups]
    steps = {row["id"]: row["first_wrong_step"] for row in read_lines(data / "gold/processbench_math.jsonl")}
    found = [(item, e) for item, (e,) in zip(items, evidence_of(items, "arithmetic", "math"), strict=True)]
    pairs = [(item.human["correctness"], e.details.get("answer_matches")) for item, e in found]
    right = sum(label == value for label, value in pairs)
    print_row(
        "ProcessBench answers marked as in the data", f"{right} of {len(items)} ({right / len(items):.1%})"
    )
    print_row("no verdict, counted as a miss", str(sum(value is None for _, value in pairs)))
    print_row("right answers marked wrong", str(pairs.count((1, 0))))
    sound = [e for item, e in found if item.human["correctness"] and steps[item.id] is None]
    flagged = sum(bool(e.details["wrong"]) for e in sound)
    print_row("solutions without a wrong step that have an equation flagged", f"{flagged} of {len(sound)}")
    for (item, evidence), (label, value) in zip(found, pairs, strict=True):
        if development and label != value:
            print(item.id, label, value, item.reference, repr(item.output[-120:]), evidence.note)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--development", action="store_true", help="the other half of ProcessBench")
    given = arguments.parse_args()
    competition(given.data, given.development)
    items = read_items(given.data, "gsm8k", 1200)[FIRST_ROW:]
    found = [evidence for (evidence,) in evidence_of(items, "arithmetic", "math")]
    correct = [(item, e) for item, e in zip(items, found, strict=True) if item.human["correctness"]]
    flagged = sum(bool(evidence.findings) for _, evidence in correct)
    print_row("correct solutions flagged", f"{flagged} of {len(correct)} ({flagged / len(correct):.1%})")

    rng = random.Random(0)
    altered = [changed for item, _ in correct if (changed := alter(item, rng))]
    checked = evidence_of([item for item, _ in altered], "arithmetic", "math")
    caught = sum(
        any(f.start <= at < f.end for f in e.findings) for (_, at), (e,) in zip(altered, checked, strict=True)
    )
    print_row("altered results caught", f"{caught} of {len(altered)} ({caught / len(altered):.1%})")

    agreed = sum(
        e.details.get("answer_matches") == item.human["correctness"]
        for item, e in zip(items, found, strict=True)
    )
    print_row("final answers marked as in the data", f"{agreed} of {len(items)}")
    print_row("no verdict, counted as a miss", str(sum("answer_matches" not in e.details for e in found)))


if __name__ == "__main__":
    main()
