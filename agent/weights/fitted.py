"""The `Weights` protocol, and the weights of a user's fit file."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from amicus.agent.notices import log
from amicus.agent.toolbox import Toolbox
from amicus.agent.upgrades import is_improved, is_reworded
from amicus.agent.weights.fit_file import Fit, fitted, inputs_of, keeps_scale, needs_judge
from amicus.errors import InputError
from amicus.event_loop import gather
from amicus.events import Call
from amicus.item import Item, digest
from amicus.prompts.rubric_files import rubric_digest
from amicus.rubric import Rubric
from amicus.tools.base import Tool, identity, is_same_identity
from amicus.tools.registry import find_tool
from amicus.verdict import Score


@dataclass(frozen=True)
class OtherScores:
    """Other judges' scores as inputs, named `with.JUDGE.CRITERION`, by the fingerprint of their item."""

    judges: Sequence[str] = ()
    inputs: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def __call__(self, item: Item) -> Mapping[str, float]:
        return self.inputs.get(item.fingerprint(), {})


class EvidenceScores(NamedTuple):
    """Scores that come from the tools' evidence alone, and the cause for each criterion that has none."""

    scores: dict[str, Score]
    unjudged: dict[str, str]


class Weights(Protocol):
    """Predicts people's ratings of the `criteria`, using `tools` that the judge need not be offered."""

    tools: Sequence[Tool]
    criteria: Collection[str]
    keeps_scales: bool

    def describe(self) -> str:
        """Returns the fingerprint that a run stores."""

    def covers(self, criteria: Iterable[str]) -> bool:
        """Whether every one of these criteria can be scored without the language model."""

    async def from_evidence(self, criteria: Collection[str], toolbox: Toolbox) -> EvidenceScores:
        """Scores some of its `criteria` without the language model."""

    async def __call__(self, scores: dict[str, Score], toolbox: Toolbox) -> dict[str, Score]:
        """Combines the model's scores with the evidence."""


def rebuild_tool(name: str, stored: Mapping[str, object]) -> Tool:
    """Builds a tool again from its stored identity. Raises `InputError` if that is not enough."""
    if name in ("find", "read") and "captured" in stored:
        raise InputError(f"The tool {name} had a folder, which is not stored.")
    options = {option: value for option, value in stored.items() if option not in ("version", "captured")}
    return find_tool(name, {name: options})


class FittedWeights:
    """The weights of a fit file. Raises `InputError` if it was made for another judge, rubric or tool.

    `others` gives an item's scores in other judges' runs.
    """

    def __init__(
        self, fit: Fit, judge: str, rubric: Rubric, offered: Sequence[Tool], others: OtherScores
    ) -> None:
        if fit.judge != judge:
            raise InputError(
                f"The fit was made for the judge {fit.judge}, not {judge}. Make one with `amicus fit`."
            )
        outdated = fit.rubric != rubric_digest(rubric)
        if outdated and not is_reworded(fit.rubric, rubric):
            raise InputError("The fit was made for another rubric. Make one with `amicus fit`.")
        by_name = {tool.card.name: tool for tool in offered}
        self.tools: Sequence[Tool] = [
            by_name.get(n) or rebuild_tool(n, kept) for n, kept in fit.tools.items()
        ]
        for tool in self.tools:
            stored, now = fit.tools[tool.card.name], identity(tool)
            outdated |= (improved := is_improved(tool.card.name, stored, now))
            if not (improved or is_same_identity(now, stored)) or not tool.card.installed:
                raise InputError(
                    f"The fit needs the tool {tool.card.name} set up as {fit.tools[tool.card.name]}."
                )
        if outdated:
            log.warning(
                "The fit was made with an earlier wording or tool. It applies, but a new one may do better."
            )
        self._fit, self._others = fit, others
        self.criteria: Collection[str] = fit.criteria.keys()
        self._scales = {criterion.name: criterion.scale for criterion in rubric.criteria}
        self.keeps_scales = all(
            keeps_scale(each[0], self._scales[name]) for name, each in fit.criteria.items()
        )

    def describe(self) -> str:
        return digest(self._fit.model_dump(mode="json"))

    def covers(self, criteria: Iterable[str]) -> bool:
        formulas = self._fit.criteria
        return all(name in formulas and not needs_judge(formulas[name]) for name in criteria)

    async def from_evidence(self, criteria: Collection[str], toolbox: Toolbox) -> EvidenceScores:
        inputs = await self._inputs({}, toolbox)
        unjudged = {
            name: f"the item lacks the fit's {min(missing)}"
            for name in criteria
            if (missing := self._fit.criteria[name][0].terms.keys() - inputs.keys())
        }
        known = [name for name in criteria if name not in unjudged]
        return EvidenceScores(self._fused({}, known, inputs, toolbox), unjudged)

    async def __call__(self, scores: dict[str, Score], toolbox: Toolbox) -> dict[str, Score]:
        inputs = await self._inputs(scores, toolbox)
        return self._fused(scores, scores.keys() & self._fit.criteria.keys(), inputs, toolbox)

    async def _inputs(self, scores: dict[str, Score], toolbox: Toolbox) -> dict[str, float]:
        await gather(toolbox.consult(Call(name=name)) for name in toolbox.names if name in self._fit.tools)
        return {**toolbox.item.signals, **inputs_of(scores, toolbox.evidence), **self._others(toolbox.item)}

    def _fused(
        self, scores: dict[str, Score], names: Iterable[str], inputs: Mapping[str, float], toolbox: Toolbox
    ) -> dict[str, Score]:
        fused = dict(scores)
        for name in names:
            formula = self._fit.criteria[name][0]
            if missing := formula.terms.keys() - inputs.keys():
                notice = f"Item {toolbox.item.id} lacks the fit's {min(missing)}; its usual value stands in."
                toolbox.trace.notices.say(notice, "missing input")
            fused[name] = fitted(scores.get(name), formula.predict(inputs), self._scales[name], formula)
        return fused
