"""Decides whether a run passes its gates."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from amicus.agent.checks import mandatory_result, mandatory_tools, mandatory_tools_for
from amicus.criterion import Criterion
from amicus.errors import InputError, counted
from amicus.eval_runs.results.gates.parser import Gate
from amicus.eval_runs.results.gates.result import GateResult, failures
from amicus.eval_runs.results.score_values import WEIGHTED, evidence_of
from amicus.eval_runs.results.slices.values import as_value, named
from amicus.eval_runs.results.summaries.means import Mean, left_out_note
from amicus.eval_runs.results.summaries.score_table import Figures, ScoreTable
from amicus.eval_runs.results.summaries.scores import Summary, summarise_table
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.store.suite_attempt import attempt_in, why_unfinished
from amicus.options import option
from amicus.rubric import Rubric
from amicus.tools.base import Tool

ALL_SCORED = "every item is scored"
ANY_JUDGED = "something is judged"
ALL_MET = "every item meets its required criteria"
FINISHED = "the suite ran to its end"
ALL_ANSWERED = "the app answers every input"
ALL_REVIEWED = "every item that is left to people is reviewed"

_MOST_NAMED = 10


class _Measurement(NamedTuple):
    """The value of a gate's measure, or None if there is none, with a description."""

    value: float | None
    words: str


def fields_of(gates: Iterable[Gate]) -> list[str]:
    """Returns the fields that a summary must be sliced by to decide these gates."""
    return [gate.field for gate in gates if gate.field]


def allows(gates: Iterable[Gate], share: str) -> bool:
    """Whether a gate bounds this share over all items, which replaces the default rule that it be 0."""
    return any(gate.measure == share and not gate.only for gate in gates)


def require_tools(gates: Sequence[Gate], rubric: Rubric, tools: Iterable[Tool]) -> None:
    """Raises `InputError` if `tools` lacks a check that a gated criterion depends on."""
    if left_out := set(_required_tools(gates, rubric)) - set(mandatory_tools(tools)):
        raise InputError(
            f"A gate rests on the rubric's {min(left_out)} check, which would not run. "
            f"Add it to {option('tools')}, and do not use {option('mode', 'plain')}."
        )


def decide(gates: Sequence[Gate], run: StoredRun, summary: Summary) -> list[GateResult]:
    """Evaluates the gates on a run. A suite's run is evaluated separately for each system.

    `summary` is the run's summary, sliced by `fields_of(gates)`. On the items that a cascade left to people,
    the gates go by the reviewers' scores.
    """
    if cause := why_unfinished(run.folder):
        return [GateResult.that(FINISHED, False, cause)]
    if summary.cascade and summary.cascade.reviewed:
        summary = summarise_table(ScoreTable(run, as_reviewed=True), fields_of(gates))
    return (_decide_by_system if attempt_in(run.folder) else _decide_pooled)(gates, run, summary)


