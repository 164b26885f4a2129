"""Sequence-to-sequence checkpoints that answer a prompt with a label, as SEAHORSE's and TRUE's do."""

import json
import re
from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from amicus.tools.base import models_installed
from amicus.tools.models.batcher import on_worker

if TYPE_CHECKING:
    from amicus.tools.models.seq2seq_scorer import Seq2SeqScorer

# Room for a window that gains a token or two at its cut ends.
_MARGIN = 8
_LEAST_ROOM = 32


async def writes_labels(model: str) -> bool:
    """Whether the checkpoint was trained to write text, as against having a classifier's head."""
    return models_installed() and await on_worker(lambda: _generates(model))


@cache
def _generates(model: str) -> bool:
    from amicus.tools.models.hub import fetch

    try:
        config = json.loads((fetch(model) / "config.json").read_bytes())
    except (OSError, json.JSONDecodeError):
        return False  # Loading it will say what is wrong.
    return any(name.endswith("ForConditionalGeneration") for name in config.get("architectures") or ())


async def label_probability(
    model: "Seq2SeqScorer", template: str, source: str, output: str, labels: Sequence[str], label: str
) -> float:
    """The probability of `label` among `labels`.

    It is the mean over the output's windows, each with its best window of the source.
    """
    best = []
    for prompts in await on_worker(lambda: _prompts(model, template, source, output)):
        written = await model.score((prompt, each) for prompt in prompts for each in labels)
        # Whole sequences, since T5 spells "0" in two tokens and "1" in one.
        logprobs = np.reshape(
            [sum(token.logprob for token in tokens) for tokens in written], (-1, len(labels))
        )
        shares = logprobs[:, labels.index(label)] - np.logaddexp.reduce(logprobs, axis=1)
        best.append(float(np.exp(shares.max())))
    return fmean(best)


def _prompts(model: "Seq2SeqScorer", template: str, source: str, output: str) -> list[list[str]]:
    """For each window of the output, a prompt with each window of the source."""
    room = model.target_room - len(model.tokens(_filled(template, source="", output=""))) - _MARGIN
    if room < _LEAST_ROOM:
        raise ValueError(
            f"`template` leaves no room for the texts in the {model.window} tokens of {model.name}"
        )
    source = source if "{source}" in template else ""
    parts = model.windows(output, max(room // 2, room - len(model.tokens(source))))
    return [
        [
            _filled(template, source=window, output=part)
            for window in model.windows(source, max(room - len(model.tokens(part)), 1))
        ]
        for part in parts
    ]


def _filled(template: str, **texts: str) -> str:
    """Fills in a prompt template in one pass, so that braces in the texts are not expanded."""
    return re.sub(r"\{(source|output)\}", lambda slot: texts[slot[1]], template)
