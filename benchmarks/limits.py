"""How much of a rate limit a run uses, against an endpoint that enforces it over every sliding second.

Use is counted from the first request to the last answer, so it includes the time spent learning a limit.
"""

from dataclasses import replace

from driver import exported, measure, parser, print_head, print_row, score_command, workspace
from endpoint import Script, serving


def main() -> None:
    cli = parser(__doc__)
    cli.add_argument("--items", type=int, default=3000, help="items in each case")
    cli.add_argument("--rpm", type=int, default=3000, help="the endpoint's limit on requests")
    cli.add_argument("--tpm", type=int, default=1_500_000, help="the endpoint's limit on tokens")
    cli.add_argument("--latency", type=float, default=0.1, help="mean seconds to a reply")
    cli.add_argument("--only", default="", help="run the cases whose name holds this text")
    args = cli.parse_args()

    requests = Script(rpm=args.rpm, latency=args.latency, lifetime=args.deadline)
    tokens = replace(requests, rpm=None, tpm=args.tpm)
    cases: dict[str, tuple[Script, tuple[object, ...]]] = {
        f"given `--rpm {args.rpm}`": (requests, ("--rpm", args.rpm)),
        f"given `--tpm {args.tpm}`": (tokens, ("--tpm", args.tpm)),
    }
    for unit, script in {"requests": requests, "tokens": tokens}.items():
        cases[f"unknown {unit}, limit headers"] = replace(script, limit_headers=True, retry_after=True), ()
        cases[f"unknown {unit}, `Retry-After` alone"] = replace(script, retry_after=True), ()
        cases[f"unknown {unit}, bare 429"] = script, ()

    print_head("limit", "allowance used", "refused", "unscored", "seconds")
    for name, (script, flags) in cases.items():
        if args.only not in name:
            continue
        with workspace(args.items) as folder, serving(script) as served:
            measure(score_command(served.url, *flags), folder, args.deadline, statuses=(0, 3))
            seen = served.counters()
            scored = sum(verdict["status"] == "scored" for verdict in exported(folder, args.deadline))
        minutes_used = seen["answered"] / args.rpm if script.rpm else seen["tokens"] / args.tpm
        print_row(
            name,
            f"{60 * minutes_used / seen['seconds']:.1%}",
            f"{seen['refused']:,} of {seen['requests']:,} ({seen['refused'] / seen['requests']:.1%})",
            args.items - scored,
            f"{seen['seconds']:.1f}",
        )


if __name__ == "__main__":
    main()
