"""Asks the judge for JSON in place of scores, as needed to draft, check and tune a rubric."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from pydantic import ValidationError

from amicus.agent.models.client import Client
from amicus.agent.models.connect import capabilities_of, connect
from amicus.agent.models.request import Request
from amicus.agent.scoring.reply_parser.parser import without_thinking
from amicus.agent.spec import Spec
from amicus.agent.trace import Trace
from amicus.errors import Unscorable, invalid
from amicus.item import Item

T = TypeVar("T")

_ATTEMPTS = 3
_REPLY_TOKENS = 2000
_MOST_CHARACTERS = 1500
# A list that is never closed is read to the end of the reply, so only the last few are tried.
_MOST_LISTS = 20


def writing_client(model: str | BaseChatModel | None = None, **given: Any) -> Client:
    """Connects to a judge that can write about criteria. It takes the arguments of `Judge`.

    Raises `Unscorable` for the embedded judge, before any model is loaded.
    """
    spec = Spec.resolve(model, **given)
    if spec.chat_model is None and not capabilities_of(spec.judge).reasons:
        raise Unscorable("the embedded judge can pick a score, but is too small to write about criteria")
    return connect(spec)


async def ask_for_list(
    client: Client, prompt: str, key: str, read: Callable[[list[Any]], T], trace: Trace | None = None
) -> T:
    """Sends the prompt, and returns `read` applied to the JSON list under `key` in the reply.

    If `read` raises `ValueError`, the judge is told why and asked again.
    """
    messages: list[BaseMessage] = [HumanMessage(prompt)]
    trace, more_room = trace or Trace(), False
    for _ in range(_ATTEMPTS):
        request = Request(list(messages), reply_tokens=_REPLY_TOKENS, more_room=more_room, logprobs=False)
        reply = await client.ask(request, trace)
        text = without_thinking(reply.text)
        try:
            return read(_list_under(key, text))
        except ValidationError as error:
            problem = str(invalid("its JSON", error))
        except ValueError as error:
            problem = reply.refusal or str(error)
        if reply.cut_short:
            more_room, problem = True, "its reply was cut short"
        else:
            again = f"That cannot be used: {problem}. Reply with the whole JSON object, and nothing else."
            messages += [AIMessage(text or "(no reply)"), HumanMessage(again)]
    client.forget(trace)
    raise Unscorable(f"{client.backend.name} gave no usable answer in {_ATTEMPTS} tries ({problem})")


def _list_under(key: str, text: str) -> list[Any]:
    """Parses the last JSON list under `key`, since a model may first repeat the format it was shown."""
    decoder = json.JSONDecoder(strict=False)
    openings = list(re.finditer(rf'"{re.escape(key)}"\s*:\s*(?=\[)', text))
    for opening in reversed(openings[-_MOST_LISTS:]):
        with suppress(ValueError, RecursionError):
            return list(decoder.raw_decode(text, opening.end())[0])
    raise ValueError(f'the reply has no valid JSON object with a list "{key}"')


def excerpts(items: Sequence[Item]) -> list[Item]:
    """Returns shortened copies of the items, without labels or systems, so that several fit one prompt."""

    def cut(*texts: str) -> str:
        text = "\n\n".join(texts)
        return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]} [cut here]"

    return [
        Item(
            id=item.id,
            input=cut(item.input_text),
            context=cut(*item.texts("context")),
            reference=cut(*item.texts("reference")),
            output=cut(str(item.shown().output)),
        )
        for item in items
    ]
