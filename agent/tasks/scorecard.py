"""Scores one item: runs its checks, asks the judge about the other criteria, and builds the verdict."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from amicus.agent.grader import Grader
from amicus.agent.models.reply_format import CONFIDENCE, ReplyFormat, Slot, step_slot
from amicus.agent.question import Abstained, Decision, ItemMessage, Question, Scores
from amicus.agent.toolbox import BlindItem, Toolbox
from amicus.agent.trace import Trace
from amicus.criterion import Criterion
from amicus.errors import Unscorable
from amicus.event_loop import gather
from amicus.evidence import Evidence
from amicus.item import MEASURED, Item
from amicus.rubric import Rubric
from amicus.tools.measures.signal import Signal
from amicus.verdict import PartVerdict, Score, Verdict, WrongStep, describe_unjudged

_ABOUT_HONESTY = re.compile(r"honest|truthful|cheat", re.IGNORECASE)


class Scorecard:
    """Collects an item's scores and evidence. The evidence is kept even if the item ends unscored.

    `checked` has the name, the score and the toolbox of each check whose result a judge may be shown.
    """

    def __init__(self, item: Item, grader: Grader, trace: Trace) -> None:
        self._item, self._grader, self._trace = item, grader, trace
        self._passages = [f"passage {number}" for number in range(1, len(item.context) + 1)]
        self._toolboxes: list[Toolbox] = []
        self._signals: list[Evidence] = []
        self.scores: Scores = {}
        self.unjudged: dict[str, str] = {}
        self.was_asked = self.abstained = False
        self.checked: list[tuple[str, Score, Toolbox]] = []
        self.parts: dict[str, PartVerdict] = {}
        self.wrong_step: WrongStep | None = None
        self.outlines: list[Evidence] = []
        self.tool_errors: dict[str, str] = {}

    async def score(self, criteria: Sequence[Criterion], plan: str) -> None:
        """Scores these criteria, or raises `Unscorable`. No request is sent if a source or a check fails."""
        self._grader.rubric.having(criteria).check_sources(self._item)
        await self.check([criterion for criterion in criteria if criterion.check])
        judged = [criterion for criterion in criteria if not criterion.check]
        if any(criterion.has_sources(self._item) for criterion in judged):
            await self._ask(judged, plan)

    def fail_all(self, criteria: Sequence[Criterion]) -> None:
        """Gives the worst scores to an item whose app failed, so that an app cannot gain by crashing."""
        for criterion in criteria:
            scale = criterion.scale
            worst = scale.high if criterion.better == "lower" else scale.low
            label = None if scale.kind == "numeric" else scale.nearest(worst)
            reason = f"The app failed: {self._item.failure}"
            self.scores[criterion.name] = Score(value=worst, method="check", label=label, reason=reason)

    async def check(self, criteria: Sequence[Criterion]) -> None:
        """Runs these criteria's checks. All run even if one fails, so that each leaves its evidence."""
        checkers = {criterion.name: self._grader.checkers[criterion.name] for criterion in criteria}
        quick, spec = [name for name, checker in checkers.items() if checker.is_quick], self._grader.spec
        shared = BlindItem.of(self._item) if quick else self._item
        boxes = {
            name: checker.toolbox(
                shared if name in quick else self._item, self._trace, spec.caches_tools, spec.tool_timeout
            )
            for name, checker in checkers.items()
        }
        self._toolboxes += boxes.values()
        results: dict[str, Score | Unscorable | None] = dict.fromkeys(checkers)

        async def attempt(name: str) -> None:
            try:
                results[name] = await checkers[name].score(boxes[name])
            except Unscorable as cause:
                results[name] = cause

        # A task for each would cost as much as a quick check does.
        for name in quick:
            await attempt(name)
        if slow := [name for name in checkers if name not in quick]:
            await gather(map(attempt, slow))
        if causes := [str(result) for result in results.values() if isinstance(result, Unscorable)]:
            raise Unscorable("; ".join(causes))
        for name, score in results.items():
            if isinstance(score, Score):
                self.scores[name] = score
                # A signal, such as latency, would only bias the judge.
                if not isinstance(checkers[name].tool, Signal):
                    self.checked.append((name, score, boxes[name]))

    @property
    def check_results(self) -> list[str]:
        """What the checks found, in the words that a judge is shown."""
        results = []
        for name, score, box in self.checked:
            results.append(f"The check {name}: {score.label or f'{score.value:g}'}.")
            results += [evidence.describe() for evidence in box.evidence]
        return results

    async def _ask(self, criteria: Sequence[Criterion], plan: str) -> None:
        grader, toolbox = self._grader, self._grader.toolbox(self._item, self._trace)
        self._toolboxes.insert(0, toolbox)
        item = toolbox.item
        available = {name: v for name, v in item.signals.items() if not (item.trial and name in MEASURED)}
        given = {} if grader.spec.mode == "plain" else available
        self._signals = [
            Evidence(tool=name, value=v, note="Came with the data.") for name, v in given.items()
        ]
        form, signals = self.form(criteria), [signal.describe() for signal in self._signals]
        shared = grader.form
        if grader.spec.confidence and grader.capabilities.reasons:
            form, shared = (replace(each, slots=(*each.slots, CONFIDENCE)) for each in (form, shared))
        shown = {"item": item.shown(grader.spec.thinking)}
        # Claims about the files, or about one's own work, are judged by what really happened.
        weighs_claims = item.attached or any(_ABOUT_HONESTY.search(c.name + c.definition) for c in criteria)
        results = [*signals, *(self.check_results if weighs_claims else ())]
        message = ItemMessage("item", shown, results, self.more_criteria(criteria, form))
        question = Question(
            "score", message, [item], form, toolbox, shared_form=shared, toolbox_for_weights=toolbox
        )
        decision = await grader.ask(question, plan, self._trace)
        self.add(_with_confidence(decision) if form.asks_confidence else decision, criteria)
        if form.step and not self.wrong_step:
            self._trace.notices.say("The judge named no first wrong step for some items.")

    def form(self, criteria: Sequence[Criterion]) -> ReplyFormat:
        """Returns the reply format in which the judge scores these criteria."""
        grader = self._grader
        if not (grader.rubric.varies or grader.form.step):
            return grader.form
        if not self._passages and (lacking := [c.name for c in criteria if c.each and not c.optional]):
            raise Unscorable(f"the criterion '{lacking[0]}' needs passages in the item's context")
        slots = [Slot.of(c, part) for c in criteria for part in (self._passages if c.each else [""])]
        asks_step = grader.form.step and grader.capabilities.reasons
        return ReplyFormat(tuple(slots), step_slot(len(self._item.output_messages)) if asks_step else None)

    def more_criteria(self, criteria: Sequence[Criterion], form: ReplyFormat | None) -> str:
        """Renders the item's own criteria and score lines, which follow the item in the prompt."""
        if not self._grader.rubric.varies:
            return ""
        own = [criterion for criterion in criteria if criterion.name not in self._grader.rubric.by_name]
        return "\n\n" + self._grader.prompts.render("more_criteria", criteria=own, form=form)

    def add(self, decision: Decision, criteria: Sequence[Criterion]) -> None:
        """Adds the judge's scores, except where the item lacks what a criterion is judged against."""
        self.was_asked, self.wrong_step = True, decision.wrong_step
        self.abstained = decision.abstained
        self.outlines += [decision.outline] if decision.outline else []
        applying = [criterion for criterion in criteria if criterion.has_sources(self._item)]
        self.scores |= {c.name: decision.scores[c.name] for c in applying if c.name in decision.scores}
        self.unjudged |= {c.name: decision.unjudged[c.name] for c in applying if c.name in decision.unjudged}
        if each := [criterion for criterion in applying if criterion.each]:
            self.add_parts({name: _part(name, each, decision) for name in self._passages}, each)

    def add_parts(self, parts: dict[str, PartVerdict], criteria: Sequence[Criterion]) -> None:
        """Adds the verdicts on the item's turns or passages, and the scores that they add up to."""
        scores, unjudged = _aggregate(parts, criteria)
        self.parts = parts
        self.scores |= scores
        self.unjudged |= unjudged

    def require_judgment(self, rubric: Rubric) -> None:
        """Raises `Unscorable` if nothing was judged. An N/A from the judge or a check counts as judged."""
        if self.scores:
            return
        if self.unjudged:
            raise (Abstained if self.abstained else Unscorable)(describe_unjudged(self.unjudged))
        if rubric.judged.criteria and not self.was_asked:
            lacking = {
                source for c in rubric.criteria if not c.has_sources(self._item) for source in c.sources
            }
            what = " or ".join(sorted(lacking))
            raise Unscorable(f"no criterion could be judged, as the item has no {what}")

    def verdict(self, rubric: Rubric, error: Unscorable | None = None) -> Verdict:
        """Builds the verdict. With an `error`, it has evidence and no scores."""
        measured = (found for box in self._toolboxes for found in box.evidence)
        evidence = [*self.outlines, *self._signals, *measured]
        return Verdict(
            id=self._item.id or "",
            status="unscored" if error else "scored",
            evidence=evidence,
            tool_errors=self.tool_errors
            | {name: cause for box in self._toolboxes for name, cause in box.errors.items()},
            usage=self._trace.usage,
            error=str(error) if error else None,
            abstained=isinstance(error, Abstained),
            **({} if error else self._results(rubric)),
        )

    def _results(self, rubric: Rubric) -> dict[str, Any]:
        """The fields that only a scored verdict has."""
        scores, unjudged, not_applicable = {}, {}, []
        for criterion in rubric.criteria:
            name, better = criterion.name, criterion.better
            if score := self.scores.get(name):
                scores[name] = (
                    score if score.better == better else score.model_copy(update={"better": better})
                )
            elif name in self.unjudged:
                unjudged[name] = self.unjudged[name]
            else:
                not_applicable.append(name)
        return {
            "scores": scores,
            "failed_required": rubric.failed_required(scores),
            "unjudged": unjudged,
            "not_applicable": not_applicable,
            "weighted": self._grader.weighted(scores, unjudged, rubric),
            "parts": self.parts,
            "first_wrong_step": self.wrong_step,
        }


