"""HTML for notebooks. Every value is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

from amicus.evidence import Evidence, Excerpt, Table, format_cell

# These classes keep Jupyter and Colab from typesetting what lies between two dollar signs.
_AS_TEXT = 'class="tex2jax_ignore mathjax_ignore" style="text-align:left;white-space:pre-wrap"'


def element(tag: str, value: object) -> str:
    """Returns an element that holds the value as escaped text. A float gets two decimals."""
    text = "–" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)
    return f"<{tag} {_AS_TEXT}>{escape(text)}</{tag}>"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns an HTML table, or an empty string if there are no rows."""
    head = "".join(element("th", heading) for heading in headings)
    body = "".join(f"<tr>{''.join(element('td', cell) for cell in row)}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if body else ""


def evidence_html(evidence: Evidence) -> str:
    """Returns a tool call's arguments and summary, and then its table, excerpts or printed text."""
    parts = [
        element("pre", f"{evidence.tool} {name}: {text}") for name, text in evidence.argument_texts.items()
    ]
    summary = evidence.check_lead + evidence.in_words().summary()
    parts.append(element("p", f"{evidence.side}: {summary}" if evidence.side else summary))
    for content in evidence.contents:
        if isinstance(content, Table):
            cells = [list(map(format_cell, row)) for row in content.rows]
            parts += [table(content.columns, cells), element("p", content.caption)]
        elif isinstance(content, Excerpt):
            parts += [element("p", content.place), element("pre", content.numbered)]
        else:
            parts.append(element("pre", content))
    return "".join(parts)
