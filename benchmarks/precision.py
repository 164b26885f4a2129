"""The time and memory of the tools at one precision. Run it once for each AMICUS_PRECISION."""

import resource
import time

from common import evidence_of, parser, print_row, read_items

from amicus.tools.registry import tool_names


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=16)
    arguments.add_argument("--only", nargs="*", default=tool_names())
    given = arguments.parse_args()
    first, *items = read_items(given.data, "qags_cnndm", given.rows + 1)
    for name in given.only:
        evidence_of([first], name, "faithfulness", cache=False)
        began = time.process_time()
        evidence_of(items, name, "faithfulness", cache=False)
        seconds = (time.process_time() - began) / len(items)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print_row(name, f"{seconds:.2f} CPU s an item", f"peak so far {peak:.1f} GiB")


if __name__ == "__main__":
    main()
