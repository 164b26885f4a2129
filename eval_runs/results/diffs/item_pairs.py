"""Pairs each item of one run with the same item in another run."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from math import nan
from typing import Literal, NamedTuple

from amicus.criterion import Criterion
from amicus.errors import InputError, unknown
from amicus.eval_runs.results.score_values import has_passed, is_unjudged, value_of
from amicus.eval_runs.results.slices.fields import ItemField
from amicus.eval_runs.results.slices.values import SliceValue, values_in
from amicus.eval_runs.results.summaries.cascade import settled_verdicts
from amicus.eval_runs.store.criteria import criteria_of
from amicus.eval_runs.store.run import PENDING, StoredRun
from amicus.item import BY_TURN, Item, digest
from amicus.verdict import Verdict

_NAME_THE_SYSTEM = " To name its column, score again with it mapped to the field 'system'."

Status = Literal["scored", "unscored", "pending", "for_review"]


class DiffItem(NamedTuple):
    """The fields of an item and its verdict that a diff needs. Texts are hashed to save memory.

    `scores` has NaN for a criterion without a score, and `unjudged` is true where that criterion does apply.
    `own` is a hash of the item's own criteria, and `expected` of its references and expected calls. `trial`
    identifies the suite's row and repeat that produced it. An item that is `for_review` has no scores yet.
    """

    id: str
    input: str | None
    system: str | None
    group: str
    status: Status
    scores: tuple[float, ...]
    passed: tuple[bool, ...]
    unjudged: tuple[bool, ...]
    failed: tuple[str, ...]
    own: str
    expected: str
    context: str
    values: tuple[list[SliceValue], ...]
    trial: str | None = None
    question: str | None = None
    named_group: str | None = None
    app_failed: bool = False

    @property
    def scored(self) -> bool:
        """Whether it has final scores."""
        return self.status == "scored"


Matches = list[tuple[DiffItem, DiffItem]]

# The keys that pair items, most reliable first. An id may be just a row number, so it is never used alone.
_KEYS: list[tuple[str, Callable[[DiffItem], Hashable]]] = [
    ("id", lambda entry: (entry.id, entry.input)),
    ("input", lambda entry: entry.trial),
    ("input", lambda entry: entry.input and (entry.input, entry.system)),
    ("input", lambda entry: entry.input),
    ("id_alone", lambda entry: entry.question and (entry.id, entry.question)),
    ("id_alone", lambda entry: entry.named_group and (entry.id, entry.named_group)),
]


def diff_items(
    run: StoredRun, criteria: list[Criterion], fields: list[ItemField], system: str | None
) -> list[DiffItem]:
    """Reads the run's items, or only those of one `system`.

    An item that a cascade left to people has its reviewers' scores, or none until it is reviewed.
    """
    settled = settled_verdicts(run)
    rubric, readers = run.manifest.rubric, [field.reader(run) for field in fields]

    def entry(item: Item, verdict: Verdict) -> DiffItem:
        status: Status = "pending" if verdict.error == PENDING else verdict.status
        if verdict.id in settled:
            verdict = settled[verdict.id]
        elif verdict.for_review and status == "scored":
            status, verdict = "for_review", Verdict(id=verdict.id, status="unscored")
        graded = list(criteria_of(rubric, item).values())
        own = graded[len(rubric.criteria) :]
        # A simulated user words its first message anew each time.
        asked = item.user_goal or item.input or item.context
        return DiffItem(
            id=verdict.id,
            input=digest(asked) if asked else None,
            system=item.system,
            group=item.group_key,
            status=status,
            scores=tuple(nan if (value := value_of(c, verdict)) is None else value for c in criteria),
            passed=tuple(has_passed(criterion, verdict) for criterion in criteria),
            unjudged=tuple(is_unjudged(criterion, verdict) for criterion in criteria),
            failed=tuple(verdict.failed_required),
            own=digest([criterion.model_dump() for criterion in own]) if own else "",
            expected=digest(item.model_dump(include={*BY_TURN, *BY_TURN.values()}, exclude_defaults=True)),
            context=digest(item.context),
            app_failed=bool(item.failure),
            values=tuple(values_in(read(item)) for read in readers),
            trial=digest(item.group_key, item.trial) if item.trial else None,
            question=_question(item),
            named_group=item.group,
        )

    entries = [entry(item, verdict) for item, verdict in run]
    if system is not None and system not in (known := {entry.system for entry in entries if entry.system}):
        advice = "" if known else _NAME_THE_SYSTEM
        raise InputError(f"{run.folder}: {unknown('system', system, known)}{advice}")
    return [entry for entry in entries if system in (None, entry.system)]


def _question(item: Item) -> str | None:
    """Hashes the user's turns, which stay the same when the system prompt or earlier answers change."""
    turns = [message.text for message in item.input_messages if message.role == "user"]
    return digest(turns) if any(turns) else None


def match(first: list[DiffItem], second: list[DiffItem]) -> tuple[Matches, dict[str, int]]:
    """Pairs the items of two runs. Returns the pairs, and how many each kind of key found.

    The app may change what it retrieves. But where rows share an input, such as "Summarise this", and differ
    in their context, the context is what they ask about. It is then part of their `input` and `question`.
    """
    shared = _shared_inputs(first) | _shared_inputs(second)
    first, second = ([_with_context(e) if e.input in shared else e for e in run] for run in (first, second))
    matches: Matches = []
    counts = {name: 0 for name, _ in _KEYS}
    for name, key in _KEYS:
        ours, theirs = _unique(first, key), _unique(second, key)
        found = [(entry, theirs[value]) for value, entry in ours.items() if value in theirs]
        matches += found
        counts[name] += len(found)
        taken_a, taken_b = {x.id for x, _ in found}, {y.id for _, y in found}
        first = [entry for entry in first if entry.id not in taken_a]
        second = [entry for entry in second if entry.id not in taken_b]
    return matches, counts


def _shared_inputs(entries: list[DiffItem]) -> set[str]:
    """Returns the inputs that one system was given with several contexts. A suite's rows have a `trial`."""
    contexts = defaultdict(set)
    for entry in entries:
        if not entry.trial:
            contexts[entry.input, entry.system].add(entry.context)
    return {input_ for (input_, _), found in contexts.items() if input_ and len(found) > 1}


def _with_context(entry: DiffItem) -> DiffItem:
    question = entry.question and digest(entry.question, entry.context)
    return entry._replace(input=digest(entry.input, entry.context), question=question)


def _unique(entries: list[DiffItem], key: Callable[[DiffItem], Hashable]) -> dict[Hashable, DiffItem]:
    """Indexes the items by `key`, leaving out any key that several items share."""
    by_key = defaultdict(list)
    for entry in entries:
        by_key[key(entry)].append(entry)
    return {value: found[0] for value, found in by_key.items() if value is not None and len(found) == 1}
