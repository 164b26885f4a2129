"""A small open chat model in this process, which can only write valid replies.

`local:NAME` makes that model the judge. Plain `local` judges by its tools, and loads the default model only
for a user's fit that gives the model's score a weight.

The model chooses every tool and every score; the text between them is written for it. It gives no
reasons of its own, because a model of this size invents them.
"""

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from amicus.agent.models.backend import Backend, Capabilities, Completion, ModelTraits
from amicus.agent.models.faults import TooLong, as_faults
from amicus.agent.models.logprobs import tokens_in
from amicus.agent.models.provider import Provider
from amicus.agent.models.reply_format import CALL, ReplyFormat
from amicus.agent.models.request import Request
from amicus.agent.spec import Spec
from amicus.errors import Unscorable, needs_extra
from amicus.events import Reply
from amicus.options import option
from amicus.tools.base import models_installed
from amicus.tools.models import load
from amicus.tools.models.batcher import on_worker
from amicus.tools.models.precision import model_stamp
from amicus.usage import Usage

if TYPE_CHECKING:
    from amicus.tools.models.chat_model import Generation, LocalChatModel

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BY_TOOLS = "local"
_UNMEASURED = "This embedded judge has not been measured against people. Check it with `amicus agree`."
_AT_CHANCE = (
    f"The scores of {DEFAULT_MODEL} agree with people no better than chance. Use them only to make a fit."
)

CAPABILITIES = Capabilities(
    images=False,
    reasons=False,
    in_process=True,
    # Its requests wait their turn for the one model.
    can_hang=False,
    # More items at once would push each other out of the attention cache between their two turns.
    concurrency=4,
)


class LocalModelBackend(Backend):
    """Named `local`, or `local:NAME` for another model from the hub or a folder."""

    def __init__(self, spec: Spec) -> None:
        if not models_installed():
            raise needs_extra(f"No other {option('model')} is set, and the embedded judge", "local")
        self._model = spec.judge.partition(":")[2] or DEFAULT_MODEL
        self.name = f"local:{self._model}" if spec.judge.partition(":")[2] else BY_TOOLS
        self.traits = ModelTraits(Provider("embedded"), {"tools"})
        caveat = _AT_CHANCE if self._model == DEFAULT_MODEL else _UNMEASURED
        self.capabilities = replace(CAPABILITIES, caveat="" if self.name == BY_TOOLS else caveat)

    @property
    def identity(self) -> str:
        return f"local:{self._model} ({model_stamp(self._model)})"

    async def prepare(self) -> None:
        await load("chat_model", self._model)

    async def context_size(self) -> int:
        return (await load("chat_model", self._model)).window

    async def complete(self, request: Request) -> Completion:
        with as_faults():
            return await on_worker(partial(_answer, await load("chat_model", self._model), request))


def stored_judge(name: str, fit: str | None) -> str:
    """Today's name for a run's judge. Earlier releases stored plain `local` under its model's name."""
    return BY_TOOLS if (fit or "").startswith("built in") else name


def _answer(model: "LocalChatModel", request: Request) -> Completion:
    from langchain_core.messages import convert_to_openai_messages

    # It only ever picks a tool's name.
    bare = [tool | {"function": tool["function"] | {"parameters": {}}} for tool in request.tools]
    try:
        draft = model.begin(convert_to_openai_messages(replace(request, tools=bare).in_text))
    except Unscorable as cause:
        raise TooLong(str(cause), model.window) from None
    tokens: list[dict[str, Any]] = []
    # One round of tools and then the verdict: a small model cannot tell when it knows enough.
    if request.callable_tools and not request.consulted:
        _pick_tools(model, draft, request.callable_tools)
    elif request.form and not request.prose:
        tokens = _fill_in(model, draft, request.form)
    else:
        for piece in model.write(draft, min(request.reply_tokens, 256)):
            if request.on_text:
                request.on_text(piece)
    model.finish(draft)
    usage = Usage(requests=1, input_tokens=draft.prompt_tokens, output_tokens=len(model.tokens(draft.text)))
    return Completion(Reply(text=draft.text.strip(), usage=usage), tokens_in({"content": tokens}))


def _pick_tools(model: "LocalChatModel", draft: "Generation", names: list[str]) -> None:
    left = [f"{CALL}{name}" for name in names]
    model.choose(draft, left)
    while left := [call for call in left if call not in draft.text.splitlines()]:
        before = draft.text
        model.choose(draft, ["", *(f"\n{call}" for call in left)])
        if draft.text == before:
            return


def _fill_in(model: "LocalChatModel", draft: "Generation", form: ReplyFormat) -> list[dict[str, Any]]:
    """Writes the score lines. Each chosen value is reported as one token, with the rest as alternatives."""
    tokens: list[dict[str, Any]] = []
    for slot in form.slots:
        lead = f"\n{slot.lead}" if tokens else slot.lead
        draft.text += lead
        start, options = len(draft.text), [f" {label}" for label in slot.scale.points]
        odds = model.choose(draft, options)
        others = [{"token": o, "logprob": math.log(p)} for o, p in zip(options, odds, strict=True) if p > 0]
        tokens += [{"token": lead}, {"token": draft.text[start:], "top_logprobs": others}]
    return tokens
