"""The CPU time of grading many one-line items with two text checks, beside another installation's."""

import json
from pathlib import Path

from driver import AMICUS, ITEMS, measure, parser, print_head, print_row, workspace

RUBRIC = """
version: 1
criteria:
  - {name: names_the_day, check: {tool: match, contains: Monday, ignore_case: true}}
  - {name: short, check: {tool: format, max_words: 20}}
"""


def write_items(path: Path, count: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            output = f"Order {number} ships on Monday." if number % 7 else "Sorry, I do not know."
            item = {"id": str(number), "input": f"Where is order {number}?", "output": output}
            print(json.dumps(item), file=file)


def main() -> None:
    cli = parser(__doc__)
    cli.add_argument("other", type=Path, help="the `amicus` command of the installation to compare with")
    cli.add_argument("--items", type=int, default=20_000)
    args = cli.parse_args()

    cpus, summaries = [], []
    with workspace(0) as folder:
        write_items(folder / ITEMS, args.items)
        (folder / "rubric.yaml").write_text(RUBRIC, encoding="utf-8")
        for number, amicus in enumerate([AMICUS, args.other.absolute()]):
            command = [str(amicus), "score", ITEMS, "--rubric", "rubric.yaml", "--out", f"run{number}"]
            cpus.append(measure(command, folder, args.deadline).cpu)
            measure([str(amicus), "summary", f"run{number}", "--json"], folder, args.deadline)
            criteria = json.loads((folder / "log").read_text(encoding="utf-8"))["criteria"]
            summaries.append({name: (mean["mean"], mean["scored"]) for name, mean in criteria.items()})
    if summaries[0] != summaries[1]:
        raise SystemExit(f"The results differ: {summaries}")
    print_head("items", "this installation", "the other", "ratio")
    print_row(f"{args.items:,}", *(f"{cpu:.1f} s" for cpu in cpus), f"{cpus[1] / cpus[0]:.1f}×")


if __name__ == "__main__":
    main()
