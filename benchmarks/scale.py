"""Time and peak memory of a large run against a small one, each streamed from a file.

The figures are the whole process's, start-up included.
"""

from driver import Cost, exported, measure, parser, print_head, print_row, score_command, workspace
from endpoint import Script, serving


def cost_of(items: int, deadline: float) -> Cost:
    with workspace(items) as folder, serving(Script(lifetime=deadline)) as served:
        cost = measure(score_command(served.url), folder, deadline)
        requests = served.counters()["requests"]
        scored = sum(verdict["status"] == "scored" for verdict in exported(folder, deadline))
    if not requests == scored == items:
        raise SystemExit(f"{items:,} items made {requests:,} requests and {scored:,} scores.")
    print_row(f"{items:,}", f"{cost.wall:.1f} s", f"{cost.cpu:.1f} s", f"{cost.megabytes:.0f} MB")
    return cost


def main() -> None:
    cli = parser(__doc__)
    cli.add_argument("--small", type=int, default=10_000, help="items in the small run")
    cli.add_argument("--large", type=int, default=100_000, help="items in the large run")
    args = cli.parse_args()

    print_head("items", "wall time", "CPU time", "peak memory")
    small, large = cost_of(args.small, args.deadline), cost_of(args.large, args.deadline)
    ratios = large.wall / small.wall, large.cpu / small.cpu, large.megabytes / small.megabytes
    print_row("ratio", *(f"{ratio:.2f}×" for ratio in ratios))


if __name__ == "__main__":
    main()
