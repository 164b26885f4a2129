"""Whether a run passes its gates."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from amicus.agent.checks import mandatory_result, mandatory_tools, mandatory_tools_for
from amicus.criterion import Criterion
from amicus.errors import InputError
from amicus.eval_runs.results.gates.parser import Gate
from amicus.eval_runs.results.gates.result import GateResult, failures
from amicus.eval_runs.results.score_values import WEIGHTED, evidence_of
from amicus.eval_runs.results.slices.values import as_value, named
from amicus.eval_runs.results.summaries.means import Mean, left_out_note
from amicus.eval_runs.results.summaries.score_table import Figures
from amicus.eval_runs.results.summaries.scores import Summary, summarise
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.store.suite_attempt import attempt_in, why_unfinished
from amicus.options import option
from amicus.rubric import Rubric
from amicus.tools import Tool

ALL_SCORED = "every item is scored"
ANY_JUDGED = "something is judged"
ALL_MET = "every item meets its required criteria"
FINISHED = "the suite ran to its end"
ALL_ANSWERED = "the app answers every input"

_MOST_NAMED = 10


class _Reading(NamedTuple):
    """A gate's figure for some items, or None if they have none, and the same in words."""

    value: float | None
    words: str


def fields_of(gates: Iterable[Gate]) -> list[str]:
    """The fields by which a summary must be sliced for these gates to be decided."""
    return [gate.field for gate in gates if gate.field]


def allows(gates: Iterable[Gate], share: str) -> bool:
    """Whether a gate on this share, over all items, takes the place of the rule that it be 0."""
    return any(gate.measure == share and not gate.only for gate in gates)


def require_tools(gates: Sequence[Gate], rubric: Rubric, tools: Iterable[Tool]) -> None:
    """Refuses a judge that would not run the checks that the gates rest on."""
    if left_out := set(_rested_on(gates, rubric)) - set(mandatory_tools(tools)):
        raise InputError(
            f"A gate rests on the rubric's {min(left_out)} check, which would not run. "
            f"Add it to {option('tools')}, and do not use {option('mode', 'plain')}."
        )


def decide(gates: Sequence[Gate], run: StoredRun, summary: Summary) -> list[GateResult]:
    """`summary` is the run's, sliced by `fields_of(gates)`. A suite's run is decided for each system."""
    if cause := why_unfinished(run.folder):
        return [GateResult.that(FINISHED, False, cause)]
    return (_decide_by_system if attempt_in(run.folder) else _decide_pooled)(gates, run, summary)


def _decide_pooled(gates: Sequence[Gate], run: StoredRun, summary: Summary) -> list[GateResult]:
    """Over all the items of the summary.

    An unscored item fails, or a run could pass by failing on its worst items. So does one that failed a
    required criterion, which a mean would hide.
    """
    rubric = run.manifest.rubric
    outcomes = [outcome for gate in gates for outcome in _decide(gate, summary)]
    if not allows(gates, "unscored"):
        causes = "".join(f" {count:,} unscored: {cause}" for cause, count in summary.causes.items())
        causes += f" {summary.pending:,} pending." * bool(summary.pending)
        detail = f"{summary.scored - summary.not_applicable:,} of {summary.items:,} scored.{causes}"
        outcomes.append(GateResult.that(ALL_SCORED, not summary.unscored, detail))
    has_score = summary.scored > summary.not_applicable
    if not has_score and not failures(outcomes):
        outcomes.append(
            GateResult.that(ANY_JUDGED, False, f"None of the {summary.items:,} items has a score.")
        )
    if summary.app_failed and not allows(gates, "app_failed"):
        detail = f"It failed on {summary.app_failed:,} of {summary.items:,}."
        outcomes.append(GateResult.that(ALL_ANSWERED, False, detail))
    has_required = summary.failed_required or any(criterion.required for criterion in rubric.criteria)
    if has_required and not allows(gates, "failed_required"):
        outcomes.append(
            GateResult.that(ALL_MET, not summary.failed_required, describe_required_failures(summary))
        )
    outcomes += [
        GateResult.that(f"the required {c.name} is judged", False, f"It has no score on {count:,} items.")
        for c in rubric.criteria
        if c.required and (count := summary.criteria[c.name].unscored - summary.unscored)
    ]
    outcomes += [
        GateResult.that(f"{name} votes", None, f"No vote on {count:,} items.")
        for name, count in summary.missing.items()
    ]
    return outcomes + [_ran(name, run) for name in _rested_on(gates, rubric)]


def _decide_by_system(gates: Sequence[Gate], run: StoredRun, summary: Summary) -> list[GateResult]:
    """For each system apart, so that a good one cannot carry a bad one.

    A gate `where system = NAME` is for that system alone.
    """
    if not summary.systems:
        return _decide_pooled(gates, run, summary)
    named_items = sum(m.scored + m.not_applicable + m.unscored for m in summary.weighted_by_system.values())
    known = {(), *((as_value(system),) for system in summary.systems)}
    strays = [gate for gate in gates if gate.field == "system" and gate.only not in known]
    outcomes = [outcome for gate in strays for outcome in _decide(gate, summary)]
    for system in [*summary.systems, *[None] * (named_items < summary.items)]:
        own = [
            replace(gate, field="", only=()) if gate.field == "system" else gate
            for gate in gates
            if gate.field != "system" or gate.only in ((), (as_value(system),))
        ]
        part = summarise(run, fields_of(own), system=system or "")
        outcomes += [
            outcome.model_copy(update={"name": f"{system or 'no system'}: {outcome.name}"})
            for outcome in _decide_pooled(own, run, part)
        ]
    return outcomes


