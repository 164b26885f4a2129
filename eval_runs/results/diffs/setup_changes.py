"""Finds the changes in the judge, the rubric and the data that keep two runs' means from being comparable."""

from amicus.criterion import Criterion
from amicus.eval_runs.results.diffs.item_pairs import DiffItem, Matches, match
from amicus.eval_runs.results.score_values import WEIGHTED
from amicus.eval_runs.store.manifest import Manifest


def grading_changes(old: Manifest, new: Manifest, criterion: Criterion) -> dict[str, str]:
    """Returns what changed in the "judge" and in the "rubric", if it can move the criterion's scores."""
    ours, theirs = _rubric_parts(old, criterion), _rubric_parts(new, criterion)
    changed = {
        "judge": _judge_changes(old, new, criterion),
        "rubric": [name for name in ours | theirs if ours.get(name) != theirs.get(name)],
    }
    return {what: ", ".join(names) for what, names in changed.items() if names}


def unchanged_items(old: list[DiffItem], new: list[DiffItem]) -> Matches:
    """Pairs the items of one system that ask and expect the same in both runs, whatever the system prompt."""

    def is_unchanged(x: DiffItem, y: DiffItem) -> bool:
        same_question = x.input == y.input or (x.question is not None and x.question == y.question)
        return same_question and (x.expected, x.own) == (y.expected, y.own)

    return [pair for pair in match(old, new)[0] if is_unchanged(*pair)]


def data_change(before: int, after: int, kept: int) -> dict[str, str]:
    """Describes the change in "data" between runs of `before` and `after` items, which share `kept`."""
    counts = {"new or edited": after - kept, "gone or edited": before - kept}
    if before == after:
        counts = {"replaced or edited": after - kept}
    words = ", ".join(f"{count:,} {cause}" for cause, count in counts.items() if count)
    return {"data": words} if words else {}


def _judge_changes(old: Manifest, new: Manifest, criterion: Criterion) -> list[str]:
    if criterion.check:
        ours, theirs = old.checks.get(criterion.name), new.checks.get(criterion.name)
        return ["the check's tool"] if ours and theirs and ours != theirs else []
    ignored = {"rubric"}
    if criterion is not WEIGHTED:
        ignored.add("checks")
    if not (old.plan_given or new.plan_given):
        # The judge writes its own plan anew for each run.
        ignored.add("plan")
    model = f"{old.judge.model} to {new.judge.model}"
    words = {"judge": "its address or parameters" if old.judge.model == new.judge.model else model}
    return [words.get(name, name) for name in old.differences(new) if name not in ignored]


def _rubric_parts(manifest: Manifest, criterion: Criterion) -> dict[str, object]:
    """The parts of the rubric that bear on the criterion. A judge reads all its criteria together."""
    rubric = manifest.rubric
    if criterion is WEIGHTED:
        criteria, ignored = rubric.criteria, {"needs"}
    else:
        criteria = [
            c for c in rubric.criteria if c.name == criterion.name or not (c.check or criterion.check)
        ]
        ignored = {"needs", "weight"}
    parts: dict[str, object] = {c.name: c.model_dump(mode="json", exclude=ignored) for c in criteria}
    if criterion.check:
        return parts
    settings = rubric.model_dump(mode="json", exclude={"version", "name", "criteria"})
    return parts | {f"its {name}": value for name, value in settings.items()}
