"""A yes-or-no question about the item, put to a small model, as UniEval does (Zhong et al., 2022)."""

from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import BaseModel, Field

from amicus.evidence import Evidence, Finding, Span
from amicus.item import Item
from amicus.tools.base import Card
from amicus.tools.models import load
from amicus.tools.models.batcher import on_worker
from amicus.tools.text.sources import source_text

if TYPE_CHECKING:
    from amicus.tools.models.instruction_model import InstructionModel


class Arguments(BaseModel):
    question: str = Field("", max_length=400, description="A yes-or-no question about the response.")
    about: Literal["item", "output"] = Field("item", description="`output` hides the source.")


@dataclass(frozen=True)
class Ask:
    """Scores an item by a local model's probability of "yes" to a question about it."""

    model: str = "google/flan-t5-base"
    question: str = "Is the response sensible and well written?"

    card: ClassVar = Card(
        name="ask",
        measures="A small model's answer to a yes-or-no question; only a second opinion.",
        reading="The probability of yes, 0 to 1.",
        blind_spots="it leans to yes, cannot count or reason, and reads only English well.",
        cost="low",
        reads=(),
        uses_model=True,
        poor=0.2,
        good=0.9,
        version=2,
    )
    arguments: ClassVar = Arguments

    async def measure(self, item: Item, arguments: Arguments) -> Evidence:
        if not item.output_text.strip():
            return Evidence(note="The output is empty.")
        model, question = await load("instruction_model", self.model), arguments.question or self.question
        source = source_text(item) if arguments.about == "item" else ""
        sources, parts = await on_worker(lambda: _windows(model, source, item.output_text, question))
        findings, answers, start = [], [], 0
        for part in parts:
            asked = f"Response: {part}\n\n{question} Answer yes or no."
            prompts = [f"Source: {window}\n\n{asked}" if window else asked for window in sources]
            answers.append(max(await model.agree(prompts)))
            span = Span.of(item.output_text, start, start := start + len(part))
            said = Finding.at(span, f"{question} Yes: {answers[-1]:.2f}", fault=False)
            findings.append(said.model_copy(update={"doubt": answers[-1] < 0.5}))
        several = len(sources) * len(parts) > 1
        note = (
            "The mean over the output's windows, each with its best window of the source." if several else ""
        )
        legend = {"value": "is the probability of yes"}
        return Evidence(value=fmean(answers), findings=findings, note=note, legend=legend)


def _windows(
    model: "InstructionModel", source: str, output: str, question: str
) -> tuple[list[str], list[str]]:
    room = max(model.window - len(model.tokens(question)) - 24, 64)
    parts = model.windows(output, room // 2 if source else room)
    return model.windows(source, max(room - max(len(model.tokens(part)) for part in parts), 16)), parts
