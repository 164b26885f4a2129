"""The process's connections, and a cheap way to post to one route again and again."""

import json
from collections.abc import Mapping
from typing import Any

import httpx2
import openai

from amicus.agent.models.faults import Fault, FaultKind, classify
from amicus.event_loop import close_at_exit
from amicus.process_state import per_process


@per_process
def pool() -> httpx2.AsyncClient:
    """One for the process. The limiter, not the pool, decides how many requests are open."""
    client = openai.DefaultAioHttpClient(timeout=None, limits=httpx2.Limits(max_connections=4096))
    close_at_exit(client.aclose)
    return client


class Route:
    """The address and headers of a request that the SDK made and the server took.

    The SDK works them out anew each time, which is a fifth of all that an item costs the client.
    """

    def __init__(self, taken: httpx2.Request) -> None:
        self._url, self._extensions = taken.url, taken.extensions
        self._headers = httpx2.Headers(
            [pair for pair in taken.headers.raw if pair[0].lower() != b"content-length"]
        )

    async def post(self, body: Mapping[str, Any]) -> httpx2.Response:
        """Raises a `Fault` unless the status is one of success."""
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
        request = httpx2.Request(
            "POST", self._url, headers=self._headers, content=content, extensions=self._extensions
        )
        try:
            response = await pool().send(request)
        except Exception as error:
            raise Fault(
                FaultKind.UNREACHABLE, f"the connection failed ({str(error) or type(error).__name__})"
            ) from None
        if not response.is_success:
            raise classify(response.status_code, response.text, response.headers)
        return response