def _decide_pooled(gates: Sequence[Gate], run: StoredRun, summary: Summary) -> list[GateResult]:
    """Evaluates the gates, and the default rules, over all items of the summary.

    By default an unscored item fails the run, as the items that are lost may be the worst ones. So does an
    item that failed a required criterion, which a mean would hide, and one that awaits review.
    """
    rubric = run.manifest.rubric
    results = [result for gate in gates for result in _decide(gate, summary)]
    if not allows(gates, "unscored"):
        causes = "".join(f" {count:,} unscored: {cause}" for cause, count in summary.causes.items())
        causes += f" {summary.pending:,} pending." * bool(summary.pending)
        detail = f"{summary.scored - summary.not_applicable:,} of {summary.items:,} scored.{causes}"
        results.append(GateResult.that(ALL_SCORED, not summary.unscored, detail))
    has_score = summary.scored > summary.not_applicable
    if not has_score and not failures(results):
        results.append(
            GateResult.that(ANY_JUDGED, False, f"No item has a score, of {summary.items:,} in all.")
        )
    if summary.app_failed and not allows(gates, "app_failed"):
        detail = f"It failed on {summary.app_failed:,} of {summary.items:,}."
        results.append(GateResult.that(ALL_ANSWERED, False, detail))
    if summary.cascade and summary.cascade.for_review and not allows(gates, "for_review"):
        detail = (
            f"{summary.for_review:,} of {summary.items:,} await review. Review them with `amicus review`, or "
            "bound their share, as in 'for_review <= 10%'."
            if summary.for_review
            else f"The gates go by the reviewers' scores on those {summary.cascade.reviewed:,}."
        )
        results.append(GateResult.that(ALL_REVIEWED, not summary.for_review, detail))
    if summary.cascade and (contradiction := summary.cascade.contradiction):
        results.append(GateResult.that("the cascade keeps its guarantee", False, contradiction))
    has_required = summary.failed_required or any(criterion.required for criterion in rubric.criteria)
    if has_required and not allows(gates, "failed_required"):
        results.append(
            GateResult.that(ALL_MET, not summary.failed_required, describe_required_failures(summary))
        )
    results += [
        GateResult.that(
            f"the required {c.name} is judged", False, f"It has no score on {counted(count, 'item')}."
        )
        for c in rubric.criteria
        if c.required and (count := summary.criteria[c.name].unscored - summary.unscored)
    ]
    results += [
        GateResult.that(f"{name} votes", None, f"No vote on {counted(count, 'item')}.")
        for name, count in summary.missing.items()
    ]
    return results + [_check_tool_ran(name, run) for name in _required_tools(gates, rubric)]


def _decide_by_system(gates: Sequence[Gate], run: StoredRun, summary: Summary) -> list[GateResult]:
    """Evaluates the gates for each system, so that a good system cannot hide a bad one.

    A gate with `where system = NAME` applies to that system alone.
    """
    if not summary.systems:
        return _decide_pooled(gates, run, summary)
    named_items = sum(m.scored + m.not_applicable + m.unscored for m in summary.weighted_by_system.values())
    known = {(), *((as_value(system),) for system in summary.systems)}
    for_unknown_system = [gate for gate in gates if gate.field == "system" and gate.only not in known]
    results = [result for gate in for_unknown_system for result in _decide(gate, summary)]
    for system in [*summary.systems, *[None] * (named_items < summary.items)]:
        own = [
            replace(gate, field="", only=()) if gate.field == "system" else gate
            for gate in gates
            if gate.field != "system" or gate.only in ((), (as_value(system),))
        ]
        part = summarise_table(ScoreTable(run, system or "", as_reviewed=True), fields_of(own))
        results += [
            result.model_copy(update={"name": f"{system or 'no system'}: {result.name}"})
            for result in _decide_pooled(own, run, part)
        ]
    return results


def describe_required_failures(summary: Summary) -> str:
    """Says how many items failed a required criterion, and names the first few."""
    first = [f"{id_} ({', '.join(names)})" for id_, names in summary.required_failures.items()]
    listed = f": {_abbreviated(first, summary.failed_required)}" if first else ""
    return f"{summary.failed_required:,} of {summary.items:,} failed a required criterion{listed}."


def _decide(gate: Gate, summary: Summary) -> Iterator[GateResult]:
    if gate.field and not gate.only:
        yield from _decide_each(gate, summary)
        return
    chosen: Figures | None = summary
    if gate.only:
        chosen = next((part for part in summary.slices[gate.field] if part.value in gate.only), None)
    if chosen:
        value, words = _measure(gate, chosen)
        yield GateResult.that(
            gate.name, value is not None and gate.holds(value), f"{words[0].upper()}{words[1:]}."
        )
    else:
        known = _abbreviated([part.value or "none" for part in summary.slices[gate.field]])
        yield GateResult.that(gate.name, False, f"No item is in this slice. The values are: {known}.")


