"""Lets an async caller stop a sandbox that is blocking in a thread."""

import contextlib
import threading
from collections.abc import Callable, Iterator


class Cancellation:
    """A request to stop, which may come before the work starts or while it runs."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.requested = False
        self._stop: Callable[[], None] | None = None

    def request(self) -> None:
        """Stops the work that is running, and any that starts later."""
        with self._lock, contextlib.suppress(OSError):
            self.requested = True
            if self._stop:
                self._stop()

    @contextlib.contextmanager
    def calling(self, stop: Callable[[], None]) -> Iterator[None]:
        """Within the block, a request calls `stop`."""
        self._stop = stop
        if self.requested:
            self.request()
        try:
            yield
        finally:
            with self._lock:
                self._stop = None
