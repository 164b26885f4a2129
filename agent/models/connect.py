"""From a spec to a client of its model."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from amicus.agent.model_prefixes import OPENAI, SERVICES, Service, gateway_advice, service_of
from amicus.agent.models import local_model
from amicus.agent.models.backend import Backend, Capabilities
from amicus.agent.models.client import Client
from amicus.agent.models.langchain_backend import LangChainBackend
from amicus.agent.models.limits.admission import Admission
from amicus.agent.models.limits.budget import Budget
from amicus.agent.models.limits.local_admission import LocalAdmission, shared_limiter
from amicus.agent.models.limits.prices import Pricing
from amicus.agent.models.limits.rate_limiter import RateLimits
from amicus.agent.models.no_model import NoModelBackend
from amicus.agent.models.openai_api import OpenAIBackend
from amicus.agent.notices import log
from amicus.agent.spec import Spec
from amicus.errors import InputError, needs_extra
from amicus.options import usage
from amicus.rubric import Rubric

_SLOW_REPLY_SECONDS = 10
_USUAL_REQUEST_TOKENS = 500

# A judge that is named PREFIX or PREFIX:MODEL. Any other name is a model that `services.py` places.
_BY_PREFIX: dict[str, tuple[Callable[[Spec], Backend], Capabilities]] = {
    "local": (local_model.LocalModelBackend, local_model.CAPABILITIES),
}


def connect(spec: Spec, admission: Admission | None = None) -> Client:
    """`admission` takes the place of this process's limiter and of the spec's budget."""
    backend = _backend(spec)
    return Client(spec, backend, admission or _admission(spec, backend))


def capabilities_of(name: str) -> Capabilities:
    """What a judge's name tells, before anything is loaded or sent."""
    return _kind(name)[1]


def _kind(name: str) -> tuple[Callable[[Spec], Backend], Capabilities]:
    return _BY_PREFIX.get(name.partition(":")[0], (_served, Capabilities()))


def _served(spec: Spec) -> Backend:
    service = service_of(spec.judge)
    if service is OPENAI:
        return OpenAIBackend.of(spec)
    if not spec.judge.partition(":")[2].strip():
        raise InputError(f"Name the model too, as in {service.prefix}:MODEL.")
    try:
        backend: Backend = _native(service).of(spec)
    except InputError as error:
        raise InputError(f"{error}{gateway_advice(spec.judge, spec.base_url)}") from None
    return backend


def _native(service: Service) -> Any:
    """The class of a provider's backend. Its SDK is imported only now."""
    try:
        return import_module(f"amicus.agent.models.providers.{service.prefix}").BACKEND
    except ImportError:
        raise needs_extra(f"A judge named {service.prefix}:MODEL", service.prefix) from None


def _backend(spec: Spec) -> Backend:
    if isinstance(spec.rubric, Rubric) and not spec.rubric.needs_judge:
        return NoModelBackend()
    if (model := spec.chat_model) is None:
        return _kind(spec.judge)[0](spec)
    if not hasattr(model, "ainvoke"):
        raise InputError(f"A judge is a model's name or a LangChain chat model, not {type(model).__name__}.")
    # These take a second to import, which a judge that is given by name need not wait for.
    from langchain_openai.chat_models.base import BaseChatOpenAI

    from amicus.agent.models.chat_openai import ChatOpenAIBackend

    is_openai = isinstance(model, BaseChatOpenAI)
    if spec.headers or (spec.params and not is_openai):
        unsent = "headers" if spec.headers else "params"
        log.warning("`%s` do not reach a LangChain model of your own. Set them on the model.", unsent)
    if is_openai:
        return ChatOpenAIBackend(model, spec.params)
    classes = {kind.__name__ for kind in type(model).__mro__ if kind.__module__.startswith("langchain_")}
    service = next((service for service in SERVICES if classes & set(service.models)), None)
    backend: Backend = _native(service)(model) if service else LangChainBackend(model)
    return backend


def _admission(spec: Spec, backend: Backend) -> LocalAdmission:
    budget = Budget.of(spec.budget)
    if budget and not budget.in_tokens and Pricing(spec, backend).price is None:
        raise InputError(
            f"No price is known for {backend.name}, so a budget in dollars cannot be held. "
            f"Give {usage('price=(IN, OUT)', '--price IN,OUT')} (dollars a million tokens), "
            "or a budget such as '500k tokens'."
        )
    # A stated rate is there to be used, which takes enough requests in flight to cover slow replies.
    rates = [rate for rate in (spec.rpm, spec.tpm and spec.tpm / _USUAL_REQUEST_TOKENS) if rate]
    needed = min(round(min(rates, default=0) / 60 * _SLOW_REPLY_SECONDS), 256)
    limits = RateLimits(spec.concurrency or max(backend.capabilities.concurrency, needed), spec.rpm, spec.tpm)
    return LocalAdmission(shared_limiter((backend.url, backend.name)), limits, budget)
