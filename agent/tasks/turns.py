"""Grades each of the assistant's turns in the light of what came before it."""

from itertools import groupby

from amicus._loop import gather
from amicus.agent.tasks.base import Judging
from amicus.agent.tasks.grade import Grade
from amicus.agent.trace import Trace
from amicus.errors import Unscorable
from amicus.evidence import Evidence
from amicus.item import Item
from amicus.rubric import Rubric
from amicus.verdict import Part, Verdict, WrongStep

# Each turn is a request that holds all earlier ones, so the cost grows with the square.
MOST_TURNS = 200


def turn_bounds(item: Item) -> list[tuple[int, int]]:
    """Each turn's place in `item.messages`. A turn is all that the assistant does before the user speaks."""
    messages, bounds = item.messages, []
    for is_users, group in groupby(range(len(messages)), lambda at: messages[at].role == "user"):
        places = list(group)
        if not is_users and (spoke := [at for at in places if messages[at].role == "assistant"]):
            bounds.append((spoke[0], places[-1] + 1))
    return bounds


def turns_of(item: Item) -> dict[str, Item]:
    """Each as an item, by its name in a verdict's `parts`. The reference is for the last alone.

    The expected calls are those of the whole run, so no one turn is held to them.
    """
    bounds = turn_bounds(item)
    if "expected_tools" in (item.model_extra or {}):
        item = item.model_copy(update={"expected_tools": None})
    earlier = item.model_copy(update={"reference": []})
    return {
        f"turn {number}": (item if number == len(bounds) else earlier).split(start, end)
        for number, (start, end) in enumerate(bounds, 1)
    }


async def grade_turns(
    whole: Grade, item: Item, rubric: Rubric, judge: Judging, plan: str, trace: Trace
) -> None:
    """Fills in `whole`. A check that reads more than the answer, such as the run's calls, runs once."""
    if (count := len(turn_bounds(item))) > MOST_TURNS:
        raise Unscorable(f"it has {count:,} turns, and at most {MOST_TURNS} are graded one by one")
    once = [c for c in rubric.criteria if c.check and not judge.checkers[c.name].reads_only_the_answer]
    each = rubric.having(criterion for criterion in rubric.criteria if criterion not in once)
    await whole.check(once)

    outlines: dict[str, list[Evidence]] = {}

    async def grade(name: str, turn: Item) -> Verdict:
        own = Grade(turn, judge, trace.branch(name))
        try:
            await own.on(each.criteria, plan)
        except Unscorable as cause:
            return own.verdict(each, cause)
        whole.was_asked |= own.was_asked
        outlines[name] = [one.model_copy(update={"note": f"{name}: {one.note}"}) for one in own.outlines]
        return own.verdict(each)

    turns = turns_of(item)
    verdicts = dict(zip(turns, await gather(grade(*turn) for turn in turns.items()), strict=True))
    whole.tool_errors = {name: why for v in verdicts.values() for name, why in v.tool_errors.items()}
    # A mean of the turns that happened to be graded would pass for the whole.
    if failed := [f"{name}: {verdict.error}" for name, verdict in verdicts.items() if verdict.error]:
        raise Unscorable(failed[0] + f" (and {len(failed) - 1} more turns)" * (len(failed) > 1))
    parts = {
        name: Part(**{field: getattr(v, field) for field in Part.model_fields})
        for name, v in verdicts.items()
    }
    whole.take_parts(parts, each.criteria)
    whole.outlines = [one for name in turns for one in outlines[name]]
    whole.wrong_step = _first_wrong(item, list(verdicts.values()))


def _first_wrong(item: Item, verdicts: list[Verdict]) -> WrongStep | None:
    """Counted over the whole run, as it is when the run is graded at once."""
    before = len(item.input_messages)
    for (start, _), verdict in zip(turn_bounds(item), verdicts, strict=True):
        if not (found := verdict.first_wrong_step):
            return None
        if found.step and start >= before:
            return WrongStep(step=start - before + found.step, reason=found.reason)
    return WrongStep(step=None)
