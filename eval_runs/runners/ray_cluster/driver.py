"""Grades a batch on a Ray cluster.

    driver (store, limiter, budget) ◄──► workers (the graph) ──► model hosts (tools that use a model)

Only the driver has state, so any other process can die and be replaced.
"""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray import cloudpickle
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from amicus.agent.engine import Engine, concurrency_of
from amicus.agent.tasks.base import Task
from amicus.agent.trace import Trace
from amicus.errors import InputError, RunStopped
from amicus.eval_runs.runners.in_process import Executor
from amicus.eval_runs.runners.ray_cluster.model_hosts import ModelHost
from amicus.eval_runs.runners.ray_cluster.worker import Worker
from amicus.eval_runs.runners.ray_cluster.worker_handle import WorkerHandle, WorkerLost
from amicus.event_loop import gather
from amicus.item import Row
from amicus.tools.actions.custom import FunctionTool
from amicus.verdict import Verdict

Node = dict[str, Any]

_ITEMS_PER_WORKER = 16
_START_SECONDS = 300
_TRIES = 5
_CONCURRENT_TRIES = 2

_joined: list[str] = []


@asynccontextmanager
async def on_ray(grading: Engine, task: Task, folder: Path | None) -> AsyncIterator[Executor]:
    """Starts the actors, and yields an executor that grades on them. Workers never use the run's `folder`."""
    workers = _Workers(grading, _pickled(grading, task))
    await asyncio.to_thread(_join, grading.spec.ray or "auto")
    try:
        await workers.start()
        yield Executor(workers.grade, concurrency_of(grading))
    finally:
        await workers.stop()


class _Workers:
    """The actors of one run. A dead worker's slot is filled by the next item that needs it."""

    def __init__(self, grading: Engine, setup: bytes) -> None:
        self._admissions = [grader.client.admission for grader in grading.graders]
        self._concurrency, self._setup = concurrency_of(grading), setup
        self._model_tools = [tool for tool in grading.spec.tools if tool.card.uses_model]
        self._hosts: list[Any] = []
        self._handles: dict[int, WorkerHandle] = {}
        self._retry_lock = asyncio.Lock()

    async def start(self) -> None:
        nodes = await asyncio.to_thread(_nodes)
        self._slots = _worker_nodes(nodes, self._concurrency)
        self._loads = [0] * len(self._slots)
        self._starting = [asyncio.Lock() for _ in self._slots]
        if self._model_tools:
            host, tools = ray.remote(ModelHost), cloudpickle.dumps(self._model_tools)
            self._hosts = [
                host.options(max_restarts=-1, max_task_retries=_TRIES, **options).remote(tools)
                for options in _host_options(nodes)
            ]
        hosts = [_wait_for_start(host.ready.remote()) for host in self._hosts]
        await gather([*hosts, *map(self._handle, range(len(self._slots)))])

    async def stop(self) -> None:
        await gather(handle.close() for handle in self._handles.values())
        for host in self._hosts:
            ray.kill(host)

    async def grade(self, item: Row, plan: str, trace: Trace) -> Verdict:
        for attempt in range(_TRIES):
            # An item that kills its worker fails the others there too, so later tries run one at a time.
            async with self._retry_lock if attempt >= _CONCURRENT_TRIES else contextlib.nullcontext():
                slot = self._loads.index(min(self._loads))
                self._loads[slot] += 1
                try:
                    return await (await self._handle(slot)).grade(item, plan, trace)
                except WorkerLost:
                    trace.notices.say("A Ray worker died. Its items go on from their last stored step.")
                finally:
                    self._loads[slot] -= 1
        error = f"{_TRIES} Ray workers died while they graded this item"
        return Verdict(id=item.id or "", status="unscored", usage=trace.usage, error=error)

    async def _handle(self, slot: int) -> WorkerHandle:
        async with self._starting[slot]:
            if slot not in self._handles or not self._handles[slot].alive:
                # Workers mostly wait for the judge, so they reserve no CPU. They reserve a little memory,
                # because Ray puts an actor that reserves nothing on a random node.
                options = {
                    "num_cpus": 0,
                    "memory": 2**20,
                    "scheduling_strategy": _prefer_node(self._slots[slot]),
                }
                worker: Any = ray.remote(Worker).options(**options).remote()
                try:
                    await _wait_for_start(
                        worker.start.remote(self._setup, self._hosts, slot, self._concurrency)
                    )
                except BaseException:
                    ray.kill(worker)
                    raise
                self._handles[slot] = WorkerHandle(worker, self._admissions)
        return self._handles[slot]


