"""Reads the configuration of MCP servers, and keeps its secrets out of messages."""

import json
import os
import re
import shlex
from itertools import pairwise
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from amicus.errors import InputError, invalid
from amicus.options import option
from amicus.user_files import read_text

_SECRET_NAME = re.compile("key|token|secret|pass|auth|credential|cookie", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class ServerConfig(BaseModel):
    """An entry of `mcpServers`. Only its `name` may be shown or stored."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True)

    name: str
    type: str = ""
    url: str = Field("", repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    command: str = Field("", repr=False)
    args: list[str] = Field([], repr=False)
    env: dict[str, str] = Field({}, repr=False)
    cwd: str | None = None

    @model_validator(mode="after")
    def _is_reachable(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("give either a `command` or a `url`")
        if self.type == "sse":
            raise ValueError("the SSE transport is not supported; use the server's streamable HTTP URL")
        return self

    def scrubbed(self, text: str) -> str:
        """Removes this server's secrets from a text, such as an error message, before it is stored."""
        url = urlsplit(self.url)
        named = [*self.env.items(), *self.headers.items(), *parse_qsl(url.query)]
        named += [("password", url.password or url.username or ""), ("", url.query)]
        named += [("", step) for step in url.path.split("/") if len(step) >= 16]
        flags = [*pairwise(self.args), *(argument.partition("=")[::2] for argument in self.args)]
        named += [
            (name, value) for name, value in flags if name.startswith("-") and _SECRET_NAME.search(name)
        ]
        secrets = {
            form
            for name, value in named
            for form in (value, unquote(value), re.sub(r"(?i)^(bearer|basic|token) ", "", value))
            # Hiding a short setting, such as DEBUG=1, would garble every result.
            if len(form) >= (4 if _SECRET_NAME.search(name) else 8)
        }
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        return text


def servers_in(entry: str) -> list[ServerConfig]:
    """The servers that an entry of `tools` names, if any."""
    rest = entry.removeprefix("mcp:").strip()
    try:
        if rest.startswith(("http://", "https://")):
            return [ServerConfig(name=urlsplit(rest).netloc.rpartition("@")[2], url=rest)]
        if entry.startswith("mcp:"):
            if not (words := shlex.split(rest, posix=os.name != "nt")):
                raise ValueError("write mcp:COMMAND ARGS")
            return [ServerConfig(name=Path(words[0]).name, command=words[0], args=words[1:])]
    except ValueError as error:
        raise InputError(f"An MCP server in {option('tools')} cannot be read: {error}.") from None
    return _in_file(Path(entry).expanduser()) if entry.endswith(".json") else []


def urls_in(path: Path) -> list[tuple[str, list[str]]]:
    """Each URL in a file of servers, with any `${NAME}` in place, and the variables that its headers take."""

    def plainly(written: object) -> str:
        return _VARIABLE.sub(lambda m: f"${{{m[1]}}}" if m[1] in os.environ else m[2] or "", str(written))

    return [
        (plainly(entry["url"]), [name for name, _ in _VARIABLE.findall(plainly(entry.get("headers")))])
        for entry in _servers_in(path).values()
        if entry.get("url")
    ]


def _servers_in(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        settings = json.loads(text)
        servers = settings.get("mcpServers") or settings["servers"]
        wanted = {name: entry for name, entry in servers.items() if not entry.get("disabled")}
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON: {error}.") from None
    except (AttributeError, KeyError):
        wanted = {}
    if not wanted:
        raise InputError(f'{path} names no server. Write {{"mcpServers": {{"NAME": {{"command": ...}}}}}}.')
    return wanted


def _in_file(path: Path) -> list[ServerConfig]:
    def variable(match: re.Match[str]) -> str:
        if match[1] in os.environ:
            return json.dumps(os.environ[match[1]])[1:-1]
        if match[2] is None:
            raise InputError(f"{path} needs the environment variable {match[1]}, which is not set.")
        return match[2]

    addresses = []
    for name, entry in _servers_in(path).items():
        try:
            filled = json.loads(_VARIABLE.sub(variable, json.dumps(entry)))
            addresses.append(ServerConfig.model_validate(filled | {"name": name}))
        except ValidationError as error:
            raise invalid(f"{path}, server {name}", error) from None
    return addresses
