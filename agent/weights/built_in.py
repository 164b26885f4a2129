"""The built-in weights with which the judge `local` scores built-in rubrics from the tools' evidence.

A criterion is scored by a formula that was fitted to people's labels, on items like the labelled ones, or by
an exact tool. It must be worded as in the built-in rubric.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from amicus.agent.toolbox import Toolbox
from amicus.agent.weights.applicability import out_of_domain
from amicus.agent.weights.fit_file import Fit, fitted, inputs_of
from amicus.agent.weights.fitted import EvidenceScores
from amicus.analysis.regression import Formula
from amicus.criterion import Criterion
from amicus.event_loop import gather
from amicus.events import Call
from amicus.evidence import Evidence
from amicus.item import digest
from amicus.prompts.rubric_files import built_in_rubrics, is_earlier, load_rubric, rubric_digest, shipped_fit
from amicus.rubric import Rubric
from amicus.tools.base import Tool, identity
from amicus.tools.selection import informs
from amicus.verdict import Score

# By rubric and criterion: the result that is 1 for a pass and 0 for a fail, and what the item needs for it.
_EXACT = {
    ("code", "correctness"): ("python", "tests that can be run"),
    ("math", "correctness"): ("arithmetic.answer_matches", "a reference whose final answer can be compared"),
}


class BuiltInWeights:
    """The `Weights` of the judge `local`. It runs only the tools that a scorable criterion needs."""

    keeps_scales = True

    def __init__(self, rubric: Rubric, tools: Sequence[Tool]) -> None:
        self._criteria, self.tools = rubric.by_name, tools
        self._cards = {tool.card.name: tool.card for tool in tools}
        self.formulas = _usable_formulas(rubric, tools)
        self._exact = {
            name: exact
            for name in _unchanged(rubric)
            if (exact := _EXACT.get((rubric.name, name))) and _tool_of(exact[0]) in self._cards
        }
        self.criteria: Collection[str] = self.formulas.keys() | self._exact.keys()

    def describe(self) -> str:
        return f"built in ({digest(self.formulas)[:8]})"

    def covers(self, criteria: Iterable[str]) -> bool:
        return all(name in self.criteria for name in criteria)

    async def from_evidence(self, criteria: Collection[str], toolbox: Toolbox) -> EvidenceScores:
        measured = EvidenceScores({}, {})
        results = await gather(self._score(self._criteria[name], toolbox) for name in criteria)
        for name, result in zip(criteria, results, strict=True):
            if isinstance(result, Score):
                measured.scores[name] = result
            else:
                measured.unjudged[name] = result
        return measured

    async def __call__(self, scores: dict[str, Score], toolbox: Toolbox) -> dict[str, Score]:
        return (await self.from_evidence([name for name in scores if name in self.criteria], toolbox)).scores

    async def _score(self, criterion: Criterion, toolbox: Toolbox) -> Score | str:
        """Returns the score, or the cause that there is none."""
        if criterion.name in self._exact:
            return await self._score_exactly(criterion, toolbox)
        if difference := out_of_domain(toolbox.item, checks_claims="nli" in self._cards):
            return f"{difference}, and the judge `local` was not measured on such items"
        formulas = self.formulas[criterion.name]
        weighed = {_tool_of(term) for formula in formulas for term in formula.terms}
        informing = {name for name, card in self._cards.items() if informs(card, criterion)}
        # A tool without a weight only adds findings to the reason, which is not worth loading a model for.
        free = {name for name in informing if not self._cards[name].uses_model}
        evidence = await self._consult(weighed | free, toolbox)
        inputs = inputs_of({}, evidence)
        for formula in formulas:
            if formula.applies(inputs) and formula.terms.keys() <= inputs.keys():
                reason = [
                    _describe_weights(formula, inputs),
                    *_faults([entry for entry in evidence if entry.tool in informing]),
                ]
                score = fitted(None, formula.predict(inputs), criterion.scale, formula)
                return score.model_copy(update={"reason": " ".join(reason)})
        lacking = min(formulas[-1].terms.keys() - inputs.keys(), default="")
        if failure := toolbox.errors.get(_tool_of(lacking)):
            return f"the tool {_tool_of(lacking)} failed: {failure}"
        if not toolbox.item.has("reference") and any("reference" in term for term in formulas[-1].terms):
            return "the judge `local` needs a reference for it"
        return f"the tools gave no {lacking or 'result that the weights hold for'} on this item"

    async def _score_exactly(self, criterion: Criterion, toolbox: Toolbox) -> Score | str:
        result, needs = self._exact[criterion.name]
        evidence = await self._consult({_tool_of(result)}, toolbox)
        if (passed := inputs_of({}, evidence).get(result)) is None:
            return f"the judge `local` needs {needs}"
        value = criterion.scale.high if passed else criterion.scale.low
        reason = " ".join([evidence[0].note, *_faults(evidence)])
        return Score(value=value, method="check", label=criterion.scale.nearest(value), reason=reason)

    async def _consult(self, tools: Collection[str], toolbox: Toolbox) -> list[Evidence]:
        names = [
            name for name, card in self._cards.items() if name in tools and card.runs_alone(toolbox.item)
        ]
        answers = await gather(toolbox.consult(Call(name=name)) for name in names)
        return [answer.evidence for answer in answers if answer.evidence]


def weighed_tools(rubric: Rubric) -> list[str]:
    """Returns the tools that the built-in weights use for this rubric."""
    return list(fit.tools) if (fit := _fit_of(rubric)) else []


def _fit_of(rubric: Rubric) -> Fit | None:
    ships = rubric.name in built_in_rubrics() and shipped_fit(rubric.name).is_file()
    return Fit.load(shipped_fit(rubric.name)) if ships else None


def _usable_formulas(rubric: Rubric, tools: Sequence[Tool]) -> dict[str, list[Formula]]:
    """Returns the built-in formulas whose criteria and tools are unchanged."""
    if not (fit := _fit_of(rubric)):
        return {}
    usable = {tool.card.name for tool in tools if fit.tools.get(tool.card.name) == identity(tool)}
    usable_formulas = {
        name: [
            formula for formula in fit.criteria.get(name, ()) if set(map(_tool_of, formula.terms)) <= usable
        ]
        for name in _unchanged(rubric)
    }
    return {name: formulas for name, formulas in usable_formulas.items() if formulas}


def _unchanged(rubric: Rubric) -> list[str]:
    """Returns the criteria that are worded as in the built-in rubric, in this or an earlier release."""
    if rubric.name not in built_in_rubrics():
        return []
    original, earlier = load_rubric(rubric.name).by_name, is_earlier(rubric_digest(rubric), rubric.name)
    return [
        name
        for name, criterion in rubric.by_name.items()
        if earlier or (name in original and _wording(criterion) == _wording(original[name]))
    ]


def _tool_of(term: str) -> str:
    return term.partition(".")[0]


def _wording(criterion: Criterion) -> str:
    return rubric_digest(Rubric.model_construct(criteria=[criterion]))


def _describe_weights(formula: Formula, inputs: Mapping[str, float]) -> str:
    """Says which tools raised the score and which lowered it, the strongest first."""
    pulls: dict[str, float] = defaultdict(float)
    for term, pull in formula.pulls(inputs).items():
        pulls[_tool_of(term)] += pull
    strongest = sorted(pulls, key=lambda tool: -abs(pulls[tool]))
    effects = [f"{tool} {'raised' if pulls[tool] > 0 else 'lowered'} it" for tool in strongest]
    return f"The score is from fitted weights: {', and '.join(effects)}."


def _faults(evidence: Sequence[Evidence]) -> list[str]:
    faults = [(entry.tool, finding) for entry in evidence for finding in entry.findings if finding.fault][:2]
    return [f"{tool}: {one.note}" + f": “{one.text[:160]}”" * bool(one.text) for tool, one in faults]
