"""Stands where a model would, for a rubric whose checks decide everything."""

from amicus.agent.models.backend import Backend, Capabilities, Completion, ModelTraits
from amicus.agent.models.request import Request
from amicus.errors import InputError


class NoModelBackend(Backend):
    """Needs no key, loads nothing and costs nothing."""

    name = "checks alone"
    capabilities = Capabilities(in_process=True, can_hang=False)

    def __init__(self) -> None:
        self.quirks = ModelTraits()

    async def complete(self, request: Request) -> Completion:
        raise InputError(
            "This rubric has only checks, so there is no judge to ask. Add a criterion without a check."
        )
