"""One item against some criteria: the checks first, then the judge on what is left."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from amicus.agent.models.reply_format import ReplyFormat, Slot, step_slot
from amicus.agent.tasks.base import Decision, Judging, Question, Scores
from amicus.agent.toolbox import Toolbox
from amicus.agent.trace import Trace
from amicus.criterion import Criterion
from amicus.errors import Unscorable
from amicus.event_loop import gather
from amicus.evidence import Evidence
from amicus.item import MEASURED, Item
from amicus.rubric import Rubric
from amicus.verdict import PartVerdict, Score, Verdict, WrongStep, describe_unjudged


def rolled_up(
    parts: Mapping[str, PartVerdict], criteria: Iterable[Criterion]
) -> tuple[dict[str, Score], dict[str, str]]:
    """The mean over the parts that a criterion applies to, with the reason of the worst; and the unjudged.

    A required criterion must hold throughout, so it gets the worst part's score. One that is unjudged in any
    part is unjudged in the whole, since a mean of the other parts would pass for it.
    """
    scores, unjudged = {}, {}
    for criterion in criteria:
        name = criterion.name
        if causes := [part.unjudged[name] for part in parts.values() if name in part.unjudged]:
            unjudged[name] = causes[0]
        elif given := {place: part.scores[name] for place, part in parts.items() if name in part.scores}:
            scores[name] = _joint(given, criterion)
    return scores, unjudged


def _joint(given: Mapping[str, Score], criterion: Criterion) -> Score:
    place, worst = min(given.items(), key=lambda entry: criterion.merit(entry[1].value))
    if criterion.required:
        return worst.model_copy(update={"reason": f"The worst of {len(given)}, {place}: {worst.reason}"})
    value = fmean(score.value for score in given.values())
    return Score(
        value=value,
        method=worst.method,
        reason=f"The mean of {len(given)}. The worst, {place}: {worst.reason}",
        label=worst.label and criterion.scale.nearest(value),
        judged=None if worst.judged is None else fmean(score.own for score in given.values()),
    )


class Scorecard:
    """Gathers an item's scores. What the tools found is kept even if no score comes of it."""

    def __init__(self, item: Item, judge: Judging, trace: Trace) -> None:
        self._item, self._judge, self._trace = item, judge, trace
        self._passages = [f"passage {number}" for number in range(1, len(item.context) + 1)]
        self._toolboxes: list[Toolbox] = []
        self._signals: list[Evidence] = []
        self.scores: Scores = {}
        self.unjudged: dict[str, str] = {}
        self.was_asked = False
        self.parts: dict[str, PartVerdict] = {}
        self.wrong_step: WrongStep | None = None
        self.outlines: list[Evidence] = []
        self.tool_errors: dict[str, str] = {}

    async def on(self, criteria: Sequence[Criterion], plan: str) -> None:
        """Raises `Unscorable`. Nothing is paid for if a source is missing or a check cannot be run."""
        self._judge.rubric.having(criteria).check_sources(self._item)
        await self.check([criterion for criterion in criteria if criterion.check])
        judged = [criterion for criterion in criteria if not criterion.check]
        if any(criterion.has_sources(self._item) for criterion in judged):
            await self._ask(judged, plan)

    def forfeit(self, criteria: Sequence[Criterion]) -> None:
        """The worst of each scale. Left unscored, an app would gain by crashing on its hardest inputs."""
        for criterion in criteria:
            scale = criterion.scale
            worst = scale.high if criterion.better == "lower" else scale.low
            label = None if scale.kind == "numeric" else scale.nearest(worst)
            reason = f"The app failed: {self._item.failure}"
            self.scores[criterion.name] = Score(value=worst, method="check", label=label, reason=reason)

    async def check(self, criteria: Sequence[Criterion]) -> None:
        """All of them run, so that the evidence of each is there."""

        async def attempt(name: str) -> Score | Unscorable | None:
            checker, spec = self._judge.checkers[name], self._judge.spec
            self._toolboxes.append(
                box := checker.toolbox(self._item, self._trace, spec.caches_tools, spec.tool_timeout)
            )
            try:
                return await checker.score(box)
            except Unscorable as cause:
                return cause

        results = await gather(attempt(criterion.name) for criterion in criteria)
        if causes := [str(result) for result in results if isinstance(result, Unscorable)]:
            raise Unscorable("; ".join(causes))
        self.scores |= {c.name: s for c, s in zip(criteria, results, strict=True) if isinstance(s, Score)}

    async def _ask(self, criteria: Sequence[Criterion], plan: str) -> None:
        judge, toolbox = self._judge, self._judge.toolbox(self._item, self._trace)
        self._toolboxes.insert(0, toolbox)
        item = toolbox.item
        told = {name: v for name, v in item.signals.items() if not (item.trial and name in MEASURED)}
        given = {} if judge.spec.mode == "plain" else told
        self._signals = [
            Evidence(tool=name, value=v, note="Came with the data.") for name, v in given.items()
        ]
        form, signals = self.form(criteria), [signal.describe() for signal in self._signals]
        after = self.more_criteria(criteria, form)

        def show(results: Sequence[str]) -> str:
            found = [*signals, *results]
            return judge.prompts.render("item", item=item.shown(judge.spec.thinking), results=found) + after

        question = Question(
            "score", form, toolbox, show, [item], weigh=toolbox, told=judge.form, given=signals, after=after
        )
        self.take(await judge.ask(question, plan, self._trace), criteria)
        if form.step and not self.wrong_step:
            self._trace.notices.say("The judge named no first wrong step for some items.")

    def form(self, criteria: Sequence[Criterion]) -> ReplyFormat:
        """The lines in which the judge scores these criteria."""
        judge = self._judge
        if not (judge.rubric.varies or judge.form.step):
            return judge.form
        if not self._passages and (lacking := [c.name for c in criteria if c.each and not c.optional]):
            raise Unscorable(f"the criterion '{lacking[0]}' needs passages in the item's context")
        slots = [Slot.of(c, part) for c in criteria for part in (self._passages if c.each else [""])]
        asks_step = judge.form.step and judge.capabilities.reasons
        return ReplyFormat(tuple(slots), step_slot(len(self._item.output_messages)) if asks_step else None)

    def more_criteria(self, criteria: Sequence[Criterion], form: ReplyFormat | None) -> str:
        """What follows the item, since the instructions are the same for all: its own criteria and lines."""
        if not self._judge.rubric.varies:
            return ""
        own = [criterion for criterion in criteria if criterion.name not in self._judge.rubric.by_name]
        return "\n\n" + self._judge.prompts.render("more_criteria", criteria=own, form=form)

    def take(self, decision: Decision, criteria: Sequence[Criterion]) -> None:
        """Adds the judge's scores, except where the item lacks what a criterion is judged against."""
        self.was_asked, self.wrong_step = True, decision.wrong_step
        self.outlines += [decision.outline] if decision.outline else []
        applying = [criterion for criterion in criteria if criterion.has_sources(self._item)]
        self.scores |= {c.name: decision.scores[c.name] for c in applying if c.name in decision.scores}
        self.unjudged |= {c.name: decision.unjudged[c.name] for c in applying if c.name in decision.unjudged}
        if each := [criterion for criterion in applying if criterion.each]:
            self.take_parts({name: _part(name, each, decision) for name in self._passages}, each)

    def take_parts(self, parts: dict[str, PartVerdict], criteria: Sequence[Criterion]) -> None:
        """Adds the grades of the turns or passages, and what they come to."""
        scores, unjudged = rolled_up(parts, criteria)
        self.parts = parts
        self.scores |= scores
        self.unjudged |= unjudged

    def require_judgment(self, rubric: Rubric) -> None:
        """Raises `Unscorable` if nothing was judged. A judge's own N/A is a judgment, and so is a check's."""
        if self.scores:
            return
        if self.unjudged:
            raise Unscorable(describe_unjudged(self.unjudged))
        if rubric.judged.criteria and not self.was_asked:
            lacking = {
                source for c in rubric.criteria if not c.has_sources(self._item) for source in c.sources
            }
            what = " or ".join(sorted(lacking))
            raise Unscorable(f"no criterion could be judged, as the item has no {what}")

    def verdict(self, rubric: Rubric, error: Unscorable | None = None) -> Verdict:
        """With an `error`, it has no number at all."""
        measured = (found for box in self._toolboxes for found in box.evidence)
        evidence = [*self.outlines, *self._signals, *measured]
        verdict = Verdict(
            id=self._item.id or "",
            status="unscored" if error else "scored",
            evidence=evidence,
            tool_errors=self.tool_errors
            | {name: cause for box in self._toolboxes for name, cause in box.errors.items()},
            usage=self._trace.usage,
            error=str(error) if error else None,
        )
        if not error:
            verdict.scores = {
                name: self.scores[name].model_copy(update={"better": criterion.better})
                for name, criterion in rubric.by_name.items()
                if name in self.scores
            }
            verdict.failed_required = rubric.failed_required({n: s.value for n, s in self.scores.items()})
            rest = [name for name in rubric.by_name if name not in self.scores]
            verdict.unjudged = {name: self.unjudged[name] for name in rest if name in self.unjudged}
            verdict.not_applicable = [name for name in rest if name not in self.unjudged]
            verdict.weighted = self._judge.weighted(verdict.scores, verdict.unjudged, rubric)
            verdict.parts, verdict.first_wrong_step = self.parts, self.wrong_step
        return verdict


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
