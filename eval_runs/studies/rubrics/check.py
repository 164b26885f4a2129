"""`amicus rubric check`: tries a rubric on a sample, to find redundant and missing criteria."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter

from amicus import event_loop
from amicus.agent.build import shared_budget
from amicus.agent.models.reply_format import NOT_APPLICABLE
from amicus.agent.trace import Sink
from amicus.analysis.agreement import spearman
from amicus.errors import Unscorable
from amicus.eval_runs.judge import Judge
from amicus.eval_runs.store.criteria import pooled, pooled_names
from amicus.eval_runs.studies.rubrics.json_requests import ask_for_list, excerpts, writing_client
from amicus.item import Item
from amicus.prompts.renderer import Prompts
from amicus.rubric import Rubric
from amicus.tools.base import Card
from amicus.tools.registry import tool_names
from amicus.tools.selection import informs
from amicus.verdict import Verdict

_FEWEST_ITEMS = 8
_REDUNDANT_SPEARMAN = 0.9
_READ_FOR_FAULTS = 8
_NUMBER = r"(\d+|one|two|three|four|five|six|seven|eight|nine|ten|twenty|fifty|hundred)"
_UNITS = r"(word|character|sentence|line|paragraph|bullet)"
# Each tool, with the words of a criterion that call for it.
_TOOL_PATTERNS = {
    "format": rf"\b({_NUMBER}[ -]{_UNITS}s?|{_UNITS} (count|limit)s?|(number of|how many) {_UNITS}s)\b",
    "arithmetic": r"\b(arithmetic|calculat\w+|computations?|math\w*|percentages?|totals|sums|adds? up)\b",
}


class CriterionFlag(BaseModel):
    """A problem with one criterion: it never varies, repeats another, or needs a tool."""

    criterion: str
    kind: Literal["constant", "repeats", "needs_tool"]
    message: str


class Uncovered(BaseModel):
    """A fault that no criterion covers, in the judge's opinion, with a criterion that would."""

    fault: str
    items: list[str]
    criterion: str


class RubricCheck(BaseModel):
    """The problems found in a rubric.

    `counts` has how often each point of each scale was given. `notes` says what could not be checked.
    """

    items: int
    unscored: int
    counts: dict[str, dict[str, int]]
    flags: list[CriterionFlag]
    uncovered: list[Uncovered]
    notes: list[str]


class _ReportedFault(BaseModel):
    fault: str
    samples: list[int]
    criterion: str = ""


async def check_rubric(
    rubric: Rubric,
    items: Sequence[Item],
    *,
    tools: str | None = None,
    on_event: Sink | None = None,
    **judge_settings: Any,
) -> RubricCheck:
    """Scores the items with the rubric, flags weak criteria, and asks the judge what the rubric misses."""
    # The scoring and the question after it spend from one budget.
    judge_settings["budget"] = shared_budget(judge_settings.get("budget"))
    judge = Judge(rubric=rubric, tools=tools, on_event=on_event, **judge_settings)
    verdicts = await judge.abatch(items)
    rubric = judge.rubric
    scored = [(item, v) for item, v in zip(items, verdicts, strict=True) if v.status == "scored"]
    counts = _counts(rubric, scored)
    flags, notes = list(_without_tools(rubric.judged, [tool.card for tool in judge.tools])), []
    if failed := [verdict for verdict in verdicts if verdict.status == "unscored"]:
        notes.append(f"{len(failed)} of {len(items)} items were not scored. The first: {failed[0].error}")
    if len(scored) >= _FEWEST_ITEMS:
        flags += _redundant(rubric.judged, [verdict for _, verdict in scored], counts)
    else:
        notes.append(
            f"Finding criteria that never vary or that repeat another takes {_FEWEST_ITEMS} scored items."
        )
    try:
        uncovered = await event_loop.arun(
            _uncovered(rubric, _best_and_worst(scored) or items, judge_settings)
        )
    except Unscorable as error:
        uncovered = []
        notes.append(f"Faults that no criterion covers were not looked for: {error}.")
    return RubricCheck(
        items=len(items), unscored=len(failed), counts=counts, flags=flags, uncovered=uncovered, notes=notes
    )


