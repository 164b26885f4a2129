"""Whether a run, or the change between two runs, is good enough to pass."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from amicus.errors import InputError, unknown
from amicus.eval_runs.reports.diff import Change, Diff
from amicus.eval_runs.reports.summary import Mean, Summary
from amicus.rubric import Rubric
from amicus.verdict import reaches

ALL_SCORED = "every item is scored"


class Check(NamedTuple):
    name: str
    result: Literal["passed", "failed", "skipped"]
    detail: str


def failures(checks: Iterable[Check]) -> list[Check]:
    return [check for check in checks if check.result == "failed"]


def read_floors(written: Iterable[str], rubric: Rubric) -> dict[str, float]:
    """The lowest mean that each criterion may have, from entries such as `quality=4` or `tone=good`."""
    floors = {}
    for entry in written:
        name, _, value = (part.strip() for part in entry.rpartition("="))
        if not name:
            raise InputError(f"--fail-under '{entry}': write CRITERION=SCORE, such as quality=4.")
        if name not in rubric.by_name:
            raise InputError(f"--fail-under '{entry}': {unknown('criterion', name, rubric.by_name)}")
        if name in floors:
            raise InputError(f"--fail-under names {name} twice. Keep one.")
        scale = rubric.by_name[name].scale
        try:
            # A mean may lie between the points of any scale: 0.9 on pass/fail is a pass rate.
            floor = scale.value(value if value.lower() in scale.spellings else float(value))
        except ValueError:
            floor = None
        if floor is None:
            raise InputError(
                f"--fail-under '{entry}': give a point of the scale ({scale}), "
                f"or a number from {scale.low:g} to {scale.high:g}."
            )
        floors[name] = floor
    return floors


def check_run(summary: Summary, floors: Mapping[str, float]) -> list[Check]:
    """An unscored item fails the gate, or a run could pass by failing on its worst items."""
    causes = "".join(f" {count:,} unscored: {cause}" for cause, count in summary.causes.items())
    return [
        *(_check_mean(name, summary.criteria[name], floor) for name, floor in floors.items()),
        _check(ALL_SCORED, not summary.unscored, f"{summary.scored:,} of {summary.items:,} scored.{causes}"),
    ]


def check_diff(diff: Diff) -> list[Check]:
    """What could not be compared is listed as skipped. If that is everything, the gate fails."""
    left = diff.left_out
    checks = [_check_change(name, change) for name, change in diff.criteria.items()]
    checks += [
        _check(
            "B scores what A scored", not left.unscored_in_b, f"Unscored in B alone: {left.unscored_in_b:,}."
        ),
        _check("items are compared", diff.compared > 0, f"Scored in both: {diff.compared:,}."),
    ]
    gaps = {
        "items only in A": left.only_in_a,
        "items only in B": left.only_in_b,
        "items unscored in A": left.unscored_in_a,
        "items unscored in both": left.unscored_in_both,
    }
    return checks + [Check(name, "skipped", f"{count:,} left out.") for name, count in gaps.items() if count]


def _check(name: str, passed: bool, detail: str) -> Check:
    return Check(name, "passed" if passed else "failed", detail)


def _check_mean(name: str, mean: Mean, floor: float) -> Check:
    title = f"{name} is at least {floor:g}"
    if mean.mean is None:
        return Check(title, "failed", "No item was scored.")
    return _check(
        title, reaches(mean.mean, floor), f"The mean is {mean.mean:g}, over {mean.scored:,} scored."
    )


def _check_change(name: str, change: Change) -> Check:
    title, moved = f"{name} does not fall", f"From {change.a:.2f} to {change.b:.2f}"
    if not change.interval:
        return Check(title, "skipped", f"{moved}, with no interval: it needs two groups.")
    low, high = change.interval
    return _check(title, high >= 0, f"{moved}; the change's 95% interval is {low:+.3f} to {high:+.3f}.")
