"""A deployment at Azure OpenAI. It speaks OpenAI's API, so it keeps logprobs and the Batch API."""

import os
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from amicus.agent.model_prefixes import service_of
from amicus.agent.models.backend import Completion
from amicus.agent.models.openai_api import OpenAIBackend
from amicus.agent.models.openai_dialects import RESPONSES
from amicus.agent.models.providers import PROVIDERS
from amicus.agent.models.providers.access import key_of, naming_the_key
from amicus.agent.models.request import Request
from amicus.agent.spec import Spec
from amicus.errors import InputError
from amicus.options import option

_DATED_VERSION = "2024-10-21"


class AzureBackend(OpenAIBackend):
    @staticmethod
    def of(spec: Spec) -> "AzureBackend":
        """The base URL is the resource's endpoint, or any URL under it that the portal shows."""
        if not spec.base_url:
            raise InputError(
                f"The judge {spec.judge} needs its endpoint: set AZURE_OPENAI_ENDPOINT, such as "
                f"https://NAME.openai.azure.com, or give it as {option('base_url')}."
            )
        if not (spec.api_key or spec.secrets()):
            raise InputError(f"The judge {spec.judge} needs a key: set AZURE_OPENAI_API_KEY.")
        served = spec.judge.partition(":")[2]
        deployment = served.removeprefix(RESPONSES.prefix)
        url, headers = _route(spec.base_url, deployment, served == deployment), spec.headers or {}
        if "/deployments/" in url and spec.api_key:
            headers = {"api-key": key_of(spec)} | headers
        plain = OpenAIBackend.of(spec.replace(judge=served, base_url=url, headers=headers))
        backend = AzureBackend(deployment, plain.api, plain.fixed, plain.dialect)
        backend.name, backend.secrets = spec.judge, plain.secrets
        backend.quirks.provider = next(provider for provider in PROVIDERS if provider.name == "azure")
        return backend

    async def complete(self, request: Request) -> Completion:
        with naming_the_key(service_of("azure:")):
            return await super().complete(request)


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


BACKEND = AzureBackend
