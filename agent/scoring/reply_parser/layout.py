"""Splits a reply into lines, and tells the judge's own words from what it quotes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from amicus.agent.scoring.reply_parser import json_scanner

Kind = Literal["prose", "list", "data", "fence", "quote"]

_SPACES = [0xA0, 0x1680, *range(0x2000, 0x2010), 0x202F, 0x205F, 0x2060, 0x3000, 0xFEFF]
_PLAIN = {
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(_SPACES, " "),
    **dict.fromkeys([0x0D, 0x85, 0x2028, 0x2029], "\n"),
    **str.maketrans({"−": "-", "‑": "-", "【": "[", "】": "]", "。": "."}),
}
_QUOTATION = re.compile(
    r'""".*?"""|(?<!\w)"[^"]*"(?!\w)|“[^“”]*”|„[^„“]*“|«[^«»]*»|「[^「」]*」|‘[^‘’]*’'
    r"|(?<!\w)'[^'\n]*'(?!\w)|(?<=[\w:] )`[^`\n]+`"
    r"|<(output|input|context|reference|evidence|files|blockquote|quote)[-\w]{0,20}>(?:(?!<\1).)*?</\1",
    re.DOTALL,
)
_FENCE = re.compile(r"(`{3,}+|~{3,}+)([^`]*)")
_LIST_ITEM = re.compile(r"(?:[-+*•]|\d{1,3}[.)])(?:\s|$)")
_BEFORE_WORDS = re.compile(r"[\W_]*+(?:\d{1,3}[.)]\s[\W_]*+)?")
_REPORTS = re.compile(
    r"\b(?:says?|said|reads|writes|wrote|states|claims|contains|includes|ends|adds|quot\w+|its own)\b.*:$"
    r"|\b(?<!my )(?<!final )(?:output|answer|response|text|it) (?:is|was)(?: only| just)?:?$"
    r"|\b(?:output|with):$",
    re.IGNORECASE,
)
_EXAMPLE = re.compile(r"\b(?:for example|example:|for instance|e\.g\.|such as)[\s,:*_`-]*$", re.IGNORECASE)
_ANNOUNCES = re.compile(
    r"\b(?:my|here|final|overall|verdicts?|scores?|rank(?:s|ing)|evaluation|assessment)\b", re.IGNORECASE
)


@dataclass
class ReplyLine:
    """A line that is not blank. Its words begin at `head`, after any bullet or emphasis.

    It is `reported` speech if it follows an introduction such as "The output says:".
    """

    text: str
    start: int
    head: int
    kind: Kind
    reported: bool = False

    @property
    def end(self) -> int:
        """The position in the reply after its last character."""
        return self.start + len(self.text)

    @property
    def is_own(self) -> bool:
        """Whether nothing marks it as someone else's words."""
        return self.kind != "quote" and not self.reported


def plain(text: str) -> str:
    """Converts full-width characters, Unicode spaces and line ends to ASCII, without moving any position."""
    return text.translate(_PLAIN)


class ReplyLayout:
    """A reply's lines and JSON objects. In `text` and `lines`, each JSON object is blanked out."""

    def __init__(self, reply: str) -> None:
        self.objects = json_scanner.objects(reply)
        self.text = _blanked(plain(reply), ((entry.start, entry.end) for entry in self.objects), "{")
        self.lines = list(_lines(self.text))
        # A stray quotation mark in a block quote pairs with none outside it.
        own = _blanked(
            self.text, ((line.start, line.end) for line in self.lines if line.kind == "quote"), ">"
        )
        self._unquoted = _QUOTATION.sub(lambda quotation: "\0" * len(quotation.group()), own)
        _mark_reported(self.lines)

    def is_example(self, position: int) -> bool:
        """Whether what begins here is introduced as an example."""
        return _EXAMPLE.search(self.text, max(position - 40, 0), position) is not None

    def in_quotes(self, position: int) -> bool:
        """Whether the character lies between quotation marks."""
        return self._unquoted[position] == "\0"


def _blanked(text: str, spans: Iterable[tuple[int, int]], mark: str) -> str:
    """Each span becomes the mark and spaces. A span inside an earlier one is passed over."""
    pieces, done = [], 0
    for start, end in spans:
        if end > done:
            pieces += [text[done:start], mark.ljust(end - start)]
            done = end
    return "".join(pieces) + text[done:]


def _lines(text: str) -> Iterator[ReplyLine]:
    rows = [row for row in re.finditer(r"[^\n]+", text) if not row.group().isspace()]
    indents = [len(row.group().expandtabs(4)) - len(row.group().expandtabs(4).lstrip()) for row in rows]
    margin = min(indents, default=0)
    kind: Kind = "prose"
    fence, opened = "", 0
    fenced: list[ReplyLine] = []
    for number, (row, indent) in enumerate(zip(rows, indents, strict=True)):
        written, start = row.group().strip(), row.end() - len(row.group().lstrip())
        marks, lead = _FENCE.fullmatch(written), _BEFORE_WORDS.match(written)
        if marks and not fence:
            fence, opened, fenced = marks[1], number, []
        elif marks and marks[1].startswith(fence) and not marks[2]:
            # A fenced verdict opens or closes the reply. A code fence in the middle is a quotation.
            if opened > 0 and number < len(rows) - 1:
                for line in fenced:
                    line.kind = "quote"
            fence = ""
        else:
            kind = _kind(written, indent - margin, bool(fence), kind)
            fenced.append(ReplyLine(written, start, start + (lead.end() if lead else 0), kind))
            yield fenced[-1]


def _kind(written: str, indent: int, fenced: bool, above: Kind) -> Kind:
    if written.startswith(">"):
        return "quote"
    if fenced:
        return "fence"
    if indent >= 4 and above != "list" and not written.startswith("{"):
        return "quote"
    if _LIST_ITEM.match(written) or (above == "list" and indent >= 2):
        return "list"
    return "data" if written[0] in "|{" or not re.search(r"\w", written) else "prose"


def _mark_reported(lines: list[ReplyLine]) -> None:
    """Marks what follows an introduction as reported speech: a list, table or code fence, or one line."""
    for above, line in pairwise(lines):
        lead_in = above.text.rstrip("*_ ").rpartition(". ")[2][-200:]
        # A sentence that introduces a block quotes it, unless it announces the verdict.
        introduces_quote = (
            lead_in.endswith(":") and len(lead_in.split()) > 2 and not _ANNOUNCES.search(lead_in)
        )
        goes_on = above.reported and above.kind == line.kind
        line.reported = bool(_REPORTS.search(lead_in)) or (
            line.kind != "prose" and (goes_on or (introduces_quote and above.kind == "prose"))
        )
