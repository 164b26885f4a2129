"""Turns HTML into lines of text, with headings, lists, tables and struck-out text written as in Markdown."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)} | {"title": "# "}
_BLOCKS = {
    *_HEADINGS,
    *("p", "div", "br", "hr", "li", "ul", "ol", "dt", "dd", "pre", "blockquote", "caption", "figcaption"),
    *("section", "article", "header", "footer", "nav", "main", "aside", "summary", "option", "address"),
}
_UNSEEN = ("script", "style", "template")
_STRUCK = ("s", "del", "strike")
_LINE_THROUGH = re.compile(r"text-decoration[^;]*line-through", re.IGNORECASE)
_VOID = ("br", "hr", "img", "input", "meta", "link", "col", "wbr")
# An element that needs no end tag ends where the next one starts.
_ENDS_AT_NEXT = ("p", "li", "dt", "dd", "tr", "td", "th")
# These bound the work on a malformed page.
_MAX_SPAN, _MAX_SPANNED_COLUMN, _MAX_DEPTH, _MAX_OPEN = 50, 100, 20, 200


@dataclass
class _Table:
    """The open row of a table. Each cell is its lines; `spans` has the rows that merged cells still cover."""

    cells: list[list[str]] = field(default_factory=list)
    spans: dict[int, int] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    width: int = 0

    def start_cell(self, columns: int, rows: int) -> None:
        self.cells += [[] for _ in range(self.width - len(self.cells))]
        while self.spans.get(len(self.cells)):
            self.cells.append([])
        self.width = len(self.cells) + columns
        self.spans |= dict.fromkeys(range(len(self.cells), min(self.width, _MAX_SPANNED_COLUMN)), rows)
        self.cells.append([])

    def end_row(self) -> None:
        if not self.cells:
            return
        # A cell that holds a table, or a heading with its text, only lays out the page.
        if any(len(cell) > 1 and line.startswith(("| ", "#")) for cell in self.cells for line in cell):
            self.lines += [line for cell in self.cells for line in cell]
        elif any(self.cells):
            texts = (" ".join(filter(None, cell)) for cell in self.cells)
            self.lines.append(f"| {' | '.join(texts)} |")
        self.spans = {column: rows - 1 for column, rows in self.spans.items() if rows > 1}
        self.cells, self.width = [], 0


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._lines: list[str] = []
        self._tables: list[_Table] = []
        # For each open list, the number of its next entry, or None if it has bullets.
        self._lists: list[int | None] = []
        self._words: list[str] = []
        self._prefix, self._unseen, self._is_code = "", "", False
        # The open elements, each with whether its text is struck out.
        self._open: list[tuple[str, bool]] = []
        self._is_in_strike = False

    def text(self) -> str:
        self._end_line()
        while self._tables:
            self._end_table()
        return "\n".join(self._lines).strip("\n")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _BLOCKS or tag in ("table", "tr", "td", "th"):
            self._end_line()
        self._open_element(tag, dict(attrs).get("style") or "")
        if tag in _UNSEEN:
            self._unseen = self._unseen or tag
        elif tag in _HEADINGS:
            self._prefix = _HEADINGS[tag]
        elif tag in ("ul", "ol"):
            self._lists.append(_number(attrs, "start") if tag == "ol" else None)
        elif tag == "li":
            self._start_entry()
        elif tag == "pre":
            self._is_code = True
        elif tag == "sup":
            self._words.append("^")
        elif tag == "table":
            if len(self._tables) == _MAX_DEPTH:
                self._end_table()
            self._tables.append(_Table())
        elif tag == "tr" and self._tables:
            self._tables[-1].end_row()
        elif tag in ("td", "th") and self._tables:
            columns = min(_number(attrs, "colspan"), _MAX_SPAN)
            self._tables[-1].start_cell(columns, _number(attrs, "rowspan"))

    def handle_endtag(self, tag: str) -> None:
        if tag in _BLOCKS or tag == "table":
            self._end_line()
        self._close_element(tag)
        if tag == self._unseen:
            self._unseen = ""
        elif tag in _HEADINGS or tag == "li":
            self._prefix = ""
        elif tag in ("ul", "ol") and self._lists:
            self._lists.pop()
        elif tag == "pre":
            self._is_code = False
        elif tag == "table" and self._tables:
            self._end_table()

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        if data.strip() and self._is_struck != self._is_in_strike:
            if self._is_in_strike:
                self._end_strike()
            else:
                self._is_in_strike, data = True, re.sub(r"(?=\S)", "~~", data, count=1)
        self._words.append(data)

    @property
    def _is_struck(self) -> bool:
        return bool(self._open) and self._open[-1][1]

    def _open_element(self, tag: str, style: str) -> None:
        if tag in _ENDS_AT_NEXT:
            while self._open and self._open[-1][0] in {tag, *(("td", "th") if tag[0] == "t" else ())}:
                self._open.pop()
        if tag not in _VOID:
            self._open.append(
                (tag, self._is_struck or tag in _STRUCK or bool(_LINE_THROUGH.search(style[:2000])))
            )
            del self._open[:-_MAX_OPEN]

    def _close_element(self, tag: str) -> None:
        for at in reversed(range(len(self._open))):
            if self._open[at][0] == tag:
                del self._open[at:]
                break

    def _end_strike(self) -> None:
        if self._is_in_strike:
            at = next(at for at in reversed(range(len(self._words))) if self._words[at].strip())
            words = self._words[at].rstrip()
            self._words[at], self._is_in_strike = f"{words}~~{self._words[at][len(words) :]}", False

    @property
    def _output(self) -> list[str]:
        if not self._tables:
            return self._lines
        table = self._tables[-1]
        return table.cells[-1] if table.cells else table.lines

    def _start_entry(self) -> None:
        indent, mark = "  " * min(len(self._lists) - 1, 8), "-"
        if self._lists and (number := self._lists[-1]) is not None:
            mark, self._lists[-1] = f"{number}.", number + 1
        self._prefix = f"{indent}{mark} "

    def _end_line(self) -> None:
        self._end_strike()
        text, self._words = "".join(self._words), []
        if text.strip():
            self._output.append(text.strip("\n") if self._is_code else self._prefix + " ".join(text.split()))
            self._prefix = ""

    def _end_table(self) -> None:
        table = self._tables.pop()
        table.end_row()
        self._output.extend([*table.lines, ""])


def _number(attributes: list[tuple[str, str | None]], name: str) -> int:
    value = (dict(attributes).get(name) or "")[:9]
    return max(int(value), 1) if value.isdecimal() else 1


def html_text(html: str) -> str:
    """The text that a browser shows: a line for each paragraph, and for each row of a table."""
    reader = _Reader()
    # Python's parser raises an error at `<![` unless a keyword that it knows follows.
    reader.feed(html.replace("<![", "<!-["))
    # This flushes the last text. `close` would take quadratic time on tags that never end.
    reader.feed("<p>")
    return reader.text()
