"""Truncates a tool's result to the size limits, and marks each cut."""

from itertools import islice
from typing import TypeVar

from amicus.evidence import Evidence, Finding, Span, worst_first

S = TypeVar("S", bound=Span)

_CHARACTERS = 4000
_NAME = 100
_FINDINGS = 200
_DETAILS = 50


def truncate_text(text: str, most: int = _CHARACTERS) -> str:
    """Truncates a text, and replaces lone surrogates, which cannot be stored."""
    kept = text[:most].encode(errors="replace").decode()
    return kept if len(text) <= most else f"{kept}… [cut to {most:,} of {len(text):,} characters]"


def truncate_evidence(evidence: Evidence) -> Evidence:
    """Truncates the texts, details and findings of evidence. Faults are kept before other findings."""
    findings, details, note = evidence.findings, evidence.details, truncate_text(evidence.note)
    if len(findings) > _FINDINGS:
        note += f" [cut to {_FINDINGS} of {len(findings):,} findings]"
        findings = worst_first(findings)[:_FINDINGS]
    if len(details) > _DETAILS:
        note += f" [cut to {_DETAILS} of {len(details):,} numbers]"
    details = {truncate_text(name, _NAME): value for name, value in islice(details.items(), _DETAILS)}
    return evidence.model_copy(
        update={"note": note, "details": details, "findings": list(map(_finding, findings))}
    )


def _span(span: S) -> S:
    return span.model_copy(update={"text": truncate_text(span.text)})


def _finding(finding: Finding) -> Finding:
    passage = finding.passage and _span(finding.passage)
    return _span(finding).model_copy(update={"note": truncate_text(finding.note), "passage": passage})
