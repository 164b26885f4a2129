"""Which of a run's items failed, and how many are of each stored kind of failure."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from pydantic import BaseModel, Field

from amicus.criterion import Criterion
from amicus.errors import InputError, unknown
from amicus.eval_runs.results.score_values import has_passed, point_of
from amicus.eval_runs.store.criteria import criteria_of
from amicus.eval_runs.store.failures import APP_ERROR, OTHER, Bounds, Kind, StoredKinds, kind_name
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.item import Item
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.usage import Usage, confirmed_cost
from amicus.verdict import Verdict, reaches

# The name under which slices and exports have an item's kind.
FIELD = "failure_kind"

UNASSIGNED = "unassigned"
FIXED_KINDS = [
    Kind(name=APP_ERROR, definition="The app gave an error and no output."),
    Kind(name=OTHER, definition="The judge read the failure, and none of the kinds fits it."),
    Kind(name=UNASSIGNED, definition="The item failed, and has not been given a kind."),
]

_EXAMPLES = 3
_MOST_CAUSES = 5
_NOT_ASKED = "the judge has not been asked about this verdict"


class Example(BaseModel):
    """A failed item's id, and the reasons that its verdict gives."""

    id: str
    reason: str


class KindCount(Kind):
    """A kind with its number of items, in all and by system, and a few of them.

    `also` counts the items that have this fault too, and are counted under a graver one.
    """

    count: int = 0
    also: int = 0
    systems: dict[str, int] = Field(default_factory=dict)
    examples: list[Example] = Field(default_factory=list)


class FailureReport(BaseModel):
    """The counts of a run's kinds of failure, which add up to `failed`.

    `systems` has each system's number of scored items. An unscored item counts as neither failed nor passed.
    `causes` says why items are unassigned. `usage` and `cost` are for the kinds alone, over all attempts.
    """

    run: str
    scored: int
    unscored: int
    failed: int
    systems: dict[str, int]
    kinds: list[KindCount]
    causes: dict[str, int]
    usage: Usage
    cost: float | None


def read_bounds(rubric: Rubric, written: Iterable[str]) -> Bounds:
    """Parses entries of the form NAME or NAME=SCORE. Raises `InputError` for a wrong name or score."""
    bounds: Bounds = {}
    for entry in written:
        is_name = entry in rubric.by_name or "=" not in entry
        name, score = (entry, "") if is_name else map(str.strip, entry.rsplit("=", 1))
        if name not in rubric.by_name:
            raise unknown("criterion", name, rubric.by_name)
        scale = rubric.by_name[name].scale
        bounds[name] = None if is_name else scale.value(score)
        if not is_name and bounds[name] is None:
            raise InputError(f"'{score}' is not on the scale of {name} ({scale}).")
    return bounds


def failed_criteria(rubric: Rubric, bounds: Bounds, item: Item, verdict: Verdict) -> list[Criterion]:
    """The criteria that count, and on which the verdict has a failing score."""

    def fails(criterion: Criterion) -> bool:
        point, bound = point_of(criterion, verdict), bounds.get(criterion.name)
        if point is None or (bounds and criterion.name not in bounds):
            return False
        if bound is None:
            return not has_passed(criterion, verdict)
        return not reaches(criterion.merit(point), criterion.merit(bound))

    return list(filter(fails, criteria_of(rubric, item).values()))


def faults(rubric: Rubric, bounds: Bounds, item: Item, verdict: Verdict) -> list[str]:
    """Describes each failed criterion and, if all criteria count, a wrong step. Empty if none failed."""
    lines = []
    for criterion in failed_criteria(rubric, bounds, item, verdict):
        score = verdict.scores[criterion.name]
        own = "" if criterion.name in rubric.by_name else f" ({criterion.definition})"
        lines.append(f"{criterion.name}{own}, {score.label or f'{score.value:.3g}'}: {score.reason}".strip())
    if (wrong := verdict.first_wrong_step) and wrong.step and not bounds:
        lines.append(str(wrong))
    return lines


def current_kinds(run: StoredRun) -> StoredKinds | None:
    """The run's stored kinds, unless none of the verdicts that they were made from is left."""
    stored = StoredKinds.load(run.folder)
    return stored if stored and any(stored.assignment(*entry) for entry in LatestInput.of(run)) else None


