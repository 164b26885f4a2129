"""Closeness in meaning: BERTScore (Zhang et al., 2020), MoverScore, and coverage by sentence embeddings."""

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from amicus.evidence import Evidence, Finding, Span, worst_first
from amicus.item import Item
from amicus.tools.base import ADDED, Card, NoArguments
from amicus.tools.measures.overlap import f_measure
from amicus.tools.measures.similarity.moverscore import POINTS, best_score
from amicus.tools.models import load
from amicus.tools.models.batcher import on_worker
from amicus.tools.text.claims import prose
from amicus.tools.text.language import decline_non_english
from amicus.tools.text.non_claims import is_question
from amicus.tools.text.segments import sentences
from amicus.tools.text.sources import source_sentences, source_text

if TYPE_CHECKING:
    from amicus.tools.models.encoder import Vectors

# The layers that BERTScore's authors chose for these models. Others use their last.
_LAYERS = {
    "roberta-base": 10,
    "roberta-large": 17,
    "xlm-roberta-base": 9,
    "bert-base-uncased": 9,
    "bert-base-multilingual-cased": 9,
    "distilbert-base-uncased": 5,
}
_COVERED = 0.6


def bertscore(output: "Vectors", target: "Vectors") -> tuple[float, float]:
    """Precision and recall. Special tokens can be matched, but do not count themselves."""
    for_output, for_target = [], np.full(len(target), -1.0)
    for start in range(0, len(output), 512):
        block = output[start : start + 512] @ target.T
        for_output.append(block.max(1))
        for_target = np.maximum(for_target, block.max(0))
    return float(np.concatenate(for_output)[1:-1].mean()), float(for_target[1:-1].mean())


@dataclass(frozen=True)
class Similarity:
    """Compares texts by their embeddings. `moverscore` adds MoverScore, with IDF from `corpus` if given."""

    model: str = "FacebookAI/roberta-base"
    layer: int | None = None
    sentence_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    moverscore: bool = field(default=False, metadata=ADDED)
    corpus: tuple[str, ...] = field(default=(), metadata=ADDED)

    card: ClassVar = Card(
        name="similarity",
        measures="Finds main points of a long source or reference that the output may have missed.",
        reading="BERTScore: 0.82 is unrelated, 0.92 says the same.",
        blind_spots="a wrong number or a negation hardly moves it; English only.",
        cost="low",
        reads=(),
        needs=("input", "context", "reference"),
        uses_model=True,
        poor=0.82,
        good=0.92,
        topics=("relevan", "on.topic", "complete", "cover", "similar"),
        version=2,
    )
    arguments: ClassVar = NoArguments

    def __post_init__(self) -> None:
        if self.corpus and not self.moverscore:
            raise ValueError("`corpus` weighs the words of MoverScore, so it needs `moverscore`")

    async def measure(self, item: Item, arguments: NoArguments) -> Evidence:
        if not sentences(item.output_text):
            return Evidence(note="The output has no words.")
        if not (source_sentences(item) or source_sentences(item, "reference")):
            raise ValueError("the item has no words to compare the output with")
        if self.model == Similarity.model and (refusal := decline_non_english(item)):
            return refusal
        (precision, recall), (details, findings) = await asyncio.gather(
            self.bertscore(item), self._meaning(item)
        )
        details = {"precision": precision, "recall": recall} | details
        legend = {"value": "BERTScore (0.82 is unrelated, 0.92 says the same)"}
        note = ""
        if self.moverscore and (moved := await self._moverscore(item)):
            details["moverscore"], exact = moved
            legend["moverscore"] = "MoverScore (1 is the same text)"
            note = "" if exact else f"MoverScore is estimated from {POINTS:,} points of each text."
        value = f_measure(precision, recall)
        return Evidence(value=value, details=details, findings=findings, legend=legend, note=note)

    async def bertscore(self, item: Item) -> tuple[float, float]:
        encoder = await load("encoder", self.model)
        output, *targets = await encoder.embed_tokens((text, self._layer) for text in _compared(item))
        return max((bertscore(output, target) for target in targets), key=lambda pair: f_measure(*pair))

    @property
    def _layer(self) -> int | None:
        return self.layer or _LAYERS.get(self.model.rpartition("/")[2])

    async def _moverscore(self, item: Item) -> tuple[float, bool] | None:
        encoder, texts = await load("encoder", self.model), _compared(item)
        vectors = await encoder.embed_tokens((text, self._layer) for text in texts)
        return await on_worker(lambda: best_score(encoder, texts, vectors, self.corpus))

    async def _meaning(self, item: Item) -> tuple[dict[str, float], list[Finding]]:
        encoder = await load("encoder", self.sentence_model)

        async def embed(spans: list[Span]) -> "Vectors":
            return np.stack(await encoder.embed(span.text for span in spans))

        said = list(prose(item.output_text) or sentences(item.output_text))
        ours, (whole,) = await embed(said), await encoder.embed([item.output_text])
        details: dict[str, float] = {}
        findings: list[Finding] = []
        if len(said) > 1:
            details["flow"] = float((ours[1:] * ours[:-1]).sum(1).mean())
        if turn := item.input_text.strip().rpartition("\n")[2]:
            details["last_turn"] = float(whole @ (await encoder.embed([turn.strip()]))[0])
        for name in ("source", "context", "reference"):
            if wanted := source_sentences(item, name):
                theirs = await embed(wanted)
                closeness = theirs @ ours.T
                details[f"{name}_covered"] = float(closeness.max(1).mean())
                details[f"{name}_match"] = float(closeness.max())
                if name == "source":
                    details["opening"] = float(closeness[0, 0])
                    details["order"] = _order(closeness.argmax(0))
                if name != "context":
                    findings = _coverage(wanted, theirs @ theirs.mean(0), closeness, said)
        return details, findings


def _compared(item: Item) -> list[str]:
    """The texts to embed: the output, followed by its references or else its source."""
    targets = [text for text in item.texts("reference") if text.strip()] or [source_text(item)]
    return [text.strip() for text in (item.output_text, *targets)]


def _order(places: np.ndarray) -> float:
    """The share of consecutive output sentences that keep the source's order."""
    return float((np.diff(places) > 0).mean()) if len(places) > 1 else 1.0


def _coverage(
    wanted: list[Span], centrality: "Vectors", closeness: "Vectors", said: list[Span]
) -> list[Finding]:
    """Whether the output covers each of the five most central sentences."""
    findings = []
    for i in np.argsort(-centrality)[:5]:
        if closeness[i].max() >= _COVERED:
            findings.append(
                Finding.at(wanted[i], "covered by the output", said[closeness[i].argmax()], False)
            )
        elif not is_question(wanted[i].text):
            findings.append(Finding.in_doubt(wanted[i], f"the output may miss this, of {wanted[i].place}"))
    return worst_first(findings)
