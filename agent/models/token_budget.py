"""Chooses `max_tokens` for each request. Thinking counts against it, so a model that thinks gets more."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from amicus.agent.models.faults import Fault
from amicus.agent.models.request import Request
from amicus.agent.models.token_counts import count_prompt
from amicus.agent.models.user_params import LENGTH_NAMES, length_limit
from amicus.events import Reply

_MOST_ANSWER, _USUAL_THINKING, _MOST_THINKING = 16_000, 4096, 32_768
_MORE = 8
_THINKERS = re.compile(
    r"\b(o[134]\b|gpt-[5-9](?!.*chat)|gpt-oss|gemini-(2\.5|[3-9])|deepseek-(r1|reasoner|v[4-9])|qwq|"
    r"qwen3(?!.*(instruct|coder))|magistral|grok-[4-9]|grok-3-mini)|(?<!non-)(thinking|reasoning)",
    re.IGNORECASE,
)
_ABOUT_THINKING = re.compile(r"think|reasoning(?!_format)", re.IGNORECASE)
_BY_EFFORT = {"none": 0, "disabled": 0, "high": 16_384, "xhigh": _MOST_THINKING, "max": _MOST_THINKING}
_TOO_MUCH = re.compile(r"too large|at most|less than|maximum|range|exceed|<=", re.IGNORECASE)


@dataclass
class ReplyBudget:
    """The limit on one model's replies. What one reply shows is applied to all later requests.

    `limit` is the user's own. `most` is the longest reply that the model writes, and `context` what it
    holds of prompt and reply together. It is `unbounded` if requests carry no limit at all.
    """

    thinking: int = 0
    least: int = 0
    limit: int | None = None
    most: int | None = None
    context: int | None = None
    unbounded: bool = False
    # The server's tokens for each that is estimated.
    density: float = 1.1

    def expect(self, model: str, fixed: Mapping[str, Any]) -> None:
        """Sets the first limits from the model's name and the user's parameters."""
        self.limit = length_limit(fixed)
        self.unbounded |= not self.limit and bool(LENGTH_NAMES & fixed.keys())
        asked = list(_asked_for(fixed))
        named = _USUAL_THINKING if _THINKERS.search(model) else 0
        self.thinking = max(self.thinking, max(asked, default=named))

    def of(self, request: Request) -> int:
        """The most tokens that the reply may have."""
        if self.limit or self.unbounded:
            return self.limit or self.most or _MOST_ANSWER
        if request.reply_tokens == 1:
            # Only the prompt's count is wanted.
            return 1
        answer = max(request.reply_tokens, self.least)
        more = min(answer * _MORE, _MOST_ANSWER) if request.more_room else 0
        room = max(request.reply_tokens + self.thinking, answer, more)
        if self.context and room > request.reply_tokens:
            left = self.context - round(count_prompt(request).likely * self.density)
            room = min(room, max(left, request.reply_tokens))
        return min(room, request.most_reply or room, self.most or room)

    def learn(self, request: Request, reply: Reply, given: int = 0) -> None:
        """Raises the limits to what a reply needed. `given` is the limit that it had, if that is known."""
        if request.reply_tokens == 1:
            return
        is_blank = reply.cut_short and not (reply.text.strip() or reply.calls)
        if reply.thinking_tokens or reply.reasoning or is_blank or "<think>" in reply.text:
            used = reply.thinking_tokens or reply.usage.output_tokens
            if reply.cut_short:
                # A model that runs on through a second try says more about the item than about itself.
                used = 0 if request.more_room else max(used, given)
            # In steps, since each change sends the requests that are waiting back through admission.
            wanted = min(1 << (2 * used).bit_length(), _MOST_THINKING)
            self.thinking = max(self.thinking, _USUAL_THINKING, wanted)
        elif request.more_room and not reply.cut_short:
            self.least = max(self.least, min(request.reply_tokens * _MORE, _MOST_ANSWER))
        if self.context and reply.usage.input_tokens:
            seen = reply.usage.input_tokens / count_prompt(request).likely
            self.density = max(self.density, min(1.05 * seen, 2))

    def smaller(self, request: Request, fault: Fault, given: int) -> int | None:
        """A lower limit to retry with, if the limit that was `given` may have caused the fault."""
        if self.limit or self.unbounded or given <= request.reply_tokens:
            return None
        if fault.too_long:
            self.context = min(filter(None, (self.context, fault.limit)), default=None)
            if fault.limit and count_prompt(request).likely > 1.5 * fault.limit:
                return None
        elif "length" in fault.parameters and _TOO_MUCH.search(fault.objection):
            stated = map(int, re.findall(r"\b\d{3,9}\b", fault.objection))
            most = max((n for n in stated if request.reply_tokens <= n < given), default=given // 2)
            self.most = min(most, self.most or most)
        else:
            return None
        # The prompt's size is an estimate, and vLLM states only a lower bound of it.
        room = self.of(request)
        return room if room < given else max(given // 2, request.reply_tokens)


def _asked_for(params: Mapping[str, Any], inside: bool = False) -> Iterator[int]:
    """The thinking that each parameter about it calls for, in any provider's words."""
    for name, value in params.items():
        is_about = bool(_ABOUT_THINKING.search(name))
        if isinstance(value, Mapping):
            yield from _asked_for(value, inside or is_about)
        elif value is None or not (is_about or (inside and re.search("type|effort|tokens|enabled", name))):
            continue
        elif isinstance(value, int) and not isinstance(value, bool) and value >= 0:
            yield value
        else:
            yield _BY_EFFORT.get(str(value), _USUAL_THINKING) if value else 0
