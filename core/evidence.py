"""Evidence: the values and findings that a tool returns to the judge."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat

# Most doubts turn out to be harmless and each costs tokens, so the judge is shown only a few.
_MAX_DOUBTS = 2


class Span(BaseModel):
    """Characters `start` to `end` of one text of an item: `item.texts(field)[index]`."""

    text: str = ""
    start: int | None = None
    end: int | None = None
    field: str = "output"
    index: int = 0

    @property
    def place(self) -> str:
        """Names the text that the span is in, such as "passage 2" or "the input"."""
        numbered = {"context": "passage", "steps": "step"}.get(self.field)
        return f"{numbered} {self.index + 1}" if numbered else f"the {self.field}"

    @staticmethod
    def of(output: str, start: int, end: int) -> "Span":
        """The part of `output` from the character `start` up to `end`."""
        return Span(text=output[start:end], start=start, end=end)


class Finding(Span):
    """A span that a tool flagged, and the passage that it was compared with.

    `fault` is false for a finding in the output's favour, such as a supported sentence. It is also false for
    a `doubt`, which is worth checking but may well be correct.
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
    """Sorts findings into faults, then doubts, then the rest, keeping their order within each."""
    return sorted(findings, key=lambda finding: (not finding.fault, not finding.doubt))


class Evidence(BaseModel):
    """The result of one tool call. `value` is None if there was nothing to measure.

    In a pair, `side` is the output that was measured: `a` or `b`. A `legend` maps `value` and keys of
    `details` to the words that explain them, and the judge is shown only those numbers.

    A call that `failed` measured nothing, and its `note` says why. The judge reads the note, and the verdict
    lists it in `tool_errors` and not as evidence.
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
        value = "" if self._is_text else f"{_format_number(self.value, 2)}."
        return " ".join(filter(None, [f"{self.tool}:", value, self.note]))

    @property
    def _is_text(self) -> bool:
        """Whether the note is the whole result."""
        return self.value is None and bool(self.note) and not self.details

    def describe(self, most: int = 5) -> str:
        """The result in words, as the judge reads it: the numbers, then the worst `most` findings."""
        found = worst_first(f for f in self.findings if f.fault or f.doubt or self.arguments)
        faults = sum(finding.fault for finding in found)
        shown = found[: most if self.arguments else min(most, faults + max(_MAX_DOUBTS, most - 5))]
        lines, quoted = [" ".join(filter(None, [f"{self.tool}:", self._numbers(), self.note]))], None
        for finding in shown:
            quote = f": “{_truncate(finding.text)}”" if finding.text else ""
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
            numbers = ", ".join(f"{name} {_format_number(value, 2)}" for name, value in self.details.items())
            return f"{_format_number(self.value, 4)}{f' ({numbers})' if numbers else ''}."
        known = {"value": self.value, **self.details}
        described = [
            f"{_format_number(known[name], 2)} {words}"
            for name, words in self.legend.items()
            if known.get(name) is not None
        ]
        return f"{'; '.join(described)}." if described else ""


def _truncate(text: str) -> str:
    """Truncates a quote. The judge already has the output, and needs only to find the place."""
    return text if len(text) <= 240 else f"{text[:240]}…"


def _format_number(value: float | None, digits: int) -> str:
    return "no value" if value is None else f"{round(value, digits):.10g}"
