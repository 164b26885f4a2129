"""Extracts a PDF's text with PDFium, laid out so that a table's row is one line and its columns are aligned.

It runs in the process of `converter.py`, and so imports nothing of Amicus.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from math import pi
from statistics import median
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

# What PDFium gives for a hyphen that ends a line.
_HYPHEN = "\x02"
_WORD = re.compile(rf"[^\s{_HYPHEN}]+{_HYPHEN}?")
# Signs that stand before a figure. The euro sign often follows one.
_CURRENCIES = ("$", "£", "¥")
_MAX_COLUMNS = 240
# A scan may bear a stamp or a page number as text.
_STAMP_CHARACTERS = 100


@dataclass(slots=True)
class Cell:
    """Text on one line with no wide gap in it. `middle` is measured down the page."""

    text: str
    left: float
    right: float
    middle: float
    height: float

    def gap_to(self, other: "Cell") -> float:
        """The horizontal distance between two cells, which is negative if they overlap."""
        return max(other.left - self.right, self.left - other.right)

    def is_level_with(self, other: "Cell") -> bool:
        """Whether two cells are on one line. Figures are often centred beside a label of two lines."""
        return abs(self.middle - other.middle) < 0.7 * min(self.height, other.height)

    def is_raised_from(self, other: "Cell") -> bool:
        """Whether this is a superscript to another cell."""
        rise = (other.middle + other.height / 2) - (self.middle + self.height / 2)
        return self.height < 0.9 * other.height and rise > 0.25 * other.height


Line = list[Cell]


def read_pdf(path: str, max_pages: int, max_characters: int) -> dict[str, Any]:
    """Returns the pages, title, bookmarks and scanned pages. Raises `ValueError` with the reason."""
    try:
        pdf = pdfium.PdfDocument(path)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise ValueError("it is encrypted" if is_locked else "it is damaged, or is not a PDF") from None
    if len(pdf) > max_pages:
        raise ValueError(f"it has more than {max_pages:,} pages")
    pages, unread, size = [], [], 0
    for index in range(len(pdf)):
        try:
            text, is_unread = _read_page(pdf, index)
        except pdfium.PdfiumError:
            text, is_unread = "", True
        pages.append(text)
        unread += [index + 1] * is_unread
        if (size := size + len(text)) > max_characters:
            raise ValueError(f"it has more than {max_characters:,} characters")
    if not size:
        raise ValueError("it has no text; it is probably scanned, and needs OCR")
    bookmarks = [(mark.get_title(), mark.get_dest()) for mark in islice(pdf.get_toc(max_depth=1), 100)]
    outline = [(title, at + 1) for title, to in bookmarks if to and (at := to.get_index()) is not None]
    return {"pages": pages, "title": pdf.get_metadata_value("Title"), "outline": outline, "unread": unread}


def _read_page(pdf: pdfium.PdfDocument, index: int) -> tuple[str, bool]:
    """Returns a page's text, and whether the page is scanned or cannot be decoded."""
    if pdf.get_formtype() != raw.FORMTYPE_NONE:
        # This makes what was typed into a form part of the page, in memory.
        with closing(pdf[index]) as page:
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    with closing(pdf[index]) as page:
        text = _render(_lines(_words(page.get_textpage())))
        characters = "".join(text.split())
        # A font that does not say what its glyphs mean gives control or private-use characters.
        if sum(not character.isprintable() for character in characters) > len(characters) / 4:
            return "", True
        if len(characters) > _STAMP_CHARACTERS:
            return text, False
        images = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        covered = sum((right - left) * (top - bottom) for left, bottom, right, top in images)
        return text, covered > (page.get_width() * page.get_height() / 2 if text else 0)


