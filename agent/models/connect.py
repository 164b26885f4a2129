"""Makes the client for the model that a spec names. LangChain is imported only if there is one."""

from importlib import import_module
from typing import Any

from amicus.agent.model_prefixes import (
    OPENAI,
    RESPONSES_PREFIX,
    SERVICES,
    Service,
    gateway_advice,
    service_of,
)
from amicus.agent.models import local_model
from amicus.agent.models.backend import Backend, Capabilities, NoModelBackend
from amicus.agent.models.client import Client
from amicus.agent.models.limits.admission import Admission
from amicus.agent.models.limits.budget import Budget
from amicus.agent.models.limits.local_admission import LocalAdmission, shared_limiter
from amicus.agent.models.limits.prices import Pricing
from amicus.agent.models.limits.rate_limiter import RateLimits
from amicus.agent.notices import log
from amicus.agent.spec import Spec
from amicus.errors import InputError, needs_extra
from amicus.options import usage
from amicus.rubric import Rubric

_SLOW_REPLY_SECONDS = 10
_USUAL_REQUEST_TOKENS = 500


def connect(spec: Spec, admission: Admission | None = None) -> Client:
    """The client of a spec's model. `admission` replaces this process's rate limiter and the budget."""
    backend = _backend(spec)
    return Client(spec, backend, admission or _admission(spec, backend))


def capabilities_of(name: str) -> Capabilities:
    """What a judge can do, as far as its name tells before anything is loaded or sent."""
    return local_model.CAPABILITIES if _is_local(name) else Capabilities()


def _is_local(name: str) -> bool:
    return name.partition(":")[0] == "local"


def _backend(spec: Spec) -> Backend:
    if isinstance(spec.rubric, Rubric) and not spec.rubric.needs_judge:
        return NoModelBackend()
    if spec.chat_model is not None:
        return _users_model(spec, spec.chat_model)
    return local_model.LocalModelBackend(spec) if _is_local(spec.judge) else _named_model(spec)


def _named_model(spec: Spec) -> Backend:
    from amicus.agent.models.langchain_backend import LangChainBackend

    service = service_of(spec.judge)
    if service is OPENAI:
        return LangChainBackend(_adapter_class(service).from_spec(spec), spec.judge)
    if not spec.judge.partition(":")[2].strip():
        raise InputError(f"Name the model too, as in {service.prefix}:MODEL.")
    try:
        adapter = _adapter_class(service).from_spec(spec)
    except ImportError:
        raise needs_extra(f"A judge named {service.prefix}:MODEL", service.prefix) from None
    except InputError as error:
        raise InputError(f"{error}{gateway_advice(spec.judge, spec.base_url)}") from None
    keys = " or ".join(service.keys) + " or your AWS credentials" * (service.prefix == "bedrock")
    return LangChainBackend(adapter, spec.judge, keys)


def _users_model(spec: Spec, model: Any) -> Backend:
    from amicus.agent.models.adapter import Adapter
    from amicus.agent.models.langchain_backend import LangChainBackend

    if not hasattr(model, "ainvoke"):
        raise InputError(f"A judge is a model's name or a LangChain chat model, not {type(model).__name__}.")
    classes = {kind.__name__ for kind in type(model).__mro__ if kind.__module__.startswith("langchain_")}
    service = next((service for service in (*SERVICES, OPENAI) if classes & set(service.models)), None)
    is_openai = bool(classes & set(OPENAI.models))
    if spec.headers or (spec.params and not is_openai):
        unsent = "headers" if spec.headers else "params"
        log.warning("`%s` do not reach a LangChain model of your own. Set them on the model.", unsent)
    if service and is_openai:
        adapter = _adapter_class(service)(model, spec.params)
        name = RESPONSES_PREFIX * adapter.uses_responses + adapter.name
    else:
        adapter = _adapter_class(service)(model) if service else Adapter(model)
        name = adapter.name
    return LangChainBackend(adapter, name, "the model's credentials")


def _adapter_class(service: Service) -> Any:
    return import_module(f"amicus.agent.models.providers.{service.prefix or 'openai'}").ADAPTER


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
