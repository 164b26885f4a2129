"""A model that plays the user of an app.

Writing a message and ending the conversation are separate requests. So a message cannot carry a stop word
that cuts off the app's reply, and a user whose goal is met is never asked for another message.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from langchain_core.messages import HumanMessage

from amicus.agent.models.limits.budget import Budget
from amicus.agent.models.request import Request
from amicus.agent.notices import Notices
from amicus.agent.trace import Trace
from amicus.errors import InputError, RunStopped, Unscorable
from amicus.eval_runs.suites.schema import User
from amicus.eval_runs.suites.targets.model import connect_model
from amicus.eval_runs.suites.templates import without_secrets
from amicus.events import Reply
from amicus.item import Ending
from amicus.messages.model import Message
from amicus.messages.parser import text_message
from amicus.messages.transcript import transcript
from amicus.prompts.renderer import Prompts

_TEMPLATE = "simulated_user"
_REPLY_TOKENS = 1024
_DRAFTS = 3
# A person may well repeat a short phrase, such as "Cancel order 7".
_SHORTEST_COPY_WORDS = 12

_OWN_LABEL = re.compile(r"\A[\s*_]*(?:user|customer)(?: #\w+)?[*_]*:[*_]*", re.IGNORECASE)
_ASSISTANTS_LABEL = re.compile(
    r"^[ *_]*(?:assistant|agent|bot)(?: #\w+)?[*_]*:", re.IGNORECASE | re.MULTILINE
)
_OFFER_OF_HELP = re.compile(
    r"\b(?:how (?:can|may) I|anything else I can) (?:help|assist) you\b", re.IGNORECASE
)
_STATUS = re.compile(r"^[^\w\n]*(?:status[^\w\n]+)?(\w[\w ]*)[^\w\n]*$", re.IGNORECASE | re.MULTILINE)
_QUOTE = re.compile(r"^[^\w\n]*quote\b(.*)", re.IGNORECASE | re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?\n。！？؟])")
_QUESTION_MARKS = ("?", "？", "؟")


class UserView(NamedTuple):
    """All that the simulated user is shown. `chat` has only what the two sides said to each other."""

    goal: str
    persona: str
    chat: Sequence[Message]


class SimulatedUser:
    """Writes the user's messages, and decides when the user leaves. All of a suite's targets share one.

    `identity` is everything besides the row that shapes its messages. `secrets` are redacted from outputs.
    """

    def __init__(self, settings: User, source: Path, prompts: Prompts) -> None:
        self.max_turns, self.budget, self.notices = settings.max_turns, Budget.of(settings.budget), Notices()
        self._client, self.secrets = connect_model(settings, source, budget=self.budget)
        self._prompts = prompts
        self.identity = [self._client.identity, self.max_turns, prompts.sources(_TEMPLATE)]

    async def write(self, view: UserView, trace: Trace) -> str:
        """Returns the user's next message. Raises `Unscorable` if no draft can be sent."""
        fault = ""
        for _ in range(_DRAFTS):
            reply = await self._ask(view, trace, temperature=1, fault=fault)
            # A model may go on to write the assistant's reply as well.
            message = _OWN_LABEL.sub("", _ASSISTANTS_LABEL.split(_answer(reply))[0]).strip()
            if not (fault := _fault_in(reply, message, view)):
                return message
        raise Unscorable(f"none of {_DRAFTS} drafts could be sent, the last because {fault}")

    async def ending(self, view: UserView, wrote_last: bool, trace: Trace) -> Ending | None:
        """Returns why the user leaves after the app's latest reply, or None if the user goes on.

        If it `wrote_last`, that message is reviewed too. Raises `Unscorable` if it was out of role.
        """
        statuses = ["goal_met", "gave_up", "continue", *["out_of_role"] * wrote_last]
        answer = _answer(await self._ask(view, trace, temperature=0, statuses=statuses))
        named = ("_".join(words.lower().split()) for words in reversed(_STATUS.findall(answer)))
        match next((status for status in named if status in statuses), None):
            case "goal_met" if _may_be_settled(view.chat, " ".join(_QUOTE.findall(answer))):
                return Ending.GOAL_MET
            case "gave_up":
                return Ending.GAVE_UP
            case "out_of_role":
                raise Unscorable("its last message was not written as a user")
            case None:
                self.notices.say(
                    "The simulated user did not always say whether its goal was met, so those conversations "
                    "went on. A stronger model in 'user' may do better."
                )
        return None

    async def _ask(
        self, view: UserView, trace: Trace, temperature: float, fault: str = "", statuses: Sequence[str] = ()
    ) -> Reply:
        # The chat is quoted in one message. Given it with the roles swapped, models drift into helping.
        values = view._asdict() | {"chat": transcript(view.chat), "fault": fault, "statuses": statuses}
        messages = [HumanMessage(self._prompts.render(_TEMPLATE, **values))]
        request = Request(
            messages, temperature=temperature, reply_tokens=_REPLY_TOKENS, whole=True, logprobs=False
        )
        try:
            return await self._client.ask(request, trace)
        except (InputError, RunStopped) as error:
            kind = InputError if isinstance(error, InputError) else RunStopped
            raise kind(f"The simulated user: {without_secrets(str(error), self.secrets)}") from None


def _answer(reply: Reply) -> str:
    return text_message(reply.text, "assistant").text


def _fault_in(reply: Reply, message: str, view: UserView) -> str:
    """Says why a draft cannot be sent to the app. Empty if it can."""
    if reply.refusal:
        return "it was a refusal"
    if reply.cut_short:
        return "it was cut short"
    if not _answer(reply).strip():
        return "it was empty"
    replies, own = ([m.text for m in view.chat if m.role == role] for role in ("assistant", "user"))
    is_parroted = _words(message) in map(_words, replies) and _is_long(message) and message not in own
    if not message or _OFFER_OF_HELP.search(message) or is_parroted:
        return "it spoke as the assistant"
    if any(_is_long(text) and _words(text) in _words(message) for text in (view.goal, view.persona)):
        return "it copied the instructions word for word"
    return ""


def _may_be_settled(chat: Sequence[Message], quote: str) -> bool:
    """Whether to accept that the goal is met.

    A question in the app's last reply may be "Shall I go ahead?" or "Anything else?". The user may leave it
    unanswered only by quoting a statement that the app really made.
    """
    replies = [message.text for message in chat if message.role == "assistant"]
    if not any(mark in replies[-1] for mark in _QUESTION_MARKS):
        return True
    quoted = _statements(quote)
    return quoted not in ("", "none") and quoted in _statements("\n".join(replies))


def _statements(text: str) -> str:
    return _words(" ".join(one for one in _SENTENCE_END.split(text) if not one.endswith(_QUESTION_MARKS)))


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _is_long(text: str) -> bool:
    return len(text.split()) >= _SHORTEST_COPY_WORDS
