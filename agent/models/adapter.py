"""How one LangChain chat model is made and called. A provider's adapter overrides what differs for it."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, message_chunk_to_message
from pydantic import BaseModel, SecretStr, ValidationError

from amicus.agent.model_prefixes import service_of
from amicus.agent.models.backend import Completion, ModelTraits
from amicus.agent.models.faults import hidden
from amicus.agent.models.langchain_replies import completion_of, is_from_text, restored
from amicus.agent.models.messages import flatten
from amicus.agent.models.provider import Provider, public_url
from amicus.agent.models.request import Request
from amicus.agent.models.user_params import respelled, to_send
from amicus.agent.spec import Spec
from amicus.errors import InputError
from amicus.event_loop import on_callers_loop

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)
OnText = Callable[[str], None] | None

# In tokens, for a model that decides for itself how long it thinks.
SOME_THINKING = 4096
_OWN_SETTINGS = ("temperature", "top_p", "top_k", "thinking", "thinking_budget", "reasoning_effort")


class Adapter:
    """Drives any chat model, through `ainvoke`, `astream` and `bind_tools`.

    Attributes:
        length_parameter: What the API calls the limit on a reply.
        no_calls: The `tool_choice` that forbids calls, if the API has one.
        fetches_images: Whether the API takes an image by its web address.
        gives_finish_reasons: Whether a reply without one has broken off. That holds at any known host too.
        caches_prompts: Whether `with_cache_mark` asks the provider to cache the start of a prompt.
        is_openai_style: Whether many different servers speak the API, so that less can be assumed.
        group: The parameter in which the API nests the others.
        name: What the server calls the model.
        fixed: The parameters that the user set.
        is_users: Whether the user made the model. It then keeps its settings, and runs on their event loop.
    """

    provider: ClassVar[Provider] = Provider()
    length_parameter: ClassVar[str] = "max_tokens"
    no_calls: ClassVar[object] = None
    fetches_images: ClassVar[bool] = False
    gives_logprobs: ClassVar[bool] = False
    gives_finish_reasons: ClassVar[bool] = False
    is_openai_style: ClassVar[bool] = False
    group: ClassVar[str] = ""
    caches_prompts = False

    def __init__(self, model: Any) -> None:
        named = (
            getattr(model, field, None) for field in ("model_name", "model", "model_id", "deployment_name")
        )
        self.name = next((name for name in named if isinstance(name, str)), type(model).__name__)
        self.model, self.url, self.is_users, self.traits = model, "", True, ModelTraits(self.provider)
        self.profile: Mapping[str, Any] = getattr(model, "profile", None) or {}
        given = getattr(model, "model_fields_set", ())
        self.fixed = to_send({name: getattr(model, name) for name in _OWN_SETTINGS if name in given})
        keys = (value.get_secret_value() for value in vars(model).values() if isinstance(value, SecretStr))
        self.secrets = long_secrets(*keys)

    @classmethod
    def from_spec(cls, spec: Spec) -> "Adapter":
        """Makes the model that a spec names. Raises `InputError` for what is wrong before any request."""
        name, secrets = spec.judge.partition(":")[2], [*spec.secrets(), *long_secrets(key_of(spec))]
        try:
            fixed = respelled(spec.params or {}, cls.length_parameter, cls.known_parameters(), cls.group)
            model, url = cls.make_model(name, spec, to_send(fixed))
        except ValueError as error:
            problem = hidden(_problem(error), secrets)
            raise InputError(f"The judge {spec.judge} cannot be set up: {problem}") from None
        self = cls(model)
        self.name, self.url, self.fixed = name, public_url(url), fixed
        self.is_users, self.secrets = False, secrets
        self.traits.room.thinking = self.thinking_tokens()
        self.traits.room.most = self.profile.get("max_output_tokens")
        if self.profile.get("temperature") is False and fixed.get("temperature") not in (None, 1):
            # LangChain would drop it.
            raise InputError(f"{name} does not take your parameter 'temperature'. Leave it out.")
        return self

    @classmethod
    def known_parameters(cls) -> set[str]:
        """The parameters that users may also write in camel case."""
        return set()

    @classmethod
    def make_model(cls, name: str, spec: Spec, params: Mapping[str, Any]) -> tuple[Any, str]:
        """The model and its URL. A stored run can hold any `params`, so none may reach the connection."""
        raise NotImplementedError

    @property
    def listed_name(self) -> str:
        """What lists of prices and context sizes call the model."""
        return self.name

    def length_name(self) -> str | None:
        """The parameter under which to send the limit on a reply, if the server takes one."""
        return self.length_parameter

    def takes_temperature(self) -> bool:
        """Whether Amicus may set a temperature."""
        return self.profile.get("temperature") is not False

    def thinking_tokens(self) -> int:
        """The tokens that the model may spend before it replies."""
        return 0

    async def context_size(self) -> int | None:
        """In tokens, if it can be found out."""
        return self.profile.get("max_input_tokens")

    def extra_options(self, request: Request, with_tools: bool) -> dict[str, Any]:
        """The optional parameters that only this API has."""
        return {}

    def shapes(self, request: Request) -> list[str]:
        """Names the ways in which `messages` writes a request with tools, and that a server may refuse."""
        return []

    def messages(self, request: Request, with_tools: bool) -> Sequence[BaseMessage]:
        """The conversation to send. A call that was written as text has no signature, so it stays text."""
        if not with_tools:
            return request.in_text
        if any(map(is_from_text, request.messages)):
            return flatten(request.messages)
        return list(map(restored, request.messages))

    def with_cache_mark(self, system: BaseMessage) -> BaseMessage:
        """The system message, with a mark that ends the prefix to be cached. Tools come before it."""
        return system

    def keywords(self, settings: dict[str, Any]) -> dict[str, Any]:
        """The keyword arguments of a call that carries these parameters."""
        return settings

    async def complete(
        self, messages: Sequence[BaseMessage], options: dict[str, Any], on_text: OnText
    ) -> Completion:
        """Calls the model once, with the `options` that the backend chose and the user's parameters."""
        model, choice = self.model, {"tool_choice": options.pop("tool_choice", None)}
        if tools := options.pop("tools", None):
            model = model.bind_tools(tools, **to_send(choice))
        keywords = {} if self.is_users else self.keywords(options | to_send(self.fixed))
        return completion_of(await self.on_its_loop(self.invoke(model, messages, on_text, keywords)))

    async def invoke(
        self, model: Any, messages: Sequence[BaseMessage], on_text: OnText, keywords: dict[str, Any]
    ) -> Any:
        """The model's whole message. It is streamed on the way if there is an `on_text`."""
        if on_text is None:
            return await model.ainvoke(messages, **keywords)
        joined = None
        async for chunk in model.astream(messages, **keywords):
            on_text(str(chunk.text))
            joined = chunk if joined is None else joined + chunk
        return AIMessage("") if joined is None else message_chunk_to_message(joined)

    async def on_its_loop(self, work: Coroutine[Any, Any, T]) -> T:
        """Awaits a call on the event loop to which the model's connections belong."""
        return await (on_callers_loop(work) if self.is_users else work)


def rebuilt(model: Model, **changes: Any) -> Model:
    """A model like the given one, with other settings. Unlike a copy, it makes its SDK clients anew."""
    return type(model)(**{name: getattr(model, name) for name in model.model_fields_set} | changes)


def key_of(spec: Spec) -> str:
    """The spec's API key, or an empty string."""
    return spec.api_key.get_secret_value() if spec.api_key else ""


def needed_key(spec: Spec) -> str:
    """The API key. A gateway may want none, and gets a placeholder, or the SDK would read the environment."""
    service = service_of(spec.judge)
    if not spec.api_key and (spec.base_url or service.url).rstrip("/") == service.url:
        raise InputError(f"The model {spec.judge} needs a key: set {' or '.join(service.keys)}.")
    return key_of(spec) or "none"


def long_secrets(*values: object) -> list[str]:
    """The values to hide in messages. A short one is a placeholder, and would match ordinary words."""
    return [value for value in values if isinstance(value, str) and len(value) > 7]


def _problem(error: ValueError) -> str:
    """Pydantic's own text quotes the input, which holds the key."""
    if isinstance(error, ValidationError):
        return "; ".join(": ".join([*map(str, one["loc"][:1]), one["msg"]]) for one in error.errors())
    return str(error)
