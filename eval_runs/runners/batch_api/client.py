"""OpenAI's `/files` and `/batches` routes, and the lines that go in and come out."""

import asyncio
import json
import re
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar, cast

import aiohttp
import httpx2
import msgspec
import openai
from openai.types import Batch, FileObject

from amicus.agent.models.faults import Fault, FaultKind, classify, fault_of, hidden
from amicus.agent.models.openai_adapter import OpenAIAdapter
from amicus.errors import AmicusError, InputError, RunStopped

T = TypeVar("T")

MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000

_ENDED = ("completed", "failed", "expired", "cancelled")
_TRANSIENT = (FaultKind.TRANSIENT, FaultKind.TIMEOUT, FaultKind.UNREACHABLE, FaultKind.THROTTLED)
_FIRST_PAUSE, _LONGEST_PAUSE, _GROWTH = 0.25, 60, 1.5
# About ten minutes for a job that is paid for, and eight seconds for one that is not.
_TRIES_TO_FETCH, _TRIES_TO_SEND = 22, 8
_TIMEOUT = 600
_TRIES_TO_DELETE, _SHORT_TIMEOUT = 3, 5
_AZURE_DEPLOYMENT = re.compile(r"(?<=/openai)/deployments/[^/]+/?$")
# The SDK does not wrap what goes wrong in the middle of a body.
_BROKEN = (openai.APIError, httpx2.HTTPError, aiohttp.ClientError, json.JSONDecodeError)


class NotFound(InputError):
    """The endpoint has no such route, job or file."""

    def __init__(self, message: str, status: int = 404) -> None:
        super().__init__(message)
        self.status = status


class _Response(msgspec.Struct):
    status_code: int = 200
    body: msgspec.Raw = msgspec.Raw(b"null")


class _Result(msgspec.Struct):
    custom_id: str
    response: _Response | None = None
    error: Any = None


def request_line(key: str, route: str, body: Mapping[str, Any]) -> bytes:
    """One line of a job's input file."""
    return json.dumps({"custom_id": key, "method": "POST", "url": route, "body": body}).encode() + b"\n"


def read_line(line: bytes) -> tuple[str, bytes | Fault] | None:
    """The key, with the reply's body or what went wrong. None if the line is not a result."""
    try:
        result = msgspec.json.decode(line, type=_Result)
    except (msgspec.MsgspecError, UnicodeError):
        return None
    status, body = (
        (result.response.status_code, bytes(result.response.body)) if result.response else (200, b"")
    )
    if status != 200:
        return result.custom_id, classify(status, body.decode(errors="replace"), {})
    if result.error or not body:
        # No status: the request never ran, say because its job expired.
        return result.custom_id, classify(200, json.dumps({"error": result.error}), {})
    return result.custom_id, body


def has_ended(batch: Batch) -> bool:
    return batch.status in _ENDED


def pauses() -> Iterator[float]:
    """Seconds to wait, growing to a ceiling, without end."""
    pause = _FIRST_PAUSE
    while True:
        yield pause
        pause = min(pause * _GROWTH, _LONGEST_PAUSE)


