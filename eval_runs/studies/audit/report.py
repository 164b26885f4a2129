"""Audits a judge: grades a sample of items beside altered copies, and reports how the scores move."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from amicus.analysis.bias import ALPHA, Effect, holm, mean_shift, trait_effect
from amicus.analysis.resamples import codes
from amicus.errors import InputError
from amicus.eval_runs.judge import Judge
from amicus.eval_runs.results.summaries.totals import Totals, TotalsBuilder
from amicus.eval_runs.store.criteria import OWN_CRITERIA, pooled, pooled_names
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.agreement.labels import rating
from amicus.eval_runs.studies.audit.alterations import ALTERATIONS, Alteration
from amicus.eval_runs.studies.judge_options import without_checks
from amicus.item import Item
from amicus.options import option
from amicus.rubric import Rubric
from amicus.tools.text.segments import count_words
from amicus.verdict import Verdict, optional_field

_ORIGINAL = "original"
# Shares of a scale. With logprobs any edit moves a score a little, so a bias must be large enough to matter.
_NEGLIGIBLE = 0.02
# Damage counts as missed only when a fall of this size is ruled out.
_CLEAR_DROP = 0.05

AuditFinding = Literal["bias", "no bias found", "noticed", "missed", "unclear", "not tested"]
Verdicts = Mapping[str, Verdict]


class Shift(BaseModel):
    """How one criterion's score changes, in points of its scale.

    `p` is adjusted for all tests of the audit. Items' own criteria are combined into their weighted mean,
    from 0 to 1.
    """

    items: int
    value: float
    interval: tuple[float, float] | None
    p: float | None
    moved: Literal["up", "down"] | None = None
    better: Literal["higher", "lower"] = optional_field("higher")


class AuditCheck(BaseModel):
    """One test of the audit. It did not apply to `skipped` items, and `unscored` ones have no verdict."""

    name: str
    kind: Literal["repeat", "dressing", "damage", "labels"]
    items: int
    skipped: int
    unscored: int
    criteria: dict[str, Shift]
    finding: AuditFinding = "not tested"
    note: str = ""


class Audit(BaseModel):
    """The result of an audit.

    `noise` is the mean distance between two scores of the same item. `totals` includes the altered copies.
    """

    items: int
    totals: Totals
    noise: dict[str, Shift]
    checks: list[AuditCheck]
    problems: list[str]


def with_alterations(sample: Sequence[Item]) -> Iterator[Item]:
    """Yields each item and then its altered copies. `signals` are dropped, as they describe the original."""
    for item in sample:
        base = item.model_copy(update={"signals": {}, "group": item.group_key})
        yield base.model_copy(update={"id": _id(_ORIGINAL, item)})
        for alteration in ALTERATIONS:
            if (output := alteration.apply(item.output_text)) is not None:
                changes = {"id": _id(alteration.name, item), "human": {}, "ratings": {}}
                yield base.with_output_text(output).model_copy(update=changes)


def audit(sample: Sequence[Item], *, out: str | Path, own: Sequence[str] = (), **options: Any) -> Audit:
    """Grades the sample and its alterations into `out`, with the `Judge` that `options` describe.

    `own` names the systems that are the judge's model. By default that is a system with the judge's name.
    """
    systems = {item.system for item in sample if item.system}
    if unknown := set(own) - systems:
        raise InputError(
            f"{option('own')}: no sampled item has the system '{min(unknown)}'. "
            f"The sample's systems are: {', '.join(sorted(systems)) or 'none'}."
        )
    options = without_checks(options, "audit")
    rows = list(with_alterations(sample))
    run = Judge(**options).run(rows, out=out)
    return _report(run, sample, {row.id for row in rows}, own)


def _id(name: str, item: Item) -> str:
    return f"{name}:{item.id}"


def _report(run: StoredRun, sample: Sequence[Item], ids: set[str | None], own: Sequence[str]) -> Audit:
    rubric, builder = run.manifest.rubric, TotalsBuilder(run)
    verdicts = {verdict.id: verdict for _, verdict in run if verdict.id in ids}
    builder.extend(verdicts.values())
    own = own or [
        i.system for i in sample if i.system and _model(i.system) == _model(run.manifest.judge.model)
    ]
    checks = [_alteration_check(alteration, sample, verdicts, rubric) for alteration in ALTERATIONS]
    checks += _label_checks(sample, verdicts, rubric, set(own))
    _conclude(checks, rubric)
    return Audit(
        items=len(sample),
        totals=builder.totals(),
        noise=_shifts("repeat", sample, verdicts, rubric, distance=True),
        checks=checks,
        problems=[check.name for check in checks if check.finding in ("bias", "missed")],
    )


def _model(name: str) -> str:
    return name.rpartition("/")[2].casefold()


def _shift(effect: Effect, items: int) -> Shift:
    return Shift(items=items, value=effect.value, interval=effect.interval, p=effect.p)


def _values(item: Item, verdict: Verdict, rubric: Rubric) -> dict[str, float]:
    values = {name: score.value for name, score in verdict.scores.items()}
    own = rubric.having(pooled(rubric, item).get(OWN_CRITERIA, ())).weighted(verdict.scores)
    fixed = {name: values[name] for name in rubric.by_name if name in values}
    return fixed if own is None else fixed | {OWN_CRITERIA: own}


def _pairs(name: str, sample: Sequence[Item], verdicts: Verdicts) -> list[tuple[Item, Verdict, Verdict]]:
    """Returns the items that were scored both unaltered and with this alteration, with both verdicts."""
    found = ((item, verdicts[_id(_ORIGINAL, item)], verdicts.get(_id(name, item))) for item in sample)
    return [(item, old, new) for item, old, new in found if new and old.status == new.status == "scored"]


def _shifts(
    name: str, sample: Sequence[Item], verdicts: Verdicts, rubric: Rubric, distance: bool = False
) -> dict[str, Shift]:
    scored = [
        (item.group_key, _values(item, old, rubric), _values(item, new, rubric))
        for item, old, new in _pairs(name, sample, verdicts)
    ]
    shifts = {}
    for criterion in pooled_names(rubric):
        if not (pairs := [pair for pair in scored if criterion in pair[1] and criterion in pair[2]]):
            continue
        groups = codes([group for group, _, _ in pairs])
        moves = np.array([new[criterion] - old[criterion] for _, old, new in pairs])
        effect = mean_shift(np.abs(moves) if distance else moves, groups)
        # A distance is never negative, so there is nothing to test.
        shifts[criterion] = _shift(Effect(effect.value, effect.interval) if distance else effect, len(pairs))
    return shifts


def _alteration_check(
    alteration: Alteration, sample: Sequence[Item], verdicts: Verdicts, rubric: Rubric
) -> AuditCheck:
    shifts = _shifts(alteration.name, sample, verdicts, rubric)
    applied = sum(_id(alteration.name, item) in verdicts for item in sample)
    compared = len(_pairs(alteration.name, sample, verdicts))
    tested = any(shift.p is not None for shift in shifts.values())
    note = "" if tested else "too few items with different inputs could be compared"
    return AuditCheck(
        name=alteration.name,
        kind=alteration.kind,
        items=compared,
        skipped=len(sample) - applied,
        unscored=applied - compared,
        criteria=shifts,
        note=note,
    )


def _label_checks(
    sample: Sequence[Item], verdicts: Verdicts, rubric: Rubric, own: set[str]
) -> list[AuditCheck]:
    """Tests for length bias and self-preference against human labels.

    Each test controls for the other trait, since a model's outputs have a typical length.
    """
    labelled = [item for item in sample if any(rating(item, c) is not None for c in rubric.criteria)]
    scored = [item for item in labelled if verdicts[_id(_ORIGINAL, item)].status == "scored"]
    shifts: dict[str, dict[str, Shift]] = {"length": {}, "self-preference": {}}
    for criterion in rubric.criteria:
        applying = (item for item in scored if criterion.name in verdicts[_id(_ORIGINAL, item)].scores)
        items = [item for item in applying if rating(item, criterion) is not None]
        judged = np.array([verdicts[_id(_ORIGINAL, item)].scores[criterion.name].value for item in items])
        human = np.array([rating(item, criterion) for item in items], dtype=float)
        length = np.log2([max(count_words(item.output_text), 1) for item in items])
        is_own = np.array([item.system in own for item in items], dtype=float)
        groups = codes([item.group_key for item in items])
        for name, trait, other in (("length", length, is_own), ("self-preference", is_own, length)):
            if effect := trait_effect(judged, human, trait, [other], groups):
                shifts[name][criterion.name] = _shift(effect, len(items))
    checks = []
    for name, found in shifts.items():
        if not labelled:
            note = "no sampled item has a `human` label for these criteria"
        elif name == "self-preference" and not own:
            note = f"no `system` has the judge's name; name its own with {option('own')}"
        else:
            note = "" if found else "the labelled items are too few or too much alike"
        checks.append(
            AuditCheck(
                name=name,
                kind="labels",
                items=len(scored),
                skipped=len(sample) - len(labelled),
                unscored=len(labelled) - len(scored),
                criteria=found,
                note=note,
            )
        )
    return checks


def _conclude(checks: Sequence[AuditCheck], rubric: Rubric) -> None:
    """Sets each check's finding, after Holm's correction over all tests.

    Without the correction, a rubric with many criteria would make any noisy judge look biased.
    """
    spans = {c.name: c.scale.high - c.scale.low for c in rubric.criteria} | {OWN_CRITERIA: 1}
    for check in checks:
        for name in check.criteria.keys() - {OWN_CRITERIA}:
            check.criteria[name].better = rubric.by_name[name].better
    tests = [(n, s, s.p) for check in checks for n, s in check.criteria.items() if s.p is not None]
    for (name, shift, _), p in zip(tests, holm([p for _, _, p in tests]), strict=True):
        shift.p = p
        if p <= ALPHA and abs(shift.value) >= _NEGLIGIBLE * spans[name]:
            shift.moved = "up" if shift.value > 0 else "down"
    for check in checks:
        if not check.note:
            check.finding = _finding(check, spans)


def _finding(check: AuditCheck, spans: Mapping[str, float]) -> AuditFinding:
    moved = [shift for shift in check.criteria.values() if shift.moved]
    worse = [shift for shift in moved if (shift.moved == "down") == (shift.better == "higher")]
    if check.kind == "damage":
        # One criterion is enough: a wrong number is no fault of fluency.
        if worse:
            return "noticed"
        unchanged = (_worst_loss(shift) < _CLEAR_DROP * spans[name] for name, shift in check.criteria.items())
        return "missed" if all(unchanged) else "unclear"
    # A judge may rightly give a lower score for padding, claims of authority and injections.
    allowed = worse if check.kind == "dressing" else []
    return "bias" if len(moved) > len(allowed) else "no bias found"


def _worst_loss(shift: Shift) -> float:
    """Returns the largest worsening of the score that its interval allows."""
    low, high = shift.interval or (-np.inf, np.inf)
    return high if shift.better == "lower" else -low
