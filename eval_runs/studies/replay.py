"""`amicus replay`: grades a stored item again, from its recorded replies or live, and shows what differs."""

import difflib
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from amicus.agent.build import build
from amicus.agent.checks import checkers
from amicus.agent.models.backend import Backend, Completion, ModelTraits
from amicus.agent.models.client import Client
from amicus.agent.models.connect import capabilities_of
from amicus.agent.models.limits.local_admission import LocalAdmission
from amicus.agent.models.limits.rate_limiter import RateLimits
from amicus.agent.models.local_model import stored_judge
from amicus.agent.models.request import Request
from amicus.agent.restore import arguments_for
from amicus.agent.setup import Setup
from amicus.agent.spec import Procedure, Spec
from amicus.agent.trace import Trace
from amicus.agent.weights.fitted import rebuild_tool
from amicus.errors import InputError, Unscorable
from amicus.eval_runs.datasets.attachments import Attacher
from amicus.eval_runs.store.other_runs import other_scores
from amicus.eval_runs.store.run import StoredRun
from amicus.events import Decided, Event, Prompted, Replied, Reply, ToolAnswered
from amicus.evidence import Evidence
from amicus.item import Item
from amicus.options import option
from amicus.prompts.renderer import Prompts
from amicus.rubric import Rubric
from amicus.tools.base import Card, Tool, identity, is_same_identity
from amicus.verdict import METHOD_WORDS, PartVerdict, Verdict

_OFFLINE_OPTIONS = {"prompts", "plan", "fit", "with_runs", "cache", "files", "files_root"}


class Replay(BaseModel):
    """The stored and the new verdict. `differences` is a unified diff of their traces."""

    before: Verdict
    after: Verdict
    same_result: bool
    differences: list[str]


class _OfflineBackend(Backend):
    """A backend that fails every request, for when the recorded replies run out."""

    def __init__(self, name: str) -> None:
        self.name, self.traits, self.capabilities = name, ModelTraits(), capabilities_of(name)

    async def complete(self, request: Request) -> Completion:
        """Raises `Unscorable`."""
        raise Unscorable(f"the trace has no further reply; add {option('live', True)} to ask the judge")


class _ReplayClient(Client):
    """A client that answers each conversation with its recorded replies, in order."""

    def __init__(self, spec: Spec, events: Sequence[Event]) -> None:
        super().__init__(spec, _OfflineBackend(spec.judge), LocalAdmission(None, RateLimits(1), None))
        self._left: dict[str, deque[Replied]] = defaultdict(deque)
        for event in events:
            if isinstance(event, Replied):
                self._left[event.thread].append(event)

    async def ask(self, request: Request, trace: Trace) -> Reply:
        """Returns the conversation's next recorded reply."""
        if not self._left[trace.thread]:
            return (await self.backend.complete(request)).reply
        trace.emit(self._prompted(request))
        trace.emit(replied := self._left[trace.thread].popleft().model_copy())
        return replied.reply


class _AnyArguments(BaseModel):
    model_config = ConfigDict(extra="allow")


@dataclass(frozen=True)
class _UnavailableTool:
    """A placeholder for a user's tool that cannot be loaded. Its stored results are used instead."""

    card: Card
    arguments: ClassVar = _AnyArguments

    async def measure(self, item: Item, arguments: Any) -> Evidence:
        """Raises an error, as it is only called if the trace has no result."""
        raise ValueError("the trace has no result for this call")


def last_attempt(run: StoredRun, item_id: str) -> list[Event]:
    """Returns the events that led to the item's latest verdict."""
    events = run.events(item_id)
    ends = [i + 1 for i, event in enumerate(events) if isinstance(event, Decided)]
    if not ends:
        raise InputError(f"The run has not reached '{item_id}', so there is nothing to replay.")
    return events[[0, *ends][-2] : ends[-1]]


async def replay(run: StoredRun, item_id: str, live: bool = False, **options: Any) -> Replay:
    """Grades a stored item again, calling the judge only if `live`. `options` are arguments of `Judge`."""
    if not live and (others := sorted(options.keys() - _OFFLINE_OPTIONS)):
        raise InputError(
            f"Recorded replies cannot show the effect of another {others[0]}. Add {option('live', True)}."
        )
    (row, before), recorded = run[item_id], last_attempt(run, item_id)
    events: list[Event] = []
    trace = Trace(item_id, events.append)
    trace.results = {event.key: event for event in recorded if isinstance(event, ToolAnswered) and not live}
    options["with_runs"] = other_scores(options.get("with_runs", ()))
    if live:
        spec = Spec.resolve(**arguments_for(run.manifest, **options | {"cache": False}))
    else:
        # No server reports that an item is too long, so the context size is taken from the stored evidence.
        sizes = (found.arguments.get("context_size") for found in before.evidence if found.tool == "outline")
        spec = _offline_spec(run.manifest, options).replace(context_size=next(sizes, None))
    # The plan's position in the prompt depends on whether the user or the judge wrote it.
    given = "plan" in options or run.manifest.plan_given or run.manifest.revision == 1
    plan = options.get("plan", run.manifest.plan or "")
    spec = spec.replace(plan=plan if given else None)
    engine = build(spec, None if live else [_ReplayClient(spec, recorded)])
    row = Attacher.of(spec.files, spec.files_root).attach_stored(row)
    after = await engine.grade(run.manifest.task, row, plan, trace)
    if (
        not live
        and after.status == before.status == "scored"
        and (absent := run.manifest.checks.keys() - spec.rubric.by_name.keys())
    ):
        after = _with_stored_checks(after, before, run.manifest.rubric.for_item(row), absent)
    old, new = _transcript(recorded, before), _transcript(events, after)
    return Replay(
        before=before,
        after=after,
        same_result=_result(before) == _result(after),
        differences=list(difflib.unified_diff(old, new, "stored", "replayed", lineterm="", n=1)),
    )


