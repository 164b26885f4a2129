"""Any checkpoint that scores a pair of texts: BLEURT, a reward model, a reranker, SEAHORSE's metrics."""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from amicus.evidence import Evidence, Finding, Span
from amicus.item import Item
from amicus.tools.base import ADDED, Card, NoArguments, models_installed
from amicus.tools.models import load
from amicus.tools.models.batcher import on_worker
from amicus.tools.text.claims import prose
from amicus.tools.text.sources import source_text

if TYPE_CHECKING:
    from amicus.tools.models.seq2seq_scorer import Seq2SeqScorer

_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
# Room for a window that gains a token or two at its cut ends.
_MARGIN = 8
_LEAST_ROOM = 32


@dataclass(frozen=True)
class Learned:
    """Scores the output with a checkpoint. `against` is the pair's first text, and `label` the class.

    A sequence-to-sequence checkpoint reads `template`, and its classes are the `labels` that it may write.
    """

    model: str = _RERANKER
    against: Literal["auto", "source", "input", "reference"] = "auto"
    label: str | None = None
    reading: str = ""
    template: str = field(default="premise: {source} hypothesis: {output}", metadata=ADDED)
    labels: tuple[str, ...] = field(default=("0", "1"), metadata=ADDED)

    arguments: ClassVar = NoArguments

    def __post_init__(self) -> None:
        slots = re.findall(r"\{(\w+)\}", self.template)
        if sorted(slots) not in (["output"], ["output", "source"]):
            raise ValueError("`template` takes {output} once, {source} at most once, and no other field")
        if len(set(self.labels)) < max(len(self.labels), 2) or not all(map(str.strip, self.labels)):
            raise ValueError("`labels` takes two or more different texts")

    @property
    def card(self) -> Card:
        usual = "Relevance, from -11 (unrelated) to 10." if self.model == _RERANKER else "Higher is better."
        return Card(
            name="learned",
            measures=f"The score that {self.model} gives the output, with the reference or else the source.",
            reading=self.reading or usual,
            blind_spots="text unlike its training data.",
            cost="low",
            reads=(),
            needs=("input", "context", "reference")
            if self.against in ("auto", "source")
            else (self.against,),
            uses_model=True,
            version=2,
        )

    async def measure(self, item: Item, arguments: NoArguments) -> Evidence:
        if not item.output_text.strip():
            return Evidence(note="The output is empty.")
        named = [] if self.against == "source" else item.texts(self.against.replace("auto", "reference"))
        firsts = named or [source_text(item)]
        scores = await self._score([(first, item.output_text) for first in firsts])
        best, findings = firsts[scores.index(max(scores))], []
        if len(parts := list[Span](prose(item.output_text))) > 1:
            each = await self._score([(best, part.text) for part in parts])
            note = f"the sentence that scores lowest alone ({min(each):.2f})"
            findings.append(Finding.in_doubt(parts[each.index(min(each))], note))
        return Evidence(value=max(scores), findings=findings)

    async def _score(self, pairs: list[tuple[str, str]]) -> list[float]:
        """Scores each pair of texts, as the mean over its windows."""
        if models_installed() and await on_worker(lambda: _generates_text(self.model)):
            label, model = self._chosen(self.labels), await load("seq2seq_scorer", self.model)
            return await asyncio.gather(
                *(_label_probability(model, self.template, *pair, self.labels, label) for pair in pairs)
            )
        classifier = await load("classifier", self.model)
        if (self.template, tuple(self.labels)) != (Learned.template, Learned.labels):
            raise ValueError(f"{self.model} writes no text, so it takes no `template` or `labels`")
        results = await classifier.classify(pairs)
        label = self._chosen(list(results[0][0]))
        return [fmean(window[label] for window in windows) for windows in results]

    def _chosen(self, labels: Sequence[str]) -> str:
        if self.label and self.label not in labels:
            raise ValueError(f"{self.model} has no label '{self.label}'; it has {', '.join(labels)}")
        return self.label or labels[-1]


@cache
def _generates_text(model: str) -> bool:
    """Whether the checkpoint writes its label as text, and so has no classification head."""
    from amicus.tools.models.hub import fetch

    try:
        config = json.loads((fetch(model) / "config.json").read_bytes())
    except (OSError, json.JSONDecodeError):
        return False  # Loading it will say what is wrong.
    return any(name.endswith("ForConditionalGeneration") for name in config.get("architectures") or ())


async def _label_probability(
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
    windows = model.paired_windows(source if "{source}" in template else "", output, room)
    return [[_filled(template, source=a, output=b) for a, b in pairs] for pairs in windows]


def _filled(template: str, **texts: str) -> str:
    """Fills in a prompt template in one pass, so that braces in the texts are not expanded."""
    return re.sub(r"\{(source|output)\}", lambda slot: texts[slot[1]], template)
