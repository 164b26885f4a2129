"""Gemini, through Google's own API."""

import json
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from amicus.agent.model_prefixes import service_of
from amicus.agent.models.adapter import SOME_THINKING, Adapter, OnText, needed_key
from amicus.agent.models.provider import Cause, ErrorResponse, Provider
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
# These take no sampling parameters, though their profiles say that they do. LangChain would drop them.
_FIXED_SAMPLING = re.compile(r"gemini-3\.(5-flash-lite|[6-8]-flash)(-\d{3})?$")


def _read_error(error: BaseException) -> ErrorResponse | None:
    status, details = getattr(error, "code", None), getattr(error, "details", None)
    if not (isinstance(status, int) and isinstance(details, dict | list)):
        return None
    headers = getattr(getattr(error, "response", None), "headers", None) or {}
    return ErrorResponse(status, json.dumps(details), headers)


PROVIDER = Provider(
    "gemini",
    ("generativelanguage.googleapis.com",),
    errors={
        Cause.QUOTA: r"credits are depleted|exceeded its [\w ]{0,20}spending cap",
        Cause.DAILY_QUOTA: r"quotaId\W+\w*PerDay",
        Cause.OVER_CONTEXT: r"input token count.{0,200}exceeds",
        Cause.NO_MODEL: r"model.{0,80}no longer available",
        Cause.REGION: r"location is not supported",
    },
    refusals={"unsigned calls": r"missing a .?thought_signature", "system": r"developer instruction"},
    read_error=_read_error,
)


class GoogleAdapter(Adapter):
    """Drives `ChatGoogleGenerativeAI`."""

    provider = PROVIDER
    length_parameter = "max_output_tokens"
    no_calls = "none"
    group = "generation_config"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        # For its callbacks LangChain reads a failed response as httpx's, though this SDK's is aiohttp's.
        warnings.filterwarnings("ignore", "coroutine 'ClientResponse.json' was never awaited")

    @classmethod
    def known_parameters(cls) -> set[str]:
        from google.genai.types import GenerateContentConfig

        return {*_FIELDS, *GenerateContentConfig.model_fields} - {"http_options", "system_instruction"}

    @classmethod
    def make_model(cls, name: str, spec: Spec, params: Mapping[str, Any]) -> tuple[Any, str]:
        from google.genai.types import GenerateContentConfig, SafetySetting
        from langchain_google_genai import ChatGoogleGenerativeAI

        if unknown := sorted(params.keys() - cls.known_parameters()):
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
        ignored = sorted(params.keys() & {"temperature", "top_k", "top_p"})
        if ignored and (_FIXED_SAMPLING.search(name) or (model.profile or {}).get("temperature") is False):
            raise ValueError(f"the model does not take your parameter '{ignored[0]}'. Leave it out.")
        return model, url

    @property
    def listed_name(self) -> str:
        return super().listed_name.removeprefix("models/")

    def keywords(self, settings: dict[str, Any]) -> dict[str, Any]:
        # Left out, the temperature would be LangChain's 0.7.
        return {"temperature": None} | {key: value for key, value in settings.items() if key not in _FIELDS}

    def thinking_tokens(self) -> int:
        budget = (self.fixed.get("thinking_config") or self.fixed).get("thinking_budget")
        if isinstance(budget, int) and budget >= 0:
            return budget
        return SOME_THINKING * (self.profile.get("reasoning_output") is not False)

    def takes_temperature(self) -> bool:
        # LangChain sets none from Gemini 3 on, since Google warns that a low one makes these models loop.
        return super().takes_temperature() and self.model.temperature is not None

    async def invoke(
        self, model: Any, messages: Sequence[BaseMessage], on_text: OnText, keywords: dict[str, Any]
    ) -> Any:
        # It counts attempts, not retries.
        return await super().invoke(model, messages, on_text, keywords | {"max_retries": 1})


ADAPTER = GoogleAdapter
