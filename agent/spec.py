"""Everything that defines a judge, as one frozen model.

A new setting is one field here. Its class says where it can be written, and its `Flag` puts it on the
command line. This module imports little, because `amicus --help` reads it.
"""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    SecretStr,
    ValidationError,
    field_validator,
)

from amicus.agent.model_prefixes import Service, service_of
from amicus.agent.notices import log
from amicus.agent.request_options import (
    expanded,
    public_headers,
    public_params,
    read_headers,
    read_params,
    secrets_in,
)
from amicus.agent.trusted_hosts import (
    AWS_CREDENTIALS,
    ITEMS,
    SENT_BY_SDK,
    check_servers,
    forwarded_to,
    is_a_providers,
    require_trust,
    variables_named,
)
from amicus.errors import InputError, invalid
from amicus.options import option
from amicus.user_files import read_text

Mode = Literal["agent", "fusion", "plain"]

FILE = Path("amicus.toml")
# What is set for one provider is not used for another.
OF_A_PROVIDER = ("api_key", "base_url", "rpm", "tpm", "price", "context_size", "params", "headers")
# For an item that is graded from an outline: the rounds of tool calls, and the most tokens in a prompt.
# Every round pays for the whole prompt, so a larger context window is not filled.
OUTLINE_ROUNDS, OUTLINE_PROMPT_TOKENS = 20, 64_000
# A placeholder for any region's host, since the region is not known until the SDK is loaded.
_BEDROCK = "https://bedrock-runtime.us-east-1.amazonaws.com"


@dataclass(frozen=True)
class Flag:
    """How a field shows on the command line. With `from_file`, the value is the text of the named file."""

    metavar: str
    help: str
    name: str = ""
    repeats: bool = False
    from_file: bool = False


class Connection(BaseModel):
    """A model, its endpoint and its rate limits. Each member of a panel has its own."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )

    judge: Annotated[str, Flag("MODEL", "MODEL, PROVIDER:MODEL, or local[:NAME] (default).")] = Field(
        "local", min_length=1
    )
    base_url: Annotated[str | None, Flag("URL", "Where the model is served.")] = Field(None, repr=False)
    concurrency: Annotated[int | None, Flag("N", "Requests at once. Default: 16.")] = Field(
        None, ge=1, le=4096
    )
    rpm: Annotated[float | None, Flag("N", "Requests a minute.")] = Field(None, gt=0)
    tpm: Annotated[float | None, Flag("N", "Tokens a minute.")] = Field(None, gt=0)
    price: Annotated[
        tuple[NonNegativeFloat, NonNegativeFloat] | None, Flag("IN,OUT", "Dollars a million tokens.")
    ] = None
    context_size: Annotated[int | None, Flag("TOKENS", "What the judge can read. Default: found out.")] = (
        Field(None, ge=1024)
    )
    params: Annotated[
        dict[str, Any] | None,
        BeforeValidator(read_params),
        Flag(
            "NAME=VALUE",
            "A parameter of the provider's, such as temperature=0.2. Repeatable.",
            "--param",
            True,
        ),
    ] = Field(None, repr=False)
    headers: Annotated[
        dict[str, str] | None,
        BeforeValidator(read_headers),
        Flag("NAME=VALUE", "A header for each request. Repeatable.", "--header", True),
    ] = Field(None, repr=False)

    def stored_name(self, model: str) -> str:
        """Returns the name that a run stores: the backend's `model`, with any provider's prefix."""
        return (
            self.judge if self.judge.partition(":")[2] == model and service_of(self.judge).prefix else model
        )

    def sent_headers(self) -> dict[str, str]:
        """Returns the headers with each `${NAME}` replaced from the environment."""
        try:
            return expanded(self.headers or {})
        except KeyError as name:
            raise InputError(f"A header takes its value from {name.args[0]}. Set it.") from None

    def secrets(self) -> list[str]:
        """Returns the values among the parameters and headers that are never stored or printed."""
        return secrets_in(self.params or {}, self.headers or {}) if self.sent_headers() or self.params else []

    def public(self) -> dict[str, dict[str, Any]]:
        """Returns the `params` and `headers` that are not secret, for cache keys and manifests."""
        both = {"params": public_params(self.params or {}), "headers": public_headers(self.headers or {})}
        return {name: entries for name, entries in both.items() if entries}

    @field_validator("base_url")
    @classmethod
    def _is_a_url(cls, url: str | None) -> str | None:
        if url and (urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname):
            raise ValueError("must be a URL such as http://localhost:8080/v1")
        return url

    @field_validator("price", mode="before")
    @classmethod
    def _two_numbers(cls, price: object) -> object:
        if isinstance(price, str) and price.count(",") != 1:
            raise ValueError("must be IN,OUT: dollars for a million tokens of each, such as 0.15,0.6")
        return price.replace("$", "").split(",") if isinstance(price, str) else price


class Procedure(BaseModel):
    """How a verdict is reached. A run's manifest stores these fields, and resuming needs the same."""

    model_config = ConfigDict(defer_build=True)

    mode: Annotated[Mode, Flag("agent|fusion|plain", "Who picks tools: the judge, the plan, nobody.")] = (
        "agent"
    )
    samples: Annotated[int, Flag("N", "Average N replies if there are no logprobs.")] = Field(1, ge=1, le=100)
    confidence: Annotated[bool, Flag("", "Have the judge state how sure it is, for a cascade.")] = Field(
        False, exclude_if=lambda asked: not asked
    )
    max_steps: Annotated[int | None, Flag("N", "Rounds of tool calls. Default: 3, or more with files.")] = (
        Field(None, ge=1, le=50)
    )
    thinking: Annotated[bool, Flag("", "Grade the writer's thinking too.")] = False
    turns: Annotated[bool, Flag("", "Grade each of the assistant's turns, and take their mean.")] = Field(
        False, exclude_if=lambda turns: not turns
    )


