"""Grades each of the assistant's turns in a conversation, given the turns before it."""

from collections.abc import Collection
from itertools import groupby

from amicus.agent.checks import Checker
from amicus.agent.grader import Grader
from amicus.agent.tasks.scorecard import Scorecard
from amicus.agent.trace import Trace
from amicus.criterion import Criterion
from amicus.errors import Unscorable
from amicus.event_loop import gather
from amicus.evidence import Evidence
from amicus.field_types import plain_data
from amicus.item import BY_TURN, ONE_TURN, Item
from amicus.messages.model import json_or_text
from amicus.rubric import Rubric
from amicus.verdict import PartVerdict, Verdict, WrongStep

# Each turn is a request that holds all earlier ones, so the cost grows with the square.
MOST_TURNS = 200


def turn_bounds(item: Item) -> list[tuple[int, int]]:
    """Returns each turn's range in `item.messages`. A turn is all that the assistant does between users."""
    messages, bounds = item.messages, []
    for is_users, group in groupby(range(len(messages)), lambda at: messages[at].role == "user"):
        places = list(group)
        if not is_users and (spoke := [at for at in places if messages[at].role == "assistant"]):
            bounds.append((spoke[0], places[-1] + 1))
    return bounds


def turns_of(item: Item) -> dict[str, Item]:
    """Returns each turn as an item, by its name in a verdict's `parts`.

    A turn has its own entries of `turn_references` and `turn_expected_tools`. The item's `reference` is for
    the last turn, and its `expected_tools` are those of the whole run, so no one turn is held to them.
    """
    bounds, turns = turn_bounds(item), {}
    lists = {field: given for field, given in _by_turn(item).items() if isinstance(given, list)}
    shared = item.model_dump(
        exclude={"reference", "expected_tools", *BY_TURN.values()}, exclude_defaults=True
    )
    for at, (start, end) in enumerate(bounds):
        own = {"reference": item.reference} if at == len(bounds) - 1 else {}
        own |= {
            field: given[at] for field, given in lists.items() if given[at:] and given[at] not in (None, "")
        }
        turn = Item.model_validate(shared | own | {ONE_TURN: at + 1}).with_files_of(item)
        turns[f"turn {at + 1}"] = turn.split(start, end)
    return turns


def _by_turn(item: Item) -> dict[str, object]:
    """Returns the item's per-turn lists, by the field that they fill. A table's cell holds a list as JSON."""
    given = {field: json_or_text(plain_data(getattr(item, name, None))) for field, name in BY_TURN.items()}
    return {field: entries for field, entries in given.items() if entries not in (None, "")}


def _runs_on_each(checker: Checker, by_turn: Collection[str]) -> bool:
    """Whether a check reads only the answer, or compares with something that each turn has of its own."""
    card = checker.tool.card
    # A check on a count, such as the number of calls, applies to the whole run.
    compared = {*card.needs, *(() if checker.check.detail else card.reads or ())}
    return checker.reads_only_the_answer or not compared.isdisjoint(by_turn)


async def grade_turns(
    whole: Scorecard, item: Item, rubric: Rubric, grader: Grader, plan: str, trace: Trace
) -> None:
    """Grades each turn into the scorecard `whole`. A check of the whole run, such as latency, runs once."""
    if (count := len(turn_bounds(item))) > MOST_TURNS:
        raise Unscorable(f"it has {count:,} turns, and at most {MOST_TURNS} are graded one by one")
    by_turn, turns = _by_turn(item), turns_of(item)
    for field, entries in by_turn.items():
        if not isinstance(entries, list) or len(entries) != count:
            raise Unscorable(
                f"its {BY_TURN[field]} must be a list with one entry for each of its {count} turns, "
                "and null for a turn that has none"
            )
    once = [c for c in rubric.criteria if c.check and not _runs_on_each(grader.checkers[c.name], by_turn)]
    each = rubric.having(criterion for criterion in rubric.criteria if criterion not in once)
    await whole.check(once)

    outlines: dict[str, list[Evidence]] = {}

    leaves_out_some = "reference" in by_turn and any(turn.has("reference") for turn in turns.values())

    def is_waived(criterion: Criterion, turn: Item) -> bool:
        """A criterion that needs a reference does not apply to a turn that was left without one."""
        needs = grader.checkers[criterion.name].tool.card.needs if criterion.check else criterion.sources
        return leaves_out_some and "reference" in needs and not any(map(turn.has, needs))

    async def grade(name: str, turn: Item) -> Verdict:
        own = Scorecard(turn, grader, trace.branch(name))
        # The checks of the whole run saw the state in which the last turn left it.
        own.checked += whole.checked if name == next(reversed(turns)) else []
        try:
            await own.score([c for c in each.criteria if not is_waived(c, turn)], plan)
        except Unscorable as cause:
            return own.verdict(each, cause)
        whole.was_asked |= own.was_asked
        whole.abstained |= own.abstained
        outlines[name] = [one.model_copy(update={"note": f"{name}: {one.note}"}) for one in own.outlines]
        return own.verdict(each)

    verdicts = dict(zip(turns, await gather(grade(*turn) for turn in turns.items()), strict=True))
    whole.tool_errors = {name: why for v in verdicts.values() for name, why in v.tool_errors.items()}
    # A mean of the turns that happened to be graded would pass for the whole.
    if failed := [f"{name}: {verdict.error}" for name, verdict in verdicts.items() if verdict.error]:
        raise Unscorable(failed[0] + f" (and {len(failed) - 1} more turns)" * (len(failed) > 1))
    parts = {
        name: PartVerdict(**{field: getattr(v, field) for field in PartVerdict.model_fields})
        for name, v in verdicts.items()
    }
    whole.add_parts(parts, each.criteria)
    whole.outlines = [one for name in turns for one in outlines[name]]
    whole.wrong_step = _first_wrong(item, list(verdicts.values()))


def _first_wrong(item: Item, verdicts: list[Verdict]) -> WrongStep | None:
    """Returns the first wrong step of any turn, numbered over the whole run."""
    before = len(item.input_messages)
    for (start, _), verdict in zip(turn_bounds(item), verdicts, strict=True):
        if not (found := verdict.first_wrong_step):
            return None
        if found.step and start >= before:
            return WrongStep(step=start - before + found.step, reason=found.reason)
    return WrongStep(step=None)
