"""False alarms of `arithmetic` on correct GSM8K solutions, and how many altered results it catches."""

import random
import re
from decimal import Decimal

from common import evidence_of, parser, print_row, read_items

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


def main() -> None:
    items = read_items(parser(__doc__).parse_args().data, "gsm8k", 1200)[FIRST_ROW:]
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
        e.details["answer_matches"] == item.human["correctness"] for item, e in zip(items, found, strict=True)
    )
    print_row("final answers marked as in the data", f"{agreed} of {len(items)}")


if __name__ == "__main__":
    main()
