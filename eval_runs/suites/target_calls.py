"""Calls a suite's targets for the outputs that are not stored yet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from amicus.agent.models.faults import hidden
from amicus.agent.notices import log
from amicus.errors import InputError
from amicus.eval_runs.store.outputs import ERROR_FIELDS, OutputStore
from amicus.eval_runs.suites.conversation import Conversation
from amicus.eval_runs.suites.loader import Suite
from amicus.eval_runs.suites.rows import CONVERSATION_KEY, item_of
from amicus.eval_runs.suites.systems import System, Trial
from amicus.eval_runs.suites.targets.base import AppFailure, AppReply
from amicus.eval_runs.suites.templates import Values, keys_in_the_environment, map_texts, without_secrets
from amicus.eval_runs.suites.workspaces import RESULT_KEY, WORKSPACE, Workspaces
from amicus.event_loop import as_finished, gather
from amicus.field_types import plain_data
from amicus.item import Item
from amicus.options import option

# A progress callback, which gets the number of finished calls and the total.
OnCall = Callable[[int, int], object]

_MAX_QUOTED_CHARACTERS = 300


async def call_targets(
    suite: Suite, outputs: OutputStore, before_storing: Callable[[], object], on_call: OnCall | None
) -> None:
    """Calls all targets concurrently, each within its own limits, and stores each result as it arrives."""
    workspaces = Workspaces(outputs.folder)
    pending = [(system, _pending_trials(suite, system, outputs, workspaces)) for system in suite.systems]
    named = {secret for system in suite.systems for secret in system.secrets}
    secrets = sorted({*named, *keys_in_the_environment()}, key=len, reverse=True)
    done, total = 0, sum(len(trials) for _, trials in pending)

    async def call(system: System, trial: Trial) -> None:
        async def call_app(values: Values) -> dict[str, Any]:
            return await _call_app(system, trial._replace(values=values), secrets)

        async def call_in(copy: Path | None) -> dict[str, Any]:
            values = {**trial.values, WORKSPACE: str(copy)} if copy else trial.values
            return await (
                Conversation(suite.user, values, secrets).hold(call_app) if suite.user else call_app(values)
            )

        result = await (workspaces.call(trial.row, call_in) if system.has_workspace else call_in(None))
        before_storing()
        outputs.put(trial.key, system.name, system.definition, result)

    async def call_all(system: System, trials: list[Trial]) -> None:
        nonlocal done
        async with aclosing(as_finished((call(system, t) for t in trials), system.concurrency)) as ended:
            async for _ in ended:
                done += 1
                if on_call:
                    on_call(done, total)

    await gather(call_all(*entry) for entry in pending)


def items_of(suite: Suite, outputs: OutputStore) -> Iterator[Item]:
    """Yields the items to grade: each stored output with its row, or the rows if there are no targets."""
    workspaces = Workspaces(outputs.folder)
    if not suite.systems:
        yield from suite.rows
    for trials in zip(*(s.trials(suite.rows, suite.file.repeats) for s in suite.systems), strict=True):
        for system, trial in zip(suite.systems, trials, strict=True):
            result = outputs.get(trial.key)
            left = result.pop(RESULT_KEY, None)
            item = item_of(trial.row, system.name, trial.repeat, result)
            yield item.with_attached(workspaces.files_left(left)) if left else item


def stored_count(suite: Suite, outputs: OutputStore, with_failures: bool) -> int:
    """Counts the suite's calls that have a stored result."""
    trials = (trial for system in suite.systems for trial in system.trials(suite.rows, suite.file.repeats))
    return sum(outputs.has(trial.key, with_failures) for trial in trials)


def with_stored_outputs(suite: Suite, outputs: OutputStore, folder: Path) -> Suite:
    """Returns the suite with the target definitions that produced the stored outputs, for regrading.

    Raises `InputError` unless every result is stored.
    """
    systems = [replace(system, definition=outputs.definition(system.name)) for system in suite.systems]
    suite, total = replace(suite, systems=systems), len(systems) * len(suite.rows) * suite.file.repeats
    if missing := total - stored_count(suite, outputs, with_failures=True):
        raise InputError(
            f"{folder} lacks {missing:,} of the suite's {total:,} outputs. Name the folder of a finished "
            f"run with {option('out')}, or leave out {option('regrade')} to call the app."
        )
    return suite


def _pending_trials(
    suite: Suite, system: System, outputs: OutputStore, workspaces: Workspaces
) -> list[Trial]:
    if outputs.definition(system.name) not in ("", system.definition):
        log.warning("The target %s has changed, so it is called again.", system.name)
    return [
        trial
        for trial in system.trials(suite.rows, suite.file.repeats)
        if not outputs.has(trial.key)
        or (system.has_workspace and not workspaces.is_current(trial.row, outputs.get(trial.key)))
    ]


async def _call_app(system: System, trial: Trial, secrets: Sequence[str]) -> dict[str, Any]:
    hide = partial(hidden, secrets=secrets)
    assert system.app
    try:
        return _validated_result(await system.app.answer(trial.values), system, trial, hide)
    except AppFailure as failure:
        # Secrets are redacted before the text is truncated, which could otherwise leave half of one.
        quoted = " ".join(without_secrets(failure.reply, secrets).split())
        quoted = quoted if len(quoted) <= _MAX_QUOTED_CHARACTERS else f"{quoted[:_MAX_QUOTED_CHARACTERS]}…"
        cause = without_secrets(failure.cause, secrets) + f": {quoted}" * bool(quoted)
        return {"output": "", "target_error": cause.encode(errors="backslashreplace").decode()}
    except InputError as error:
        raise InputError(f"The target {system.name}: {without_secrets(str(error), secrets)}") from None


def _validated_result(
    answer: AppReply, system: System, trial: Trial, hide: Callable[[str], str]
) -> dict[str, Any]:
    """Converts an app's reply to redacted plain data. Raises `AppFailure` unless it makes a valid item."""
    is_record = isinstance(answer.value, Mapping) and "output" in answer.value
    try:
        result: dict[str, Any] = map_texts(
            plain_data(dict(answer.value) if is_record else {"output": answer.value}), hide
        )
        if result["output"] is None:
            raise AppFailure("it returned no output")
        for reserved in (*ERROR_FIELDS, RESULT_KEY, CONVERSATION_KEY):
            result.pop(reserved, None)
        measured = {"latency": round(answer.seconds, 4), "cost": result.pop("cost", None)}
        own = result.get("signals") or {}
        result["signals"] = own | {name: value for name, value in measured.items() if value is not None}
        item_of(trial.row, system.name, trial.repeat, result).model_dump_json()
    except (ValueError, TypeError, RuntimeError) as error:
        raise AppFailure(f"what it returned cannot be read ({error})") from None
    return result