def _words(page: pdfium.PdfTextPage) -> Iterator[Cell]:
    """Yields the words in the order in which they are drawn. One starts with a space if the file has one."""
    handle, count, box = page.raw, page.count_chars(), raw.FS_RECTF()
    angles = (raw.FPDFText_GetCharAngle(handle, at) for at in range(0, count, count // 50 + 1))
    turns = Counter(round(angle / (pi / 2)) % 4 for angle in angles)
    turn = max(turns, key=turns.__getitem__, default=0)

    def character(at: int) -> Cell:
        """One character, with the page turned so that most text is upright."""
        raw.FPDFText_GetLooseCharBox(handle, at, box)
        left, right, top, bottom = box.left, box.right, -box.top, -box.bottom
        for _ in range(turn):
            left, right, top, bottom = top, bottom, -right, -left
        return Cell("", left, right, (top + bottom) / 2, max(bottom - top, 1))

    text = "".join(chr(min(raw.FPDFText_GetUnicode(handle, at), 0x10FFFF)) for at in range(count))
    for found in _WORD.finditer(text):
        start, end = found.span()
        word, last, mark = character(start), character(end - 1), end
        # A footnote's mark must not be read as one more digit.
        if last.is_raised_from(word):
            mark = next(at for at in range(start, end) if character(at).is_raised_from(word))
        space = " " * (start > 0 and not raw.FPDFText_IsGenerated(handle, start - 1))
        word.text = f"{space}{text[start:mark]}{'^' * (mark < end)}{text[mark:end]}".replace(_HYPHEN, "-")
        word.left, word.right = min(word.left, last.left), max(word.right, last.right)
        yield word


def _lines(words: Iterator[Cell]) -> list[Line]:
    """Joins words into cells and cells into lines, in the order in which they are drawn."""
    lines: list[Line] = []
    for word in words:
        is_spaced, word.text = word.text.startswith(" "), word.text.lstrip()
        if not lines or not (cell := lines[-1][-1]).is_level_with(word):
            lines.append([word])
        elif cell.text in _CURRENCIES and word.left > cell.right and word.text[0] in "(-—0123456789":
            # Accounts set the sign far from its figure, where it would look like a column of its own.
            width = (word.right - word.left) / len(word.text)
            lines[-1][-1] = replace(word, text=cell.text + word.text, left=word.left - width)
        elif abs(gap := cell.gap_to(word)) > 0.8 * word.height:
            lines[-1].append(word)
        else:
            is_apart = is_spaced or abs(gap) > 0.05 * word.height
            cell.text += (" " if is_apart else "^" * word.is_raised_from(cell)) + word.text
            cell.left, cell.right = min(cell.left, word.left), max(cell.right, word.right)
    return lines


def _text_columns(lines: list[Line]) -> list[list[Line]]:
    """Sets apart prose that stands beside other prose, since it is read after it and not across."""
    blocks: list[list[Line]] = []
    for line in lines:
        if not blocks or line[0].middle < blocks[-1][-1][0].middle:
            blocks.append([])
        blocks[-1].append(line)
    columns: list[list[Line]] = [[]]
    for block in blocks:
        if len(levels := [line[0].middle for line in block if _is_prose(line)]) >= 3:
            top, bottom = levels[0] - block[0][0].height, levels[-1] + block[0][0].height
            if sum(top < line[0].middle < bottom and _is_prose(line) for line in columns[-1]) >= 3:
                columns.append([])
        columns[-1] += block
    return columns


def _is_prose(line: Line) -> bool:
    cell = line[0]
    is_long = len(line) == 1 and cell.right - cell.left > 9 * cell.height
    return is_long and sum(map(str.isalpha, cell.text)) > 0.6 * len(cell.text)


def _rows(lines: list[Line]) -> list[Line]:
    """Sorts lines down the page, and merges those that are level: a table may be drawn column by column."""
    rows: list[Line] = []
    for line in sorted(lines, key=lambda line: line[0].middle):
        is_level = rows and rows[-1][0].is_level_with(line[0])
        if is_level and all(one.gap_to(other) > -1 for one in rows[-1] for other in line):
            rows[-1] += line
        else:
            rows.append(list(line))
    return rows


def _render(lines: list[Line]) -> str:
    if not lines:
        return ""
    shown: list[str] = []
    for column in _text_columns(lines):
        cells = [cell for line in column for cell in line]
        margin = min(cell.left for cell in cells)
        character = median((cell.right - cell.left) / len(cell.text) for cell in cells)
        character = max(character, (max(cell.right for cell in cells) - margin) / _MAX_COLUMNS, 0.1)
        above = None
        for row in _rows(column):
            if above is None or row[0].middle - above > 1.7 * row[0].height:
                shown.append("")
            shown.append(_aligned(row, margin, character))
            above = row[0].middle
    return "\n".join(shown).strip("\n")


def _aligned(row: Line, margin: float, character: float) -> str:
    """Puts each cell at its place in the line, so that an empty cell leaves a gap."""
    text = ""
    for cell in sorted(row, key=lambda cell: cell.left):
        text = (text + "  " * bool(text)).ljust(round((cell.left - margin) / character)) + cell.text
    return text
