"""The parameters and headers that a user sends with every request, and which of them are secrets."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from amicus.field_types import as_written
from amicus.options import option

VARIABLE = re.compile(r"\$\{(\w+)\}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SECRET_NAME = re.compile(
    r"auth(?!or\b)|secret|passw|cookie|credential|signature|jwt|(?<!cache.)key$|(?<![a-z]os.)(?<!stop.)token$",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(r"^(?:bearer|basic) \S+$|^sk-|://[^/\s]*:[^/\s]*@", re.IGNORECASE)
# Settings are made of words, and keys are not.
_RANDOM = re.compile(r"[A-Za-z0-9]{20}")
# A header may hold fields of its own, as JSON or as a cookie does.
_FIELD = re.compile(r"""([\w-]+)["']?\s*[:=]\s*["']?([^"',;&{}]+)""")
_SET_BY_AMICUS = ("model", "messages", "input", "tools", "stream")


def read_params(written: object) -> object:
    """From a mapping, or entries such as `top_p=0.9` and `thinking.type=enabled`. A value may be JSON."""
    if isinstance(written, str | list | tuple):
        written = _nested({name: _value(value) for name, value in _entries(written, "=")})
    if isinstance(written, Mapping):
        # TOML has no null.
        written = {name: None if value == "null" else value for name, value in _unwrapped(written).items()}
        if "extra_headers" in written:
            raise ValueError(f"'extra_headers' is no parameter; give them as {option('headers')}")
        if any(VARIABLE.fullmatch(text) for _, text in named_texts("", written)):
            raise ValueError("only a header takes its value from a ${VARIABLE}")
        if taken := [name for name in _SET_BY_AMICUS if name in written]:
            raise ValueError(f"'{taken[0]}' is the request itself, and no parameter that can be set")
        try:
            json.dumps(dict(written), allow_nan=False)
        except TypeError as error:
            raise ValueError(f"must be JSON values: {error}") from None
    return written


def read_headers(written: object) -> object:
    """From a mapping, or from entries written `NAME=VALUE` or `NAME: VALUE`."""
    entries = dict(_entries(written, "=:")) if isinstance(written, str | list | tuple) else written
    if not isinstance(entries, Mapping):
        return entries
    headers = {str(name): str(as_written(value)).strip() for name, value in entries.items()}
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError("a header's name is one word, such as X-Team")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"the value of {name} must be one line of ASCII")
    return headers


def expanded(headers: Mapping[str, str]) -> dict[str, str]:
    """With each `${NAME}` taken from the environment. Raises `KeyError` for one that is not set."""
    return {name: VARIABLE.sub(lambda found: os.environ[found[1]].strip(), v) for name, v in headers.items()}


def public_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Without the secrets, at any depth."""
    return {name: _public(name, value) for name, value in params.items() if not _is_secret(name, value)}


def public_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Without the secrets, which include all that comes from the environment."""
    return {
        name: value
        for name, value in headers.items()
        if not any(_is_secret(*field) for field in [(name, value), *_FIELD.findall(value)])
        and not (VARIABLE.search(value) or _RANDOM.search(value))
    }


def storable_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """For a file of the user's own, which may name a variable and must not hold its value."""
    return public_headers(headers) | {name: v for name, v in headers.items() if VARIABLE.search(v)}


def secrets_in(params: Mapping[str, Any], headers: Mapping[str, str]) -> list[str]:
    """The values that no message may quote. A server may quote a token without its scheme."""
    public = public_headers(headers)
    values = [value for name, value in expanded(headers).items() if name not in public]
    values += [part.strip() for value in values for _, part in _FIELD.findall(value) if len(part) > 7]
    values += [os.environ[name].strip() for value in headers.values() for name in VARIABLE.findall(value)]
    values += [text for name, text in named_texts("", params) if _is_secret(name, text)]
    return [
        piece for value in values for piece in dict.fromkeys([value, *value.split()[1:]]) if len(piece) > 3
    ]


def _unwrapped(params: Mapping[str, Any]) -> Mapping[str, Any]:
    """SDKs put the fields of `extra_body` into the request. Only Gemini reads one of that name."""
    extra = params.get("extra_body")
    if not isinstance(extra, Mapping) or "google" in extra:
        return params
    return {name: value for name, value in params.items() if name != "extra_body"} | dict(extra)


def _public(name: str, value: object) -> object:
    if isinstance(value, list | tuple):
        return [_public(name, entry) for entry in value if not _is_secret(name, entry)]
    return public_params(value) if isinstance(value, Mapping) else value


def named_texts(name: str, value: object) -> Iterator[tuple[str, str]]:
    """Each text at any depth, with the name that it stands under."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, Mapping):
        for field, inner in value.items():
            yield from named_texts(field, inner)
    elif isinstance(value, list | tuple):
        for entry in value:
            yield from named_texts(name, entry)


def _is_secret(name: str, value: object) -> bool:
    return isinstance(value, str) and bool(_SECRET_NAME.search(name) or _SECRET_VALUE.search(value))


def _entries(written: str | list[Any] | tuple[Any, ...], marks: str) -> Iterator[tuple[str, Any]]:
    for entry in [written] if isinstance(written, str) else written:
        if isinstance(whole := _value(entry), dict):
            yield from ((name, v if ":" in marks else json.dumps(v)) for name, v in whole.items())
        elif found := re.fullmatch(rf"\s*([^\s{marks}]+)\s*[{marks}](.*)", str(entry), re.DOTALL):
            yield found[1], found[2].strip()
        else:
            # The entry may be a key, so it is not quoted.
            raise ValueError("write each as NAME=VALUE")


def _value(written: Any) -> Any:
    if not isinstance(written, str):
        return written
    with contextlib.suppress(ValueError):
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(written, written))
    if written.lstrip().startswith(("{", "[")):
        raise ValueError("a value that begins with a bracket must be JSON, with double quotes")
    return written


def _nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in flat.items():
        *path, last = name.split(".")
        place = nested
        for key in path:
            if not isinstance(place := place.setdefault(key, {}), dict):
                raise ValueError(f"'{key}' is given both a value and fields")
        place[last] = value
    return nested