class Settings(Procedure, Connection):
    """The fields that an AMICUS_ variable, or `amicus.toml` in the working folder, can also set."""

    api_key: SecretStr | None = None
    timeout: Annotated[float, Flag("SECONDS", "For a whole request. Default: 180.")] = Field(180, gt=0)
    tool_timeout: Annotated[float, Flag("SECONDS", "For one call of a tool. Default: 60.")] = Field(60, gt=0)
    budget: Annotated[Any, Flag("USD", "A hard stop: 2.50, or '500k tokens'.")] = None
    cache: Annotated[
        bool | None,
        Flag("", "Reuse replies of the last day's runs; or not even tools' results.", "--cache/--no-cache"),
    ] = None

    @property
    def caches_tools(self) -> bool:
        """Whether local models' results are kept on disk. Unlike a judge's replies, they cannot go stale."""
        return self.cache is not False

    def check_hosts(self, source: object, written: Mapping[str, Any]) -> None:
        """Raises `InputError` if a file would send the user's credentials or items to an untrusted host.

        `written` has the settings that the file `source` gave, with each `${NAME}` unexpanded.
        """
        service = service_of(self.judge)
        params, headers = read_params(written.get("params")), read_headers(written.get("headers"))
        named = variables_named([headers, *(written.get(n) for n in ("judge", "model", "api_key"))])
        sent = [*self._credentials(written), *named]
        # Nobody named amicus.toml, so the user may not know that it is there.
        sent += [ITEMS] * (source == FILE)
        url = self.base_url or service.url or _BEDROCK * (service.prefix == "bedrock")
        if written.get("base_url"):
            require_trust(written["base_url"], source, sent)
        elif is_a_providers(url):
            # Any other host was named by the user, or was agreed to for amicus.toml.
            require_trust(url, source, named)
        for other in forwarded_to([params, headers]):
            require_trust(other, source, sent)

    def _credentials(self, written: Mapping[str, Any]) -> list[str]:
        """Names the credentials that each request carries, except those written in the file itself."""
        service, key = service_of(self.judge), self.api_key.get_secret_value() if self.api_key else None
        sent = [name for name in SENT_BY_SDK.get(service.prefix, ()) if os.environ.get(name)]
        if key and not written.get("api_key"):
            usual = ("AMICUS_API_KEY", *service.keys)
            sent.append(next((n for n in usual if os.environ.get(n, "").strip() == key), "your API key"))
        elif not key and service.prefix == "bedrock":
            sent.append(AWS_CREDENTIALS)
        sent += variables_named(self.headers)
        literal = {name: value for name, value in (self.headers or {}).items() if not variables_named(value)}
        is_secret = any(secret not in str(written) for secret in secrets_in(self.params or {}, literal))
        return sent + ["your secret headers or parameters"] * is_secret

    @field_validator("api_key")
    @classmethod
    def _is_valid_in_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("holds a character that no key has; paste it again")
        return SecretStr(text) if text else None


