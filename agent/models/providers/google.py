"""Gemini, through Google's own API."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from google.genai.types import GenerateContentConfig, SafetySetting
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_google_genai import ChatGoogleGenerativeAI

from amicus.agent.model_prefixes import service_of
from amicus.agent.models.native_backend import SOME_THINKING, NativeBackend
from amicus.agent.models.providers import Provider
from amicus.agent.models.providers.access import needed_key
from amicus.agent.models.request import Request
from amicus.agent.spec import Spec
from amicus.event_loop import close_at_exit

# LangChain reads these from the model. The rest of `GenerateContentConfig` goes with each call.
_FIELDS = (
    "thinking_budget",
    "thinking_level",
    "reasoning_effort",
    "include_thoughts",
    "thinking_config",
    "safety_settings",
)
_KNOWN = {*_FIELDS, *GenerateContentConfig.model_fields} - {"http_options", "system_instruction"}

# For its callbacks LangChain reads a failed response as httpx's, though this SDK's is aiohttp's.
warnings.filterwarnings("ignore", "coroutine 'ClientResponse.json' was never awaited")


class GoogleBackend(NativeBackend):
    provider = Provider(
        "gemini", ("generativelanguage.googleapis.com",), length_parameter="max_output_tokens"
    )
    no_calls = "none"
    known, group = _KNOWN, "generation_config"

    @classmethod
    def make(cls, name: str, spec: Spec, params: Mapping[str, Any]) -> tuple[Any, str]:
        if unknown := sorted(params.keys() - _KNOWN):
            raise ValueError(f"Gemini has no parameter '{unknown[0]}'.")
        GenerateContentConfig.model_validate({key: v for key, v in params.items() if key not in _FIELDS})
        # The SDK adds the version itself.
        url = re.sub(r"(/v1beta(/openai)?)?/*$", "", spec.base_url or service_of(spec.judge).url)
        fields = {key: params[key] for key in _FIELDS if key in params}
        if isinstance(listed := fields.get("safety_settings"), list):
            # The API takes a list, and LangChain a mapping.
            settings = map(SafetySetting.model_validate, listed)
            fields["safety_settings"] = {one.category: one.threshold for one in settings}
        model = ChatGoogleGenerativeAI(
            model=name,
            base_url=url,
            api_key=needed_key(spec),
            additional_headers=spec.sent_headers(),
            vertexai=False,
            use_interactions_api=False,
            **fields,
        )
        close_at_exit(model.aclose)
        if ignored := _ignored(model, params):
            raise ValueError(f"the model does not take your parameter '{ignored[0]}'. Leave it out.")
        return model, url

    @property
    def listed_name(self) -> str:
        return super().listed_name.removeprefix("models/")

    def keywords(self, settings: dict[str, Any]) -> dict[str, Any]:
        # Left out, the temperature would be LangChain's 0.7.
        return {"temperature": None} | {key: value for key, value in settings.items() if key not in _FIELDS}

    def thinking(self) -> int:
        budget = (self.fixed.get("thinking_config") or self.fixed).get("thinking_budget")
        if isinstance(budget, int) and budget >= 0:
            return budget
        return SOME_THINKING * (self.profile.get("reasoning_output") is not False)

    def takes_temperature(self) -> bool:
        # LangChain sets none from Gemini 3 on, since Google warns that a low one makes these models loop.
        return super().takes_temperature() and self.model.temperature is not None

    async def ask(
        self, model: Any, messages: Sequence[BaseMessage], request: Request, keywords: dict[str, Any]
    ) -> Any:
        # It counts attempts, not retries.
        return await super().ask(model, messages, request, keywords | {"max_retries": 1})


def _ignored(model: ChatGoogleGenerativeAI, params: Mapping[str, Any]) -> list[str]:
    """LangChain drops sampling parameters for the models whose sampling is fixed."""
    sampling = {key: params[key] for key in ("temperature", "top_k", "top_p") if key in params}
    with warnings.catch_warnings(action="ignore"):
        config = model._prepare_request([HumanMessage("Hello.")], **sampling)["config"]
    return [key for key in sampling if getattr(config, key) is None]


BACKEND = GoogleBackend
