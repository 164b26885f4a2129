"""The backend of every LangChain chat model. It chooses a request's parameters, and drops refused ones."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from langchain_core.messages import BaseMessage
from langsmith import tracing_context

from amicus.agent.model_prefixes import RESPONSES_PREFIX
from amicus.agent.models.adapter import Adapter
from amicus.agent.models.backend import Backend, Capabilities, Completion
from amicus.agent.models.faults import CANNOT_SEE_IMAGES, OPENAI_KEYS, SHAPES, Fault, FaultKind, as_faults
from amicus.agent.models.finish_reasons import apply_finish_reason
from amicus.agent.models.messages import without_system
from amicus.agent.models.request import Request
from amicus.agent.models.truncation import ContextShiftCheck
from amicus.agent.models.user_params import LENGTH_NAMES, OPENAI_LENGTH_NAMES
from amicus.agent.notices import Notices
from amicus.errors import Unscorable

_FEW_ALTERNATIVES, _MOST_ALTERNATIVES = 5, 20
_TAKES_NO_TOOLS = re.compile(r"(not|n't) support tool(?!.choice)|function calling is not enabled", re.I)


def untraced() -> AbstractContextManager[None]:
    """Switches LangSmith off. LANGSMITH_TRACING in a user's shell would upload every prompt."""
    return tracing_context(enabled=False)


