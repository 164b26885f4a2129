"""Turns waiting requests into batch jobs, and the jobs' results into replies."""

import asyncio
import json
from collections.abc import Coroutine, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from openai.types import Batch

from amicus.agent.models.faults import Fault, FaultKind, classify
from amicus.agent.notices import log
from amicus.errors import AmicusError, InputError, RunStopped
from amicus.eval_runs.runners.batch_api.client import (
    MOST_BYTES,
    MOST_REQUESTS,
    BatchClient,
    NotFound,
    has_ended,
    pauses,
    read_line,
)
from amicus.eval_runs.runners.batch_api.job_store import Job, JobStore
from amicus.options import option


class _Waiting(NamedTuple):
    line: bytes
    woken: asyncio.Event


class JobQueue:
    """Requests wait in `reply`. Nothing is answered or sent except by `advance`."""

    def __init__(self, client: BatchClient, store: JobStore, changed: asyncio.Event) -> None:
        self._client, self._store, self._changed = client, store, changed
        self._waiting: dict[str, _Waiting] = {}
        # Faults stay out of the store: they are not billed, and a restart should try again.
        self._faults: dict[str, Fault] = {}
        self._answered: set[str] = set()
        self._sending: set[str] = set()
        self._followed: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._deleting: set[asyncio.Task[list[str]]] = set()
        self._error: BaseException | None = None
        self._most_requests = MOST_REQUESTS
        self._one_at_a_time = False

    async def reply(self, key: str, line: bytes) -> bytes:
        """Queues the request `line` for a job, and waits for its reply."""
        if len(line) > MOST_BYTES:
            raise Fault(FaultKind.ITEM, "the item is too long for a batch job")
        waiting = self._waiting.setdefault(key, _Waiting(line, asyncio.Event()))
        self._changed.set()
        await waiting.woken.wait()
        if self._store.has_reply(key):
            return self._store.reply(key)
        if key in self._faults:
            raise replace(self._faults[key])
        raise self._error or RunStopped("The batch job was given up.")

    def reject(self, key: str, fault: Fault) -> None:
        """An error that came as a reply may stop the run, and must not stop it again on a restart."""
        self._store.drop_replies([key])
        self._faults[key] = fault

    def advance(self) -> None:
        """Call this when every item is waiting, and so has stored what it was given the last time."""
        try:
            self.forget_answered()
            ready = [key for key in self._waiting if key in self._faults or self._store.has_reply(key)]
            if ready:
                # These items go on first, so that their next requests join the coming job.
                self._answered.update(ready)
                self._wake(ready)
            elif not self._error:
                self._send()
            else:
                self._wake(list(self._waiting))
        except Exception as error:
            # The items raise it, or they would wait for ever.
            self._error = error
            self._wake(list(self._waiting))

    def forget_answered(self) -> None:
        self._store.drop_replies(self._answered)
        for key in self._answered:
            self._faults.pop(key, None)
        self._answered.clear()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, *self._deleting, return_exceptions=True)
        jobs = [job for job in self._store.jobs() if job.file in self._followed]
        running = [job.id for job in jobs if job.id]
        if running and self._store.path:
            log.warning("Still running: %s. The same command collects the results.", ", ".join(running))
        elif running:
            log.warning("Cancelling %s: a run with no folder cannot resume.", ", ".join(running))
            await asyncio.gather(*map(self._client.cancel, running))
        if not self._store.path:
            for job in jobs:
                self._store.end(job, self._client.identity)
        if left := await self._delete_used_files():
            again = "The same command tries again." if self._store.path else "Delete them there."
            log.warning("The provider did not delete the batch files %s. %s", ", ".join(left), again)

    async def _delete_used_files(self) -> list[str]:
        """They hold the user's items. Returns those that are still at the provider."""

        async def delete(file: str) -> None:
            if await self._client.delete(file):
                self._store.drop_file(file)

        await asyncio.gather(*map(delete, self._store.used_files(self._client.identity)))
        return self._store.used_files(self._client.identity)

    def _wake(self, keys: list[str]) -> None:
        for key in keys:
            self._waiting.pop(key).woken.set()
            self._changed.set()

    def _send(self) -> None:
        new = []
        for key in self._waiting:
            job = self._store.job_of(key)
            if job and job.file not in self._followed:
                self._followed.add(job.file)
                self._start(self._resume(job))
            elif not job and key not in self._sending:
                new.append(key)
        for keys in self._split(new):
            if self._one_at_a_time and self._tasks:
                break
            self._sending.update(keys)
            self._start(self._submit(keys))

    def _split(self, keys: list[str]) -> Iterator[list[str]]:
        part: list[str] = []
        size = 0
        for key in keys:
            length = len(self._waiting[key].line)
            if len(part) == self._most_requests or size + length > MOST_BYTES:
                yield part
                part, size = [], 0
            part.append(key)
            size += length
        if part:
            yield part

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled():
                self._error = task.exception() or self._error
            self._changed.set()

        task = asyncio.create_task(work)
        task.add_done_callback(ended)
        self._tasks.add(task)

    async def _submit(self, keys: list[str]) -> None:
        try:
            job = Job(await self._client.upload(b"".join(self._waiting[key].line for key in keys)))
            # On disk before the job exists, so that no job can be made that a restart knows nothing of.
            self._store.begin(job, keys)
            self._followed.add(job.file)
            self._sending.difference_update(keys)
            batch = await self._create(job)
        except NotFound as error:
            raise InputError(f"{error}, so it has no Batch API. Run without {option('batch_api')}.") from None
        log.warning("Sent %s requests as the batch job %s. It may take 24 hours.", f"{len(keys):,}", batch.id)
        await self._follow(job, batch)

    async def _create(self, job: Job) -> Batch:
        try:
            return await self._client.create(job.file)
        except InputError as error:
            # The run may never be resumed, so the input goes now, unless an earlier try made a job of it.
            with suppress(AmicusError):
                if isinstance(error, NotFound) or not await self._client.find(job.file):
                    self._store.end(job, self._client.identity)
            raise

    async def _resume(self, job: Job) -> None:
        try:
            batch = await (self._client.retrieve(job.id) if job.id else self._client.find(job.file))
        except NotFound as error:
            if job.id:
                raise self._lost(error) from None
            batch = None
        if batch:
            log.warning("Resuming the batch job %s.", batch.id)
            # Whoever starts a run again after its job was cancelled, or failed, wants it to go on.
            await self._follow(job, batch, forgive=has_ended(batch))
        else:
            self._store.end(job, self._client.identity)

    async def _follow(self, job: Job, batch: Batch, forgive: bool = False) -> None:
        self._store.update(job._replace(id=batch.id))
        faults: dict[str, Fault] = {}
        replied: set[str] = set()

        def take(line: bytes) -> None:
            match read_line(line):
                case key, Fault() as fault:
                    faults[key] = fault
                case key, bytes() as body:
                    replied.add(key)
                    self._store.keep(key, body)

        try:
            waits = pauses()
            while not has_ended(batch):
                await asyncio.sleep(next(waits))
                batch = await self._client.retrieve(batch.id)
            results = list(filter(None, (batch.output_file_id, batch.error_file_id)))
            for file in results:
                await self._client.download(file, take)
        except NotFound as error:
            raise self._lost(error) from None
        keys = self._store.end(job, self._client.identity, results)
        left = [key for key in keys if key not in replied]
        if batch.status in ("completed", "expired"):
            missing = Fault(
                FaultKind.TRANSIENT, f"the batch job {batch.id} {batch.status} without this request"
            )
            self._faults |= {key: faults.get(key, missing) for key in left}
        elif left and not forgive and not self._make_room(batch, len(keys)):
            raise _stopped(batch)
        # Items go on meanwhile. Their replies are committed, so the files are no longer needed.
        self._deleting.add(asyncio.create_task(self._delete_used_files()))

    def _make_room(self, batch: Batch, requests: int) -> bool:
        """An account may queue only so many tokens. True if a smaller or a lone job may yet fit."""
        if not any(error["code"] == "token_limit_exceeded" for error in _errors(batch)):
            return False
        if requests == 1 and self._one_at_a_time and len(self._tasks) == 1:
            return False
        self._one_at_a_time = True
        self._most_requests = min(self._most_requests, max(requests // 2, 1))
        log.warning("The batch job %s exceeded the account's queue; going on with smaller jobs.", batch.id)
        return True

    def _lost(self, error: NotFound) -> AmicusError:
        advice = f" Use the key that made it, or delete {self._store.path} to send its requests again."
        return RunStopped(f"{error}.{advice if self._store.path else ''}")


def _errors(batch: Batch) -> list[dict[str, str | None]]:
    errors = batch.errors.data if batch.errors else None
    return [{"code": error.code, "message": error.message} for error in errors or ()]


def _stopped(batch: Batch) -> AmicusError:
    if batch.status == "cancelled":
        return RunStopped(f"The batch job {batch.id} was cancelled.")
    error = next(iter(_errors(batch)), {})
    message = (
        f"The batch job {batch.id} failed: {error.get('message') or error.get('code') or 'no cause given'}"
    )
    is_setup = classify(400, json.dumps(error), {}).kind is FaultKind.SETUP
    return InputError(message) if is_setup else RunStopped(message)
