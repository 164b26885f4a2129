"""From settings, or a user's own chat model, to a client."""

from langchain_core.language_models import BaseChatModel
from langchain_openai.chat_models.base import BaseChatOpenAI

from amicus.agent.backend import Backend
from amicus.agent.client import Client
from amicus.agent.embedded import CAVEAT, DEFAULT_MODEL, OTHER_CAVEAT, Embedded, is_embedded
from amicus.agent.endpoint import Endpoint
from amicus.agent.limiter import Limiter
from amicus.agent.notices import log
from amicus.agent.providers import OPENAI_URL
from amicus.agent.settings import Settings
from amicus.errors import InputError, needs_extra
from amicus.tools.base import models_installed


def connect(settings: Settings, model: BaseChatModel | None = None) -> Client:
    backend = _backend(settings, model)
    # The embedded judge cannot hang, and its requests wait their turn for the one model.
    timeout = None if isinstance(backend, Embedded) else settings.timeout
    return Client(backend, Limiter(settings.concurrency or backend.usual_concurrency, settings.rpm), timeout)


def _backend(settings: Settings, model: BaseChatModel | None) -> Backend:
    if isinstance(model, BaseChatOpenAI):
        return Endpoint(model)
    if model is not None:
        if not hasattr(model, "ainvoke"):
            raise InputError(
                f"A judge is a model's name or a LangChain chat model, not {type(model).__name__}."
            )
        return Backend(model)
    if not is_embedded(settings.judge):
        key = settings.api_key and settings.api_key.get_secret_value()
        return Endpoint.at(settings.base_url or OPENAI_URL, settings.judge, key or None)
    if not models_installed():
        raise needs_extra("No other --judge is set, and the embedded judge", "local")
    backend = Embedded(settings.judge)
    log.warning("%s", CAVEAT if backend.model.model_name == DEFAULT_MODEL else OTHER_CAVEAT)
    return backend
