"""Checks: criteria that a tool decides with no request, and tools that the judge cannot skip."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from amicus.agent.toolbox import BlindItem, Toolbox
from amicus.agent.trace import Trace
from amicus.criterion import Check, Criterion
from amicus.errors import InputError, Unscorable, needs_extra
from amicus.events import Call
from amicus.evidence import Evidence, Finding
from amicus.item import Item
from amicus.rubric import Rubric
from amicus.tools.actions.custom import FunctionTool, registered
from amicus.tools.base import Tool
from amicus.tools.measures.signal import Signal
from amicus.tools.registry import find_tool, is_built_in, tool_names
from amicus.verdict import Score, reaches

_MOST_FAULTS = 3


@dataclass(frozen=True)
class Checker:
    """Scores one criterion with a tool. A user's function gets its options as `fields` of the item."""

    criterion: Criterion
    check: Check
    tool: Tool
    fields: dict[str, Any] = field(default_factory=dict)

    @property
    def reads_only_the_answer(self) -> bool:
        """Whether it can be run on any one turn of a conversation."""
        card = self.tool.card
        return card.reads is not None and not {*card.needs, *card.reads, *card.alone} - {
            "output",
            *self.fields,
        }

    @property
    def is_quick(self) -> bool:
        """Whether its tool mostly answers at once. Such a tool never changes the item that it is given."""
        return hasattr(self.tool, "measure_at_once")

    def toolbox(self, item: Item | BlindItem, trace: Trace, cache: bool, seconds: float) -> Toolbox:
        """Returns a toolbox for this check alone, since two checks may configure one tool differently."""
        if self.fields and isinstance(item, Item):
            item = item.model_copy(update=self.fields)
        return Toolbox([self.tool], item, trace, cache, seconds, self.criterion.name, self._interpret)

    async def score(self, toolbox: Toolbox) -> Score | None:
        """Runs the check. Returns None if it does not apply, and raises `Unscorable` if it cannot be run."""
        card, item = self.tool.card, toolbox.item
        if not (card.runs_alone(item) and self.criterion.has_sources(item)):
            if self.criterion.optional:
                return None
            wanted = card.needs if not card.suits(item) else card.alone
            lacking = [name for name in wanted if name not in self.fields] or self.criterion.sources
            raise self._failed(f"it needs the item's {' or '.join(lacking)}")
        answer = await toolbox.consult(Call(name=card.name))
        if not (evidence := answer.evidence):
            raise self._failed(answer.error or "")
        point, scale = self._point(self._value(evidence)), self.criterion.scale
        label = None if scale.kind == "numeric" else scale.nearest(point)
        return Score(value=point, method="check", label=label, reason=_reason(evidence))

    def _interpret(self, evidence: Evidence) -> Evidence:
        """Returns the tool's result as this check's evidence, which has no fault if the check passed."""
        named = {"check": self.criterion.name}
        try:
            point = self._point(value := self._value(evidence))
        except Unscorable:
            return evidence.model_copy(update=named)
        is_a_number = self.criterion.scale.kind == "numeric" and not self.check.bounds
        passed = None if is_a_number else self.criterion.passes(point)
        note, findings = self._statement(value, evidence), self._findings(evidence, passed)
        return evidence.model_copy(update=named | {"passed": passed, "note": note, "findings": findings})

    def _value(self, evidence: Evidence) -> float:
        value = evidence.details.get(self.check.detail) if self.check.detail else evidence.value
        # A tool that could count only a part gives a lower bound, which may already be too much.
        least, most = evidence.details.get(f"{self.check.detail}_at_least"), self.check.at_most
        if value is None and least is not None and most is not None and least > most:
            value = least
        if value is None:
            has = f" It gave: {', '.join(evidence.details)}." * bool(self.check.detail and evidence.details)
            raise self._failed(
                f"{self.tool.card.name} gave no {self.check.detail or 'value'}. {evidence.note}{has}".strip()
            )
        return value

    def _point(self, value: float) -> float:
        scale, card = self.criterion.scale, self.tool.card
        if self.check.bounds:
            return scale.high if self.check.admits(value) else scale.low
        if scale.kind == "numeric":
            if scale.value(value) is None:
                raise self._failed(f"{card.name} gave {value:g}, which is not on the scale {scale}")
            return value
        if card.good is not None and card.poor is not None and not self.check.detail:
            is_met = reaches((value - card.poor) / (card.good - card.poor), 1)
            return scale.high if is_met else scale.low
        if value not in (0, 1):
            raise self._failed(f"{card.name} gave {value:g}; say with at_least or at_most what passes")
        return scale.high if value else scale.low

    def _statement(self, value: float, evidence: Evidence) -> str:
        """The tool's note, after the value and its bounds unless the value is a plain pass or fail."""
        check = self.check
        bounds = f", and must be {check.bounds}" if check.bounds else ""
        if isinstance(self.tool, Signal):
            return f"The item's {self.tool.name} is {value:g}{bounds}."
        if value in (0, 1) and not (bounds or check.detail or self.criterion.scale.kind == "numeric"):
            return evidence.note
        if not check.detail:
            return f"The value of {evidence.tool} is {value:g}{bounds}. {evidence.note}".strip()
        note = evidence.note and f" The tool adds: {evidence.note}"
        return f"The value of '{check.detail}' is {value:g}{bounds}.{note}"

    def _findings(self, evidence: Evidence, passed: bool | None) -> list[Finding]:
        """Keeps the findings that are about what the check tests. What it lets pass is only a doubt."""
        detail, kept = self.check.detail, []
        for finding in evidence.findings:
            if detail and finding.detail not in ("", detail):
                continue
            is_cause = passed is False and bool(detail) and finding.detail == detail
            if is_cause or (passed and finding.fault):
                finding = finding.model_copy(update={"fault": is_cause, "doubt": not is_cause})
            kept.append(finding)
        return kept

    def _failed(self, cause: str) -> Unscorable:
        return Unscorable(f"the check '{self.criterion.name}' could not be run: {cause}")


