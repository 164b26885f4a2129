"""What a tool tells the judge."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat

# A doubt is often nothing, and the judge pays for each word that it reads.
_MOST_DOUBTS = 2


class Span(BaseModel):
    """Characters `start` to `end` of one text of an item: `item.texts(field)[index]`."""

    text: str = ""
    start: int | None = None
    end: int | None = None
    field: str = "output"
    index: int = 0

    @property
    def place(self) -> str:
        """The text that it is in, by number where there are several: "passage 2", "the input"."""
        numbered = {"context": "passage", "steps": "step"}.get(self.field)
        return f"{numbered} {self.index + 1}" if numbered else f"the {self.field}"

    @staticmethod
    def of(output: str, start: int, end: int) -> "Span":
        """The part of `output` from the character `start` up to `end`."""
        return Span(text=output[start:end], start=start, end=end)


class Finding(Span):
    """Something that a tool noticed, and the passage that it was compared with.

    `fault` is false for a finding in the output's favour, such as a sentence that is supported, and
    for a `doubt`: something that is worth a look and may well be sound.
    """

    note: str = ""
    fault: bool = True
    passage: Span | None = None
    doubt: bool = Field(False, exclude_if=lambda doubt: not doubt)

    @classmethod
    def at(cls, span: Span, note: str, passage: Span | None = None, fault: bool = True) -> "Finding":
        """A finding about `span`, which was compared with `passage`."""
        return cls(**dict(span), note=note, passage=passage, fault=fault)

    @classmethod
    def in_doubt(cls, span: Span, note: str, passage: Span | None = None) -> "Finding":
        """A doubt about `span`, which is no fault."""
        return cls(**dict(span), note=note, passage=passage, fault=False, doubt=True)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Faults, then doubts, then the rest, each in the order given."""
    return sorted(findings, key=lambda finding: (not finding.fault, not finding.doubt))


class Evidence(BaseModel):
    """The result of one tool call. `value` is None where there was nothing to measure.

    In a pair, `side` is the answer that was measured: `a` or `b`. With a `legend`, the judge reads only the
    numbers that it names (`value`, or keys of `details`), each with the legend's words for it.

    A call that `failed` measured nothing, and its `note` says why. The judge reads that, and the verdict has
    it in `tool_errors` and not as evidence.
    """

    tool: str = ""
    value: FiniteFloat | None = None
    findings: list[Finding] = []
    details: dict[str, FiniteFloat] = {}
    note: str = ""
    arguments: dict[str, Any] = {}
    side: str | None = Field(None, exclude_if=lambda side: side is None)
    legend: dict[str, str] | None = Field(None, exclude_if=lambda legend: legend is None)
    failed: bool = Field(False, exclude_if=lambda failed: not failed)

    @property
    def headline(self) -> str:
        """The tool, its value and its note, without the findings."""
        value = "" if self._is_text else f"{_number(self.value, 2)}."
        return " ".join(filter(None, [f"{self.tool}:", value, self.note]))

    @property
    def _is_text(self) -> bool:
        """Whether the note is the whole result."""
        return self.value is None and bool(self.note) and not self.details

    def describe(self, most: int = 5) -> str:
        """The result in words, as the judge reads it: the numbers, then the worst `most` findings."""
        found = worst_first(f for f in self.findings if f.fault or f.doubt or self.arguments)
        faults = sum(finding.fault for finding in found)
        shown = found[: most if self.arguments else min(most, faults + max(_MOST_DOUBTS, most - 5))]
        lines, quoted = [" ".join(filter(None, [f"{self.tool}:", self._numbers(), self.note]))], None
        for finding in shown:
            quote = f": “{_brief(finding.text)}”" if finding.text else ""
            lines.append(f"- {'doubt: ' * finding.doubt}{finding.note}{quote}")
            if finding.passage and finding.passage != quoted:
                lines.append(f"  closest, in {finding.passage.place}: “{finding.passage.text}”")
            quoted = finding.passage
        if len(found) > len(shown):
            lines.append(f"- and {len(found) - len(shown)} more{' in doubt' * (faults <= len(shown) < most)}")
        return "\n".join(lines)

    def _numbers(self) -> str:
        if self._is_text:
            return ""
        if self.legend is None:
            numbers = ", ".join(f"{name} {_number(value, 2)}" for name, value in self.details.items())
            return f"{_number(self.value, 4)}{f' ({numbers})' if numbers else ''}."
        known = {"value": self.value, **self.details}
        told = [
            f"{_number(known[name], 2)} {words}"
            for name, words in self.legend.items()
            if known.get(name) is not None
        ]
        return f"{'; '.join(told)}." if told else ""


def _brief(text: str) -> str:
    """The judge has the output before it, and needs only to find the place."""
    return text if len(text) <= 240 else f"{text[:240]}…"


def _number(value: float | None, digits: int) -> str:
    return "no value" if value is None else f"{round(value, digits):.10g}"
