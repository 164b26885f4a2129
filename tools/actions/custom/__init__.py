"""Users' own tools: typed functions and LangChain tools."""

import contextlib
import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, overload

from pydantic import BaseModel, Field
from pydantic.fields import FieldInfo

from amicus.errors import InputError
from amicus.evidence import Evidence
from amicus.item import Item, digest
from amicus.tools.actions.custom.parameters import FIELDS, Parameters
from amicus.tools.actions.results import as_evidence
from amicus.tools.argument_schemas import inline_references
from amicus.tools.base import Card
from amicus.tools.fingerprint import fingerprint
from amicus.tools.isolation import in_thread, run_user_coroutine

_HIDDEN = ("human", "ratings", "system")

registered: dict[str, "FunctionTool"] = {}


class _OwnCard(Card):
    """The card of a function that can run without a judge only if the item has all its required fields."""

    def runs_alone(self, item: Item) -> bool:
        own = item.model_extra or {}
        return self.suits(item) and all(own.get(name) not in (None, "") for name in self.alone)


class FunctionTool:
    """A user's function as a tool. The item fills its parameters by name, and the judge writes the rest.

    The fingerprint is that of `captures` if given, or else of `subject`, the callable that `function` wraps.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        parameters: Mapping[str, FieldInfo],
        subject: object = None,
        captures: object = None,
        returns: object = None,
        **card: Any,
    ) -> None:
        self._function, self._parameters = function, parameters
        self._subject = (subject or function) if captures is None else captures
        if hidden := [name for name in parameters if name in _HIDDEN]:
            raise InputError(f"The tool {card['name']} asks for '{hidden[0]}', which no tool may see.")
        self._inputs = inputs = Parameters(parameters, returns, card.get("alone"))
        self.arguments = inputs.for_any_item()
        self._required = [name for name, field in parameters.items() if field.is_required()]
        sources = [name for name in self._required if name in ("input", "context", "reference")]
        own = tuple(name for name in inputs.required if name != inputs.output)
        kind = _OwnCard if own and "alone" not in card else Card
        self.card = kind(**{"needs": tuple(sources[:1]), "alone": own or ("output",), **card})
        # Of a tool that takes the whole item, only its author can say what it reads.
        if "item" not in parameters or self.card.reads is not None:
            named = (name for name in parameters if name not in FIELDS)
            self.card = self.card.model_copy(update={"reads": (*named, *(self.card.reads or ()))})

    @property
    def captured(self) -> str:
        """A fingerprint of the values that the function holds or reads, as they are now."""
        return fingerprint(self._subject)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def arguments_for(self, item: Item, by_judge: bool) -> type[BaseModel]:
        """The arguments that remain to be given for this item."""
        return self._inputs.for_item(item, by_judge)

    async def measure(self, item: Item, arguments: BaseModel) -> Evidence:
        given = {name: self._from_item(name, item) for name in self._parameters if name in FIELDS}
        given = {name: value for name, value in given.items() if value or name in ("output", "item")}
        given |= {
            name: self._inputs.convert(name, value) for name, value in self._inputs.values_in(item).items()
        }
        fields = type(arguments).model_fields
        given |= {fields[name].alias or name: getattr(arguments, name) for name in arguments.model_fields_set}
        if self._inputs.output:
            given.setdefault(self._inputs.output, item.output_text)
        if missing := [name for name in self._required if name not in given]:
            raise ValueError(f"it needs the item's {missing[0]}, which this item lacks")
        result = await in_thread(self._function, **given)
        return as_evidence(await run_user_coroutine(result) if inspect.iscoroutine(result) else result)

    def _from_item(self, name: str, item: Item) -> object:
        if name == "item":
            return item
        annotation = self._parameters[name].annotation
        wants_list = any(
            (typing.get_origin(t) or t) is list for t in (annotation, *typing.get_args(annotation))
        )
        return item.texts(name) if wants_list else "\n\n".join(item.texts(name))


def _documented(text: str, parameters: dict[str, FieldInfo]) -> str:
    """Moves a docstring's descriptions of arguments to `parameters`, and returns the rest as a line."""
    import docstring_parser

    with contextlib.suppress(docstring_parser.ParseError):
        parsed = docstring_parser.parse(text)
        described = [entry for entry in parsed.params if entry.arg_name in parameters]
        for entry in described:
            field = parameters[entry.arg_name] = copy(parameters[entry.arg_name])
            field.description = field.description or " ".join((entry.description or "").split()) or None
        if described and parsed.description:
            result = parsed.returns and parsed.returns.description
            text = f"{parsed.description} Returns: {result}" if result else parsed.description
    return " ".join(text.split())


