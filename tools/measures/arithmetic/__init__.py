"""Checks the sums in the output, and its final answer against the reference's."""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import BaseModel, Field

from amicus.evidence import Evidence, Finding, Span
from amicus.item import Item
from amicus.tools.base import Card
from amicus.tools.isolation import in_thread
from amicus.tools.measures.arithmetic.calculator import calculate, format_number
from amicus.tools.measures.arithmetic.equations import check_equations
from amicus.tools.measures.arithmetic.equivalence import same_answer
from amicus.tools.measures.arithmetic.final_answers import expected_answer, final_answer


class Arguments(BaseModel):
    expression: str = Field("", description="A sum to work out instead.")


@dataclass(frozen=True)
class Arithmetic:
    """Checks an output's equations and final answer, or works out an expression for the judge."""

    card: ClassVar = Card(
        name="arithmetic",
        measures="Checks the output's equations exactly, and its final answer against the reference.",
        reading="0 to 1, the share of checks passed, and 0 if the final answer is wrong.",
        blind_spots="steps with unknowns, and whether the right sum was chosen.",
        cost="none",
        reads=(),
        exact=True,
        poor=0,
        good=1,
        topics=("arithmetic", "calculat", r"math", r"sums?\b", "numerical"),
        version=4,
    )
    flags: ClassVar = ("answer_matches",)
    arguments: ClassVar = Arguments

    async def measure(self, item: Item, arguments: Arguments) -> Evidence:
        if arguments.expression and "=" not in arguments.expression.rstrip("= ?"):
            value = calculate(arguments.expression.rstrip("= ?"))
            note = f"{arguments.expression} comes to {format_number(value)}."
            return Evidence(value=float(value) if abs(value) < 10**300 else None, note=note)
        if arguments.expression:
            checked = check_equations(arguments.expression)
            faults = [Finding(text=arguments.expression, note=e.fault) for e in checked if e.fault]
            return Evidence(value=1 - len(faults) / len(checked) if checked else None, findings=faults)
        return await in_thread(self._check, item)

    def _check(self, item: Item) -> Evidence:
        equations = check_equations(item.output_text)
        findings = [
            Finding.at(Span.of(item.output_text, e.start, e.end), e.fault) for e in equations if e.fault
        ]
        details, checks = {"equations": len(equations), "wrong": len(findings)}, len(equations)
        note = f"{checks - len(findings)} of {checks} equations hold." if checks else "There is no equation."
        expected = [
            found._replace(span=found.span.model_copy(update={"field": "reference", "index": index}))
            for index, reference in enumerate(item.texts("reference"))
            if (found := expected_answer(reference))
        ]
        answer = final_answer(item.output_text)
        verdicts = {same_answer(wanted, answer, item.output_text) for wanted in expected}
        matches = True in verdicts
        if None in verdicts and not matches:
            note += " The final answer could not be compared with the reference's."
        elif expected:
            details["answer_matches"], checks = int(matches), checks + 1
            note += f" The final answer {'matches' if matches else 'differs from'} the reference's."
            if not matches:
                fault = f"the reference's final answer is {expected[0].text}"
                findings.append(Finding.at(answer.span if answer else Span(), fault, expected[0].span))
        # Right sums do not make up for a wrong answer.
        value = details.get("answer_matches", 1) * (1 - len(findings) / checks) if checks else None
        return Evidence(value=value, details=details, findings=findings, note=note)
