"""A model with a prompt as a target. It uses the judge's client, with the same limits and retries."""

import time
from pathlib import Path

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from amicus.agent.models.client import Client
from amicus.agent.models.connect import connect
from amicus.agent.models.limits.budget import Budget
from amicus.agent.models.messages import with_images
from amicus.agent.models.request import Request
from amicus.agent.notices import Notices
from amicus.agent.spec import Spec
from amicus.agent.trace import Trace
from amicus.errors import RunStopped, Unscorable
from amicus.eval_runs.suites.schema import MODEL_ONLY_FIELDS, Target, User
from amicus.eval_runs.suites.targets.base import AppFailure, AppReply
from amicus.eval_runs.suites.templates import Values, expand, fill
from amicus.events import Event, Waited
from amicus.item import Item
from amicus.messages.model import Text
from amicus.options import named_as_flags
from amicus.usage import Charge, confirmed_cost

_ROLES: dict[str, type[BaseMessage]] = {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage}
_REPLY_TOKENS = 2048


def connect_model(
    settings: Target | User, source: Path, prompt: str | None = None, budget: Budget | None = None
) -> tuple[Client, list[str]]:
    """Returns the client of a model that the suite `source` names, and the secrets to redact.

    It has the environment's keys and endpoints, but not its params or budget.
    """
    given = settings.model_dump(include={*MODEL_ONLY_FIELDS, "concurrency", "rpm", "timeout"} - {"prompt"})
    given |= {name: expand(given[name]) for name in ("base_url", "api_key") if given[name]}
    # The cache would give every repeat the same reply, and outputs have a store of their own.
    spec = Spec.resolve(expand(settings.model or ""), **given, cache=False)
    spec = spec.replace(params=settings.params, budget=budget)
    # A variable in the prompt goes to the host, as one in the model's name does.
    spec.check_hosts(
        source, settings.model_dump(include={*MODEL_ONLY_FIELDS}) | {"model": [settings.model, prompt]}
    )
    own_key = [spec.api_key.get_secret_value()] if settings.api_key and spec.api_key else []
    with named_as_flags(False):
        return connect(spec), spec.secrets() + own_key


class ModelApp:
    """Prompts a model for each row."""

    def __init__(self, target: Target, source: Path) -> None:
        self._client, self.secrets = connect_model(target, source, target.prompt)
        self._prompt, self._notices = target.prompt, Notices()
        self.identity: object = [self._client.identity, target.prompt]

    async def answer(self, values: Values) -> AppReply:
        """Prompts the model for one row, and returns its text and the cost."""
        events: list[Event] = []
        charges: dict[str, Charge] = {}
        trace = Trace(
            sink=events.append, notices=self._notices, on_charge=lambda one: charges.update({one.id: one})
        )
        await self._client.backend.prepare()
        began = time.monotonic()
        try:
            request = Request(self._messages(values), temperature=1, reply_tokens=_REPLY_TOKENS, whole=True)
            reply = await self._client.ask(request, trace)
        except (Unscorable, RunStopped) as error:
            raise AppFailure(str(error)) from None
        waited = sum(event.seconds for event in events if isinstance(event, Waited))
        if reply.refusal:
            raise AppFailure("the model refused", reply.refusal)
        if reply.cut_short:
            raise AppFailure(
                "the model's reply was cut short. To give it more room, set max_tokens in 'params'"
            )
        if not request.is_met_by(reply):
            raise AppFailure("the model's reply is empty")
        cost = confirmed_cost(charges.values())
        return AppReply({"output": reply.text, "cost": cost}, time.monotonic() - began - waited)

    def _messages(self, values: Values) -> list[BaseMessage]:
        """Builds the prompt. With no template, a text-only conversation is sent as messages."""
        item = Item.model_validate({"input": values.get("input"), "output": ""})
        turns = item.input_messages
        is_plain = all(m.role in _ROLES and all(isinstance(p, Text) for p in m.parts) for m in turns)
        if self._prompt is None and turns and is_plain:
            return [_ROLES[message.role](content=message.text) for message in turns]
        return [with_images(fill(self._prompt or "{{ input }}", values), [item])]
