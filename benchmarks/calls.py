"""How well `calls` alone tells the runs of tau-bench's airline agent that succeeded from the others."""

import time

from common import parser, print_row, read_lines

from amicus import Evidence, Judge, Rubric, Verdict

WRITING = [
    *("book_reservation", "cancel_reservation", "send_certificate"),
    *("update_reservation_baggages", "update_reservation_flights", "update_reservation_passengers"),
]
CHECK = {"only": WRITING, "order": "any", "arguments": "exact", "failed": "^Error"}
VARIANTS = {
    "writing calls, exact, failed ones left out": CHECK,
    "without `failed`": CHECK | {"failed": ""},
    "without `only`": CHECK | {"only": []},
    "`order: strict`": CHECK | {"order": "strict"},
    "`arguments: partial`": CHECK | {"arguments": "partial"},
    "`arguments: ignored`": CHECK | {"arguments": "ignored"},
}


def checked(rows: list[dict], **options: object) -> list[Verdict]:
    rubric = Rubric(criteria=[{"name": "right_calls", "check": {"tool": "calls", **options}}])
    return Judge(rubric=rubric).batch(rows)


def against_the_expected(rows: list[dict], misses: bool) -> None:
    print_row("check", "as labelled", "failed runs passed", "successful runs failed", "seconds")
    for name, options in VARIANTS.items():
        began, verdicts = time.monotonic(), checked(rows, **options)
        pairs = [(row["human"]["success"], v.weighted) for row, v in zip(rows, verdicts, strict=True)]
        # An unscored run counts as a miss.
        right = sum(label == value for label, value in pairs)
        seconds = f"{time.monotonic() - began:.1f}"
        print_row(name, f"{right} of {len(rows)}", pairs.count((0, 1)), pairs.count((1, 0)), seconds)
        for verdict, (label, value) in zip(verdicts, pairs, strict=True):
            if misses and options is CHECK and label != value:
                print(verdict.id, label, verdict.error or verdict.scores["right_calls"].reason)


def counted(found: Evidence, kind: str) -> float:
    return found.details.get(kind, found.details.get(f"{kind}_at_least", 0))


def with_no_expectation(rows: list[dict]) -> None:
    verdicts = checked([row | {"expected_tools": None} for row in rows])
    by_label = [
        [v.evidence[0] for row, v in zip(rows, verdicts, strict=True) if row["human"]["success"] == label]
        for label in (1, 0)
    ]
    print_row("runs with", f"of {len(by_label[0])} successful", f"of {len(by_label[1])} failed")
    for kind in ("failed", "malformed", "repeated", "unsourced"):
        print_row(kind, *(sum(counted(found, kind) > 0 for found in runs) for runs in by_label))
    print_row("any fault", *(sum(found.value not in (None, 1) for found in runs) for runs in by_label))
    print_row("no verdict", *(sum(found.value is None for found in runs) for runs in by_label))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--misses", action="store_true", help="print each run that was not right")
    given = arguments.parse_args()
    airline = read_lines(given.data / "tau_airline.jsonl")
    against_the_expected(airline, given.misses)
    for rows in (airline, read_lines(given.data / "agent_steps_hotpot.jsonl")):
        with_no_expectation(rows)


if __name__ == "__main__":
    main()
