"""Any model on Amazon Bedrock, through the Converse API."""

import asyncio
import json
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from contextvars import ContextVar, copy_context
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage

from amicus.agent.models.adapter import SOME_THINKING, Adapter, OnText
from amicus.agent.models.provider import Cause, ErrorResponse, Provider
from amicus.agent.models.providers.anthropic import claude_thinking
from amicus.agent.models.user_params import fields_of
from amicus.agent.spec import Spec
from amicus.tools.isolation import DaemonExecutor

# LangChain knows where these go. Any other parameter is the model's own, and is passed on to it.
_FIELDS = (
    "max_tokens",
    "temperature",
    "top_p",
    "stop",
    "stop_sequences",
    "reasoning_effort",
    "output_config",
    "guardrail_config",
    "performance_config",
    "service_tier",
    "request_metadata",
    "provider",
    "base_model",
)
_PASSED_ON = "additional_model_request_fields"
_REGION = re.compile(r"(?:bedrock-runtime(?:-fips)?\.|arn:[\w-]+:bedrock:)([a-z]+(?:-[a-z]+)+-\d)")
_asking: ContextVar[bool] = ContextVar("asking", default=False)
# An error inside a stream has a name, and no status.
_STREAM_STATUSES = {"throttlingException": 429, "validationException": 400}


def _read_error(error: BaseException) -> ErrorResponse | None:
    response = getattr(error, "response", None)
    if not (isinstance(response, dict) and isinstance(named := response.get("Error"), dict)):
        return None
    about, code = response.get("ResponseMetadata", {}), named.get("Code", "")
    body = json.dumps({"message": named.get("Message") or code, "type": code})
    status = about.get("HTTPStatusCode") or _STREAM_STATUSES.get(code, 200)
    return ErrorResponse(status, body, about.get("HTTPHeaders", {}))


PROVIDER = Provider(
    "bedrock",
    ("bedrock-runtime*.amazonaws.com",),
    errors={
        Cause.DAILY_QUOTA: r"too many tokens per day",
        Cause.RATE_LIMIT: r"ServiceQuotaExceededException",
        Cause.OVER_CONTEXT: r"input is too long|too many input tokens",
        Cause.BAD_KEY: r"UnrecognizedClient|ExpiredToken|InvalidSignature|Authentication failed",
        Cause.NO_MODEL: (
            r"model identifier is invalid|on-demand throughput|end of its life|marked by provider as legacy"
        ),
        Cause.NO_ACCESS: r"use case details",
        Cause.SERVER_ERROR: r"Model(Stream)?ErrorException",
    },
    refusals={"length": r"maximum tokens you requested", "prompt_caching": r"prompt caching|cache_?point"},
    read_error=_read_error,
)


class BedrockAdapter(Adapter):
    """Drives `ChatBedrockConverse`."""

    provider = PROVIDER

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._is_claude = "claude" in (model.base_model_id or model.model_id)
        self.caches_prompts = self._is_claude
        model.client.meta.events.register_first("needs-retry.bedrock-runtime", _no_retry, "amicus")

    @classmethod
    def known_parameters(cls) -> set[str]:
        return {*_FIELDS, _PASSED_ON}

    @classmethod
    def make_model(cls, name: str, spec: Spec, params: Mapping[str, Any]) -> tuple[Any, str]:
        from botocore.exceptions import BotoCoreError, ClientError
        from langchain_aws import ChatBedrockConverse

        if name.startswith("arn:") and "provider" not in params:
            raise ValueError("an ARN does not say who made the model. Add the parameter provider=MAKER.")
        fields = {key: params[key] for key in _FIELDS if key in params}
        passed_on = {key: value for key, value in params.items() if key not in _FIELDS}
        fields[_PASSED_ON] = fields_of(_PASSED_ON, passed_on.pop(_PASSED_ON, {})) | passed_on
        try:
            client = _client("bedrock-runtime", spec, spec.base_url)
            # LangChain asks the other service which model is behind a profile, and nothing else.
            other = _client("bedrock", spec, None) if "application-inference-profile" in name else client
            connection = {"client": client, "bedrock_client": other, "default_headers": spec.sent_headers()}
            with warnings.catch_warnings():
                # LangChain would go on without it.
                warnings.filterwarnings("error", "reasoning_effort is not supported")
                model = ChatBedrockConverse.model_validate({"model": name, **fields, **connection})
        except UserWarning:
            raise ValueError(
                "the model does not take your parameter 'reasoning_effort'. Leave it out."
            ) from None
        except (BotoCoreError, ClientError) as error:
            raise ValueError(f"{error}. Check AWS_PROFILE and your AWS credentials.") from None
        return model, client.meta.endpoint_url

    def keywords(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if name not in self.fixed}

    def with_cache_mark(self, system: BaseMessage) -> BaseMessage:
        return SystemMessage([{"type": "text", "text": system.text}, self.model.create_cache_point()])

    def thinking_tokens(self) -> int:
        fields = self.model.additional_model_request_fields or {}
        unasked = self.profile.get("reasoning_output") and not (
            self._is_claude and self.profile.get("temperature")
        )
        return claude_thinking(fields) or SOME_THINKING * bool(unasked and "thinking" not in fields)

    def takes_temperature(self) -> bool:
        forbidden = self._is_claude and (self.thinking_tokens() or self.fixed.get("top_p"))
        return super().takes_temperature() and not forbidden

    async def invoke(
        self, model: Any, messages: Sequence[BaseMessage], on_text: OnText, keywords: dict[str, Any]
    ) -> Any:
        token = _asking.set(True)
        try:
            if on_text:
                return await super().invoke(model, messages, on_text, keywords)
            # boto3 blocks, and the loop's own pool would hold the requests to a few at once.
            call = DaemonExecutor().submit(copy_context().run, model.invoke, messages, **keywords)
            return await asyncio.wrap_future(call)
        finally:
            _asking.reset(token)


def _client(service: str, spec: Spec, url: str | None) -> Any:
    import boto3
    from botocore.config import Config
    from langchain_aws.utils import create_aws_client

    session, named = boto3.Session(), _REGION.search(f"{spec.base_url} {spec.judge}")
    region = named[1] if named else os.environ.get("AWS_REGION") or session.region_name
    if not region:
        raise ValueError("it needs a region. Set AWS_REGION, such as us-east-1.")
    config = Config(read_timeout=spec.timeout, max_pool_connections=4096)
    if spec.api_key:
        return create_aws_client(service, region, endpoint_url=url, config=config, api_key=spec.api_key)
    if not session.get_credentials():
        raise ValueError(
            "it needs credentials. Set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or AWS_ACCESS_KEY_ID "
            "and AWS_SECRET_ACCESS_KEY."
        )
    # Left to choose, botocore would take a key from the environment, whichever host it is meant for.
    signed = config.merge(Config(signature_version="v4"))
    return session.client(service, region, endpoint_url=url, config=signed)


def _no_retry(**_: object) -> bool | None:
    """botocore's retries would slip past the limiter. A client's other users keep theirs."""
    return False if _asking.get() else None


ADAPTER = BedrockAdapter
