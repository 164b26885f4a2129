"""Fills `{{ field }}` and `${VARIABLE}` in a target's strings, and redacts the variables' values.

Both are replaced in one pass over the suite's own text, so a row's content is never read as a template.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from amicus.agent.models.faults import hidden
from amicus.agent.request_options import VARIABLE, public_params
from amicus.errors import InputError
from amicus.messages.model import as_json
from amicus.messages.parser import read_messages
from amicus.messages.transcript import transcript

# A row's fields by the names that a target's templates use. It is all that the target gets.
Values = Mapping[str, Any]

FIELD = re.compile(r"\{\{\s*(\w[\w .*\[\]-]*?)\s*\}\}")
_FIELD_OR_VARIABLE = re.compile(f"{FIELD.pattern}|{VARIABLE.pattern}")
_SCHEME = re.compile(r"^(?:bearer|basic|token) ", re.IGNORECASE)
# Not a word, a number, a path or a plain URL, any of which an answer may rightly hold.
_LIKE_A_KEY = re.compile(r"(?![/~]|\d+$|\w+://[^@]*$)(?=.*\d|.{16})\S{8,}")
_SHORTEST_HIDDEN = 4
_LONGEST_WORD = 7


def texts_in(value: object, *place: str | int) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Yields each string in a JSON value, with its place."""
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(inner, *place, key)


def map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """Returns a JSON value with `change` applied to each of its strings."""
    if isinstance(value, dict):
        return {key: map_texts(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [map_texts(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def fields_in(template: str) -> list[str]:
    """Returns the fields that a template names. Raises `InputError` for other Jinja-like syntax."""
    if re.search(r"\{\{|\{%", FIELD.sub("", template)):
        raise InputError("write a field as {{ name }}. There are no filters, conditions or loops.")
    return FIELD.findall(template)


def variables_in(template: str) -> dict[str, str]:
    """Returns the environment variables that a template names, with their values.

    Raises `InputError` if one is unset or empty, since CI systems set a missing secret to an empty string.
    """
    values = {name: os.environ.get(name, "").strip() for name in VARIABLE.findall(template)}
    if unset := [name for name, value in values.items() if not value]:
        raise InputError(f"set {' and '.join(unset)} in the environment.")
    return values


def expand(text: str) -> str:
    """Replaces each `${VARIABLE}` in a text with its value."""
    values = variables_in(text)
    return VARIABLE.sub(lambda found: values[found[1]], text)


def secret_values(variables: Mapping[str, str]) -> list[str]:
    """Returns the values to redact, URL-encoded too. A short one counts only if its name marks a secret."""
    public = public_params(variables)
    values = [v for name, v in variables.items() if len(v) > _LONGEST_WORD or name not in public]
    forms = {form for value in values for form in (value, quote(value, safe=""), _SCHEME.sub("", value))}
    return sorted((form for form in forms if len(form) >= _SHORTEST_HIDDEN), key=len, reverse=True)


def without_secrets(error: str, secrets: Iterable[str] = ()) -> str:
    """Redacts `secrets` from an error, and also the environment's secrets, which an app may have read."""
    return hidden(error, sorted({*secrets, *_secrets_in_the_environment()}, key=len, reverse=True))


def keys_in_the_environment() -> list[str]:
    """Returns the environment's secrets that look like keys, to be redacted from outputs.

    A password such as "postgres" is not among them, because redacting an ordinary word would change scores.
    """
    return list(filter(_LIKE_A_KEY.fullmatch, _secrets_in_the_environment()))


def _secrets_in_the_environment() -> list[str]:
    variables = {name: value.strip() for name, value in os.environ.items()}
    public = public_params(variables)
    return secret_values(
        {name: v for name, v in variables.items() if name not in public and len(v) > _LONGEST_WORD}
    )


def fill(
    template: str, values: Values, escape: Callable[[str], str] = str, variable: Callable[[str], str] = str
) -> str:
    """Fills a template. `escape` is applied to each field's text, and `variable` to each variable's."""
    return _FIELD_OR_VARIABLE.sub(
        lambda found: escape(_as_text(values[found[1]])) if found[1] else variable(expand(found[0])), template
    )


def fill_json(template: Any, values: Values) -> Any:
    """Fills each string in a JSON value. A string that is just one field becomes its value, of any type."""
    return map_texts(
        template, lambda text: values[whole[1]] if (whole := FIELD.fullmatch(text)) else fill(text, values)
    )


def _as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
        return "\n\n".join(value)
    messages = read_messages(value, "user") if isinstance(value, list) else None
    return transcript(messages) if messages else as_json(value)
