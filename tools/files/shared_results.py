"""A bounded cache for async work on a file, which is done once even if many items ask at the same moment."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


class SharedResults(Generic[T]):
    """Keeps the most recently used results, up to a total `size`. A failure is not kept."""

    def __init__(self, capacity: int, size: Callable[[T], int]) -> None:
        self._capacity, self._size = capacity, size
        self._results: dict[Hashable, T] = {}
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def get(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """The result for this key, from `work` unless it is known."""
        async with self._locks.setdefault((asyncio.get_running_loop(), key), asyncio.Lock()):
            result = self._results.pop(key) if key in self._results else await work()
            self._results[key] = result
            total = sum(map(self._size, self._results.values()))
            while total > self._capacity:
                total -= self._size(self._results.pop(next(iter(self._results))))
            return result
