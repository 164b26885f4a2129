"""`amicus failures`: the judge names kinds of failure from a sample, then assigns every failure to one."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import aclosing
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

from amicus.agent.models.client import Client
from amicus.agent.models.faults import TooLong
from amicus.agent.models.limits.local_admission import LocalAdmission
from amicus.agent.notices import Notices
from amicus.agent.restore import arguments_for
from amicus.agent.trace import Trace
from amicus.errors import InputError, RunStopped, Unscorable
from amicus.eval_runs.results.failures import FIXED_KINDS, current_kinds, failed_criteria, faults
from amicus.eval_runs.results.score_values import evidence_of
from amicus.eval_runs.store.failures import (
    APP_ERROR,
    FILE,
    KINDS_FILE,
    OTHER,
    Assignment,
    Bounds,
    Kind,
    StoredKinds,
    kind_name,
    verdict_digest,
)
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.eval_runs.studies.rubrics.json_requests import ask_for_list, writing_client
from amicus.event_loop import as_finished, gather
from amicus.item import Item
from amicus.options import option
from amicus.prompts.renderer import Prompts
from amicus.rubric import Rubric
from amicus.usage import Charge
from amicus.verdict import Verdict

T = TypeVar("T")

_SAMPLE, _BATCH = 150, 50
# The characters that the judge reads of a failure: of all its reasons, of the findings, and of each text.
_REASONS, _FINDINGS, _TEXT = 900, 300, 150
_MOST_REASONS = 6
# After this many requests in a row that assign nothing, the judge is taken to be unfit for the work.
_MOST_FRUITLESS = 30
_SAVE_SECONDS = 1


class _Failure(NamedTuple):
    """A failed item. `text` is what the judge reads of it, and `criterion` is the first that it failed."""

    id: str
    verdict: str
    criterion: str
    text: str
    is_app_error: bool


def kinds_to_fill(
    run: StoredRun,
    bounds: Bounds,
    like: StoredKinds | None = None,
    most: int | None = None,
    again: bool = False,
) -> StoredKinds:
    """Returns what the run has stored if that matches the request, and else a fresh start.

    `like` supplies the kinds. What the request leaves out stays as it is stored, except with `again`.
    """
    stored = None if again else current_kinds(run.of_items())
    base = like or stored or StoredKinds(kinds=[])
    bounds, most = bounds or base.bounds, most or base.most
    if missing := bounds.keys() - run.manifest.rubric.by_name.keys():
        raise InputError(f"Those kinds are failures of {min(missing)}, which {run.folder} has no scores for.")
    if stored and (stored.bounds, stored.most, stored.kinds) == (bounds, most, base.kinds):
        return stored
    return StoredKinds(kinds=like.kinds if like else [], most=most, bounds=bounds)


class FailureSorter:
    """Fills `stored` with kinds and assignments, and saves it in the run as it goes.

    `settings` are arguments of `Judge`, in place of the run's. `on_progress` gets how many failures are done,
    and how many there are to do.
    """

    def __init__(
        self,
        run: StoredRun,
        stored: StoredKinds,
        settings: Mapping[str, Any],
        on_progress: Callable[[int, int], object] = lambda done, total: None,
    ) -> None:
        self._run, self._stored, self._settings, self._on_progress = run, stored, settings, on_progress
        self._prompts, self._notices = Prompts(), Notices()
        self._fruitless = 0

    async def sort(self) -> None:
        """Finds kinds unless there are some, and assigns each failure that has none.

        Raises `InputError` if the judge names no kinds, and `RunStopped` if no more can be assigned.
        """
        stored = self._stored
        failures = list(_failures(self._run, stored.bounds))
        assignments = {failure.id: _assignment(failure, stored) for failure in failures}
        waiting = [failure for failure in failures if not assignments[failure.id].kind]
        if assignments == stored.items and not waiting:
            return
        KINDS_FILE.check(self._run.folder / FILE)
        if waiting and not stored.kinds:
            stored.kinds = await self._find_kinds(_sample(waiting), stored.most)
        stored.items = assignments
        stored.save(self._run.folder)
        if waiting:
            try:
                await self._assign_all(waiting)
            finally:
                stored.save(self._run.folder)

    @cached_property
    def _client(self) -> Client:
        arguments = arguments_for(self._run.manifest, tools="none", fit="none", **self._settings)
        try:
            # A rubric that has only checks would get no model.
            client = writing_client(**arguments | {"rubric": None})
        except Unscorable:
            raise InputError(
                f"Naming failures takes a language model. Name one with {option('model', 'MODEL')}."
            ) from None
        if isinstance(client.admission, LocalAdmission) and (budget := client.admission.budget):
            budget.resume(self._run.folder.resolve() / FILE, self._stored.charges.values)
        return client

    async def _ask(
        self,
        template: str,
        failures: Sequence[_Failure],
        key: str,
        read: Callable[[list[Any]], T],
        **values: object,
    ) -> T:
        texts = [failure.text for failure in failures]
        prompt = self._prompts.render(template, rubric=self._run.manifest.rubric, failures=texts, **values)
        trace = Trace(notices=self._notices, on_charge=self._charge)
        return await ask_for_list(self._client, prompt, key, read, trace)

    def _charge(self, charge: Charge) -> None:
        self._stored.charges[charge.id] = charge

    async def _find_kinds(self, sample: Sequence[_Failure], most: int) -> list[Kind]:
        try:
            kinds = await self._ask("failure_kinds", sample, "kinds", _read_kinds, most=most)
        except Unscorable as error:
            if isinstance(error, TooLong) and len(sample) > 1:
                return await self._find_kinds(sample[: len(sample) // 2], most)
            raise InputError(
                f"No kinds were found: {error}. Name a stronger model with {option('model', 'MODEL')}."
            ) from error
        return kinds[:most]

    async def _assign_all(self, waiting: Sequence[_Failure]) -> None:
        batches = (self._assign(waiting[at : at + _BATCH]) for at in range(0, len(waiting), _BATCH))
        done, saved = 0, time.monotonic()
        async with aclosing(as_finished(batches, self._client.admission.concurrency)) as sizes:
            async for size in sizes:
                done += size
                self._on_progress(done, len(waiting))
                if time.monotonic() - saved > _SAVE_SECONDS:
                    self._stored.save(self._run.folder)
                    saved = time.monotonic()

    async def _assign(self, batch: Sequence[_Failure]) -> int:
        """Assigns a batch, and returns its size. What is left is asked about again, in halves."""
        kinds = self._stored.kinds
        read = partial(_read_assignments, names={OTHER, *(kind.name for kind in kinds)}, count=len(batch))
        try:
            found = await self._ask("failure_assignments", batch, "assignments", read, kinds=kinds)
            cause, self._fruitless = "the judge's reply gave it no kind", 0
        except Unscorable as error:
            found, cause = {}, str(error)
            self._fruitless += len(batch) == 1 or not isinstance(error, TooLong)
        for number, failure in enumerate(batch, 1):
            kind, also = found.get(number, (None, []))
            self._stored.items[failure.id] = Assignment(
                verdict=failure.verdict, kind=kind, also=also, cause="" if kind else cause
            )
        if self._fruitless >= _MOST_FRUITLESS:
            raise RunStopped(f"{_MOST_FRUITLESS} requests in a row assigned no failure: {cause}.")
        if len(batch) > 1:
            left = [failure for number, failure in enumerate(batch, 1) if number not in found]
            await gather(self._assign(half) for half in (left[::2], left[1::2]) if half)
        return len(batch)


def _failures(run: StoredRun, bounds: Bounds) -> Iterator[_Failure]:
    rubric = run.manifest.rubric
    for item, verdict in LatestInput.of(run):
        if reasons := faults(rubric, bounds, item, verdict):
            failed = (criterion.name for criterion in failed_criteria(rubric, bounds, item, verdict))
            yield _Failure(
                id=verdict.id,
                verdict=verdict_digest(item, verdict),
                criterion=next((name for name in failed if name in rubric.by_name), ""),
                text=_describe(rubric, item, verdict, reasons),
                is_app_error=bool(item.failure),
            )


def _describe(rubric: Rubric, item: Item, verdict: Verdict, reasons: Sequence[str]) -> str:
    """The reasons, the tools' findings and the start of the texts, with no id and no system's name."""
    asked = [message.text for message in rubric.subject(item).input_messages if message.role == "user"]
    findings = (
        f"{found.tool}: {finding.note}" + f" “{finding.text}”" * bool(finding.text)
        for found in evidence_of(verdict)
        for finding in found.findings
        if finding.fault
    )
    parts = {
        "Findings": _cut("; ".join(findings), _FINDINGS),
        "Input": _cut("".join(asked[-1:]), _TEXT),
        "Output": _cut(item.output_text, _TEXT),
    }
    shown = reasons[:_MOST_REASONS]
    lines = [_cut(reason, _REASONS // len(shown)) for reason in shown]
    lines += [f"It failed {len(reasons) - len(shown)} more criteria."] * (len(reasons) > len(shown))
    return "\n".join([*lines, *(f"{name}: {text}" for name, text in parts.items() if text)])


def _cut(text: str, most: int) -> str:
    """Puts a text on one line, and cuts out the middle of a long one, since a reason often concludes last."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most // 2]} […] {line[-(most // 2) :]}"


