"""A memoising decorator for state that a forked child cannot inherit, such as threads and sockets."""

import os
from collections.abc import Callable
from functools import cache
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def per_process(make: Callable[P, T]) -> Callable[P, T]:
    """Caches a function's results as `functools.cache` does, but separately in each process.

    A child keeps its parent's values without using them, because freeing them would close the parent's
    connections.
    """
    cached = cache(lambda pid, *args, **kwargs: make(*args, **kwargs))
    return lambda *args, **kwargs: cached(os.getpid(), *args, **kwargs)
