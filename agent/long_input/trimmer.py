"""Trims each prompt about a long item to the judge's context window.

The graph holds the whole conversation. Each request is rebuilt from it: the instructions, the outline, the
judge's notes from the rounds that were dropped, and as many of the latest rounds as fit.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from amicus.agent.long_input.excerpts import Excerpt, abridged, fair_share, one_line
from amicus.agent.long_input.outline import outline
from amicus.agent.long_input.sections import tokens
from amicus.agent.long_input.tools import NO_ROOM, LongInputTools
from amicus.agent.models.client import Client
from amicus.agent.models.faults import TooLong
from amicus.agent.models.messages import with_images
from amicus.agent.models.request import Request
from amicus.agent.models.token_counts import count_prompt
from amicus.agent.question import Question
from amicus.agent.spec import OUTLINE_PROMPT_TOKENS
from amicus.agent.trace import Trace
from amicus.errors import Unscorable
from amicus.events import Reply, Retried
from amicus.prompts.renderer import Prompts, fence

_MIN_FREE_TOKENS = 1100
# The ratio of the server's token count to our estimate: at first, and at most.
_FIRST_RATIO, _MAX_RATIO = 1.1, 4
# In tokens: a result's fence, and the words that follow a round's results.
_CALL_OVERHEAD, _ROUND_OVERHEAD = 25, 170


class PromptTrimmer:
    """Wraps the client in the graph. `size` is the context window, and `rounds` counts rounds of calls.

    `files` is the part of the prompt that describes the item's files.
    """

    def __init__(
        self,
        client: Client,
        refusal: TooLong,
        tools: LongInputTools,
        question: Question,
        prompts: Prompts,
        files: str,
    ) -> None:
        self._client, self._tools, self._question, self._prompts = client, tools, question, prompts
        self._files = files
        findings = (finding for evidence in question.tools.evidence for finding in evidence.findings)
        self._suspects = {one.index + 1 for one in findings if one.fault and one.field == "steps"}
        self.backend, self.size, self.rounds = client.backend, client.window.size, 0
        self._ratio, self._refusal = _FIRST_RATIO, refusal
        self._outline, self._budget, self._free = Excerpt(), 0, 0
        self._last_reply = Reply()
        self._sent: list[tuple[str, str]] = []

    def item_message(self, text: str = "", notes: str = "") -> BaseMessage:
        """Returns the first user message, with this outline and these notes from dropped rounds."""
        after, parts = self._question.message.after, self._tools.parts
        shown = self._prompts.render("outline", outline=text, parts=parts, after=after, notes=notes)
        return with_images("\n\n".join(filter(None, [self._files, shown])), self._question.items)

    async def ask(self, request: Request, trace: Trace) -> Reply:
        """Trims the request and sends it. If the server still finds it too long, it is trimmed further."""
        while True:
            trimmed = self._trimmed(request)
            size = count_prompt(trimmed).likely
            if trimmed.texts[: len(self._sent)] != self._sent:
                # The prompt did not just grow, so an unchanged token count is no sign that the server cut it.
                trace.last_prompt = None
            self._sent = trimmed.texts
            try:
                reply = await self._client.ask(trimmed, trace)
                break
            except TooLong as refusal:
                self._refusal = refusal
                trace.emit(Retried(cause=str(refusal), seconds=0))
                await self._client.window.learn(refusal)
                if self._client.window.size >= self.size:
                    self._ratio *= 1.4 * max(self._budget / size, 1) ** 0.5
                self.size = min(self.size, self._client.window.size)
        self._tools.record_shown(
            self._outline, (m.text for m in trimmed.messages if isinstance(m, ToolMessage))
        )
        if reply.usage.input_tokens > size * self._ratio:
            self._ratio = max(self._ratio, min(1.1 * reply.usage.input_tokens / size, _MAX_RATIO))
        if reply.calls and request.may_call:
            self.rounds += 1
            self._last_reply = reply
            self._answer_calls(request, _rounds(request.messages[2:]))
        return reply

    def _answer_calls(self, request: Request, earlier: Sequence[list[BaseMessage]]) -> None:
        """Answers the latest calls within the tokens that are left if all earlier rounds are dropped."""
        self._update_outline(request)
        bare, reply = self._rebuilt(request, earlier, []), self._last_reply
        reply_tokens = tokens(reply.text + "".join(call.model_dump_json() for call in reply.calls))
        spent = (
            count_prompt(bare).likely
            + min(reply_tokens, self._free // 8)
            + _CALL_OVERHEAD * len(reply.calls)
            + _ROUND_OVERHEAD
        )
        self._tools.answer_round(reply.calls, self._budget - spent)

    def _update_outline(self, request: Request) -> None:
        """Sets the token budget and builds the outline. It is kept if possible, so that prefix caches hit."""
        budget = int(
            min(self.size - max(request.reply_tokens, self.size // 8), OUTLINE_PROMPT_TOKENS) / self._ratio
        )
        if budget == self._budget:
            return
        fixed = count_prompt(replace(request, messages=[request.messages[0], self.item_message()])).likely
        self._budget, self._free = budget, budget - fixed
        built = None
        if self._free >= _MIN_FREE_TOKENS:
            built = outline(self._tools.index, self._suspects, self._free * 2 // 5)
        if built is None:
            raise Unscorable(
                f"{self._refusal}. There is no room for an outline beside the instructions, the images and "
                "the reply: use a judge with a larger context"
            )
        self._outline = built

    def _trimmed(self, request: Request) -> Request:
        """Drops the oldest rounds, and then shortens the latest, until the request fits."""
        self._update_outline(request)
        rounds = _rounds(request.messages[2:])
        # A request to repair a reply needs the results that the reply was based on.
        last = max((at for at, turn in enumerate(rounds) if _calls(turn[0])), default=0)
        fuller = (
            self._rebuilt(request, rounds[:dropped], rounds[dropped:]) for dropped in range(last, -1, -1)
        )
        if within_budget := list(takewhile(lambda each: count_prompt(each).likely <= self._budget, fuller)):
            return self._capped(within_budget[-1])
        if self._last_reply.calls:
            # The budget has shrunk since the calls were answered.
            self._answer_calls(request, rounds[:last])
            for at, call in enumerate(self._last_reply.calls[: len(_calls(rounds[last][0]))], 1):
                if excerpt := self._tools.answer_to(call):
                    rounds[last][at] = rounds[last][at].model_copy(
                        update={"content": fence(excerpt.text, "evidence")}
                    )
        trimmed = self._rebuilt(request, rounds[:last], rounds[last:])
        for shorten in (self._shorter, _without_result):
            for at in reversed(range(2, len(trimmed.messages))):
                if count_prompt(trimmed).likely <= self._budget:
                    return self._capped(trimmed)
                messages = [
                    *trimmed.messages[:at],
                    shorten(trimmed.messages[at]),
                    *trimmed.messages[at + 1 :],
                ]
                trimmed = replace(trimmed, messages=messages)
        if count_prompt(trimmed).likely > self._budget:
            trimmed = self._rebuilt(request, rounds[: last + 1], rounds[last + 1 :])
        return self._capped(trimmed)

    def _capped(self, request: Request) -> Request:
        left = self.size - int(count_prompt(request).likely * self._ratio)
        return replace(request, most_reply=max(left, request.reply_tokens))

    def _rebuilt(
        self, request: Request, dropped: Sequence[list[BaseMessage]], kept: Sequence[list[BaseMessage]]
    ) -> Request:
        notes = [f"Round {number}: {_summary(turn[0])}" for number, turn in enumerate(dropped, 1)]
        each = fair_share(map(tokens, notes), self._free // 4)
        opening = self.item_message(self._outline.text, "\n".join(abridged(note, each) for note in notes))
        return replace(request, messages=[request.messages[0], opening, *(m for turn in kept for m in turn)])

    def _shorter(self, message: BaseMessage) -> BaseMessage:
        """Abridges the text and the arguments of a long message of the judge's."""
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
    """Groups the messages into rounds: a turn of the judge, and what answered it."""
    rounds: list[list[BaseMessage]] = []
    for message in messages:
        if isinstance(message, AIMessage):
            rounds.append([])
        rounds[-1].append(message)
    return rounds


def _summary(turn: BaseMessage) -> str:
    """Summarizes a dropped turn. The judge's notes come before its calls, so that they survive a cut."""
    calls = _calls(turn)
    notes = dict.fromkeys([turn.text, *(str(call.pop("notes", None) or "") for call in calls)])
    made = "; ".join(" ".join(f"{k}={v}".lstrip("=") for k, v in call.items()) for call in calls)
    return one_line(f"{' '.join(notes).strip()} [then: {made}]".strip())
