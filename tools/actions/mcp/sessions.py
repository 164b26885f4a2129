"""One session with each MCP server, for as long as the process lives."""

import asyncio
import atexit
import contextlib
import tempfile
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TextIO, TypeVar

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from amicus.process_state import per_process
from amicus.tools.actions.mcp.config import ServerConfig

T = TypeVar("T")

_SECONDS_TO_START = 60
# After a failed start, calls fail at once for this long, so that a batch does not wait on every item.
_SECONDS_OF_REST = 10


class McpSession:
    """A connection to one server, opened on first use and after a failure. It never retries a call."""

    def __init__(self, address: ServerConfig) -> None:
        self._address, self._opening = address, asyncio.Lock()
        self._client: Client | None = None
        self._holder: asyncio.Task[None] | None = None
        self._ending = asyncio.Event()
        self._failure, self._rests_until = "", 0.0

    async def tools(self) -> list[types.Tool]:
        self._rests_until = 0
        client, found, cursor = await self._open(), list[types.Tool](), None
        try:
            async with asyncio.timeout(_SECONDS_TO_START):
                while True:
                    page = await client.list_tools(cursor=cursor)
                    found += page.tools
                    if not (cursor := page.next_cursor):
                        return found
        except Exception as error:
            raise await self._failed(client, error) from None

    async def call(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        client = await self._open()
        try:
            return await client.call_tool(name, arguments)
        except Exception as error:
            raise await self._failed(client, error) from None

    async def close(self) -> None:
        if self._holder:
            if not self._client:
                self._holder.cancel()
            self._client = None
            self._ending.set()
            await asyncio.wait([self._holder], timeout=10)

    async def _failed(self, client: Client, error: Exception) -> RuntimeError:
        cause = self._cause(error)
        is_lost = type(error).__name__ == "SessionNotFoundError" or (
            error.code == types.CONNECTION_CLOSED
            if isinstance(error, MCPError)
            else self._client is not client
        )
        if not is_lost:
            return RuntimeError(cause)
        if self._client is client:
            self._client = None
            self._ending.set()
        return RuntimeError(f"the MCP server {self._address.name} has stopped answering: {cause}")

    async def _open(self) -> Client:
        async with self._opening:
            if not self._client and time.monotonic() >= self._rests_until:
                if not self._holder or self._holder.done() or self._ending.is_set():
                    if self._holder:
                        await asyncio.wait([self._holder], timeout=10)
                    self._ready, self._ending = asyncio.Event(), asyncio.Event()
                    self._holder = asyncio.create_task(self._hold(self._ready, self._ending))
                await self._ready.wait()
            if not self._client:
                raise RuntimeError(f"the MCP server {self._address.name} cannot be reached: {self._failure}")
            return self._client

    async def _hold(self, ready: asyncio.Event, ending: asyncio.Event) -> None:
        """Keeps the session open, since the MCP library must open and close it in the same task."""
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as said:
            log: Any = said
            try:
                async with asyncio.timeout(_SECONDS_TO_START) as limit, contextlib.AsyncExitStack() as stack:
                    self._client = await stack.enter_async_context(Client(await self._transport(stack, log)))
                    limit.reschedule(None)
                    ready.set()
                    await ending.wait()
            except Exception as error:
                said.seek(0)
                last = self._address.scrubbed(said.read()).strip().rpartition("\n")[2][-300:]
                self._failure = self._cause(error) + (f". Its last words: {last}" if last else "")
                if not ready.is_set():
                    self._rests_until = time.monotonic() + _SECONDS_OF_REST
            finally:
                if ready is self._ready:
                    self._client = None
                ready.set()

    async def _transport(self, stack: contextlib.AsyncExitStack, log: TextIO) -> Any:
        to = self._address
        if to.command:
            command = StdioServerParameters(command=to.command, args=to.args, env=to.env, cwd=to.cwd)
            return stdio_client(command, log)
        # The time that a call may take is the tool's limit to set.
        http = httpx2.AsyncClient(headers=to.headers, timeout=httpx2.Timeout(30, read=None))
        return streamable_http_client(to.url, http_client=await stack.enter_async_context(http))

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        silent = "it gave no answer in time" if isinstance(error, TimeoutError) else type(error).__name__
        return self._address.scrubbed(str(error) or silent)


class _Sessions:
    """Holds all sessions on their own event loop, so that sync code on any thread can use them."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.by_address: dict[str, McpSession] = {}
        threading.Thread(target=self.loop.run_forever, name="amicus-mcp", daemon=True).start()


_sessions = per_process(_Sessions)


def session(address: ServerConfig) -> McpSession:
    return _sessions().by_address.setdefault(address.model_dump_json(), McpSession(address))


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _sessions().loop)


@atexit.register
def close_all() -> None:
    for closing in [submit(one.close()) for one in _sessions().by_address.values()]:
        closing.result()
