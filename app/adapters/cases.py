"""Converts another framework's test case to an item, and a verdict to that framework's scores."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from amicus.criterion import Criterion
from amicus.eval_runs.judge import Judge, item_from, named_fields
from amicus.eval_runs.results.score_values import has_passed
from amicus.field_types import plain_data
from amicus.item import Item
from amicus.item_files import Origin
from amicus.rubric import Rubric
from amicus.verdict import Verdict

_WEIGHTED = "weighted"


class CriterionResult(NamedTuple):
    """A criterion's score, where higher is better, or None. `passed` is set only on a pass/fail scale."""

    value: float | None
    reason: str
    passed: bool | None = None


def own_fields(judge: Judge) -> set[str]:
    """Returns the fields that the judge's rubric, checks and tools read, with `signals` if it has checks."""
    has_checks = judge.rubric.judged != judge.rubric
    return named_fields(judge) | ({"signals"} if has_checks else set())


def item_of(
    judge: Judge, id: object, input: object, output: object, reference: object, metadata: object
) -> Item:
    """Returns a test case as an item. The context and the like come from `metadata`."""
    given = metadata if isinstance(metadata, Mapping) else {}
    names = {"context", "expected_tools", "tests", "files", *own_fields(judge)}
    fields = {name: value for name, value in given.items() if name in names}
    fields |= {
        "id": id,
        "input": plain_data(input),
        "output": plain_data(output),
        "reference": reference,
    }
    return item_from(judge, fields, Origin(Path.cwd()))


def result_names(rubric: Rubric) -> list[str]:
    """Returns the keys of `results_of`, which are the same for every case."""
    names = [_name(criterion) for criterion in rubric.criteria]
    # Only `weighted` reflects an item's own criteria, and the failure of a required criterion.
    needs_weighted = rubric.criteria_from or any(criterion.required for criterion in rubric.criteria)
    return names + [_WEIGHTED] * bool(needs_weighted and _WEIGHTED not in names)


def results_of(verdict: Verdict, rubric: Rubric) -> dict[str, CriterionResult]:
    """Returns a verdict's scores by name.

    Frameworks assume that higher is better, so a lower-is-better score is mirrored, as NAME_reversed.
    """
    own = [
        f"{n} ({s.label or s.value}): {s.reason}"
        for n, s in verdict.scores.items()
        if n not in rubric.by_name
    ]
    results = {_WEIGHTED: CriterionResult(verdict.weighted, "\n".join(own))}
    for criterion in rubric.criteria:
        results[_name(criterion)] = _result(verdict, criterion)
    return {name: results[name] for name in result_names(rubric)}


def _name(criterion: Criterion) -> str:
    return f"{criterion.name}_reversed" if criterion.better == "lower" else criterion.name


def _result(verdict: Verdict, criterion: Criterion) -> CriterionResult:
    if not (score := verdict.scores.get(criterion.name)):
        return CriterionResult(
            None, f"No score: {cause}" if (cause := verdict.unjudged.get(criterion.name)) else "N/A"
        )
    scale = criterion.scale
    value = scale.low + scale.high - score.value if criterion.better == "lower" else score.value
    return CriterionResult(
        value, score.reason, has_passed(criterion, verdict) if scale.kind == "pass/fail" else None
    )