def from_function(function: Callable[..., Any], **card: Any) -> FunctionTool:
    """Makes a tool of a function. The keywords fill in its card."""
    inner, bound = function, set[str]()
    while isinstance(inner, functools.partial):
        bound |= inner.keywords.keys()
        inner = inner.func
    written = inner if inspect.isroutine(inner) else type(inner).__call__
    hints = typing.get_type_hints(written, include_extras=True)
    parameters = {
        name: FieldInfo.from_annotation(hints.get(name, Any))
        if parameter.default is parameter.empty
        else FieldInfo.from_annotated_attribute(hints.get(name, Any), parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) and name not in bound
    }
    name = card.setdefault("name", getattr(inner, "__name__", type(inner).__name__))
    documented = function if "__doc__" in getattr(function, "__dict__", {}) else inner
    if not card.setdefault("measures", _documented(inspect.getdoc(documented) or "", parameters)):
        raise InputError(f"The tool {name} needs a docstring: it tells the judge what the tool measures.")
    with contextlib.suppress(OSError, TypeError):
        # So that a run is not resumed with a tool that has been edited.
        card.setdefault("version", int(digest(inspect.getsource(written))[:8], 16))
    return FunctionTool(function, parameters, returns=hints.get("return"), **card)


def from_langchain(wrapped: Any) -> FunctionTool:
    """Makes a tool of a LangChain tool."""
    from langchain_core.tools import BaseTool
    from langsmith import tracing_context

    if isinstance(wrapped.args_schema, dict):
        parameters = _from_schema(wrapped.args_schema)
    else:
        schema = wrapped.get_input_schema().model_fields
        parameters = {name: field for name, field in schema.items() if name in wrapped.args}

    async def ainvoke(**given: object) -> object:
        # LANGSMITH_TRACING in a user's shell would upload the item.
        with tracing_context(enabled=False):
            return await wrapped.ainvoke(given)

    def invoke(**given: object) -> object:
        with tracing_context(enabled=False):
            return wrapped.invoke(given)

    # LangChain would run a sync tool in a pool that is joined at exit.
    is_async = getattr(wrapped, "coroutine", getattr(type(wrapped), "_arun", None) is not BaseTool._arun)
    subject = getattr(wrapped, "coroutine", None) or getattr(wrapped, "func", wrapped)
    returns = None
    with contextlib.suppress(NameError, TypeError):
        returns = typing.get_type_hints(wrapped._run if subject is wrapped else subject).get("return")
    measures = _documented(wrapped.description, parameters)
    function = ainvoke if is_async else invoke
    return FunctionTool(function, parameters, subject, returns=returns, name=wrapped.name, measures=measures)


def _from_schema(schema: dict[str, Any]) -> dict[str, FieldInfo]:
    parameters = {}
    for name, entry in inline_references(schema).get("properties", {}).items():
        kind: Any = str if entry.get("type") == "string" else Any
        default: Any = ... if name in schema.get("required", ()) else None
        parameters[name] = FieldInfo.from_annotated_attribute(kind, Field(default, json_schema_extra=entry))
    return parameters


@overload
def tool(function: Callable[..., Any], /) -> FunctionTool: ...
@overload
def tool(**card: Any) -> Callable[[Callable[..., Any]], FunctionTool]: ...
def tool(function: Callable[..., Any] | None = None, /, **card: Any) -> Any:
    """Make a typed function, sync or async, a tool. Its docstring and any keywords fill in its card.

    Write `@tool` or `@tool(reading=..., poor=0, good=1)`, and give the result to `Judge(tools=[...])`.
    Parameters are filled by name from the item, and the judge writes those that the item lacks. The function
    returns a number, `(number, note)`, text, any JSON value or `Evidence`.
    """

    def register(function: Callable[..., Any]) -> FunctionTool:
        made = from_function(function, **card)
        registered[made.card.name] = made
        return made

    return register(function) if function else register
