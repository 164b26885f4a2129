"""GPTScore (Fu et al., 2023): how likely a language model finds the output."""

from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

from amicus.evidence import Evidence, Finding
from amicus.item import Item
from amicus.tools.base import Card, NoArguments
from amicus.tools.models import load
from amicus.tools.models.batcher import on_worker
from amicus.tools.text.claims import prose
from amicus.tools.text.language import decline_non_english

_STUMBLING = -5.5


@dataclass(frozen=True)
class Fluency:
    """Scores fluency by the probability that a local language model gives the output's tokens."""

    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"

    card: ClassVar = Card(
        name="fluency",
        measures="How likely a small language model finds the output; "
        "spots a garbled sentence in a long text.",
        reading="Mean log-probability of a token: above -3.5 is ordinary prose, below -6 is garbled. "
        "A `gain` above 15 means that the output follows from the input.",
        blind_spots="it favours dull and repeated text, and marks down rare names; English only.",
        cost="low",
        reads=(),
        uses_model=True,
        poor=-6.5,
        good=-3.5,
        topics=("fluen", "gramma", "readab", "well.written"),
        version=2,
    )
    arguments: ClassVar = NoArguments

    async def measure(self, item: Item, arguments: NoArguments) -> Evidence:
        if not (found := prose(item.output_text)):
            return Evidence(note="The output has no prose.", legend={})
        if self.model == Fluency.model and (refusal := decline_non_english(item, source="")):
            return refusal
        scorer = await load("causal_scorer", self.model)
        prompt = item.input_text and f"{item.input_text}\n"
        alone, after = await scorer.score([("", item.output_text), (prompt, item.output_text)])
        details, note = {"alone": fmean(token.logprob for token in alone)}, ""
        if prompt:
            details["given_input"] = fmean(token.logprob for token in after)
            details["gain"] = (details["given_input"] - details["alone"]) * len(alone)
            (read,) = await on_worker(lambda: scorer.source_windows(prompt))
            if len(read) < len(prompt):
                note = f"The output was read after the last {len(read):,} characters of the input."
        means = [
            fmean([t.logprob for t in alone if sentence.start < t.end <= sentence.end] or [0])  # type: ignore[operator]
            for sentence in found
        ]
        details["worst"] = worst = min(means)
        doubts = [Finding.in_doubt(found[means.index(worst)], "may be garbled")] if worst < _STUMBLING else []
        legend = {"value": "log-probability a token (above -3.5 is ordinary, below -6 garbled)"}
        return Evidence(value=details["alone"], details=details, findings=doubts, note=note, legend=legend)
