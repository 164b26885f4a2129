"""What the providers' own APIs have in common, whether Amicus made the model or the user did."""

import re
from collections.abc import Container, Mapping, Sequence
from typing import Any, ClassVar, Self

from langchain_core.messages import BaseMessage
from pydantic import SecretStr, ValidationError

from amicus.agent.model_prefixes import OPENAI, service_of
from amicus.agent.models.backend import Completion, ModelTraits
from amicus.agent.models.faults import CANNOT_SEE_IMAGES, Fault, as_faults, hidden
from amicus.agent.models.finish_reasons import apply_finish_reason
from amicus.agent.models.langchain_backend import LangChainBackend, completion_of, message_from
from amicus.agent.models.messages import flatten, without_system
from amicus.agent.models.providers import Provider, public_url
from amicus.agent.models.providers.access import key_of, naming_the_key
from amicus.agent.models.providers.spelling import respelled
from amicus.agent.models.request import Request
from amicus.agent.models.stored_turns import is_made_up, restored
from amicus.agent.models.user_params import to_send
from amicus.agent.notices import Notices
from amicus.agent.spec import Spec
from amicus.errors import InputError, Unscorable
from amicus.event_loop import on_callers_loop

_TAKES_NO_TOOLS = re.compile(r"(not|n't) support tool|function calling is not enabled", re.IGNORECASE)
_OWN_SETTINGS = ("temperature", "top_p", "top_k", "thinking", "thinking_budget", "reasoning_effort")
# For a model that decides for itself how long it thinks.
SOME_THINKING = 4096