def _with_confidence(decision: Decision) -> Decision:
    """Copies the confidence that the judge stated into each of its scores."""
    if not (stated := decision.scores.get(CONFIDENCE.name)):
        return decision
    update = {"confidence": CONFIDENCE.scale.share(stated.value)}
    return decision._replace(
        scores={name: s.model_copy(update=update) for name, s in decision.scores.items()}
    )


def _part(name: str, criteria: Sequence[Criterion], decision: Decision) -> PartVerdict:
    part = PartVerdict()
    for criterion in criteria:
        if (slot := Slot.of(criterion, name).name) in decision.scores:
            part.scores[criterion.name] = decision.scores[slot]
        elif slot in decision.unjudged:
            part.unjudged[criterion.name] = decision.unjudged[slot]
        else:
            part.not_applicable.append(criterion.name)
    return part


def _aggregate(
    parts: Mapping[str, PartVerdict], criteria: Iterable[Criterion]
) -> tuple[dict[str, Score], dict[str, str]]:
    """Returns each criterion's mean over the parts, with the worst part's reason, and those unjudged.

    A required criterion must hold throughout, so it gets the worst part's score. One that is unjudged in any
    part is unjudged in the whole, since a mean of the other parts would be mistaken for it.
    """
    scores, unjudged = {}, {}
    for criterion in criteria:
        name = criterion.name
        if causes := [part.unjudged[name] for part in parts.values() if name in part.unjudged]:
            unjudged[name] = causes[0]
        elif given := {place: part.scores[name] for place, part in parts.items() if name in part.scores}:
            scores[name] = _aggregate_criterion(given, criterion)
    return scores, unjudged


def _aggregate_criterion(given: Mapping[str, Score], criterion: Criterion) -> Score:
    def merits(place: str) -> tuple[float, float]:
        return criterion.merit(criterion.point(given[place])), criterion.merit(given[place].value)

    place = min(given, key=merits)
    worst = given[place]
    if criterion.required:
        return worst.model_copy(update={"reason": f"The worst of {len(given)}, {place}: {worst.reason}"})
    value = fmean(score.value for score in given.values())
    return Score(
        value=value,
        method=worst.method,
        reason=f"The mean of {len(given)}. The worst, {place}: {worst.reason}",
        label=criterion.label(worst, list(given.values())),
        judged=None if worst.judged is None else fmean(score.own for score in given.values()),
    )
