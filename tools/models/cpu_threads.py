"""Runs a model's batches side by side on a CPU, each on one thread.

Left alone, torch spreads every small step of a batch over the cores, whose threads then spin until the last
is done. When another process takes one core, all of them wait for it, hundreds of times in each batch.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import TypeVar

import torch

from amicus.process_state import per_process

Batch = TypeVar("Batch")
Result = TypeVar("Result")


def map_in_parallel(run: Callable[[Batch], Result], batches: Sequence[Batch]) -> list[Result]:
    """Applies a function to each batch, in as many threads as torch would use, starting in order."""
    count = torch.get_num_threads()
    # So few batches would leave most of the cores idle.
    if count == 1 or 2 * len(batches) <= count:
        return list(map(run, batches))
    return list(_lanes(count).map(run, batches))


@per_process
def _lanes(count: int) -> ThreadPoolExecutor:
    pool, all_started = ThreadPoolExecutor(count, thread_name_prefix="amicus-lane"), Barrier(count)

    def narrow(_: int) -> None:
        all_started.wait()
        # A thread takes the process's default on first use, which would undo its own setting.
        torch.get_num_threads()
        torch.set_num_threads(1)

    list(pool.map(narrow, range(count)))
    # The lanes also set the default for threads to come, which may be the user's.
    torch.set_num_threads(count)
    return pool
