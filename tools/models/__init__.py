"""Runs local models: loaded on first use, once, off the event loop, and in batches.

Only the model modules import torch, and only `load` imports them.
"""

import asyncio
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, overload

from amicus.errors import AmicusError, InputError, needs_extra
from amicus.process_state import per_process
from amicus.tools.base import models_installed
from amicus.tools.models.batcher import on_worker
from amicus.tools.models.precision import precision_of
from amicus.tools.timeout import timeout_paused

if TYPE_CHECKING:
    from amicus.tools.models.causal_scorer import CausalScorer
    from amicus.tools.models.chat_model import LocalChatModel
    from amicus.tools.models.classifier import Classifier
    from amicus.tools.models.encoder import Encoder
    from amicus.tools.models.extractive_qa import ExtractiveQa
    from amicus.tools.models.instruction_model import InstructionModel
    from amicus.tools.models.seq2seq_scorer import Seq2SeqScorer

# The class for each kind of model. The kind is also the name of the class's module.
_CLASSES = {
    "causal_scorer": "CausalScorer",
    "chat_model": "LocalChatModel",
    "classifier": "Classifier",
    "encoder": "Encoder",
    "extractive_qa": "ExtractiveQa",
    "instruction_model": "InstructionModel",
    "seq2seq_scorer": "Seq2SeqScorer",
}


@overload
async def load(kind: Literal["classifier"], name: str) -> "Classifier": ...
@overload
async def load(kind: Literal["encoder"], name: str) -> "Encoder": ...
@overload
async def load(kind: Literal["instruction_model"], name: str) -> "InstructionModel": ...
@overload
async def load(kind: Literal["causal_scorer"], name: str) -> "CausalScorer": ...
@overload
async def load(kind: Literal["extractive_qa"], name: str) -> "ExtractiveQa": ...
@overload
async def load(kind: Literal["seq2seq_scorer"], name: str) -> "Seq2SeqScorer": ...
@overload
async def load(kind: Literal["chat_model"], name: str) -> "LocalChatModel": ...
async def load(kind: str, name: str) -> Any:
    """The model `name`, from the hub or a folder, wrapped for one kind of work."""
    with timeout_paused():
        return await asyncio.shield(_loading(kind, name, precision_of(name)))


@per_process
def _loading(kind: str, name: str, precision: str) -> asyncio.Future[Any]:
    return asyncio.ensure_future(on_worker(partial(_build, kind, name, precision)))


def _build(kind: str, name: str, precision: str) -> Any:
    if not models_installed():
        raise needs_extra(f"The model {name}", "local")
    try:
        return getattr(import_module(f"{__name__}.{kind}"), _CLASSES[kind])(name, precision)
    except AmicusError:
        raise
    except Exception as error:
        raise InputError(f"The model {name} cannot be loaded: {str(error).partition(chr(10))[0]}") from error