def _pickled(grading: Engine, task: Task) -> bytes:
    """Pickles what a worker needs: the task, the judge's spec and each model's spec, without the budget."""
    # A check may name a function that is registered in this process alone.
    checks = [checker.tool for checker in grading.graders[0].checkers.values()]
    functions = [tool for tool in checks if isinstance(tool, FunctionTool)]
    spec = grading.spec.replace(check_tools=[*grading.spec.check_tools, *functions])
    tools = {f"The tool {tool.card.name}": tool for tool in (*spec.tools, *spec.check_tools)}
    parts = {"The chat model": spec.chat_model} | tools
    for name, part in parts.items():
        try:
            cloudpickle.dumps(part)
        except Exception as error:
            advice = "Make its clients inside it, when it runs."
            if part is spec.chat_model:
                advice = "Give the judge by its name and base URL."
            raise InputError(f"{name} cannot be sent to Ray workers: {error}. {advice}") from error
    specs = [
        each.replace(budget=None) for each in (spec, *(grader.client.spec for grader in grading.graders))
    ]
    pickled: bytes = cloudpickle.dumps((task, *specs))
    return pickled


def _join(address: str) -> None:
    """Connects to the cluster, or reuses this process's connection, since Ray allows only one."""
    if ray.is_initialized():
        if _joined and address not in ("auto", *_joined):
            raise InputError(
                f"This process is on the Ray cluster at {_joined[0]}, and cannot join {address}."
            )
        return
    try:
        if address != "auto":
            _check_reachable(address)
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError, RayError) as error:
        raise InputError(
            f"No Ray cluster can be joined at '{address}': {error}. Give the HOST:PORT that "
            "`ray start --head` printed, or 'auto', on a machine of the cluster."
        ) from error
    _joined[:] = [address]


def _check_reachable(address: str) -> None:
    """Fails fast. Ray retries a wrong address for minutes, and given 'local' it starts its own cluster."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if not (parts.hostname and parts.port):
        raise ValueError("it needs a host and a port")
    socket.create_connection((parts.hostname, parts.port), timeout=10).close()


async def _wait_for_start(actor: Awaitable[object]) -> None:
    try:
        async with asyncio.timeout(_START_SECONDS):
            await actor
    except TimeoutError:
        raise RunStopped(f"Ray found no room for an actor in {_START_SECONDS} s. See `ray status`.") from None
    except RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise RunStopped(
            f"A Ray actor could not start: {cause}\n"
            "Every node needs this version of Amicus, and the modules that your own tools import."
        ) from error


def _nodes() -> list[Node]:
    """The live nodes that have a CPU. A head that was started with none is meant to do no work."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
    if not nodes:
        raise RunStopped("No node of the Ray cluster has a CPU to work with. Add one with `ray start`.")
    return nodes


def _worker_nodes(nodes: Sequence[Node], concurrency: int) -> list[Node]:
    """The node of each worker: one on every node, and at most one a CPU, as the concurrency needs them."""
    cpus = [(rank, node) for node in nodes for rank in range(int(node["Resources"]["CPU"]))]
    wanted = min(concurrency, max(len(nodes), concurrency // _ITEMS_PER_WORKER))
    return [node for _, node in sorted(cpus, key=lambda cpu: cpu[0])[:wanted]]


def _host_options(nodes: Sequence[Node]) -> list[dict[str, Any]]:
    """Actor options for the model hosts: one for each GPU, or else one for each node on half its CPUs."""
    gpus = [node for node in nodes for _ in range(int(node["Resources"].get("GPU", 0)))]
    return [{"num_gpus": 1, "scheduling_strategy": _prefer_node(node)} for node in gpus] or [
        {"num_cpus": max(1, node["Resources"]["CPU"] // 2), "scheduling_strategy": _prefer_node(node)}
        for node in nodes
    ]


def _prefer_node(node: Node) -> NodeAffinitySchedulingStrategy:
    """Schedules an actor on this node, or on another if this one is lost."""
    return NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
