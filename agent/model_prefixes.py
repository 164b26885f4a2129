"""The providers that a judge's name can choose, as in `anthropic:MODEL`, and where each keeps its key."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

# Before a name, it asks for an OpenAI-compatible endpoint, whatever the name begins with.
CHAT_PREFIX = "chat:"
RESPONSES_PREFIX = "responses:"
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Service:
    """`prefix` also names the extra, and the module in `models/providers/`. `url` is the usual endpoint.

    `models` are the LangChain classes that speak to it, and `price_list` is its name in genai-prices.
    """

    prefix: str
    keys: tuple[str, ...]
    urls: tuple[str, ...]
    url: str = ""
    models: tuple[str, ...] = ()
    price_list: str = ""

    def usual(self) -> dict[str, str | None]:
        """The `api_key` and the `base_url` in the provider's own variables."""
        url = _first(self.urls)
        if url and self.prefix == "ollama" and "://" not in url:
            # OLLAMA_HOST is mostly written HOST or HOST:PORT.
            url = f"http://{url}" if ":" in url.rpartition("]")[2] else f"http://{url}:11434"
        return {"api_key": _first(self.keys), "base_url": url}


OPENAI = Service(
    "", ("OPENAI_API_KEY",), ("OPENAI_BASE_URL",), "https://api.openai.com/v1", ("BaseChatOpenAI",)
)
SERVICES = (
    Service(
        "anthropic",
        ("ANTHROPIC_API_KEY",),
        ("ANTHROPIC_BASE_URL",),
        "https://api.anthropic.com",
        ("ChatAnthropic",),
        "anthropic",
    ),
    Service(
        "google",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        ("GOOGLE_GEMINI_BASE_URL",),
        "https://generativelanguage.googleapis.com",
        ("ChatGoogleGenerativeAI",),
        "google",
    ),
    Service(
        "bedrock",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"),
        models=("ChatBedrockConverse",),
        price_list="aws",
    ),
    Service(
        "azure",
        ("AZURE_OPENAI_API_KEY",),
        ("AZURE_OPENAI_ENDPOINT",),
        models=("AzureChatOpenAI",),
        price_list="azure",
    ),
    Service("ollama", ("OLLAMA_API_KEY",), ("OLLAMA_HOST",), "http://127.0.0.1:11434", ("ChatOllama",)),
)


def service_of(judge: str) -> Service:
    """Any name without one of the prefixes, such as `llama3:8b`, is served in OpenAI's way."""
    return next((service for service in SERVICES if judge.startswith(f"{service.prefix}:")), OPENAI)


def looks_like_a_gateway(judge: str, url: str) -> bool:
    """Whether a name with a provider's prefix has the URL of another, OpenAI-compatible server."""
    service, parts = service_of(judge), urlsplit(url.rstrip("/"))
    is_its_own = parts.netloc == urlsplit(service.url).netloc or (
        service.prefix == "azure" and parts.path.endswith("/openai/v1")
    )
    return service is not OPENAI and parts.path.endswith("/v1") and not is_its_own


def gateway_advice(judge: str, base_url: str | None) -> str:
    """A sentence for an error, if the prefix may be a part of the model's name."""
    if not looks_like_a_gateway(judge, base_url or _first(OPENAI.urls) or ""):
        return ""
    return (
        f" A name that begins with '{service_of(judge).prefix}:' uses that provider's own API. "
        f"For a model of this name at an OpenAI-compatible endpoint, write {CHAT_PREFIX}{judge}."
    )


def _first(variables: tuple[str, ...]) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)
