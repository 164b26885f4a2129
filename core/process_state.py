"""State that a forked child must make anew, since it inherits no thread and must not share a socket."""

import os
from collections.abc import Callable
from functools import cache
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def per_process(make: Callable[P, T]) -> Callable[P, T]:
    """Like `functools.cache`. A child keeps its parent's values unused: freeing them would close them."""
    cached = cache(lambda pid, *args, **kwargs: make(*args, **kwargs))
    return lambda *args, **kwargs: cached(os.getpid(), *args, **kwargs)