def _decide_each(gate: Gate, summary: Summary) -> Iterator[GateResult]:
    """Evaluates a gate in every slice. Yields one result, and another for slices where it does not apply."""
    found: list[tuple[float, str]] = []
    unscored: list[str] = []
    not_applicable: list[str] = []
    for part in summary.slices[gate.field]:
        value, words = _measure(gate, part)
        line = f"{named(gate.field, part.value)}: {words}"
        if value is not None:
            found.append((value, line))
        else:
            (unscored if gate.criterion and _mean(gate.criterion, part).unscored else not_applicable).append(
                line
            )
    found.sort(key=lambda entry: entry[0], reverse=not gate.is_floor)
    failed = [line for value, line in found if not gate.holds(value)] + unscored
    if failed:
        count = f"{len(failed):,} of {counted(len(found) + len(unscored), 'slice')}"
        yield GateResult.that(gate.name, False, f"It fails in {count}. {_abbreviated(failed, between='; ')}.")
    elif found:
        yield GateResult.that(
            gate.name, True, f"It holds in {counted(len(found), 'slice')}. The closest is {found[0][1]}."
        )
    else:
        yield GateResult.that(gate.name, False, "No item of any slice has a score.")
    if not_applicable and found:
        yield GateResult.that(
            f"{gate.name}, where it does not apply", None, f"{_abbreviated(not_applicable, between='; ')}."
        )


def _mean(criterion: Criterion, figures: Figures) -> Mean:
    return figures.weighted if criterion is WEIGHTED else figures.criteria[criterion.name]


def _measure(gate: Gate, figures: Figures) -> _Measurement:
    if not figures.items:
        return _Measurement(None, "there are no items")
    if not gate.criterion:
        count = getattr(figures, gate.measure)
        share = count / figures.items
        return _Measurement(share, f"the share is {gate.shown(share)}, {count:,} of {figures.items:,}")
    mean = _mean(gate.criterion, figures)
    # A value over only the other items would mislead, and a gate on `unscored` does not count these.
    if unjudged := mean.unscored - figures.unscored:
        return _Measurement(
            None, f"it could not be judged on {unjudged:,} of {counted(figures.items, 'item')}"
        )
    if mean.mean is None or mean.worst is None:
        return _Measurement(
            None, f"no item has a score ({mean.not_applicable:,} N/A, {mean.unscored:,} unscored)"
        )
    if gate.measure == "worst":
        value, what = mean.worst.value, f"worst, item {mean.worst.id},"
    elif gate.measure == "pass_rate":
        value, what = mean.pass_rate or 0, "pass rate"
    else:
        value, what = (
            (mean.mean, "mean") if mean.of_labels is None else (mean.of_labels, "mean of the labels")
        )
    not_applicable = f" and without {mean.not_applicable:,} N/A" if mean.not_applicable else ""
    basis = f"over {mean.scored:,} scored{not_applicable}{left_out_note(mean.left_out)}"
    return _Measurement(value, f"the {what} is {gate.shown(value)}, {basis}")


def _abbreviated(entries: list[str], count: int = 0, between: str = ", ") -> str:
    shown = entries[:_MOST_NAMED]
    more = max(count, len(entries)) - len(shown)
    return between.join(shown + [f"and {more:,} more"] * bool(more))


def _required_tools(gates: Sequence[Gate], rubric: Rubric) -> list[str]:
    """Returns the tools that must run for the gated criteria and, given any gate, the required ones."""
    gated = [gate.criterion for gate in gates]
    names = [
        c.name for c in rubric.judged.criteria if c in gated or WEIGHTED in gated or (gates and c.required)
    ]
    return mandatory_tools_for(rubric, names)


def _check_tool_ran(name: str, run: StoredRun) -> GateResult:
    """Checks the stored evidence for the tool, since a resumed run may have verdicts made without it."""
    results = [
        mandatory_result(name, evidence_of(verdict))
        for _, verdict in run
        if any(score.method != "check" for score in verdict.scores.values())
    ]
    ran = [result for result in results if result is not None]
    detail = f"It ran on {len(ran):,} of {len(results):,}, and found faults in {sum(r < 1 for r in ran):,}."
    return GateResult.that(f"the {name} check ran on every scored item", len(ran) == len(results), detail)
