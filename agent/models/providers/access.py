"""A provider's key, and messages that name the right variable."""

import contextlib
from collections.abc import Iterator

from amicus.agent.model_prefixes import OPENAI, Service, service_of
from amicus.agent.models.faults import Fault
from amicus.agent.spec import Spec
from amicus.errors import InputError


def key_of(spec: Spec) -> str:
    return spec.api_key.get_secret_value() if spec.api_key else ""


def needed_key(spec: Spec) -> str:
    """A gateway may want none. It gets a stand-in, or else the SDK would read a key from the environment."""
    service = service_of(spec.judge)
    if not spec.api_key and (spec.base_url or service.url).rstrip("/") == service.url:
        raise InputError(f"The judge {spec.judge} needs a key: set {' or '.join(service.keys)}.")
    return key_of(spec) or "none"


@contextlib.contextmanager
def naming_the_key(service: Service) -> Iterator[None]:
    """The table of faults gives advice for an OpenAI-compatible endpoint."""
    try:
        yield
    except Fault as fault:
        names = "the model's credentials" if service is OPENAI else " or ".join(service.keys)
        names += " or your AWS credentials" * (service.prefix == "bedrock")
        fault.cause = fault.cause.replace("AMICUS_API_KEY or OPENAI_API_KEY", names)
        fault.cause = fault.cause.replace(" (most end in /v1)", "")
        raise
