"""Any checkpoint that scores a pair of texts: BLEURT, a reward model, a reranker, SEAHORSE's metrics."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import ClassVar, Literal

from amicus.evidence import Evidence, Finding, Span
from amicus.item import Item
from amicus.tools.base import ADDED, Card, NoArguments
from amicus.tools.measures.learned.seq2seq_labels import label_probability, writes_labels
from amicus.tools.models import load
from amicus.tools.text.claims import prose
from amicus.tools.text.sources import source_text

_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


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
        if await writes_labels(self.model):
            label, model = self._chosen(self.labels), await load("seq2seq_scorer", self.model)
            return await asyncio.gather(
                *(label_probability(model, self.template, *pair, self.labels, label) for pair in pairs)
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