class NativeBackend(LangChainBackend):
    """Given a model of the user's, it leaves the model's settings alone. `of` makes one from a name.

    `no_calls` is the `tool_choice` that forbids calls, if the API has one. `known` are the parameters that
    may also be written in camel case, and `group` is the one that the API nests the others in.
    """

    provider: ClassVar[Provider]
    no_calls: ClassVar[object] = None
    fetches_images: ClassVar[bool] = False
    known: ClassVar[Container[str]] = ()
    group: ClassVar[str] = ""
    marks_prefix = False

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.model = model
        self.profile: Mapping[str, Any] = model.profile or {}
        self.fixed = to_send({n: getattr(model, n) for n in _OWN_SETTINGS if n in model.model_fields_set})
        self.quirks = ModelTraits(self.provider)
        self._is_ours, self._service = False, OPENAI
        kept = (value.get_secret_value() for value in vars(model).values() if isinstance(value, SecretStr))
        self._secrets = [secret for secret in kept if len(secret) > 7]

    @classmethod
    def of(cls, spec: Spec) -> Self:
        """Raises `InputError` for whatever can be found wrong without a request."""
        service, name = service_of(spec.judge), spec.judge.partition(":")[2]
        secrets = [*spec.secrets(), *[key_of(spec)] * (len(key_of(spec)) > 7)]
        try:
            fixed = respelled(spec.params or {}, cls.provider.length_parameter, cls.known, cls.group)
            model, url = cls.make(name, spec, to_send(fixed))
        except ValueError as error:
            raise InputError(f"The judge {spec.judge} cannot be set up: {_brief(error, secrets)}") from None
        self = cls(model)
        self.name, self.url, self.fixed = spec.judge, public_url(url), fixed
        self._is_ours, self._service, self._secrets = True, service, secrets
        self.quirks.room.thinking, self.quirks.room.most = (
            self.thinking(),
            self.profile.get("max_output_tokens"),
        )
        if self.profile.get("temperature") is False and fixed.get("temperature") not in (None, 1):
            # LangChain would drop it.
            raise InputError(f"{name} does not take your parameter 'temperature'. Leave it out.")
        return self

    @classmethod
    def make(cls, name: str, spec: Spec, params: Mapping[str, Any]) -> tuple[Any, str]:
        """The model and its URL. A stored run can hold any `params`, so none may reach the connection."""
        raise NotImplementedError

    def keywords(self, settings: dict[str, Any]) -> dict[str, Any]:
        """The keywords of a call that carries these parameters, the user's and ours."""
        return settings

    def marked(self, system: BaseMessage) -> BaseMessage:
        """With a mark that ends the prefix to be cached. Tools come before it."""
        return system

    def thinking(self) -> int:
        """The tokens that the model may spend before it replies."""
        return 0

    def takes_temperature(self) -> bool:
        return self.profile.get("temperature") is not False

    @property
    def listed_name(self) -> str:
        return self.name.partition(":")[2] if self._is_ours else self.name

    async def context_size(self) -> int | None:
        return self.profile.get("max_input_tokens")

    def choices(self, request: Request) -> dict[str, Any]:
        """The parameters that Amicus would set."""
        chosen: dict[str, Any] = {self.provider.length_parameter: self.quirks.reply_room(request)}
        if self.takes_temperature():
            chosen["temperature"] = request.temperature
        return {name: v for name, v in chosen.items() if name not in self.quirks.refused | self.fixed.keys()}

    def parameters(self, request: Request) -> dict[str, Any]:
        refused = self.quirks.refused
        # Tools stay in a request that may not call them: the cached prefix and the signatures cover them.
        kept = request.may_call or (self.no_calls and "tool_choice" not in refused)
        offers = request.tools and request.native and kept and "tools" not in refused
        has_system = request.messages[0].type == "system" and "system" not in refused
        used = {
            "tools": offers,
            "tool_choice": offers and not request.may_call,
            "system": has_system,
            "prompt_caching": has_system and self.marks_prefix,
        }
        features = {name: True for name, is_used in used.items() if is_used and name not in refused}
        return features | (self.choices(request) if self._is_ours else {})

    def adapt(self, fault: Fault, notices: Notices) -> bool:
        if "tools" in fault.parameters and "tools" in fault.sent and _TAKES_NO_TOOLS.search(fault.objection):
            return self.refuse("tools", notices)
        return super().adapt(fault, notices)

    async def complete(self, request: Request) -> Completion:
        linked = (image for image in request.images if not image["image_url"]["url"].startswith("data:"))
        if self._is_ours and not self.fetches_images and any(linked):
            raise Unscorable(
                f"{CANNOT_SEE_IMAGES} ({self.name} takes images as data URLs, not as web addresses)"
            )
        sent, model = self.parameters(request), self.model
        with naming_the_key(self._service), as_faults(self._secrets, self.listed_name, bool(request.images)):
            if "tools" in sent:
                choice = {"tool_choice": self.no_calls} if "tool_choice" in sent else {}
                model = model.bind_tools(list(request.tools), **choice)
            keywords = self.keywords(self.choices(request) | to_send(self.fixed)) if self._is_ours else {}
            asking = self.ask(model, self._messages(request, sent), request, keywords)
            message = await (asking if self._is_ours else on_callers_loop(asking))
            return apply_finish_reason(completion_of(message), self.quirks, required=True)

    async def ask(
        self, model: Any, messages: Sequence[BaseMessage], request: Request, keywords: dict[str, Any]
    ) -> Any:
        """One call of the model, which its SDK must not repeat."""
        return await message_from(model, messages, request.on_text, **keywords)

    def _messages(self, request: Request, sent: Mapping[str, Any]) -> list[BaseMessage]:
        if "tools" not in sent:
            messages = request.in_text
        elif any(map(is_made_up, request.messages)):
            messages = flatten(request.messages)
        else:
            messages = list(map(restored, request.messages))
        if "prompt_caching" in sent:
            return [self.marked(messages[0]), *messages[1:]]
        return messages if "system" in sent else without_system(messages)


def claude_thinking(params: Mapping[str, Any]) -> int:
    """The room that Claude's `thinking` and effort ask for, at Anthropic or on Bedrock."""
    thinking = params.get("thinking")
    if isinstance(thinking, Mapping):
        budget = thinking.get("budget_tokens")
        return budget if isinstance(budget, int) else SOME_THINKING * (thinking.get("type") != "disabled")
    return SOME_THINKING * any(params.get(name) for name in ("effort", "reasoning_effort", "output_config"))


def _brief(error: ValueError, secrets: Sequence[str]) -> str:
    """Pydantic's own text quotes the input, which holds the key."""
    if isinstance(error, ValidationError):
        problems = (": ".join([*map(str, one["loc"][:1]), one["msg"]]) for one in error.errors())
        return hidden("; ".join(problems), secrets)
    return hidden(str(error), secrets)
