"""How long small commands take, beside an interpreter that only imports the libraries that they need."""

import sys
from pathlib import Path
from statistics import median

from driver import AMICUS, measure, parser, print_head, print_row, workspace

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
BARE_IMPORT = "import asyncio, sqlite3, numpy, pydantic, rich, typer, yaml"


def main() -> None:
    cli = parser(__doc__)
    cli.add_argument("--repeats", type=int, default=20, help="runs of each command; the median is shown")
    args = cli.parse_args()

    example = [str(EXAMPLES / "agent_runs.jsonl"), "--rubric", str(EXAMPLES / "agent_checks.yaml")]
    commands = {
        f"`{BARE_IMPORT}`": [sys.executable, "-c", BARE_IMPORT],
        "`amicus --help`": [str(AMICUS), "--help"],
        "`amicus score`, six items with checks alone": [str(AMICUS), "score", *example],
    }
    with workspace(0) as folder:
        # Taking turns spreads other load over all. The first round, which compiles bytecode, is dropped.
        rounds = [
            [measure(command, folder, args.deadline) for command in commands.values()]
            for _ in range(args.repeats + 1)
        ][1:]
    cpus = [median(cost.cpu for cost in costs) for costs in zip(*rounds, strict=True)]
    print_head("command", "CPU time", "against the import")
    for name, cpu in zip(commands, cpus, strict=True):
        print_row(name, f"{cpu:.3f} s", f"{cpu / cpus[0]:.1f}×")


if __name__ == "__main__":
    main()
