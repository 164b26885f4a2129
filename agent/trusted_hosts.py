"""Asks for consent before credentials or items are sent to a host that a configuration file names.

A file may come from anyone. Flags, arguments and the environment are the user's own, and are trusted.
"""

import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import platformdirs

from amicus.agent.model_prefixes import OPENAI, SERVICES, THIS_MACHINE
from amicus.agent.request_options import VARIABLE, named_texts
from amicus.errors import InputError

SETTING = "AMICUS_TRUSTED_HOSTS"
AWS_CREDENTIALS = "your AWS credentials"
ITEMS = "the texts that you grade"

# The providers' SDKs add these to each request, whichever host it goes to.
SENT_BY_SDK = {
    "": ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_CUSTOM_HEADERS"),
    "anthropic": ("ANTHROPIC_CUSTOM_HEADERS",),
}
# The credentials that each provider's own host may get. Azure is absent, since anyone can get a host there.
_PROVIDER_CREDENTIALS = {
    re.escape(f"https://{urlsplit(service.url).netloc}"): (
        *service.keys,
        *SENT_BY_SDK.get(service.prefix, ()),
        "AMICUS_API_KEY",
    )
    for service in (OPENAI, *SERVICES)
    if service.url.startswith("https:")
} | {
    r"https://bedrock-runtime(-fips)?\.[a-z]+(-[a-z]+)+-\d\.amazonaws\.com(\.cn)?": (
        "AWS_BEARER_TOKEN_BEDROCK",
        "AMICUS_API_KEY",
        AWS_CREDENTIALS,
    ),
    r"https://api\.deepseek\.com": ("DEEPSEEK_API_KEY",),
    r"https://api\.groq\.com": ("GROQ_API_KEY",),
    r"https://api\.mistral\.ai": ("MISTRAL_API_KEY",),
    r"https://ollama\.com": ("OLLAMA_API_KEY",),
    r"https://openrouter\.ai": ("OPENROUTER_API_KEY",),
}
# Gateways read such a header or parameter as the place to pass the request on to.
_ROUTING_NAME = re.compile(r"(host|url|uri|base|endpoint|proxy)$", re.IGNORECASE)
_USUAL_PORTS = {"http": 80, "https": 443}


def require_trust(url: str, source: object, sent: Iterable[str] = ()) -> None:
    """Returns if `sent` may go to the `url` that the file `source` names, and else raises `InputError`.

    Give `url` as the file writes it: each `${NAME}` in it counts as sent. `sent` has names of variables, or
    words such as "your API key". At a terminal, the user is asked, and the answer is remembered.
    """
    variables = {name: os.environ.get(name, "").strip() for name in VARIABLE.findall(url)}
    if not (names := list(dict.fromkeys([*sent, *variables]))):
        return
    origin = origin_of(VARIABLE.sub(lambda found: variables[found[1]], url))
    # Such a value ends the host early if it is filled in as it is, but not if it is escaped or left out.
    authority = re.match(r"\w+://([^/?#]*)[^/?#]", url)
    inner = VARIABLE.findall(authority[1]) if authority else []
    if origin is None or any(re.search(r"[/?#]", variables[name]) for name in inner):
        raise InputError(f"{source} names a URL whose host is not clear. Write it as https://HOST/PATH.")
    if own := _credentials_for(origin):
        names = [name for name in names if name not in (*own, ITEMS)]
    if not names or urlsplit(origin).hostname in THIS_MACHINE or origin in _trusted(variables.values()):
        return
    # A variable in the host's name may be a secret, so it is not printed.
    written = re.match(r"(?:\w+://)?(?:[^/?#]*@)?([^/?#]*)", url)
    shown = written[1] if written and VARIABLE.search(written[1]) else origin
    statement = (
        f"{source} would send {', '.join(names[:-1])}{' and ' * (len(names) > 1)}{names[-1]} to {shown}"
    )
    if not _user_agrees(statement):
        raise InputError(
            f"{statement}, a host that you have not agreed to. Nothing was sent. If you trust it, run this "
            f"in a terminal and answer yes, or set {SETTING}={shown} (commas between hosts)."
        )
    _agreed_file().parent.mkdir(parents=True, exist_ok=True)
    with _agreed_file().open("a", encoding="utf-8") as file:
        file.write(f"\n{origin}\n")