def _counts(rubric: Rubric, scored: Sequence[tuple[Item, Verdict]]) -> dict[str, dict[str, int]]:
    counts = {name: Counter[str]() for name in pooled_names(rubric)}
    for criterion in rubric.criteria:
        counts[criterion.name].update(dict.fromkeys(criterion.scale.points, 0))
    for item, verdict in scored:
        for name, criteria in pooled(rubric, item).items():
            for criterion in criteria:
                score = verdict.scores.get(criterion.name)
                label = (score.label or criterion.scale.nearest(score.value)) if score else NOT_APPLICABLE
                counts[name][label] += 1
    return {name: dict(+given) for name, given in counts.items()}


def _redundant(
    rubric: Rubric, verdicts: Sequence[Verdict], counts: dict[str, dict[str, int]]
) -> Iterator[CriterionFlag]:
    merits = {
        c.name: {n: c.merit(v.scores[c.name].value) for n, v in enumerate(verdicts) if c.name in v.scores}
        for c in rubric.criteria
    }
    given = {name: counts[name].keys() - {NOT_APPLICABLE} for name in merits}
    for name, labels in given.items():
        if not merits[name]:
            message = "It applied to no item. Say when it does, or drop it unless it is for rare cases."
            yield CriterionFlag(criterion=name, kind="constant", message=message)
        elif len(labels) == 1 and len(merits[name]) >= _FEWEST_ITEMS:
            which = "item to which it applied" if NOT_APPLICABLE in counts[name] else "item"
            message = (
                f"Every {which} got {min(labels)}. Sharpen its levels, or drop it "
                "unless it guards against a rare fault."
            )
            yield CriterionFlag(criterion=name, kind="constant", message=message)
    for first, second in combinations([name for name in given if len(given[name]) > 1], 2):
        both = merits[first].keys() & merits[second].keys()
        ours, theirs = ([merits[name][n] for n in both] for name in (first, second))
        if len(both) >= _FEWEST_ITEMS and (alike := spearman(ours, theirs) or 0) >= _REDUNDANT_SPEARMAN:
            message = (
                f"It orders the items as {first} does (Spearman {alike:.2f}). "
                "Merge the two, or say what sets them apart."
            )
            yield CriterionFlag(criterion=second, kind="repeats", message=message)


def _without_tools(rubric: Rubric, cards: Sequence[Card]) -> Iterator[CriterionFlag]:
    for criterion in rubric.criteria:
        text = " ".join([criterion.name.replace("_", " "), criterion.definition, *criterion.levels.values()])
        attached = {card.name for card in cards if informs(card, criterion)}
        # A user's own tool may do the counting, so the criterion is not flagged.
        if attached - set(tool_names()):
            continue
        for tool, pattern in _TOOL_PATTERNS.items():
            if tool not in attached and (found := re.search(pattern, text, re.IGNORECASE)):
                message = (
                    f"'{found.group()}' calls for counting or arithmetic, at which judges are weak. "
                    f"Give it `tools: [{tool}]`."
                )
                yield CriterionFlag(criterion=criterion.name, kind="needs_tool", message=message)


def _best_and_worst(scored: Sequence[tuple[Item, Verdict]]) -> list[Item]:
    """Orders the items best and worst in turn.

    A missed fault does most harm in the best items, and the worst have the most faults.
    """
    ranked = [item for item, verdict in sorted(scored, key=lambda entry: _overall_score(entry[1]))]
    return [ranked.pop(0 if turn % 2 else -1) for turn in range(len(ranked))]


def _overall_score(verdict: Verdict) -> float:
    """Returns the weighted score, or 0.5 for an item to which no criterion applies."""
    return 0.5 if verdict.weighted is None else verdict.weighted


async def _uncovered(rubric: Rubric, items: Sequence[Item], settings: dict[str, Any]) -> list[Uncovered]:
    if not rubric.needs_judge:
        raise Unscorable("the rubric has only checks, so there is no judge to ask")
    if rubric.criteria_from:
        raise Unscorable("the items have criteria of their own")
    shown = excerpts([rubric.subject(item) for item in items[:_READ_FOR_FAULTS]])
    prompt = Prompts().render("uncovered", rubric=rubric.judged, items=shown)
    read = TypeAdapter(list[_ReportedFault]).validate_python
    found = []
    for reported in await ask_for_list(writing_client(**settings), prompt, "faults", read):
        # A fault that the judge can place in no sample is a guess.
        if ids := [item.id or str(n) for n, item in enumerate(shown, 1) if n in reported.samples]:
            found.append(Uncovered(fault=reported.fault, items=ids, criterion=reported.criterion))
    return found
