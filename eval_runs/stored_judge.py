"""Rebuilds the judge of a run or of a stored session."""

from collections.abc import Mapping
from typing import Any

from amicus.agent.fusing import rebuild_tool
from amicus.agent.models.embedded import is_embedded
from amicus.agent.notices import log
from amicus.agent.settings import Settings
from amicus.errors import InputError
from amicus.eval_runs.judge import Judge
from amicus.eval_runs.store.run import Run
from amicus.rubric import Rubric
from amicus.tools import Tool


def judge_of(run: Run, **overrides: Any) -> Judge:
    """The run's judge, endpoint, rubric, tools and plan. `overrides` are arguments of `Judge`."""
    return judge_from(run.manifest.model_dump(mode="json"), **overrides)


def judge_from(setup: Mapping[str, Any], **overrides: Any) -> Judge:
    given = {name: value for name, value in overrides.items() if value is not None}
    stored: dict[str, Any] = {name: setup.get(name) for name in ("mode", "samples", "max_steps")}
    name, url = setup["judge"].get("model", ""), setup["judge"].get("base_url")
    if "model" not in given:
        if not (url or is_embedded(name)):
            raise InputError(
                f"The judge was {name}, a panel or a model made in Python. Name one with --judge."
            )
        stored["model"] = name
    if "rubric" not in given and not given.get("criteria"):
        stored |= {"rubric": Rubric.model_validate(setup["rubric"]), "plan": setup.get("plan")}
    if "tools" not in given and "tools" in setup:
        stored["tools"] = _tools(setup["tools"])
    if "fit" not in given and not setup.get("fit") and "model" not in given:
        stored["fit"] = "none"
    elif "fit" not in given and setup.get("fit") and not is_embedded(name):
        log.warning("The stored scores were fitted. For new ones to match, give the same --fit.")
    # A stored URL has lost its password and query, which the user's own setting may still hold.
    usual = Settings.resolve().base_url or ""
    stored["base_url"] = usual if url and usual.partition("?")[0].rstrip("/") == url.rstrip("/") else url
    return Judge(**stored | given)


def _tools(identities: Mapping[str, Mapping[str, object]]) -> list[Tool]:
    tools = []
    for name, identity in identities.items():
        try:
            tools.append(rebuild_tool(name, identity))
        except InputError:
            log.warning("Going on without the tool %s. To have it, name it in --tools.", name)
    return tools
