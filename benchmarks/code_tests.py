"""How often `python`, given HumanEval's tests, agrees with the labels, and how fast it is.

The speed is compared with that of a plain, unconfined `python` process for each item, which is given the same
code and tests. Only solutions that are labelled correct and that passed in the sandbox are run that way.
"""

import asyncio
import os
import sys
import time
from collections.abc import Awaitable, Callable

import psutil
from common import parser, print_row, read_lines

from amicus import Evidence, Item
from amicus.tools.actions.python import Arguments, Python
from amicus.tools.actions.python.solution import code_of

ROUND = 20


async def confined(item: Item) -> Evidence:
    return await Python().measure(item, Arguments())


async def plain(item: Item) -> None:
    own = item.model_extra or {}
    code = [*code_of(item.output_text, item.input_text), own["test"], f"check({own['entry_point']})"]
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-", stdin=asyncio.subprocess.PIPE, stdout=asyncio.subprocess.DEVNULL
    )
    await process.communicate("\n".join(code).encode())


async def for_each(work: Callable[[Item], Awaitable], items: list[Item]) -> list:
    cores = asyncio.Semaphore(os.cpu_count() or 1)

    async def one(item: Item) -> object:
        async with cores:
            return await work(item)

    return await asyncio.gather(*map(one, items))


def cpu_seconds() -> float:
    """The whole machine's, since the sandbox's processes are not counted as children of this one."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


async def compare_speed(items: list[Item]) -> None:
    """The two sides take turns, so that other work on the machine slows both alike."""
    seconds, cpu = {confined: 0.0, plain: 0.0}, {confined: 0.0, plain: 0.0}
    for start in range(0, len(items), ROUND):
        for work in seconds:
            spent, began = cpu_seconds(), time.monotonic()
            await for_each(work, items[start : start + ROUND])
            seconds[work] += time.monotonic() - began
            cpu[work] += cpu_seconds() - spent
    for work in seconds:
        each = f"{1000 * cpu[work] / len(items):.0f} ms of the machine's CPU each"
        print_row(work.__name__, f"{len(items) / seconds[work]:.1f} items a second, {each}")
    print_row("confined over plain", f"{seconds[plain] / seconds[confined]:.2f}")


async def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--misses", action="store_true", help="print each item that was not right")
    arguments.add_argument("--timed", type=int, default=200, help="how many items to time")
    given = arguments.parse_args()
    gold = {row["id"]: row for row in read_lines(given.data / "gold" / "humaneval.jsonl")}
    items = [Item(**row | gold[row["id"]]) for row in read_lines(given.data / "humaneval.jsonl")]
    found = await for_each(confined, items)
    pairs = [(item.human["correctness"], e.value) for item, e in zip(items, found, strict=True)]
    # An item that could not be run counts as a miss.
    right = sum(label == value for label, value in pairs)
    print_row("as labelled", f"{right} of {len(items)} ({right / len(items):.1%})")
    print_row("could not be run", str(sum(value is None for _, value in pairs)))
    print_row("failed, but labelled correct", str(pairs.count((1, 0))))
    print_row("passed, but labelled wrong", str(pairs.count((0, 1))))
    for item, evidence, (label, value) in zip(items, found, pairs, strict=True):
        if given.misses and label != value:
            print(item.id, label, evidence.describe())
    await compare_speed(
        [item for item, pair in zip(items, pairs, strict=True) if pair == (1, 1)][: given.timed]
    )


if __name__ == "__main__":
    asyncio.run(main())