def describe_required_failures(summary: Summary) -> str:
    """How many items failed a required criterion, with the first few."""
    first = [f"{id_} ({', '.join(names)})" for id_, names in summary.required_failures.items()]
    listed = f": {_some(first, summary.failed_required)}" if first else ""
    return f"{summary.failed_required:,} of {summary.items:,} failed a required criterion{listed}."


def _decide(gate: Gate, summary: Summary) -> Iterator[GateResult]:
    if gate.field and not gate.only:
        yield from _decide_each(gate, summary)
        return
    chosen: Figures | None = summary
    if gate.only:
        chosen = next((part for part in summary.slices[gate.field] if part.value in gate.only), None)
    if chosen:
        value, words = _read(gate, chosen)
        yield GateResult.that(
            gate.name, value is not None and gate.holds(value), f"{words[0].upper()}{words[1:]}."
        )
    else:
        known = _some([part.value or "none" for part in summary.slices[gate.field]])
        yield GateResult.that(gate.name, False, f"No item is in this slice. The values are: {known}.")


def _decide_each(gate: Gate, summary: Summary) -> Iterator[GateResult]:
    """One outcome however many slices there are, and one more for those to which it does not apply."""
    found: list[tuple[float, str]] = []
    lost: list[str] = []
    spared: list[str] = []
    for part in summary.slices[gate.field]:
        value, words = _read(gate, part)
        line = f"{named(gate.field, part.value)}: {words}"
        if value is not None:
            found.append((value, line))
        else:
            (lost if gate.criterion and _mean(gate.criterion, part).unscored else spared).append(line)
    found.sort(key=lambda entry: entry[0], reverse=not gate.is_floor)
    failed = [line for value, line in found if not gate.holds(value)] + lost
    if failed:
        count = f"{len(failed):,} of {len(found) + len(lost):,}"
        yield GateResult.that(gate.name, False, f"It fails in {count} slices. {_some(failed, between='; ')}.")
    elif found:
        yield GateResult.that(
            gate.name, True, f"It holds in {len(found):,} slices. The closest is {found[0][1]}."
        )
    else:
        yield GateResult.that(gate.name, False, "No item of any slice has a score.")
    if spared and found:
        yield GateResult.that(
            f"{gate.name}, where it does not apply", None, f"{_some(spared, between='; ')}."
        )


def _mean(criterion: Criterion, figures: Figures) -> Mean:
    return figures.weighted if criterion is WEIGHTED else figures.criteria[criterion.name]


def _read(gate: Gate, figures: Figures) -> _Reading:
    if not figures.items:
        return _Reading(None, "there are no items")
    if not gate.criterion:
        count = getattr(figures, gate.measure)
        share = count / figures.items
        return _Reading(share, f"the share is {gate.shown(share)}, {count:,} of {figures.items:,}")
    mean = _mean(gate.criterion, figures)
    # A figure over the rest would pass for the whole, and a gate on `unscored` does not count these items.
    if unjudged := mean.unscored - figures.unscored:
        return _Reading(None, f"it could not be judged on {unjudged:,} of {figures.items:,} items")
    if mean.mean is None or mean.worst is None:
        return _Reading(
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
    spared = f" and without {mean.not_applicable:,} N/A" if mean.not_applicable else ""
    basis = f"over {mean.scored:,} scored{spared}{left_out_note(mean.left_out)}"
    return _Reading(value, f"the {what} is {gate.shown(value)}, {basis}")


def _some(entries: list[str], count: int = 0, between: str = ", ") -> str:
    shown = entries[:_MOST_NAMED]
    more = max(count, len(entries)) - len(shown)
    return between.join(shown + [f"and {more:,} more"] * bool(more))


def _rested_on(gates: Sequence[Gate], rubric: Rubric) -> list[str]:
    """The tools that the judge had to run for the gated criteria. Any gate rests on the required ones."""
    gated = [gate.criterion for gate in gates]
    names = [
        c.name for c in rubric.judged.criteria if c in gated or WEIGHTED in gated or (gates and c.required)
    ]
    return mandatory_tools_for(rubric, names)


def _ran(name: str, run: StoredRun) -> GateResult:
    """By the stored evidence, since a resumed run may hold verdicts that were given without it."""
    results = [
        mandatory_result(name, evidence_of(verdict))
        for _, verdict in run
        if any(score.method != "check" for score in verdict.scores.values())
    ]
    ran = [result for result in results if result is not None]
    detail = f"It ran on {len(ran):,} of {len(results):,}, and found faults in {sum(r < 1 for r in ran):,}."
    return GateResult.that(f"the {name} check ran on every scored item", len(ran) == len(results), detail)
