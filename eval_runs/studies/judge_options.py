"""Prepares the arguments of `Judge` for a study. Checks are removed, as they do not depend on the judge."""

from collections.abc import Mapping
from typing import Any

from amicus.agent.build import load
from amicus.agent.spec import Spec
from amicus.agent.weights.fit_file import Fit
from amicus.errors import InputError
from amicus.eval_runs.datasets.loader import Mapped, Source, with_used_fields
from amicus.prompts.rubric_files import rubric_digest
from amicus.rubric import Rubric

_RUBRIC_OPTIONS = ("rubric", "criteria", "scale", "criteria_from")


def rubric_of(options: Mapping[str, Any]) -> Rubric:
    """Returns the rubric that these arguments of `Judge` describe."""
    rubric: Rubric = _loaded(options).rubric
    return rubric


def without_checks(options: Mapping[str, Any], study: str) -> dict[str, Any]:
    """Returns the arguments with the rubric's checks removed. Raises `InputError` if it has only checks."""
    whole = rubric_of(options)
    if not whole.needs_judge:
        raise InputError(f"This rubric has only checks, so there is no judge to {study}.")
    if (rubric := whole.judged) == whole:
        return dict(options)
    if not any(criterion.weight for criterion in rubric.criteria):
        rubric = rubric.having(criterion.model_copy(update={"weight": 1}) for criterion in rubric.criteria)
    spec = _loaded(options, "tools", "fit")
    changed = {name: value for name, value in options.items() if name not in _RUBRIC_OPTIONS} | {
        "rubric": rubric
    }
    if options.get("tools"):
        # A function that was given for a check alone must not now be offered to the judge.
        changed |= {"tools": spec.tools, "file_tools": spec.file_tools}
    if isinstance(spec.fit, Fit) and spec.fit.rubric == rubric_digest(whole):
        changed["fit"] = spec.fit.model_copy(update={"rubric": rubric_digest(rubric)})
    return changed


def for_rubric(source: Source, rubric: Rubric) -> Mapped:
    """Wraps the source so that the field with the items' own criteria is loaded unchanged."""
    return with_used_fields(source, criteria_fields(rubric))


def criteria_fields(rubric: Rubric) -> set[str]:
    """Returns the names of the fields in which a row may hold its own criteria."""
    return {rubric.criteria_from, rubric.criteria_from.partition(".")[0]} - {""}


def _loaded(options: Mapping[str, Any], *more: str) -> Spec:
    given = {name: options[name] for name in (*_RUBRIC_OPTIONS, *more) if options.get(name)}
    return load(Spec(**{"tools": "none", **given}))
