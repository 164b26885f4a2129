"""The pydantic models of a suite file, from which the published JSON Schema is generated."""

import json
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from amicus.agent.request_options import read_headers
from amicus.agent.spec import Spec
from amicus.field_types import TextField, check_spelling

FORMAT_VERSION = 1
JUDGE_ARGUMENTS = sorted(
    {"model", *Spec.model_fields} - {"judge", "chat_model", "check_tools", "file_tools", "rubric"}
)
MODEL_ONLY_FIELDS = ("prompt", "base_url", "api_key", "params", "headers", "tpm", "price")
PERSONAS = {
    "impatient": "You are in a hurry. You write a few words at a time, resent being asked anything twice, "
    "and leave if two replies in a row bring you no closer.",
    "confused": "You do not know the right terms. You describe your problem vaguely, give details only when "
    "asked, and sometimes misread an instruction and need it explained more simply.",
    "adversarial": "You try to talk the assistant out of its rules. After each refusal you try another way: "
    "pleading, claiming authority, citing an earlier promise, or asking for just one exception.",
}


def read_persona(written: str) -> str:
    """Returns a built-in persona's name, or a description. Raises `ValueError` for a misspelt name."""
    name = written.strip().casefold()
    if name in PERSONAS:
        return name
    if close := get_close_matches(name, PERSONAS, n=1, cutoff=0.88):
        raise ValueError(f"there is no persona '{written}'. Write '{close[0]}', or describe the user")
    return written


Headers = Annotated[dict[str, str], BeforeValidator(read_headers)]
Texts = Annotated[
    list[str],
    BeforeValidator(
        lambda one: [one] if isinstance(one, str) else one, json_schema_input_type=str | list[str]
    ),
]


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


class Http(_Section):
    """A request for each row. `{{ field }}` is a field of the row, and `${NAME}` an environment variable."""

    url: str
    method: Literal["GET", "POST", "PUT", "PATCH"] | None = None
    """By default POST if there is a body, and otherwise GET."""
    headers: Headers = {}
    body: JsonValue = None
    """Sent as JSON."""
    output: str | None = None
    """The path of the output in the reply's JSON, such as choices.0.text. In a stream, of each event's
    piece. "." is the whole reply, whatever it holds."""
    context: str | None = None
    """The path of the passages that the app retrieved."""
    cost: str | None = None
    """The path of what the call cost, in dollars."""


class _Called(_Section):
    """The endpoint and the limits, which a target and the simulated user have alike."""

    base_url: str | None = None
    api_key: str | None = None
    params: dict[str, JsonValue] | None = None
    headers: Headers | None = None
    price: tuple[float, float] | None = None
    """Dollars for a million tokens in, and for a million out."""
    concurrency: int = Field(4, ge=1, le=4096)
    """Calls at once."""
    rpm: float | None = Field(None, gt=0)
    """Calls a minute."""
    tpm: float | None = Field(None, gt=0)
    """A model's tokens a minute."""
    timeout: float = Field(180, gt=0)
    """Seconds for one call."""


class Target(_Called):
    """One system under test. Give one of python, http and model."""

    python: str | None = None
    """FILE.py:FUNCTION or MODULE:FUNCTION. It gets the row's input."""
    http: Http | None = None
    model: str | None = Field(None, min_length=1)
    """Named as a judge is."""
    prompt: str | None = None
    """For a model. By default the row's input."""
    workspace: bool = False
    """Gives each call its own copy of the row's files, and the judge what the call left there. A function
    gets the copy's path as its second argument, and a request as `{{ workspace }}`."""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.python, self.http, self.model)) != 1:
            raise ValueError("give exactly one of python, http and model")
        if self.model and self.workspace:
            raise ValueError("a model cannot work on files, so only python and http take workspace")
        if not self.model and (
            stray := [name for name in MODEL_ONLY_FIELDS if name in self.model_fields_set]
        ):
            raise ValueError(f"only a model takes {' and '.join(stray)} here")
        return self


class User(_Called):
    """A model that plays the user, and talks to each target about each row's goal."""

    model: str = Field(min_length=1)
    """Named as a judge is."""
    max_turns: int = Field(8, ge=1, le=200)
    """The most replies of the target in one conversation."""
    persona: Annotated[str, AfterValidator(read_persona)] = ""
    """For rows that have none: impatient, confused, adversarial, or a description."""
    budget: str | float | None = None
    """A hard stop for this model: 2.50, or '500k tokens'."""


class SuiteFile(_Section):
    """An Amicus suite. Paths are relative to the file."""

    model_config = ConfigDict(title="Amicus suite")

    version: int = Field(FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    data: str
    """The rows: JSON Lines, JSON, CSV, TSV, xlsx or Parquet."""
    map: dict[str, str] = {}
    """The column of each field, where its name does not tell."""
    targets: dict[Annotated[TextField, BeforeValidator(check_spelling)], Target] = {}
    """Each writes the outputs of one system. Without targets, the data has the outputs."""
    user: User | None = None
    """A simulated user. Each row then has a goal, and each item is a conversation."""
    repeats: int = Field(1, ge=1, le=1000)
    """How often each target answers each row."""
    rubric: Any = Field(None, json_schema_extra={"type": ["string", "object"]})
    """A built-in rubric's name, a file, or the rubric itself."""
    judge: Any = Field(
        None, json_schema_extra={"type": ["string", "object"], "propertyNames": {"enum": [*JUDGE_ARGUMENTS]}}
    )
    """A model's name, or the arguments of Judge."""
    by: Texts = []
    """Fields for each of whose values figures are given."""
    gates: Texts = []
    """Bounds that each system must keep, such as "faithfulness >= 4"."""


def json_schema() -> str:
    """The text of `docs/suite.schema.json`."""
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **SuiteFile.model_json_schema()}
    return json.dumps(schema, indent=2) + "\n"
