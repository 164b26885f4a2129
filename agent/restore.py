"""Recovers the arguments of `Judge` from a stored run or chat."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from amicus.agent.model_prefixes import CHAT_PREFIX, Service, looks_like_a_gateway, service_of
from amicus.agent.models.connect import capabilities_of
from amicus.agent.models.local_model import stored_judge
from amicus.agent.models.provider import public_url
from amicus.agent.notices import log
from amicus.agent.panels.panel_file import Member
from amicus.agent.setup import Setup
from amicus.agent.spec import OF_A_PROVIDER, Procedure, Settings, Spec
from amicus.agent.trusted_hosts import is_a_providers
from amicus.agent.weights.fitted import rebuild_tool
from amicus.errors import InputError
from amicus.options import option
from amicus.tools.base import Tool


def arguments_for(setup: Setup, **overrides: Any) -> dict[str, Any]:
    """Returns the stored model, endpoint, rubric, tools and plan as arguments, with `overrides` applied."""
    given = {name: value for name, value in overrides.items() if value is not None}
    stored: dict[str, Any] = setup.model_dump(include=set(Procedure.model_fields))
    name, url = stored_judge(setup.judge.model, setup.fit), setup.judge.base_url
    if looks_like_a_gateway(name, url or "") and service_of(name).prefix != "bedrock":
        # These providers' own APIs are never stored with such a URL, so the run is older than the prefixes.
        name = CHAT_PREFIX + name
    if "model" not in given and setup.rubric.needs_judge:
        if not (url or capabilities_of(name).in_process):
            raise InputError(
                f"The judge was {name}, a panel or a model made in Python. Name one with {option('model')}."
            )
        stored |= {"model": name, **setup.judge.model_dump(include={"params", "headers"})}
    if "rubric" not in given and not given.get("criteria"):
        stored |= {"rubric": setup.rubric, "plan": setup.plan}
    if "tools" not in given:
        stored |= {"tools": _tools(setup.tools), "file_tools": setup.file_tools}
    if "fit" not in given and not setup.fit and "model" not in given:
        stored["fit"] = "none"
    elif "fit" not in given and setup.fit and capabilities_of(name).reasons:
        log.warning(f"The stored scores were fitted. For new ones to match, give the same {option('fit')}.")
    # An endpoint is of no use to a judge at another provider.
    judge = given.get("model", name)
    keeps_endpoint = url and "base_url" not in given and service_of(str(judge)) is service_of(name)
    if url and keeps_endpoint:
        stored["base_url"] = _whole_url(name, url)
    if "model" in stored or "base_url" in stored:
        written = {key: value for key, value in stored.items() if key in OF_A_PROVIDER and key not in given}
        settings = {key: value for key, value in (stored | given).items() if key in Settings.model_fields}
        Spec.layered(judge, **settings)[0].check_hosts("The stored judge", written)
    return stored | given


def member_for(setup: Setup, price: tuple[float, float] | None) -> Member:
    """Returns a run's judge as a member of a panel. Raises `InputError` for a model made in Python."""
    name, url = stored_judge(setup.judge.model, setup.fit), setup.judge.base_url
    if not (url or capabilities_of(name).in_process):
        raise InputError(f"The judge {name} was made in Python, so a panel file cannot name it.")
    # The URL is left to the user's settings if they know it better, so that the judge keeps their key.
    is_usual = url and is_a_providers(url) and service_of(name).prefix != "azure"
    if url and (is_usual or _whole_url(name, url).rstrip("/") != url.rstrip("/")):
        url = None
    options = setup.judge.model_dump(include={"params", "headers"})
    return Member(judge=name, base_url=url, price=price, **options)


def _whole_url(judge: str, url: str) -> str:
    """Restores a stored URL's password and query from the user's settings, if they are for that endpoint."""
    configured = Spec.layered(judge)[0].base_url
    return configured if configured and _is_same(public_url(configured), url, service_of(judge)) else url


def _is_same(configured: str, stored: str, service: Service) -> bool:
    """Whether two URLs are one endpoint. A provider's backend may add or remove the API's path."""
    return configured == stored or (bool(service.prefix) and urlsplit(configured)[:2] == urlsplit(stored)[:2])


def _tools(identities: Mapping[str, Mapping[str, object]]) -> list[Tool]:
    tools = []
    for name, identity in identities.items():
        try:
            tools.append(rebuild_tool(name, identity))
        except InputError:
            log.warning(f"Going on without the tool %s. To have it, name it in {option('tools')}.", name)
    return tools