def _assignment(failure: _Failure, stored: StoredKinds) -> Assignment:
    known = stored.items.get(failure.id)
    if known and known.verdict == failure.verdict:
        return known
    return Assignment(verdict=failure.verdict, kind=APP_ERROR if failure.is_app_error else None)


def _sample(failures: Sequence[_Failure]) -> list[_Failure]:
    """Draws from each criterion's failures in turn, so that one that seldom fails is seen too."""
    seen, turns = Counter[str](), []
    for failure in sorted(failures, key=lambda failure: failure.verdict):
        seen[failure.criterion] += 1
        turns.append((seen[failure.criterion], failure))
    return [failure for _, failure in sorted(turns, key=lambda turn: turn[0])[:_SAMPLE]]


def _read_kinds(entries: list[Any]) -> list[Kind]:
    fixed = {kind.name for kind in FIXED_KINDS}
    kinds = [kind for kind in map(Kind.model_validate, entries) if kind.name not in fixed]
    if not kinds or any(kind.name.startswith("<") for kind in kinds):
        raise ValueError("it names no kind of its own")
    if len({kind.name for kind in kinds}) < len(kinds):
        raise ValueError("two kinds have the same name")
    return kinds


def _read_assignments(entries: list[Any], names: set[str], count: int) -> dict[int, tuple[str, list[str]]]:
    """Returns by number each failure that the reply gives exactly one known kind, with its further kinds."""
    given, also = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for entry in entries:
        if isinstance(entry, dict):
            given[str(entry.get("failure"))].add(kind_name(str(entry.get("kind"))))
            if isinstance(further := entry.get("also"), list):
                also[str(entry.get("failure"))] |= {kind_name(str(name)) for name in further} & names
    numbers = {str(number): number for number in range(1, count + 1)}
    if given.keys() - numbers.keys():
        # If the judge counts in another way, its other numbers may be shifted too.
        raise ValueError(f"each 'failure' must be a number from 1 to {count}")
    found = {
        numbers[n]: (min(kinds), sorted(also[n] - kinds - {OTHER}))
        for n, kinds in given.items()
        if len(kinds) == 1 and kinds <= names
    }
    if not found:
        raise ValueError("it gives no failure one of the listed kinds")
    return found
