"""Checks an agent's calls: against those that were expected, and for faults that need no expectation."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import regex
from pydantic import Field

from amicus.errors import warn_once
from amicus.evidence import Evidence, Finding
from amicus.item import Item
from amicus.tools.base import Card, NoArguments, Texts
from amicus.tools.isolation import in_thread
from amicus.tools.measures.calls.argument_rules import (
    ArgumentRule,
    ArgumentRules,
    is_within,
    key_names,
    rule_for,
)
from amicus.tools.measures.calls.comparison import ALLOW_OTHERS, CallComparison, Order, compare
from amicus.tools.measures.calls.faults import CallFinding, failures, repeats, unsourced
from amicus.tools.measures.calls.names import is_among, misspelt, unmatched
from amicus.tools.measures.calls.records import (
    ActualCall,
    ExpectedCall,
    calls_expected,
    calls_made,
    has_expectation,
)
from amicus.tools.measures.calls.schemas import declares, schema_violations, schemas_of
from amicus.tools.measures.calls.unparsed import unread_calls
from amicus.tools.text.json_values import JsonPath


class _CallsCard(Card):
    def suits(self, item: Item) -> bool:
        return not self.needs or has_expectation(item)


@dataclass(frozen=True)
class Calls:
    """Checks an agent's tool calls.

    If `order`, `arguments`, `only` or `forbidden` is set, only those decide the value, and other findings
    are reported as doubts.
    """

    order: Order | None = None
    arguments_: Annotated[ArgumentRules, Field(validation_alias="arguments")] = None
    only: Texts = field(default_factory=list)
    forbidden: Texts = field(default_factory=list)
    failed: str = ""
    allow_extra: bool = False

    arguments: ClassVar = NoArguments

    def __post_init__(self) -> None:
        try:
            regex.compile(self.failed)
        except regex.error as error:
            raise ValueError(f"`failed` is no regular expression: {error}") from error

    @property
    def card(self) -> Card:
        return _CallsCard(
            name="calls",
            measures="Finds failed, repeated, malformed and unexpected tool calls.",
            reading="0 to 1, the share of calls without a fault.",
            blind_spots="whether a call was wise, and whether a failure was the writer's doing.",
            cost="none",
            needs=("expected_tools",) * self._compares,
            reads=("expected_tools", "tools") if self._compares or self._is_open else ("tools",),
            exact=True,
            poor=0,
            good=1,
            topics=(r"(tool|function) (call|use)", "trajector"),
            version=2,
        )

    @property
    def _compares(self) -> bool:
        return bool(self.order or self.arguments_ or self.only)

    @property
    def _is_open(self) -> bool:
        return not (self._compares or self.forbidden)

    @property
    def _order(self) -> Order:
        return self.order or ("superset" if self.allow_extra else "any")

    async def measure(self, item: Item, arguments: NoArguments) -> Evidence:
        return await in_thread(self._measure, item.as_run())

    def _measure(self, run: Item) -> Evidence:
        made = calls_made(run, self.failed)
        compares = self._compares or (self._is_open and has_expectation(run))
        expected = calls_expected(run) if compares else []
        seen = {
            "failed": list(failures(made, guess=not self.failed)),
            "malformed": list(schema_violations(made, run.offered_tools)),
            "repeated": list(repeats(made, run.output_messages)),
            "unsourced": list(unsourced(made, run)),
        }
        details = {"calls": len(made)} | {kind: len(noticed) for kind, noticed in seen.items()}
        counted: list[CallFinding] = [
            (call, _counted_in("forbidden", call.finding(f"{call.call.name} is forbidden")))
            for call in made
            if is_among(call.call.name, self.forbidden)
        ]
        doubts: list[Finding] = []
        for call, finding in (
            (c, _counted_in(kind, f)) for kind, noticed in seen.items() for c, f in noticed
        ):
            if finding.fault and self._is_open and not (compares and call.failed):
                counted.append((call, finding))
            else:
                doubts.append(finding.model_copy(update={"fault": False, "doubt": True}))
        faults, faulty = [finding for _, finding in counted], len({call for call, _ in counted})
        value, note = 1 - faulty / (len(made) or 1), f"{faulty} of {len(made)} calls have a fault."

        schemas = schemas_of(run.offered_tools)
        used = {call.call.name for call in made} | {call.name for call in expected}
        unread = unread_calls(run, [*self.forbidden, *self.only, *used, *filter(None, schemas)])
        # Why a run with no certain fault still cannot pass.
        causes = list(self._misnamed(schemas, used))
        if self._is_open:
            causes += [_unnamed(name) for name in _with_positional(made) if schemas.get(name)]
        may_hide_a_fault = self._is_open or bool(self.forbidden) or self._order not in ALLOW_OTHERS
        if compares:
            expected = [call for call in expected if is_among(call.name, self.only or ["*"])]
            found, undecided = self._compare(expected, made, schemas, len(run.output_messages))
            causes += [cause for cause in undecided if cause not in causes]
            may_hide_a_fault |= bool(found.faults)
            certain = found.certain if unread else found.faults
            faults += [_counted_in("matched", finding) for finding in certain]
            details |= {"expected": len(expected), "matched": found.matched}
            value *= found.matched / (found.matched + len(certain)) if certain else 1
            among = f" of {' or '.join(self.only)}" * bool(self.only)
            note = f"{found.matched} of {len(expected)} expected calls were made."
            note = note if expected else f"No call{among} is expected."
        elif self._is_open:
            note += " The item has no expected_tools."
        if unread and may_hide_a_fault:
            causes.insert(0, f"The run may have calls that were not read: {unread}.")
        findings = sorted(faults + doubts, key=lambda finding: finding.index)
        if unread:
            # Counts of the calls that were read would pass for counts of all.
            details = {f"{name}_at_least": count for name, count in details.items() if name != "expected"}
        if causes and not faults:
            return Evidence(
                details=details if unread else {}, findings=findings, note=" ".join(causes), legend={}
            )
        return Evidence(
            value=value, details=details, findings=findings, note=" ".join([note, *causes]), legend={}
        )

    def _misnamed(self, schemas: dict[str, Any], used: set[str]) -> Iterator[str]:
        """Reports tool names in `only` and `forbidden` that look misspelt, and so would match no call."""
        known = used | schemas.keys()
        for option, patterns in ("only", self.only), ("forbidden", self.forbidden):
            yield from (f"In `{option}`, {slip}" for slip in misspelt(patterns, known, used))
        if schemas and all(schemas):
            if self.only and unmatched(self.only, known) == self.only:
                yield "`only` names none of the item's tools, so no call is compared."
            for name in unmatched([*self.only, *self.forbidden], known):
                warn_once(f"A calls check names '{name}', which is not among the `tools` of some items.")

    def _compare(
        self, expected: list[ExpectedCall], made: list[ActualCall], schemas: dict[str, Any], steps: int
    ) -> tuple[CallComparison, list[str]]:
        """Compares the calls with the expected ones, and reports mistakes in `arguments` that affect that."""
        made = [call for call in made if is_among(call.call.name, self.only or ["*"])]
        paths: dict[str, set[JsonPath]] = defaultdict(set)
        for name, values in [
            *((c.name, c.values) for c in expected),
            *((c.call.name, c.values) for c in made),
        ]:
            paths[name].update(values)
        rules = {name: rule_for(name, self.arguments_) for name in paths}
        named = list(self.arguments_) if isinstance(self.arguments_, dict) else []
        slips = [f"In `arguments`, {slip}" for slip in misspelt(named, {*paths, *schemas}, paths)]
        absent = {
            name: key
            for name, rule in rules.items()
            for key in rule.only
            if not (
                any(is_within(path, key) for path in paths[name])
                or declares(schemas.get(name), key_names(key))
            )
        }
        # Whatever was meant lies between comparing the least and comparing everything.
        least = dict.fromkeys(rules, ArgumentRule(mode="ignored")) if slips else rules
        unnamed = _with_positional(made)
        least = least | dict.fromkeys(unnamed, ArgumentRule(mode="ignored"))
        most = rules | dict.fromkeys(rules if slips else absent, ArgumentRule())
        found = compare(expected, made, self._order, least, steps)
        if least == most or found.faults or not compare(expected, made, self._order, most, steps).faults:
            return found, []
        return found, [*slips, *map(_unnamed, unnamed)] + [
            f"In `arguments`, '{key}' is in no call of {name}, made or expected. Correct it or, if it is "
            "optional, give the tool's schema in the item's `tools`."
            for name, key in absent.items()
        ]


def _with_positional(made: list[ActualCall]) -> list[str]:
    return sorted({call.call.name for call in made if call.call.positional})


def _unnamed(tool: str) -> str:
    return f"The log does not name the arguments of {tool}, so they cannot be checked. Pass them by keyword."


def _counted_in(detail: str, finding: Finding) -> Finding:
    return finding.model_copy(update={"detail": detail})
