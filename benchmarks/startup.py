"""How long `amicus --help` takes, beside an interpreter that does nothing."""

import sys
from statistics import median

from driver import AMICUS, measure, parser, print_head, print_row, workspace


def main() -> None:
    cli = parser(__doc__)
    cli.add_argument("--repeats", type=int, default=20, help="runs of each command; the median is shown")
    args = cli.parse_args()

    commands = {"python -c pass": [sys.executable, "-c", "pass"], "amicus --help": [str(AMICUS), "--help"]}
    with workspace(0) as folder:
        # Taking turns spreads other load over both. The first round, which compiles bytecode, is dropped.
        rounds = [
            [measure(command, folder, args.deadline) for command in commands.values()]
            for _ in range(args.repeats + 1)
        ][1:]
    walls = [median(cost.wall for cost in costs) for costs in zip(*rounds, strict=True)]
    cpus = [median(cost.cpu for cost in costs) for costs in zip(*rounds, strict=True)]
    print_head("command", "wall time", "CPU time")
    for name, wall, cpu in zip(commands, walls, cpus, strict=True):
        print_row(f"`{name}`", f"{wall:.3f} s", f"{cpu:.3f} s")
    print_row("ratio", f"{walls[1] / walls[0]:.1f}×", f"{cpus[1] / cpus[0]:.1f}×")


if __name__ == "__main__":
    main()
