"""Truncates a tool's result to the size limits, and marks each cut."""

from itertools import islice
from typing import TypeVar

from amicus.evidence import Cell, Evidence, Excerpt, Finding, Printed, Span, Table, format_cell, worst_first

S = TypeVar("S", bound=Span)

_CHARACTERS = 4000
_NAME = 100
_FINDINGS = 200
_DETAILS = 50
_COLUMNS = 50
_ROWS = 200
_CELL = 1000
_EXCERPTS = 20
_PATH = 1000
# For a table, for all excerpts together, and for printed text: about 4,000 tokens.
_CONTENT_CHARACTERS = 16_000


def truncate_text(text: str, most: int = _CHARACTERS) -> str:
    """Truncates a text, and replaces lone surrogates, which cannot be stored."""
    kept = _encodable(text[:most])
    return kept if len(text) <= most else f"{kept}… [cut to {most:,} of {len(text):,} characters]"


def truncate_evidence(evidence: Evidence) -> Evidence:
    """Truncates every part of evidence. Faults are kept before other findings."""
    if _is_small(evidence):
        return evidence
    findings, details, note = evidence.findings, evidence.details, truncate_text(evidence.note)
    if len(findings) > _FINDINGS:
        note += f" [cut to {_FINDINGS} of {len(findings):,} findings]"
        findings = worst_first(findings)[:_FINDINGS]
    if len(details) > _DETAILS:
        note += f" [cut to {_DETAILS} of {len(details):,} numbers]"
    details = {truncate_text(name, _NAME): value for name, value in islice(details.items(), _DETAILS)}
    if evidence.table and len(evidence.table.columns) > _COLUMNS:
        note += f" [cut to {_COLUMNS} of {len(evidence.table.columns):,} columns]"
    excerpts = _excerpts(evidence.excerpts)
    if len(excerpts) < len(evidence.excerpts):
        note += f" [cut to {len(excerpts)} of {len(evidence.excerpts):,} excerpts]"
    truncated = {
        "note": note,
        "details": details,
        "findings": list(map(_finding, findings)),
        "table": evidence.table and _table(evidence.table),
        "excerpts": excerpts,
        "printed": evidence.printed and _printed(evidence.printed),
    }
    return evidence.model_copy(update=truncated)


def _is_small(evidence: Evidence) -> bool:
    """Whether it has only a few short ASCII texts, and so needs no copy. Most results of checks do."""
    if evidence.contents or max(len(evidence.findings), len(evidence.details)) > _DETAILS:
        return False
    texts = [evidence.note, *evidence.details]
    for finding in evidence.findings:
        texts += finding.text, finding.note, finding.passage.text if finding.passage else ""
    return max(map(len, texts)) <= _NAME and "".join(texts).isascii()


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _table(table: Table) -> Table:
    """Keeps the first rows that fit, and at least one. The table's caption says how many those are."""
    columns = [truncate_text(name, _NAME) for name in table.columns[:_COLUMNS]]
    cell_limit = min(_CELL, _CONTENT_CHARACTERS // max(len(columns), 1))
    rows: list[list[Cell]] = []
    room = _CONTENT_CHARACTERS
    for row in table.rows[:_ROWS]:
        cells = [truncate_text(c, cell_limit) if isinstance(c, str) else c for c in row[: len(columns)]]
        room -= sum(len(format_cell(cell)) + len(" | ") for cell in cells)
        if room < 0 and rows:
            break
        rows.append(cells)
    return Table(columns=columns, rows=rows, total_rows=max(table.total_rows, len(table.rows)))


def _excerpts(excerpts: list[Excerpt]) -> list[Excerpt]:
    """Keeps the first excerpts that fit whole, or the start of the first if it does not fit."""
    kept: list[Excerpt] = []
    room = _CONTENT_CHARACTERS
    for excerpt in excerpts[:_EXCERPTS]:
        room -= len(excerpt.text)
        if room < 0 and kept:
            break
        text, last_line = truncate_text(excerpt.text, _CONTENT_CHARACTERS), excerpt.last_line
        if room < 0 and excerpt.first_line is not None:
            last_line = excerpt.first_line + text.count("\n")
        file = truncate_text(excerpt.file, _PATH)
        kept.append(excerpt.model_copy(update={"file": file, "text": text, "last_line": last_line}))
    return kept


def _printed(printed: Printed) -> Printed:
    """Keeps the start and the end, since a command's result is often in its last lines."""
    text, half = printed.text, _CONTENT_CHARACTERS // 2
    if (omitted := len(text) - 2 * half) > 0:
        text = f"{text[:half]}\n[{omitted:,} characters are left out here]\n{text[-half:]}"
    return printed.model_copy(update={"text": _encodable(text)})


def _span(span: S) -> S:
    return span.model_copy(update={"text": truncate_text(span.text)})


def _finding(finding: Finding) -> Finding:
    passage = finding.passage and _span(finding.passage)
    return _span(finding).model_copy(update={"note": truncate_text(finding.note), "passage": passage})