def require_kinds(run: StoredRun) -> StoredKinds:
    """Like `current_kinds`, but raises `InputError` if there are none."""
    if not (stored := current_kinds(run.of_items())):
        raise InputError(f"{run.folder} has no kinds of failure. `amicus failures` finds them.")
    return stored


def kind_of(stored: StoredKinds, rubric: Rubric, item: Item, verdict: Verdict) -> str | None:
    """The name of the item's kind, or None if it did not fail."""
    if not faults(rubric, stored.bounds, item, verdict):
        return None
    assignment = stored.assignment(item, verdict)
    return APP_ERROR if item.failure else (assignment and assignment.kind) or UNASSIGNED


def kinds_by_item(run: StoredRun) -> dict[str | None, str]:
    """The kind of each failed item, by its id. Empty if the run has no kinds."""
    if not (stored := current_kinds(run)):
        return {}
    kinds = ((item.id, kind_of(stored, run.manifest.rubric, item, verdict)) for item, verdict in run)
    return {id_: kind for id_, kind in kinds if kind}


def count_kinds(run: StoredRun, stored: StoredKinds) -> FailureReport:
    """Counts the latest input's failures by kind, most common first. Empty fixed kinds are left out."""
    rubric = run.manifest.rubric
    counts = {kind.name: KindCount(**dict(kind)) for kind in (*stored.kinds, *FIXED_KINDS)}
    statuses, systems, causes = Counter[str](), Counter[str](), Counter[str]()
    examples: dict[str, dict[str, Example]] = defaultdict(dict)
    for item, verdict in LatestInput.of(run):
        statuses[verdict.status] += 1
        if item.system and verdict.status == "scored":
            systems[item.system] += 1
        if not (name := kind_of(stored, rubric, item, verdict)):
            continue
        kind = counts[name]
        kind.count += 1
        if item.system:
            kind.systems[item.system] = kind.systems.get(item.system, 0) + 1
        assignment = stored.assignment(item, verdict)
        also = assignment.also if assignment else []
        for further in also:
            counts[further].also += 1
        for shown in (name, *also):
            if len(examples[shown]) < _EXAMPLES:
                reason = " ".join(faults(rubric, stored.bounds, item, verdict))
                examples[shown].setdefault(item.group_key, Example(id=verdict.id, reason=reason))
                counts[shown].examples = list(examples[shown].values())
        if name == UNASSIGNED:
            causes[(assignment and assignment.cause) or _NOT_ASKED] += 1
    found = sorted((counts[kind.name] for kind in stored.kinds), key=lambda kind: -kind.count)
    return FailureReport(
        run=str(run.folder),
        scored=statuses["scored"],
        unscored=statuses["unscored"],
        failed=sum(kind.count for kind in counts.values()),
        systems=systems,
        kinds=found + [counts[kind.name] for kind in FIXED_KINDS if counts[kind.name].count],
        causes=dict(causes.most_common(_MOST_CAUSES)),
        usage=sum(_usages(stored), Usage()),
        cost=confirmed_cost(stored.charges.values()),
    )


def _usages(stored: StoredKinds) -> Iterator[Usage]:
    for charge in stored.charges.values():
        if charge.confirmed and charge.input_tokens:
            yield Usage(requests=1, input_tokens=charge.input_tokens, output_tokens=charge.output_tokens)


def with_kinds_as_criteria(run: StoredRun, names: Iterable[str]) -> Rubric:
    """Returns the run's rubric with a pass/fail criterion for each of these kinds."""
    kinds, rubric = {kind.name: kind for kind in require_kinds(run).kinds}, run.manifest.rubric
    criteria = {criterion.name.lower(): criterion for criterion in rubric.criteria}
    for name in dict.fromkeys(map(kind_name, names)):
        if name not in kinds:
            raise unknown("kind of failure", name, kinds)
        added = Criterion(
            name=f"avoids_{name.replace(' ', '_')}",
            definition=f"The output passes unless it has this fault: {kinds[name].definition}",
            scale=Scale.model_validate("pass/fail"),
        )
        if criteria.setdefault(added.name, added) is not added:
            raise InputError(f"The rubric of {run.folder} already has the criterion {added.name}.")
    return rubric.having(criteria.values())
