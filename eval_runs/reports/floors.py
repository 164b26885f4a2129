"""Whether a run's means are high enough to pass a gate."""

from collections.abc import Iterable, Mapping

from amicus.errors import InputError, unknown
from amicus.eval_runs.reports.check import Check
from amicus.eval_runs.reports.summary import Mean, Summary
from amicus.rubric import Rubric
from amicus.verdict import reaches

ALL_SCORED = "every item is scored"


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
        Check.that(
            ALL_SCORED, not summary.unscored, f"{summary.scored:,} of {summary.items:,} scored.{causes}"
        ),
        *(
            Check.that(f"{name} votes", None, f"No vote on {n:,} items.")
            for name, n in summary.missing.items()
        ),
    ]


def _check_mean(name: str, mean: Mean, floor: float) -> Check:
    title = f"{name} is at least {floor:g}"
    if mean.mean is None:
        return Check.that(title, False, "No item was scored.")
    # With logprobs a sure pass is worth 0.99, so on a scale of labels it is the labels that count.
    value, what = (mean.mean, "mean") if mean.of_labels is None else (mean.of_labels, "mean of the labels")
    return Check.that(title, reaches(value, floor), f"The {what} is {value:g}, over {mean.scored:,} scored.")
