"""Azure OpenAI. It speaks OpenAI's API, so it keeps logprobs and the Batch API."""

import os
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from amicus.agent.model_prefixes import RESPONSES_PREFIX
from amicus.agent.models.adapter import key_of
from amicus.agent.models.openai_adapter import OpenAIAdapter
from amicus.agent.models.provider import Cause, Provider
from amicus.agent.spec import Spec
from amicus.errors import InputError
from amicus.options import option

_DATED_VERSION = "2024-10-21"

PROVIDER = Provider(
    "azure",
    ("*.openai.azure.com", "*.cognitiveservices.azure.com", "*.services.ai.azure.com"),
    reply_key="prompt_filter_results",
    length_parameter="max_completion_tokens",
    room_rule="added",
    errors={Cause.NO_MODEL: r"DeploymentNotFound"},
)


class AzureAdapter(OpenAIAdapter):
    """A deployment. The base URL is the resource's endpoint, or any URL under it that the portal shows."""

    provider = PROVIDER

    @classmethod
    def from_spec(cls, spec: Spec) -> OpenAIAdapter:
        if not spec.base_url:
            raise InputError(
                f"The model {spec.judge} needs its endpoint: set AZURE_OPENAI_ENDPOINT, such as "
                f"https://NAME.openai.azure.com, or give it as {option('base_url')}."
            )
        if not (spec.api_key or spec.secrets()):
            raise InputError(f"The model {spec.judge} needs a key: set AZURE_OPENAI_API_KEY.")
        served = spec.judge.partition(":")[2]
        deployment = served.removeprefix(RESPONSES_PREFIX)
        url, headers = _route(spec.base_url, deployment, served == deployment), spec.headers or {}
        if "/deployments/" in url and spec.api_key:
            headers = {"api-key": key_of(spec)} | headers
        return super().from_spec(spec.replace(judge=served, base_url=url, headers=headers))


def _route(endpoint: str, deployment: str, is_chat: bool) -> str:
    """The v1 API, unless the URL or OPENAI_API_VERSION asks for a dated one."""
    url = urlsplit(endpoint)
    root, _, route = f"{url.path}/".partition("/openai/")
    query = dict(parse_qsl(url.query))
    version = query.pop("api-version", None) or os.environ.get("OPENAI_API_VERSION", "")
    path = "v1"
    is_dated = route.startswith("deployments/") or (version[:1].isdigit() and not route.startswith("v1/"))
    if is_chat and is_dated:
        path, query["api-version"] = f"deployments/{quote(deployment, safe='')}", version or _DATED_VERSION
    return url._replace(path=f"{root.rstrip('/')}/openai/{path}", query=urlencode(query)).geturl()


ADAPTER = AzureAdapter
