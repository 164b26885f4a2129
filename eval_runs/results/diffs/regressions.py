"""The regression gate, which decides whether run B is worse than run A."""

from collections import Counter

from pydantic import BaseModel

from amicus.errors import counted
from amicus.eval_runs.results.diffs.changes import Change, Changes
from amicus.eval_runs.results.diffs.item_pairs import DiffItem
from amicus.eval_runs.results.gates.result import GateResult
from amicus.eval_runs.results.summaries.means import left_out_note
from amicus.verdict import optional_field

_FINISHED = {"A": "A has finished", "B": "B has finished"}


class LeftOut(BaseModel):
    """Counts the items that could not be compared, by cause.

    `for_review` counts the pairs in which a cascade left either item to people, who have not reviewed it.
    `pending_in_b` counts those that wait for B, which is still going, and `pending_in_a` those that wait only
    for A.
    """

    only_in_a: int
    only_in_b: int
    unscored_in_a: int
    unscored_in_b: int
    unscored_in_both: int
    for_review: int = optional_field(0)
    pending_in_a: int = optional_field(0)
    pending_in_b: int = optional_field(0)


def regression_results(
    tested: list[tuple[str, Change | None]], whole: Changes, left: LeftOut, has_required: bool
) -> list[GateResult]:
    """Returns the regression gate's results. It fails if nothing could be compared."""
    results = [
        _no_regression(name, change)
        for name, change in tested
        if change or (whole.compared and name not in whole.unjudged)
    ]
    results += [
        GateResult.that(
            f"B judges {name} where A did", False if counts.in_b else None, f"Unjudged: {counts}."
        )
        for name, _ in tested
        if (counts := whole.unjudged.get(name))
    ]
    if has_required or whole.newly_failed:
        detail = f"B fails a required criterion that A did not on {whole.newly_failed:,} of the items."
        results.append(
            GateResult.that("B meets the required criteria that A met", not whole.newly_failed, detail)
        )
    # Otherwise B could pass by failing on its worst items.
    lost = f"B left unscored {left.unscored_in_b:,} of the items that A scored."
    any_pair = any(change for _, change in tested)
    compared = f"Both runs scored {counted(whole.compared, 'item')}"
    compared += "." if any_pair or not whole.compared else ", but no criterion applies to one in both."
    results += [
        GateResult.that("B scores what A scored", not left.unscored_in_b, lost),
        # While B is going, its own check fails the gate.
        GateResult.that("items are compared", any_pair or (None if left.pending_in_b else False), compared),
    ]
    gaps = {
        "items only in A": left.only_in_a,
        "items only in B": left.only_in_b,
        "items unscored in A": left.unscored_in_a,
        "items unscored in both": left.unscored_in_both,
    }
    results += [GateResult.that(name, None, f"{count:,} left out.") for name, count in gaps.items() if count]
    return results + [
        GateResult.that(
            f"items to which {name} does not apply", None, f"Left out: {whole.not_applicable[name]}."
        )
        for name, _ in tested
        if name in whole.not_applicable
    ]


def waiting_results(first: list[DiffItem], second: list[DiffItem]) -> list[GateResult]:
    """Fails B while any of its items is pending or awaits review, as other gates do. A's are only listed."""
    results = []
    for side, entries, outcome in (("A", first, None), ("B", second, False)):
        counts, total = Counter(entry.status for entry in entries), f"{len(entries):,}"
        if pending := counts["pending"]:
            detail = f"{pending:,} of {total} in {side} are pending: the run is still going."
            results.append(GateResult.that(_FINISHED[side], outcome, detail))
        if waiting := counts["for_review"]:
            detail = f"{waiting:,} of {total} in {side} await review. Review them with `amicus review`."
            name = f"every item of {side} that is left to people is reviewed"
            results.append(GateResult.that(name, outcome, detail))
    return results


def only_waits(result: GateResult) -> bool:
    """Whether a result says that a run is still going, which is no regression."""
    return result.name in _FINISHED.values()


def _no_regression(name: str, change: Change | None) -> GateResult:
    title = f"no regression in {name}"
    if not change:
        return GateResult.that(title, None, "It applies to no item in both runs.")
    verb = "fell" if change.difference < 0 else "rose" if change.difference > 0 else "went"
    moved = f"{name} {verb} from {change.a:.2f} to {change.b:.2f}{left_out_note(change.left_out)}"
    moved += ", and lower is better" if change.direction == "lower" else ""
    if not change.interval:
        worse = change.difference > 0 if change.direction == "lower" else change.difference < 0
        return GateResult.that(
            title, False if worse else None, f"{moved}, with no interval: it needs two groups."
        )
    low, high = change.interval
    detail = f"{moved}; the change's 95% interval is {low:+.3f} to {high:+.3f}."
    return GateResult.that(title, not change.regressed, detail)