class LangChainBackend(Backend):
    """Sends requests through an adapter. `keys` says what to check if the provider refuses the key."""

    def __init__(self, adapter: Adapter, name: str, keys: str = OPENAI_KEYS) -> None:
        self.adapter, self.name, self.keys = adapter, name, keys
        self.url, self.fixed, self.traits = adapter.url, adapter.fixed, adapter.traits
        self.capabilities = Capabilities(images=adapter.profile.get("image_inputs") is not False)
        self._shifts = ContextShiftCheck(self)

    @property
    def listed_name(self) -> str:
        return self.adapter.listed_name

    async def context_size(self) -> int | None:
        return await self.adapter.context_size()

    async def complete(self, request: Request) -> Completion:
        adapter, options, on_text = self.adapter, self._options(request), self._on_text(request)
        linked = (image for image in request.images if not image["image_url"]["url"].startswith("data:"))
        if not (adapter.is_users or adapter.fetches_images) and any(linked):
            raise Unscorable(
                f"{CANNOT_SEE_IMAGES} ({self.name} takes images as data URLs, not as web addresses)"
            )
        with as_faults(adapter.secrets, self.listed_name, bool(request.images), self.keys), untraced():
            try:
                completion = await adapter.complete(self._messages(request), dict(options), on_text)
            except NotImplementedError:
                if "tools" not in options:
                    raise
                # The model has no `bind_tools`.
                self.traits.refused.add("tools")
                completion = await adapter.complete(self._messages(request), self._options(request), on_text)
            completion = apply_finish_reason(
                completion, self.traits, streamed=bool(on_text), required=adapter.gives_finish_reasons
            )
            await self._shifts.check(completion.reply.usage)
            return completion

    def parameters(self, request: Request) -> dict[str, Any]:
        has_system = request.messages[0].type == "system" and "system" not in self.traits.refused
        features = {
            "system": has_system,
            "prompt_caching": has_system and self._caches_prompt,
            "stream": self._on_text(request),
        }
        shapes = self.adapter.shapes(request) if self._sends_tools(request) else []
        used = [*(name for name, is_used in features.items() if is_used), *shapes]
        return self._options(request) | dict.fromkeys(used, True)

    def _options(self, request: Request) -> dict[str, Any]:
        """The parameters that Amicus chooses. None is one that the user set."""
        adapter, options, with_tools = self.adapter, {}, self._sends_tools(request)
        if adapter.is_openai_style or not adapter.is_users:
            options = self._sampling(request) | adapter.extra_options(request, with_tools)
        if with_tools:
            options["tools"] = list(request.tools)
            if not request.may_call:
                options["tool_choice"] = adapter.no_calls
        return {name: value for name, value in options.items() if name not in self.fixed}

    def _sampling(self, request: Request) -> dict[str, Any]:
        """The temperature, the limit on the reply, and logprobs."""
        adapter, refused = self.adapter, self.traits.refused
        options: dict[str, Any] = {}
        if adapter.takes_temperature() and "temperature" not in refused:
            options["temperature"] = request.temperature
        if (length := adapter.length_name()) and not LENGTH_NAMES & self.fixed.keys():
            options[length] = self.traits.reply_room(request)
        if not (adapter.gives_logprobs and self.fixed.get("logprobs", "logprobs" not in refused)):
            return options
        if self.fixed.get("top_logprobs"):
            options["logprobs"] = True
        elif request.form and request.logprobs:
            points = max(len(slot.scale.points) for slot in request.form.slots)
            wanted = 0 if "top_logprobs" in refused else min(points, _MOST_ALTERNATIVES)
            options |= {"logprobs": True, "top_logprobs": max(wanted, _FEW_ALTERNATIVES)}
        return options

    def _sends_tools(self, request: Request) -> bool:
        """Tools stay even where calls are forbidden, since the cached prefix and signatures cover them."""
        adapter, traits = self.adapter, self.traits
        # Not every OpenAI-compatible server heeds `tool_choice`. One that parses calls is trusted to.
        can_forbid = adapter.no_calls and (traits.calls_natively or not adapter.is_openai_style)
        is_useful = request.may_call or (can_forbid and "tool_choice" not in traits.refused)
        return bool(request.tools and request.native and is_useful) and "tools" not in traits.refused

    def _messages(self, request: Request) -> Sequence[BaseMessage]:
        messages = self.adapter.messages(request, self._sends_tools(request))
        if "system" in self.traits.refused:
            return without_system(messages)
        if self._caches_prompt and messages[0].type == "system":
            return [self.adapter.with_cache_mark(messages[0]), *messages[1:]]
        return messages

    @property
    def _caches_prompt(self) -> bool:
        return self.adapter.caches_prompts and "prompt_caching" not in self.traits.refused

    def _on_text(self, request: Request) -> Callable[[str], None] | None:
        return None if "stream" in self.traits.refused else request.on_text

    def adapt(self, fault: Fault, notices: Notices) -> bool:
        sent = fault.sent
        if (
            "stream" in sent
            and fault.kind is FaultKind.UNKNOWN
            and re.search(r"(?i)\bstream", fault.objection)
        ):
            return self.refuse("stream", notices)
        if fault.parameters and "reasoning_effort" in self.traits.refused and "reasoning_effort" not in sent:
            # It was sent while the model still reasoned, so it says nothing of what is taken now.
            return True
        return any(self._give_up(parameter, fault, notices) for parameter in fault.parameters)

    def _give_up(self, parameter: str, fault: Fault, notices: Notices) -> bool:
        """Drops or changes one parameter that a fault names. False if there is nothing to change."""
        sent, refused = fault.sent, self.traits.refused
        if parameter == "reasoning_effort":
            return self._switch_reasoning_off(fault, notices)
        if parameter == "length":
            # OpenAI-compatible servers take one of two names, or neither.
            names = OPENAI_LENGTH_NAMES & sent.keys() if self.adapter.is_openai_style else set()
            refused |= names
            self.traits.room.unbounded |= refused >= OPENAI_LENGTH_NAMES
            return bool(names)
        if parameter not in sent:
            return False
        if parameter == "tools":
            # After any other error about tools, `retries.py` offers them in text for that request alone.
            return bool(_TAKES_NO_TOOLS.search(fault.objection)) and self.refuse(parameter, notices)
        if parameter == "top_logprobs" and sent[parameter] <= _FEW_ALTERNATIVES:
            return False
        if parameter == "top_logprobs" or parameter in SHAPES:
            # The user loses nothing by it, and needs no notice.
            refused.add(parameter)
            return True
        return self.refuse(parameter, notices)

    def _switch_reasoning_off(self, fault: Fault, notices: Notices) -> bool:
        """Some of OpenAI's reasoning models take tools, logprobs or a temperature only without reasoning."""
        is_set = {"reasoning_effort", "reasoning"} & {*self.fixed, *fault.sent}
        if is_set or not self.adapter.is_openai_style:
            return False
        notices.say(
            f"{self.name} asks for reasoning_effort 'none'; going on with it. "
            f"To keep its reasoning, name it {RESPONSES_PREFIX}{self.listed_name}."
        )
        self.traits.refused -= {"temperature", "logprobs"}
        self.traits.refused.add("reasoning_effort")
        return True