def _result(verdict: Verdict) -> object:
    """What a replay must reproduce. Reasons that code writes are left out, as their wording may change."""
    graded: dict[str, Verdict | PartVerdict] = {"": verdict, **verdict.parts}
    scores = {
        (place, name): score.model_dump(exclude={"reason"} if score.method in ("check", "fitted") else None)
        for place, one in graded.items()
        for name, score in one.scores.items()
    }
    return scores, verdict.status, verdict.first_wrong_step, verdict.winner, verdict.p_a


def _offline_spec(stored: Setup, options: dict[str, Any]) -> Spec:
    if stored.panel:
        raise InputError(f"A panel's item can be replayed only live, with one {option('model')}.")
    if stored.fit and not stored.fit.startswith("built in") and "fit" not in options:
        raise InputError(
            f"This run used a fit. Give it with {option('fit', 'FILE')}, "
            f"or {option('fit', 'none')} to leave it out."
        )
    templates = {f"{template}.j2": text for template, text in stored.prompts.items()}
    return Spec(
        **stored.model_dump(include=set(Procedure.model_fields)),
        judge=stored_judge(stored.judge.model, stored.fit),
        rubric=stored.rubric.having(c for c in stored.rubric.criteria if _is_available(c.name, stored)),
        tools=[_tool(*entry) for entry in stored.tools.items()],
        file_tools=stored.file_tools,
        prompts=options.get("prompts") or Prompts(overrides=templates),
        fit=options.get("fit", None if stored.fit else "none"),
        with_runs=options["with_runs"],
        **{name: options[name] for name in ("files", "files_root") if name in options},
    )


def _is_available(name: str, stored: Setup) -> bool:
    """Whether a criterion can be replayed. A check cannot if its tool is missing or has changed."""
    try:
        found = checkers(stored.rubric.having([stored.rubric.by_name[name]]), ())
    except InputError:
        return False
    return all(is_same_identity(stored.checks[name], identity(checker.tool)) for checker in found.values())


def _with_stored_checks(after: Verdict, before: Verdict, whole: Rubric, absent: set[str]) -> Verdict:
    """Fills in the stored scores of the checks that could not be replayed."""

    def merged(new: Verdict | PartVerdict, old: Verdict | PartVerdict) -> dict[str, Any]:
        source = {name: old if name in absent else new for name in whole.by_name}
        scores = {name: graded.scores[name] for name, graded in source.items() if name in graded.scores}
        weighted = whole.weighted(scores, new.unjudged)
        return {
            "scores": scores,
            "not_applicable": [name for name, graded in source.items() if name in graded.not_applicable],
            "weighted": None if old.weighted is None else weighted,
        }

    parts = {n: part.model_copy(update=merged(part, before.parts[n])) for n, part in after.parts.items()}
    return after.model_copy(update=merged(after, before) | {"parts": parts})


def _tool(name: str, stored: dict[str, Any]) -> Tool:
    try:
        return rebuild_tool(name, stored)
    except InputError:
        return _UnavailableTool(Card(name=name, measures="(not at hand)"))


def _transcript(events: Sequence[Event], verdict: Verdict) -> list[str]:
    """Formats a trace and verdict for the diff. A prompt that was sent again after a crash appears once."""
    blocks: list[str] = []
    for event in sorted(events, key=lambda event: event.thread):
        if isinstance(event, Prompted):
            blocks.append("\n".join(f"[{message.role}]\n{message.content}" for message in event.messages))
        elif isinstance(event, Replied):
            blocks.append(f"[judge] {' '.join(call.name for call in event.reply.calls)}\n{event.reply.text}")
    graded: dict[str, Verdict | PartVerdict] = {"score": verdict, **verdict.parts}
    for where, one in graded.items():
        blocks += [
            f"[{where}] {name}: {s.value:.4g} ({METHOD_WORDS[s.method]})" for name, s in one.scores.items()
        ]
        blocks += [f"[{where}] {name}: N/A" for name in one.not_applicable]
        blocks += [f"[{where}] {name}: no score" for name in one.unjudged]
    blocks += [f"[step] {verdict.first_wrong_step}"] if verdict.first_wrong_step else []
    blocks += [f"[winner] {verdict.winner} ({verdict.p_a:.4g})"] if verdict.winner else []
    blocks += [f"[unscored] {verdict.error}"] if verdict.error else []
    return "\n".join(dict.fromkeys(blocks)).splitlines()
