"""A Python function as a target."""

import asyncio
import copy
import hashlib
import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from amicus.errors import InputError
from amicus.eval_runs.suites.schema import Target
from amicus.eval_runs.suites.targets.base import CONVERSATION_ID, AppFailure, AppReply, CallLimiter
from amicus.eval_runs.suites.targets.modules import ModuleLoader
from amicus.eval_runs.suites.targets.replies import check_reply, holds_an_answer
from amicus.eval_runs.suites.targets.streams import StreamEvent, answer_in, check_stream, events_in
from amicus.eval_runs.suites.templates import Values
from amicus.eval_runs.suites.workspaces import WORKSPACE
from amicus.field_types import plain_data
from amicus.messages.model import as_json
from amicus.messages.parser import read_messages
from amicus.tools.isolation import DaemonExecutor, run_user_coroutine
from amicus.user_files import read_bytes


class FunctionApp:
    """Calls a Python function with each row's input. All of a suite's targets share `modules`.

    If the suite `has_user`, a function with a parameter `conversation_id` gets that too.
    """

    def __init__(self, target: Target, modules: ModuleLoader, has_user: bool = False) -> None:
        source, _, name = (target.python or "").rpartition(":")
        if not (source and name):
            raise InputError("write it as FILE.py:FUNCTION or MODULE:FUNCTION, such as app.py:answer.")
        module = modules.load(source)
        try:
            self._function = attrgetter(name)(module)
        except AttributeError:
            raise InputError(f"{source} has no function '{name}'.") from None
        self._has_workspace = target.workspace
        self._keywords: list[str] = []
        try:
            signature = inspect.signature(self._function)
            self._keywords += [CONVERSATION_ID] * (has_user and CONVERSATION_ID in signature.parameters)
            signature.bind("", *[Path()] * target.workspace, **dict.fromkeys(self._keywords))
        except TypeError:
            wanted = (
                "two arguments, the input and the workspace"
                if target.workspace
                else "one argument, the input"
            )
            wanted += f", and then may take one named {CONVERSATION_ID}" * has_user
            raise InputError(f"'{name}' must be a function that takes {wanted}.") from None
        except ValueError:
            pass  # Some built-in functions have no signature.
        file = getattr(module, "__file__", None)
        self.identity: object = [target.python, file and hashlib.sha256(read_bytes(Path(file))).hexdigest()]
        self.secrets: list[str] = []
        self._limiter, self._modules = CallLimiter(target), modules

    async def answer(self, values: Values) -> AppReply:
        """Calls the function for one row. It may be sync or async, and may be a generator."""
        try:
            # A chat app may well append to the messages that it is given.
            given = [
                copy.deepcopy(values["input"]),
                *([Path(values[WORKSPACE])] if self._has_workspace else []),
            ]
            bound = partial(self._function, *given, **{name: values[name] for name in self._keywords})
            return await self._limiter.call(partial(self._call, bound))
        finally:
            # A function may import only when it is called.
            self._modules.check_name_clashes()

    async def _call(self, bound: Callable[[], Any]) -> Any:
        try:
            value = await asyncio.get_running_loop().run_in_executor(DaemonExecutor(), _call_in_thread, bound)
            is_pending = inspect.isawaitable(value) or isinstance(value, AsyncIterator)
            return _answer(await run_user_coroutine(_awaited(value)) if is_pending else value)
        except AppFailure:
            raise
        except (Exception, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise AppFailure(f"{type(error).__name__}: {error}") from None


def _call_in_thread(bound: Callable[[], Any]) -> Any:
    value = bound()
    return _joined(list(value)) if isinstance(value, Iterator) else value


async def _awaited(value: Any) -> Any:
    value = await value if inspect.isawaitable(value) else value
    if isinstance(value, AsyncIterator):
        return _joined([piece async for piece in value])
    return _joined(list(value)) if isinstance(value, Iterator) else value


def _joined(pieces: list[Any]) -> object:
    """Joins what a generator yielded: chunks of text, messages, or an SDK's stream events."""
    if not pieces:
        raise AppFailure("it yielded nothing")
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    if all(isinstance(piece, bytes) for piece in pieces):
        return b"".join(pieces)
    _refuse_exceptions(pieces)
    data = plain_data(pieces)
    if any(map(_is_a_whole_message, data)):
        check_reply(data[-1])
        return data
    return _streamed(
        [StreamEvent("message", one if isinstance(one, str) else as_json(one), one) for one in data]
    )


def _answer(value: Any) -> Any:
    """Converts a function's return value to plain data. Raises `AppFailure` if it is not an answer."""
    _refuse_exceptions(value)
    match value:
        case tuple([body, int(status)]) if 400 <= status < 600:
            raise AppFailure(f"it returned the HTTP status {status}", str(body))
    data = value.decode() if isinstance(value, bytes) else plain_data(value)
    if isinstance(data, str) and not isinstance(value, str | bytes) and data.startswith("<"):
        raise AppFailure("it returned an object that is not text or data", data)
    if isinstance(data, str) and (events := events_in(data)) is not None:
        return _streamed(events)
    check_reply(data)
    if isinstance(data, dict) and not ("output" in data or holds_an_answer(data)):
        raise AppFailure(
            "what it returned shows no answer. If it has one, put it under 'output'", as_json(data)
        )
    return data


def _streamed(events: list[StreamEvent]) -> Any:
    check_stream(events)
    return answer_in(events)


def _refuse_exceptions(value: object) -> None:
    inner = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else []
    if errors := [part for part in (value, *inner) if isinstance(part, BaseException)]:
        raise AppFailure(f"it returned {type(errors[0]).__name__}: {errors[0]}")


def _is_a_whole_message(piece: object) -> bool:
    """Whether a piece is a complete message, and not a LangChain or Ollama chunk that looks like one."""
    if not isinstance(piece, dict) or piece.get("type") == "AIMessageChunk" or "done" in piece:
        return False
    return bool(read_messages(piece, "assistant"))
