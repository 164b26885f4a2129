"""Tools that use a model, served by a pool of Ray actors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import make_dataclass
from functools import partial
from typing import Any

from pydantic import BaseModel
from ray import cloudpickle
from ray.exceptions import RayActorError

from amicus import event_loop
from amicus.evidence import Evidence
from amicus.item import Item
from amicus.tools.base import Tool, arguments_for, identity
from amicus.tools.runner import measure_with_timeout
from amicus.tools.timeout import timeout_paused


class ModelHost:
    """An actor with all of a run's model tools, so that those with one model load and batch it together."""

    def __init__(self, tools: bytes) -> None:
        self._tools: dict[str, Tool] = {tool.card.name: tool for tool in cloudpickle.loads(tools)}

    async def ready(self) -> None:
        """Returns once the constructor has run."""

    async def measure(self, name: str, item: Item, given: dict[str, Any], seconds: float) -> Evidence | str:
        """Runs a tool. An error is returned as its message, since Ray would add a traceback to it."""
        tool = self._tools[name]
        try:
            return await event_loop.arun(
                measure_with_timeout(seconds, tool, item, tool.arguments.model_construct(**given))
            )
        except Exception as error:
            return str(error) or type(error).__name__


class HostPool:
    """Sends each tool call to the model host that has the fewest open calls from this worker."""

    def __init__(self, hosts: Sequence[Any], first: int) -> None:
        # Workers start at different hosts, or all would break a tie the same way.
        self._hosts = [hosts[(first + i) % len(hosts)] for i in range(len(hosts))]
        self._waiting: Counter[int] = Counter()

    async def measure(self, name: str, item: Item, arguments: BaseModel) -> Evidence:
        """Runs a tool on a host. Raises `RuntimeError` if the tool fails or the host dies."""
        given = {field: getattr(arguments, field) for field in arguments.model_fields_set}
        host = min(range(len(self._hosts)), key=self._waiting.__getitem__)
        self._waiting[host] += 1
        try:
            # Only the host can tell the tool's own time from loading and queueing.
            with timeout_paused() as seconds:
                result: Evidence | str = await self._hosts[host].measure.remote(name, item, given, seconds)
        except RayActorError:
            result = "the process that holds its model died on every try; it may be short of memory"
        finally:
            self._waiting[host] -= 1
        if isinstance(result, str):
            raise RuntimeError(result)
        return result

    def proxy(self, tool: Tool) -> Tool:
        """A tool that runs `tool` on a host. Its card and identity are the same, and so are cache keys."""

        async def measure(_: object, item: Item, arguments: BaseModel) -> Evidence:
            return await self.measure(tool.card.name, item, arguments)

        options = identity(tool)
        members = {"card": tool.card, "arguments": tool.arguments, "measure": measure, "__module__": __name__}
        members["arguments_for"] = staticmethod(partial(arguments_for, tool))
        proxy: Tool = make_dataclass("Pooled", list(options), namespace=members, frozen=True)(**options)
        return proxy