def check_servers(tools: Any) -> None:
    """Calls `require_trust` for each URL in the MCP server files among `tools`."""
    if ".json" not in str(tools):
        return
    # These take long to import, and `amicus --help` reads this module.
    from amicus.tools.actions.mcp.config import urls_in
    from amicus.tools.selection import tool_entries

    for entry in (str(entry) for entry in tool_entries(tools) if isinstance(entry, str | Path)):
        if entry.endswith(".json") and not entry.startswith(("mcp:", "http://", "https://")):
            for url, variables in urls_in(Path(entry).expanduser()):
                require_trust(url, entry, variables)


def origin_of(url: str) -> str | None:
    """Returns the URL's scheme, host and port, normalized. None if HTTP clients could disagree on them."""
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    is_clear = url.isprintable() and not re.search(r"[\\ ]", parts.netloc)
    if not (is_clear and parts.scheme and re.fullmatch(r"[\w.:-]+", host)):
        return None
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}" + f":{port}" * (port not in (None, _USUAL_PORTS.get(parts.scheme)))


def is_a_providers(url: str) -> bool:
    """Whether the host is a provider's own, which gets that provider's key without a question."""
    return bool(_credentials_for(origin_of(url) or ""))


def variables_named(written: object) -> list[str]:
    """Returns the name of each `${NAME}`, at any depth."""
    return [name for _, text in named_texts("", written) for name in VARIABLE.findall(text)]


def forwarded_to(written: object) -> Iterator[str]:
    """Yields the hosts to which these parameters or headers may make a gateway forward a request."""
    for name, text in named_texts("", written):
        if _ROUTING_NAME.search(name) and ("://" in text or name.lower().endswith("host")):
            yield text if "://" in text else f"https://{text}"


def _credentials_for(origin: str) -> tuple[str, ...]:
    return next(
        (names for pattern, names in _PROVIDER_CREDENTIALS.items() if re.fullmatch(pattern, origin)), ()
    )


def _trusted(values: Iterable[str]) -> set[str | None]:
    """Returns the origins that the user agreed to, and those in the environment or in `values`."""
    agreed = _agreed_file().read_text(encoding="utf-8-sig") if _agreed_file().is_file() else ""
    listed = f"{os.environ.get(SETTING, '')} {agreed}".replace(",", " ").split()
    usual = [os.environ.get("AMICUS_BASE_URL"), *(one.usual()["base_url"] for one in (OPENAI, *SERVICES))]
    return {origin_of(url) for entry in filter(None, [*listed, *usual, *values]) for url in _urls_of(entry)}


def _urls_of(entry: str) -> list[str]:
    """Returns the URLs that an entry trusts: HTTPS for a bare host, and HTTP too if it has its own port."""
    if "://" in entry:
        return [entry]
    return [f"https://{entry}", *[f"http://{entry}"] * bool(re.search(r":(?!443$)\d+$", entry))]


def _agreed_file() -> Path:
    folder = os.environ.get("AMICUS_DATA_DIR") or platformdirs.user_data_dir("amicus")
    return Path(folder, "trusted_hosts.txt")


def _user_agrees(statement: str) -> bool:
    """Asks at the terminal. A server's thread does not ask, since its user is not at the terminal."""
    at_a_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
    if not at_a_terminal or threading.current_thread() is not threading.main_thread():
        return False
    visible = "".join(letter if letter.isprintable() else "?" for letter in statement)
    print(f"{visible}.\nTrust this host from now on? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
