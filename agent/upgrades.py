"""Recognizes what an upgrade changed in built-in prompts, rubrics and tools, so that runs still resume."""

from collections.abc import Mapping
from typing import Any

from amicus.agent.setup import REVISION, Setup
from amicus.item import digest
from amicus.prompts.renderer import Prompts
from amicus.prompts.rubric_files import GENERAL, is_earlier, load_rubric, rubric_digest
from amicus.rubric import Rubric
from amicus.tools.base import is_same_identity
from amicus.tools.registry import tool_names

# Earlier releases stored this default as if the user had set it.
_EARLIER_MAX_STEPS = 3


def is_reworded(digest: str, rubric: Rubric) -> bool:
    """Whether `digest` is of an earlier wording of this built-in rubric."""
    if not is_earlier(digest, rubric.name):
        return False
    return rubric == (GENERAL if rubric.name == GENERAL.name else load_rubric(rubric.name))


def is_improved(name: str, stored: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    """Whether two identities are of one installed tool in two versions, with the same options."""
    return (
        name in tool_names()
        and stored.get("version", 1) < now["version"]
        and all(
            digest(now[option]) == digest(value) or option.endswith("model")
            for option, value in stored.items()
            if option != "version" and option in now
        )
    )


def _is_compatible(tool: str, stored: Mapping[str, Any] | None, now: Mapping[str, Any] | None) -> bool:
    """Whether a tool is the same or a newer version. One that was added or removed is not compared here."""
    return (
        not (stored and now)
        or is_same_identity(stored, now)
        or is_improved(tool.partition(":")[0], stored, now)
    )


def upgraded(stored: Setup, now: Setup) -> set[str]:
    """Returns the fields of the setup whose differences an upgrade of Amicus explains."""
    if stored.revision >= REVISION:
        return set()
    shared, built_in = stored.tools.keys() & now.tools.keys(), Prompts().sources(*now.prompts)
    explained = {
        "prompts": all(
            text in (built_in[name], stored.prompts.get(name)) for name, text in now.prompts.items()
        ),
        "rubric": is_reworded(rubric_digest(stored.rubric), now.rubric),
        "tools": (stored.tools.keys() ^ now.tools.keys()) <= set(tool_names())
        and all(_is_compatible(name, stored.tools[name], now.tools[name]) for name in shared),
        "checks": all(
            _is_compatible(
                criterion.check.tool, stored.checks.get(criterion.name), now.checks.get(criterion.name)
            )
            for criterion in now.rubric.criteria
            if criterion.check
        ),
        "max_steps": (stored.max_steps, now.max_steps) == (_EARLIER_MAX_STEPS, None),
        "file_tools": not stored.tools,
        "fit": all((setup.fit or "").startswith("built in") for setup in (stored, now)),
    }
    return {part for part, holds in explained.items() if holds}