class Spec(Settings):
    """Everything that defines a judge.

    A field of type `Any` holds a name or a path as it was written, or the object itself. `build.load` turns
    the first into the second, after which the spec needs no file.
    """

    rubric: Annotated[Any, Flag("NAME|FILE", "A built-in rubric or a YAML file.")] = None
    criteria: Annotated[
        Any, Flag("'NAME: MEANING'", "In place of a rubric. Repeatable.", "--criterion", repeats=True)
    ] = ()
    criteria_from: Annotated[str | None, Flag("FIELD", "Where each item has criteria of its own.")] = None
    scale: Annotated[
        Any, Flag("SCALE", "For inline criteria: 1-5 (default), pass/fail, or bad,fair,good.")
    ] = None
    tools: Annotated[Any, Flag("A,B|none", "Default: the rubric's. An item's files bring their own.")] = None
    # Whether an item's files bring their tools. By default they do, unless `tools` is "none" or empty.
    file_tools: bool | None = None
    check_tools: Any = ()
    files: Annotated[
        tuple[str, ...],
        Flag("PATH|none", "Files for every item. Repeatable. none: ignore the field files.", repeats=True),
    ] = ()
    files_root: Annotated[Path | None, Flag("DIR", "Another folder in which items may name files.")] = None
    panel: Annotated[Any, Flag("FILE|A,B@URL", "Several judges, in place of one.")] = None
    chat_model: Any = Field(None, repr=False)
    plan: Annotated[str | None, Flag("FILE", "Your own plan, in place of the judge's.", from_file=True)] = (
        None
    )
    prompts: Annotated[Any, Flag("DIR", "Templates that replace the built-in ones.")] = None
    fit: Annotated[Any, Flag("FILE|none", "Weights from `amicus fit`.")] = None
    with_runs: Annotated[
        Any, Flag("RUN", "Another judge's run, as an input of the fit.", "--with", repeats=True)
    ] = ()
    batch_api: Annotated[bool, Flag("", "Go through OpenAI's Batch API.")] = False
    ray: Annotated[str | None, Flag("ADDRESS", "Run on a Ray cluster.")] = None
    otel: Annotated[bool, Flag("", "Export spans and scores by OpenTelemetry.")] = False

    @field_validator("files", mode="before")
    @classmethod
    def _one_path_or_several(cls, files: object) -> object:
        listed = files if isinstance(files, list | tuple) else [files]
        return [str(path) if isinstance(path, Path) else path for path in listed if path != ""]

    @classmethod
    def resolve(cls, model: object = None, **given: Any) -> Self:
        """Builds the spec from the arguments of `Judge`, then the environment, then `amicus.toml`.

        An `api_key` that is given as empty means no key, whatever the environment holds.
        """
        spec, from_file = cls.layered(model, **given)
        if spec.judge.partition(":")[0] != "local" and spec.chat_model is None:
            spec.check_hosts(FILE, from_file)
        check_servers(spec.tools)
        return spec

    @classmethod
    def layered(cls, model: object = None, **given: Any) -> tuple[Self, dict[str, Any]]:
        """Like `resolve`, but checks no hosts. Also returns the settings that came from `amicus.toml`."""
        if given.get("panel"):
            if model is not None:
                raise InputError("Give either a judge or a panel, not both.")
            model = "panel"
        given["judge" if isinstance(model, str) else "chat_model"] = model
        environment = {name: os.environ.get(f"AMICUS_{name.upper()}") for name in Settings.model_fields}
        in_file, variables = _without_empty(_read_file()), _without_empty(environment)
        file_judge = in_file.get("judge")
        default_judge = variables.get("judge") or file_judge
        service = service_of(str(given.get("judge") or ("" if model else default_judge)))
        values = from_file = _merge_layer(
            Settings, {}, _for_provider(service, in_file, file_judge), str(FILE)
        )
        variables = _without_empty(service.usual()) | _for_provider(service, variables, default_judge)
        values = _merge_layer(Settings, values, variables, "The environment")
        # Only a setting counts as left out when it is empty: an empty plan is a plan.
        own = {name: value for name, value in given.items() if value is not None and name not in environment}
        layer = _without_empty(given) | own | ({"api_key": None} if given.get("api_key") == "" else {})
        values = _merge_layer(cls, values, layer, "Settings")
        if given.get("base_url") and "judge" not in values:
            raise InputError(
                "A base URL needs the name of the model that is served there: "
                f"add {option('model', 'MODEL')}."
            )
        replaced = (variables | layer).keys() - {"params", "headers"}
        return cls(**values), {name: value for name, value in from_file.items() if name not in replaced}

    def replace(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)

    def arguments(self) -> dict[str, Any]:
        """The arguments of `Judge` that make this spec."""
        fields = dict(self) | {"api_key": self.api_key or ""}
        name, chat_model = fields.pop("judge"), fields.pop("chat_model")
        return fields | {"model": None if self.panel else chat_model or name}


