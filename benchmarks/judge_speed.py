"""The embedded judge's time and memory on `faithfulness`, alone or against other installations.

They take turns on the same few rows, so that they meet the same load on the machine but never each other.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from common import parser, print_row, read_lines

# It runs under any installation, so it uses only what all have. It answers each line of rows with its costs.
GRADE = """
import json, resource, sys, time
from amicus import Judge
judge = Judge("local", rubric="faithfulness", cache=False)
for line in sys.stdin:
    cpu, wall = time.process_time(), time.perf_counter()
    assert all(verdict.status == "scored" for verdict in judge.batch(json.loads(line)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(json.dumps([time.process_time() - cpu, time.perf_counter() - wall, peak]), flush=True)
"""
LOADS_THE_MODELS = [{"input": "The shop opens at nine.", "output": "It opens at nine."}]
SETS = ("ragtruth_qa", "ragtruth_summary")
ROWS_A_TURN = 4


def grade(grader: subprocess.Popen, rows: list[dict]) -> list[float]:
    """CPU seconds, wall seconds, and the peak memory so far."""
    print(json.dumps(rows), file=grader.stdin, flush=True)
    return json.loads(grader.stdout.readline() or sys.exit(f"{grader.args[0]} could not grade the rows"))


def report(name: str, pythons: list[Path], turns: np.ndarray, rows: int) -> None:
    """`turns` has the costs by turn and installation. A ratio comes with its range over the turns."""
    for at, python in enumerate(pythons):
        cells = []
        for theirs, ours in ((turns[:, at, clock], turns[:, 0, clock]) for clock in (0, 1)):
            each = theirs / ours
            ratio = f"{theirs.sum() / ours.sum():.2f} ({each.min():.1f} to {each.max():.1f})"
            cells += [f"{theirs.sum() / rows:.2f}", ratio if at else ""]
        print_row(name, python, *cells, f"{turns[-1, at, 2]:.2f}")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("pythons", type=Path, nargs="*", help="other installations' interpreters")
    arguments.add_argument("--rows", type=int, default=20, help="of each set, evenly spaced")
    arguments.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    arguments.add_argument("--threads", type=int, default=1, help="more inflate CPU time on a busy machine")
    given = arguments.parse_args()
    pythons = [Path(sys.executable), *(python.absolute() for python in given.pythons)]
    environment = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(given.threads))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    print_row("rows", "installation", "CPU s an item", "ratio", "wall s an item", "ratio", "peak GB")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        graders = [
            stack.enter_context(subprocess.Popen([python, "-c", GRADE], cwd=folder, env=environment, **pipes))
            for python in pythons
        ]
        report("loading", pythons, np.array([[grade(each, LOADS_THE_MODELS) for each in graders]]), 1)
        for name in given.sets:
            rows = read_lines(given.data / f"{name}.jsonl")
            rows = rows[:: max(len(rows) // given.rows, 1)][: given.rows]
            turns = [
                [grade(each, rows[start : start + ROWS_A_TURN]) for each in graders]
                for start in range(0, len(rows), ROWS_A_TURN)
            ]
            report(name, pythons, np.array(turns), len(rows))


if __name__ == "__main__":
    main()
