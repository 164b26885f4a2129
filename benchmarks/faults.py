"""A run that is killed again and again while its endpoint fails in mixed ways.

The export is checked against what the endpoint scripted for each item. The exit status is 1 if an item
is lost, doubled or wrong.
"""

import random
import time
from collections import Counter
from pathlib import Path
from typing import Any

from driver import exported, failure, measure, parser, print_head, print_row, score_command, start, workspace
from endpoint import Script, Served, mark, score_of, serving

# An item can meet more faults in a row than Amicus tries; the same command then asks for it again.
_MOST_FINISHING_RUNS = 5


def kill_at(answered: int, command: list[str], folder: Path, served: Served, deadline: float) -> None:
    """Kills the run once `answered` items are answered, so that every kill interrupts work."""
    answered = max(answered, served.counters()["items"] + 1)
    process, end = start(command, folder), time.monotonic() + deadline
    try:
        while served.counters()["items"] < answered:
            if process.poll() is not None:
                raise failure(f"The run ended with status {process.returncode} before its kill.", folder)
            if time.monotonic() > end:
                raise failure(f"The run did not reach {answered:,} items in {deadline:g} s.", folder)
            time.sleep(0.02)
    finally:
        process.kill()
        process.wait()


def is_as_scripted(verdict: dict[str, Any]) -> bool:
    """Whether a verdict has its item's scripted score, and a reason that names that item."""
    number, score = int(verdict["id"]), verdict["scores"]["quality"]
    return bool(score["value"] == score_of(number) and mark(number) in score["reason"])


def main() -> None:
    cli = parser(__doc__)
    cli.add_argument("--items", type=int, default=10_000, help="items in the run")
    cli.add_argument("--faults", type=float, default=0.2, help="the share of requests that fail")
    cli.add_argument("--kills", type=int, default=10, help="times that the run gets SIGKILL")
    cli.add_argument("--concurrency", type=int, default=64, help="requests at once")
    cli.add_argument("--timeout", type=float, default=3, help="seconds before a request is given up")
    cli.add_argument("--seed", type=int, default=0, help="decides the faults and the kills")
    args = cli.parse_args()

    script = Script(faults=args.faults, latency=0.02, seed=args.seed, lifetime=args.deadline)
    kills = sorted(random.Random(args.seed).sample(range(1, args.items * 9 // 10), args.kills))
    with workspace(args.items) as folder, serving(script) as served:
        command = score_command(served.url, "--concurrency", args.concurrency, "--timeout", args.timeout)
        began = time.monotonic()
        for answered in kills:
            kill_at(answered, command, folder, served, args.deadline)
        unscored = []
        for _ in range(_MOST_FINISHING_RUNS):
            measure(command, folder, args.deadline, statuses=(0, 3))
            verdicts = list(exported(folder, args.deadline))
            scored = [verdict for verdict in verdicts if verdict["status"] == "scored"]
            unscored.append(len(verdicts) - len(scored))
            if not unscored[-1]:
                break
        seen, seconds = served.counters(), time.monotonic() - began

    lost = len(set(map(str, range(args.items))) - {verdict["id"] for verdict in scored})
    doubled = sum(count - 1 for count in Counter(verdict["id"] for verdict in verdicts).values())
    wrong = sum(not is_as_scripted(verdict) for verdict in scored)
    print_head(f"{args.items:,} items, {args.kills} kills, {seconds:.0f} s", "count")
    share = seen["faults"] / seen["requests"]
    print_row("requests that met a fault", f"{seen['faults']:,} of {seen['requests']:,} ({share:.1%})")
    print_row("unscored after each run that was left to finish", ", ".join(map(str, unscored)))
    print_row("lost", lost)
    print_row("doubled in the export", doubled)
    print_row("not as scripted", wrong)
    in_flight = f"at most {args.kills * args.concurrency} were in flight at the kills"
    print_row("answered requests that were repeated", f"{seen['answered'] - seen['items']} ({in_flight})")
    raise SystemExit(1 if lost or doubled or wrong else 0)


if __name__ == "__main__":
    main()
