"""Evidence: the values and findings that a tool returns to the judge."""

import json
import math
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, FiniteFloat

# Most doubts turn out to be harmless and each costs tokens, so the judge is shown only a few.
_MAX_DOUBTS = 2
_MAX_EXACT_INTEGER = 2**53
# The arguments that displays show as code.
CODE_ARGUMENTS = ("query", "command", "code")

Cell = str | bool | int | float | None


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
    a `doubt`, which is worth checking but may well be correct. A tool that counts findings of several kinds
    sets `detail` to the key of its `details` that the finding counts towards.
    """

    note: str = ""
    fault: bool = True
    passage: Span | None = None
    doubt: bool = Field(False, exclude_if=lambda doubt: not doubt)
    detail: str = Field("", exclude_if=lambda detail: not detail)

    @classmethod
    def at(cls, span: Span, note: str, passage: Span | None = None, fault: bool = True) -> "Finding":
        """A finding about `span`, which was compared with `passage`."""
        return cls(**vars(span), note=note, passage=passage, fault=fault)

    @classmethod
    def in_doubt(cls, span: Span, note: str, passage: Span | None = None) -> "Finding":
        """A doubt about `span`, which is no fault."""
        return cls(**vars(span), note=note, passage=passage, fault=False, doubt=True)

    @classmethod
    def at_step(cls, step: int, note: str, text: str = "", doubt: bool = False) -> "Finding":
        """A finding about one step of a run, counted from 1."""
        note = f"step {step}: {note}"
        return cls(field="steps", index=step - 1, text=text, note=note, fault=not doubt, doubt=doubt)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sorts findings into faults, then doubts, then the rest, keeping their order within each."""
    return sorted(findings, key=lambda finding: (not finding.fault, not finding.doubt))


def _storable(cell: Cell) -> Cell:
    """Turns a number into text if JSON would store it as null, or a browser would round it."""
    if isinstance(cell, float) and not math.isfinite(cell):
        return str(cell)
    return str(cell) if isinstance(cell, int) and abs(cell) > _MAX_EXACT_INTEGER else cell


def format_cell(cell: Cell) -> str:
    """A cell on one line. Text is quoted if it could be taken for NULL, several cells or other text."""
    if not isinstance(cell, str):
        return "NULL" if cell is None else json.dumps(cell)
    is_plain = cell.isprintable() and cell == cell.strip() and "|" not in cell and not cell.startswith('"')
    return cell if is_plain and cell not in ("", "NULL") else json.dumps(cell, ensure_ascii=False)


class Table(BaseModel):
    """The first `rows` of a query's result, which has `total_rows` in all. None is NULL."""

    columns: list[str]
    rows: list[list[Annotated[Cell, AfterValidator(_storable)]]]
    total_rows: int

    @property
    def caption(self) -> str:
        """How many rows the result has, and how many of them are here."""
        total = f"{self.total_rows:,} row{'s' * (self.total_rows != 1)}"
        return total if len(self.rows) >= self.total_rows else f"the first {len(self.rows):,} of {total}"

    def __str__(self) -> str:
        heading = " | ".join(map(format_cell, self.columns))
        lines = (" | ".join(map(format_cell, row)) for row in self.rows)
        return "\n".join([f"Result, {self.caption}:", heading, *lines])


class Excerpt(BaseModel):
    """Text from a file, with its page or its lines. Both count from 1."""

    file: str
    page: int | None = Field(None, exclude_if=lambda page: page is None)
    first_line: int | None = Field(None, exclude_if=lambda line: line is None)
    last_line: int | None = Field(None, exclude_if=lambda line: line is None)
    text: str

    @property
    def place(self) -> str:
        """Where the text is, such as "report.pdf, page 3" or "cart.py, lines 10-24"."""
        if self.page is not None:
            return f"{self.file}, page {self.page}"
        if self.first_line is None:
            return self.file
        if self.last_line in (None, self.first_line):
            return f"{self.file}, line {self.first_line}"
        return f"{self.file}, lines {self.first_line}-{self.last_line}"

    @property
    def numbered(self) -> str:
        """The text, with line numbers if the file has no pages."""
        if self.page is not None or self.first_line is None:
            return self.text
        lines = enumerate(self.text.removesuffix("\n").split("\n"), self.first_line)
        return "\n".join(f"{number}|{line}" for number, line in lines)

    def __str__(self) -> str:
        return f"[{self.place}]\n{self.numbered}"


class Printed(BaseModel):
    """What a command wrote to stdout and stderr. `exit_code` is None if it was stopped, or has none."""

    text: str
    exit_code: int | None = None

    @property
    def caption(self) -> str:
        """The exit code, and whether anything was printed."""
        if self.exit_code is None:
            return "Printed" if self.text else "Nothing was printed"
        return f"Exit code {self.exit_code}{'' if self.text else ', and nothing was printed'}"

    def __str__(self) -> str:
        return f"{self.caption}:\n{self.text.rstrip()}" if self.text else f"{self.caption}."


