"""Keeps a conversation about a long item within the judge's context, round after round.

The graph holds all that was said. Each request is made anew from it: the instructions, the outline,
the judge's notes from the rounds that gave way, and as many of the latest rounds as fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from amicus.agent.long_input.excerpts import Excerpt, abridged, fair_share, one_line
from amicus.agent.long_input.sections import tokens
from amicus.agent.long_input.tools import NO_ROOM, LongInputTools
from amicus.agent.models.client import Client
from amicus.agent.models.faults import TooLong
from amicus.agent.models.request import Request
from amicus.agent.models.token_counts import count_prompt
from amicus.agent.trace import Trace
from amicus.errors import Unscorable
from amicus.events import Reply, Retried
from amicus.prompts.renderer import fence

# Every round pays for the whole prompt, so a larger context is not filled.
MOST_PROMPT = 64_000
_LEAST_FREE = 1100
# The server's tokens for each that is estimated, until it shows that there are more.
_DENSITY, _DENSEST = 1.1, 4
# In tokens: a result's fence, and the words that follow a round's results.
_A_CALL, _A_ROUND = 25, 170


class PromptTrimmer:
    """Stands in for the client in the graph.

    `draw` makes an outline of a given size, and `opening` the item's message from it and the notes.
    """

    def __init__(
        self,
        client: Client,
        refusal: TooLong,
        desk: LongInputTools,
        draw: Callable[[int], Excerpt | None],
        opening: Callable[[str, str], BaseMessage],
    ) -> None:
        self._client, self._desk = client, desk
        self._draw, self._opening = draw, opening
        self.backend, self.size, self.rounds = client.backend, client.window.size, 0
        self._density, self._refusal = _DENSITY, refusal
        self._outline, self._room, self._free = Excerpt(), 0, 0
        self._asked = Reply()
        self._sent: list[tuple[str, str]] = []

    async def ask(self, request: Request, trace: Trace) -> Reply:
        """If the server refuses the prompt all the same, it is made smaller, and no round is lost."""
        while True:
            fitted = self._fitted(request)
            size = count_prompt(fitted).likely
            if fitted.texts[: len(self._sent)] != self._sent:
                # It did not just grow, so a count that stands still is no sign of a cut.
                trace.last_prompt = None
            self._sent = fitted.texts
            try:
                reply = await self._client.ask(fitted, trace)
                break
            except TooLong as refusal:
                self._refusal = refusal
                trace.emit(Retried(cause=str(refusal), seconds=0))
                await self._client.window.learn(refusal)
                if self._client.window.size >= self.size:
                    self._density *= 1.4 * max(self._room / size, 1) ** 0.5
                self.size = min(self.size, self._client.window.size)
        self._desk.sent(self._outline, (m.text for m in fitted.messages if isinstance(m, ToolMessage)))
        if reply.usage.input_tokens > size * self._density:
            self._density = max(self._density, min(1.1 * reply.usage.input_tokens / size, _DENSEST))
        if reply.calls and request.may_call:
            self.rounds += 1
            self._asked = reply
            self._share_out(request, _rounds(request.messages[2:]))
        return reply

    def _share_out(self, request: Request, earlier: Sequence[list[BaseMessage]]) -> None:
        """The latest calls get the room that is left once all earlier rounds have given way."""
        self._lay_out(request)
        bare, reply = self._with(request, earlier, []), self._asked
        said = tokens(reply.text + "".join(call.model_dump_json() for call in reply.calls))
        spent = count_prompt(bare).likely + min(said, self._free // 8) + _A_CALL * len(reply.calls) + _A_ROUND
        self._desk.share_out(reply.calls, self._room - spent)

    def _lay_out(self, request: Request) -> None:
        """The outline stays as it is while the room does, so that providers' prefix caches hit."""
        room = int(min(self.size - max(request.reply_tokens, self.size // 8), MOST_PROMPT) / self._density)
        if room == self._room:
            return
        fixed = count_prompt(replace(request, messages=[request.messages[0], self._opening("", "")])).likely
        self._room, self._free = room, room - fixed
        drawn = self._draw(self._free * 2 // 5) if self._free >= _LEAST_FREE else None
        if drawn is None:
            raise Unscorable(
                f"{self._refusal}. There is no room for an outline beside the instructions, the images and "
                "the reply: use a judge with a larger context"
            )
        self._outline = drawn

    def _fitted(self, request: Request) -> Request:
        self._lay_out(request)
        rounds = _rounds(request.messages[2:])
        # A request to mend a reply needs the results that the reply rested on.
        last = max((at for at, turn in enumerate(rounds) if _calls(turn[0])), default=0)
        fuller = (self._with(request, rounds[:gone], rounds[gone:]) for gone in range(last, -1, -1))
        if fitting := list(takewhile(lambda each: count_prompt(each).likely <= self._room, fuller)):
            return self._capped(fitting[-1])
        if self._asked.calls:
            # The room has shrunk since the calls were answered.
            self._share_out(request, rounds[:last])
            for at, call in enumerate(self._asked.calls[: len(_calls(rounds[last][0]))], 1):
                if view := self._desk.answer_to(call):
                    rounds[last][at] = rounds[last][at].model_copy(
                        update={"content": fence(view.text, "evidence")}
                    )
        fitted = self._with(request, rounds[:last], rounds[last:])
        for mend in (self._shorter, _without_result):
            for at in reversed(range(2, len(fitted.messages))):
                if count_prompt(fitted).likely <= self._room:
                    return self._capped(fitted)
                messages = [*fitted.messages[:at], mend(fitted.messages[at]), *fitted.messages[at + 1 :]]
                fitted = replace(fitted, messages=messages)
        if count_prompt(fitted).likely > self._room:
            fitted = self._with(request, rounds[: last + 1], rounds[last + 1 :])
        return self._capped(fitted)

    def _capped(self, request: Request) -> Request:
        left = self.size - int(count_prompt(request).likely * self._density)
        return replace(request, most_reply=max(left, request.reply_tokens))

    def _with(
        self, request: Request, gone: Sequence[list[BaseMessage]], kept: Sequence[list[BaseMessage]]
    ) -> Request:
        notes = [f"Round {number}: {_noted(turn[0])}" for number, turn in enumerate(gone, 1)]
        each = fair_share(map(tokens, notes), self._free // 4)
        opening = self._opening(self._outline.text, "\n".join(abridged(note, each) for note in notes))
        return replace(request, messages=[request.messages[0], opening, *(m for turn in kept for m in turn)])

    def _shorter(self, message: BaseMessage) -> BaseMessage:
        """A turn of the judge that ran to great length."""
        if not isinstance(message, AIMessage):
            return message
        each = self._free // 16
        calls = [
            call
            | {"args": {k: abridged(v, each) if isinstance(v, str) else v for k, v in call["args"].items()}}
            for call in message.tool_calls
        ]
        return message.model_copy(update={"content": abridged(message.text, each), "tool_calls": calls})


def _without_result(message: BaseMessage) -> BaseMessage:
    return message.model_copy(update={"content": NO_ROOM}) if isinstance(message, ToolMessage) else message


def _calls(message: BaseMessage) -> list[dict[str, object]]:
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    return [{"": call["name"], **call["args"]} for call in calls]


def _rounds(messages: Sequence[BaseMessage]) -> list[list[BaseMessage]]:
    """Each turn of the judge, with what answered it."""
    rounds: list[list[BaseMessage]] = []
    for message in messages:
        if isinstance(message, AIMessage):
            rounds.append([])
        rounds[-1].append(message)
    return rounds


def _noted(turn: BaseMessage) -> str:
    """The notes come first, so that it is the calls that are cut when room runs out."""
    calls = _calls(turn)
    notes = dict.fromkeys([turn.text, *(str(call.pop("notes", None) or "") for call in calls)])
    made = "; ".join(" ".join(f"{k}={v}".lstrip("=") for k, v in call.items()) for call in calls)
    return one_line(f"{' '.join(notes).strip()} [then: {made}]".strip())