def _reason(evidence: Evidence) -> str:
    if not (faults := [finding.note for finding in evidence.findings if finding.fault]):
        return evidence.sentences
    more = f" (and {len(faults) - _MOST_FAULTS} more)" * (len(faults) > _MOST_FAULTS)
    return f"{evidence.note} Faults: {'; '.join(faults[:_MOST_FAULTS])}{more}.".strip()


def checkers(rubric: Rubric, own_tools: Sequence[Tool]) -> dict[str, Checker]:
    """Returns each check by its criterion's name. Raises `InputError` for one that could run on no item."""
    found = {}
    for criterion in rubric.criteria:
        try:
            if criterion.check:
                found[criterion.name] = _checker(criterion, criterion.check, own_tools)
        except InputError as error:
            raise InputError(f"The check '{criterion.name}': {error}") from error
    return found


def _checker(criterion: Criterion, check: Check, own_tools: Sequence[Tool]) -> Checker:
    tool = _tool(check, own_tools)
    card, scale = tool.card, criterion.scale
    fields = check.options if isinstance(tool, FunctionTool) else {}
    if card.reads is not None and (unknown := fields.keys() - set(card.reads)):
        raise InputError(f"{card.name} has no parameter '{min(unknown)}'.")
    if not card.installed:
        raise needs_extra(f"The tool {card.name}", "local")
    if not (check.detail or getattr(tool, "is_check", True)):
        raise InputError(f"give {card.name} something to check, in the options after its name.")
    if isinstance(tool, Signal) and not check.bounds and scale.kind != "numeric":
        raise InputError("say with at_least or at_most what passes.")
    ends = [] if check.bounds or check.detail else [end for end in (card.poor, card.good) if end is not None]
    if scale.kind == "numeric" and any(scale.value(end) is None for end in ends):
        raise InputError(f"the values of {card.name} are not on the scale {scale}. Use pass/fail, or 0-1.")
    if is_built_in(tool):
        _reject_likely_mistakes(criterion, check, tool)
    return Checker(criterion, check, tool, fields)


def _reject_likely_mistakes(criterion: Criterion, check: Check, tool: Tool) -> None:
    """Raises `InputError` for options that the tool would accept, but that are almost surely mistakes."""
    card, limits = tool.card, [limit for limit in (check.at_least, check.at_most) if limit is not None]
    if blank := [name for name, value in check.options.items() if value is None]:
        raise InputError(f"'{blank[0]}' has no value. Put it in quotes if it begins with #.")
    # Otherwise a count of one fault would pass, and a count of none fail.
    is_flag = check.detail in getattr(tool, "flags", ())
    if check.detail and not (limits or is_flag or criterion.scale.kind == "numeric"):
        raise InputError(f"'{check.detail}' is no pass or fail. Say with at_least or at_most what passes.")
    if not check.detail and (card.poor, card.good) == (0, 1) and not all(0 <= n <= 1 for n in limits):
        raise InputError(
            f"{card.name} gives a share from 0 to 1, so '{check.bounds}' tests nothing. "
            "To bound one of its counts, name it with `detail`."
        )
    if problem := getattr(tool, "option_error", ""):
        raise InputError(problem)


def _tool(check: Check, own_tools: Sequence[Tool]) -> Tool:
    name, known = check.tool.partition(":")[0], [*tool_names(), *registered]
    if own := next((tool for tool in own_tools if tool.card.name == name), None):
        if check.options and not isinstance(own, FunctionTool):
            raise InputError(f"{name} is set up already, and takes no '{min(check.options)}'.")
        return own
    # A threshold on a name that is neither a tool nor a misspelt one applies to a signal in the data.
    is_bare = check.bounds and not (check.options or check.detail)
    if check.signal or (is_bare and not get_close_matches(name, known, cutoff=0.8)):
        return Signal(check.signal or check.tool)
    is_function = name in registered and name not in tool_names()
    return find_tool(check.tool, {} if is_function else {name: check.options})


def mandatory_tools(tools: Iterable[Tool]) -> list[str]:
    """Names the tools whose options state a requirement, such as a schema. These always run."""
    return [tool.card.name for tool in tools if getattr(tool, "is_check", False)]


def mandatory_tools_for(rubric: Rubric, criteria: Iterable[str]) -> list[str]:
    """Names the rubric's mandatory tools for these criteria. A criterion that lists no tools uses all."""
    lists = [[spec.partition(":")[0] for spec in rubric.by_name[name].tools] for name in criteria]
    names = [name for name in rubric.tools if any(not tools or name in tools for tools in lists)]
    # A user's own tool that this run leaves out need not be at hand.
    return mandatory_tools(find_tool(name, rubric.tools) for name in names if name in tool_names())


def mandatory_result(check: str, evidence: Iterable[Evidence]) -> float | None:
    """Returns the share of a mandatory tool's requirement that was met, or None if it did not run."""
    values = (found.value for found in evidence if found.tool == check and not found.arguments)
    return next((value for value in values if value is not None), None)