class BatchClient:
    """Calls the Batch API. It retries transient faults, and raises any other as an error of the run."""

    def __init__(self, endpoint: OpenAIAdapter, identity: str) -> None:
        self._endpoint = endpoint
        # In Azure's dated API, files and jobs belong to the resource, and a job's route has no version.
        root, is_dated = _AZURE_DEPLOYMENT.subn("", str(endpoint.api.base_url))
        self._api: openai.AsyncOpenAI = endpoint.api.with_options(base_url=root, timeout=_TIMEOUT)
        route = "/responses" if endpoint.uses_responses else "/chat/completions"
        self.route, self.identity = route if is_dated else f"/v1{route}", identity

    async def upload(self, content: bytes) -> str:
        file = ("amicus.jsonl", content, "application/jsonl")
        uploaded = await self._with_retries(
            "uploading a batch job",
            lambda: self._api.files.create(file=file, purpose="batch"),
            _TRIES_TO_SEND,
        )
        try:
            await self._until_processed(uploaded)
        except BaseException:
            await self.delete(uploaded.id)
            raise
        return uploaded.id

    async def _until_processed(self, file: FileObject) -> None:
        """Azure checks a file after its upload, and makes no job from it until then."""
        waits, name = pauses(), file.id
        for _ in range(_TRIES_TO_FETCH):
            if str(file.status) not in ("pending", "running"):
                break
            await asyncio.sleep(next(waits))
            file = await self._with_retries(
                f"checking the file {name}", lambda: self._api.files.retrieve(name), _TRIES_TO_SEND
            )
        if str(file.status) in ("pending", "running", "error"):
            why = file.status_details or f"its status is '{file.status}'"
            raise RunStopped(f"{self._endpoint.url} has not accepted the batch file {name}: {why}")

    async def create(self, file: str) -> Batch:
        tried = False

        async def once() -> Batch:
            nonlocal tried
            # A try that seemed to fail may have made the job, and a second job would be billed too.
            if tried and (made := await self._find(file)):
                return made
            tried = True
            return await self._api.batches.create(
                input_file_id=file, endpoint=cast(Any, self.route), completion_window="24h"
            )

        return await self._with_retries("creating a batch job", once, _TRIES_TO_SEND)

    async def find(self, file: str) -> Batch | None:
        """The job that was made from this input file, if one was."""
        return await self._with_retries("listing batch jobs", lambda: self._find(file), _TRIES_TO_SEND)

    async def _find(self, file: str) -> Batch | None:
        async for batch in self._api.batches.list(limit=100):
            if batch.input_file_id == file:
                return batch
        return None

    async def retrieve(self, job: str) -> Batch:
        async def once() -> Batch:
            batch: object = await self._api.batches.retrieve(job)
            # The SDK hands back whatever came with a 200, such as a proxy's page.
            if not isinstance(batch, Batch) or not batch.status:
                raise classify(200, str(batch), {})
            return batch

        return await self._with_retries(f"polling the batch job {job}", once, _TRIES_TO_FETCH)

    async def download(self, file: str, take: Callable[[bytes], None]) -> None:
        """Hand over each line as it comes, since logprobs can make the file larger than memory."""
        home = asyncio.get_running_loop()

        async def take_all(lines: list[bytes]) -> None:
            for line in lines:
                take(line)

        async def hand_over(lines: list[bytes]) -> None:
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(take_all(lines), home))

        async def once() -> None:
            rest = b""
            async with self._api.files.with_streaming_response.content(file) as response:
                # Not `iter_lines`, which also splits at U+2028 inside a reply.
                async for chunk in response.iter_bytes():
                    *lines, rest = (rest + chunk).split(b"\n")
                    await hand_over(lines)
            await hand_over([rest])

        await self._with_retries(f"downloading the results {file}", once, _TRIES_TO_FETCH)

    async def cancel(self, job: str) -> None:
        """One short try, since the user is waiting to leave."""
        with suppress(AmicusError):
            await self._with_retries(
                "cancelling", lambda: self._api.batches.cancel(job, timeout=_SHORT_TIMEOUT), tries=1
            )

    async def delete(self, file: str) -> bool:
        """Whether the file is gone. A failure does not stop the run."""
        try:
            await self._with_retries(
                "deleting a file",
                lambda: self._api.files.delete(file, timeout=_SHORT_TIMEOUT),
                _TRIES_TO_DELETE,
            )
        except AmicusError as error:
            return isinstance(error, NotFound) and error.status == 404
        return True

    async def _with_retries(self, doing: str, call: Callable[[], Coroutine[Any, Any, T]], tries: int) -> T:
        for tried, pause in enumerate(pauses(), 1):
            status = None
            try:
                return await self._endpoint.on_its_loop(call())
            except openai.APIStatusError as error:
                status, fault = error.status_code, fault_of(error)
            except Fault as raised:
                fault = raised
            except _BROKEN as error:
                fault = Fault(FaultKind.UNREACHABLE, f"the connection failed ({error.__cause__ or error})")
            if status in (404, 405, 501):
                raise NotFound(f"{self._endpoint.url} answered HTTP {status} on {doing}", status)
            if fault.kind not in _TRANSIENT or tried == tries:
                break
            await asyncio.sleep(fault.retry_after or pause)
        message = hidden(f"{self.identity}, on {doing}: {fault}", self._endpoint.secrets)
        raise InputError(message) if fault.kind is FaultKind.SETUP else RunStopped(message)
