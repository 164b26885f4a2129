"""One conversation between the simulated user and a target, which becomes one stored result."""

import uuid
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any

from amicus.agent.models.faults import hidden
from amicus.agent.trace import Trace
from amicus.errors import Unscorable
from amicus.eval_runs.datasets.conversations import Messages, assemble
from amicus.eval_runs.suites.rows import CONVERSATION_KEY
from amicus.eval_runs.suites.schema import PERSONAS
from amicus.eval_runs.suites.simulated_user import SimulatedUser, UserView
from amicus.eval_runs.suites.targets.base import CONVERSATION_ID, AppFailure
from amicus.eval_runs.suites.templates import Values, without_secrets
from amicus.eval_runs.suites.workspaces import Result
from amicus.field_types import as_messages
from amicus.item import Ending, Item, digest
from amicus.messages.model import Image, Message, Refusal, Text
from amicus.messages.parser import read_messages
from amicus.usage import Charge, confirmed_cost

CallApp = Callable[[Values], Awaitable[Result]]


class Conversation:
    """Lets the user and the app take turns. `values` are a trial's, with the row's goal, persona and input.

    It keeps three lists of messages: what the app is sent, what the user sees, and the judge's whole record.
    """

    def __init__(self, user: SimulatedUser, values: Values, secrets: Sequence[str]) -> None:
        self._user, self._secrets, self._values = user, secrets, dict(values)
        goal, persona = self._values.pop("goal"), self._values.pop("persona")
        # A conversation that is begun again must not meet the state that its last try left in the app.
        self._id = str(uuid.uuid4())
        self._sent = _listed(values["input"], "user") if values["input"] else []
        self._record = list(self._sent)
        self._seen = _visible(self._sent, ("user", "assistant"))
        self._view = UserView(goal, PERSONAS.get(persona, persona), self._seen)
        self._first_reply = 0
        self._results: list[Result] = []
        self._charges: dict[str, Charge] = {}
        self._trace = Trace(notices=user.notices, on_charge=lambda one: self._charges.update({one.id: one}))

    async def hold(self, call_app: CallApp) -> Result:
        """Returns the conversation as one result, also if either side fails in it."""
        try:
            return self._result(await self._take_turns(call_app))
        except AppFailure as failure:
            return self._result(Ending.APP_FAILED, target_error=failure.cause)
        except Unscorable as cause:
            error = without_secrets(str(cause), self._secrets)
            return self._result(Ending.SIMULATOR_FAILED, simulator_error=error)

    async def _take_turns(self, call_app: CallApp) -> Ending:
        for _ in range(self._user.max_turns):
            if must_write := not self._seen or self._seen[-1].role != "user":
                self._add_message(hidden(await self._user.write(self._view, self._trace), self._secrets))
            turn = {"input": self._sent, "messages": self._sent, "message": self._seen[-1].text}
            self._add_reply(await call_app(self._values | turn | {CONVERSATION_ID: self._id}))
            if ending := await self._user.ending(self._view, must_write, self._trace):
                return ending
        return Ending.MAX_TURNS

    def _add_message(self, text: str) -> None:
        self._seen.append(Message("user", [Text(text)]))
        self._sent.append({"role": "user", "content": text})
        self._record.append({"role": "user", "content": text})

    def _add_reply(self, result: Result) -> None:
        if "target_error" in result:
            raise AppFailure(result["target_error"])
        output = result["output"]
        repeated, new = _split_history(_listed(output, "assistant"), self._seen[-1].text)
        if not (said := _visible(new, ["assistant"])):
            raise AppFailure("it returned the conversation with no new reply")
        self._results.append(result)
        shown = Message("assistant", [part for message in said for part in message.parts])
        self._seen.append(shown)
        # An app that returns chat messages gets them back, with its tool calls. Any other gets its text.
        is_chat = isinstance(output, list) and output == repeated + new
        self._sent += new if is_chat else [{"role": "assistant", "content": shown.text}]
        self._record[-1:-1] = [m for m in repeated if _role(m) == "system" and m not in self._record]
        self._first_reply = self._first_reply or len(self._record)
        with_calls: Result = {"output": new, "tools_called": result.get("tools_called")}
        assemble(with_calls)
        self._record += with_calls["output"]

    def _result(self, ending: Ending, **error: str) -> Result:
        """Builds the result. After an `error` all messages are its input, so that none of them is graded."""
        start = len(self._record) if error else self._first_reply
        fields = {
            "input": self._record[:start],
            "ended": ending.value,
            "turns": len(self._results),
            CONVERSATION_ID: self._id,
            "simulator_cost": confirmed_cost(self._charges.values()),
        }
        return (
            _merged(self._results) | {"output": self._record[start:] or "", CONVERSATION_KEY: fields} | error
        )


def _listed(value: Any, role: str) -> Messages:
    """Returns an input or an output as a new list of messages."""
    return as_messages(value, role) or [{"role": role, "content": Item(output=value).output}]


def _parse(message: dict[str, Any]) -> Message:
    return (read_messages([message], "assistant") or [Message(message["role"], [])])[-1]


def _role(message: dict[str, Any]) -> str:
    return _parse(message).role


def _visible(messages: Messages, roles: Collection[str]) -> list[Message]:
    """Returns what a chat window shows of these roles' messages: no tool calls, results or thinking."""
    return [
        Message(message.role, [part for part in message.parts if isinstance(part, Text | Refusal | Image)])
        for message in map(_parse, messages)
        if message.role in roles
    ]


def _split_history(output: Messages, asked: str) -> tuple[Messages, Messages]:
    """Splits an output into the history that it repeats, as an agent's final state does, and what is new."""
    parsed = list(map(_parse, output))
    by_user = [at for at, message in enumerate(parsed, 1) if message.role == "user"]
    same = [at for at in by_user if parsed[at - 1].text == asked]
    # The app may have reworded the user's message, as by adding passages to it.
    start = max(same or (by_user if parsed[0].role != "assistant" else []), default=0)
    return output[:start], output[start:]


def _merged(results: Sequence[Result]) -> Result:
    """Merges the turns' results: all passages, the total cost, the longest latency, and else the latest."""
    merged = {name: value for result in results for name, value in result.items() if value is not None}
    merged.pop("tools_called", None)
    for name in merged.keys() & {"context", "retrieved_ids"}:
        given = [result[name] for result in results if result.get(name) is not None]
        entries = (entry for value in given for entry in (value if isinstance(value, list) else [value]))
        merged[name] = list({digest(entry): entry for entry in entries}.values())
    by_turn = [Item(output="", signals=result["signals"]).signals for result in results]
    signals = {name: value for turn in by_turn for name, value in turn.items()}
    for name, combine in ("cost", sum), ("latency", max):
        if name in signals:
            signals[name] = combine(turn[name] for turn in by_turn if name in turn)
    return merged | {"signals": signals}