class Evidence(BaseModel):
    """The result of one tool call. `value` is None if there was nothing to measure.

    A tool that opens the item's files gives a query's `table`, `excerpts` of documents, or what a command
    `printed`. The query or command that the judge wrote is in `arguments`.

    In a pair, `side` is the output that was measured: `a` or `b`. A `legend` maps `value` and keys of
    `details` to the words that explain them, and the judge is shown only those numbers.

    A call that `failed` measured nothing, and its `note` says why. The judge reads the note, and the verdict
    lists it in `tool_errors` and not as evidence.

    If a check ran the tool, `check` is the name of its criterion. `passed` is its result, and is None if the
    check gave a number or could not decide.
    """

    tool: str = ""
    value: FiniteFloat | None = None
    findings: list[Finding] = Field(default_factory=list)
    details: dict[str, FiniteFloat] = Field(default_factory=dict)
    note: str = ""
    arguments: dict[str, Any] = Field(default_factory=dict)
    side: str | None = Field(None, exclude_if=lambda side: side is None)
    legend: dict[str, str] | None = Field(None, exclude_if=lambda legend: legend is None)
    failed: bool = Field(False, exclude_if=lambda failed: not failed)
    table: Table | None = Field(None, exclude_if=lambda table: table is None)
    excerpts: list[Excerpt] = Field(default_factory=list, exclude_if=lambda excerpts: not excerpts)
    printed: Printed | None = Field(None, exclude_if=lambda printed: printed is None)
    check: str = Field("", exclude_if=lambda check: not check)
    passed: bool | None = Field(None, exclude_if=lambda passed: passed is None)

    @property
    def contents(self) -> list[Table | Excerpt | Printed]:
        """The table, the excerpts and the printed text, of which most tools give none."""
        return [part for part in (self.table, *self.excerpts, self.printed) if part is not None]

    @property
    def headline(self) -> str:
        """The tool, its value, its note and its contents, without the findings."""
        value = "" if self._is_text else f"{_format_number(self.value, 2)}."
        summary = " ".join(filter(None, [f"{self.tool}:", value, self.note]))
        return "\n".join([summary, *map(str, self.contents)])

    @property
    def _is_text(self) -> bool:
        """Whether the note and the contents are the whole result."""
        return self.value is None and bool(self.note or self.contents) and not self.details

    @property
    def argument_texts(self) -> dict[str, str]:
        """The arguments as a person reads them: text as it is, and anything else as JSON."""
        return {
            name: given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
            for name, given in self.arguments.items()
        }

    @property
    def check_lead(self) -> str:
        """The words that name the check before the tool's name. Empty if no check ran the tool."""
        result = {True: " passed", False: " failed", None: ""}[self.passed]
        return f"Check {self.check}{result}, by " if self.check else ""

    def in_words(self) -> "Evidence":
        """A copy for people to read, whose note says in sentences what the judge was told in numbers."""
        if self._is_text:
            return self
        return self.model_copy(update={"note": self.sentences, "details": {}, "legend": {}})

    @property
    def sentences(self) -> str:
        """The note, after the numbers in words. A check's note already has its number."""
        if self.check or self._is_text:
            numbers = ""
        elif self.legend is not None:
            numbers = self._numbers()
        else:
            values = {"value": self.value, **self.details}.items()
            said = [f"{n.replace('_', ' ')} is {_format_number(v, 4)}" for n, v in values if v is not None]
            numbers = f"Its {', '.join(said)}." if said else ""
        return " ".join(filter(None, [numbers, self.note])) or ("" if self._is_text else self._tally())

    def _tally(self) -> str:
        if faults := sum(finding.fault for finding in self.findings):
            return f"It found {faults} fault{'s' * (faults != 1)}."
        if self.value is None:
            return "It found nothing to measure."
        return "Its condition is not met." if self.passed is False else "It found no fault."

    def describe(self, most: int = 5) -> str:
        """The result in words, as the judge reads it after its call: the summary, then the contents."""
        return "\n".join([self.summary(most), *map(str, self.contents)])

    def describe_call(self) -> str:
        """The arguments and the result, for a reader who did not make the call."""
        asked = (f"{self.tool} {name}: {text}" for name, text in self.argument_texts.items())
        return "\n".join([*asked, self.check_lead + self.describe()])

    def summary(self, most: int = 5) -> str:
        """The numbers and the note, then the worst `most` findings."""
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
            if numbers and self.value is None:
                return f"{numbers}."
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