def flags() -> dict[str, Flag]:
    """Returns the command-line flag of each field that has one, with the fields of `Settings` last."""
    fields = sorted(Spec.model_fields.items(), key=lambda entry: entry[0] in Settings.model_fields)
    return {name: flag for name, field in fields for flag in field.metadata if isinstance(flag, Flag)}


def _without_empty(layer: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in layer.items() if value is not None and value != ""}


def _for_provider(service: Service, layer: dict[str, Any], judge: object) -> dict[str, Any]:
    """Drops a layer's settings that are for another provider. `judge` is the model that the layer names."""
    if service_of(str(judge)) is service:
        return layer
    if judge:
        return {name: value for name, value in layer.items() if name not in OF_A_PROVIDER}
    # With no judge beside them, a key and a URL are those of an OpenAI-compatible endpoint.
    foreign = {"api_key"}
    if "base_url" in layer:
        log.warning(
            "The base_url in your settings names no judge, so %s:MODEL does not use it.", service.prefix
        )
        foreign |= {"base_url", "headers"}
    return {name: value for name, value in layer.items() if name not in foreign}


def _merge_layer(
    model: type[Settings], below: dict[str, Any], layer: dict[str, Any], where: str
) -> dict[str, Any]:
    """Validates a layer of settings and merges it over `below`. Parameters and headers merge by key."""
    try:
        read = model.model_validate(below | layer)
    except ValidationError as error:
        raise invalid(where, error) from None
    joined = {
        name: _deep_merge(below.get(name, {}), getattr(read, name))
        for name in ("params", "headers")
        if name in layer
    }
    return below | layer | joined


def _deep_merge(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {name: _deep_merge(below.get(name), value) for name, value in above.items()}


def _read_file() -> dict[str, Any]:
    try:
        written = tomllib.loads(read_text(FILE)) if FILE.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        hint = ". Text goes in straight quotes, and a switch is true or false." * (
            "Invalid value" in str(error)
        )
        raise InputError(f"{FILE} cannot be read: {error}{hint}") from error
    return {name.replace("-", "_"): value for name, value in written.items()}
