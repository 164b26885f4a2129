import re

import pytest
from support.documents import ENCRYPTED, SCAN, drawn, page_of, write_docx, write_pdf

from amicus.item_files import ItemFile
from amicus.tools.files import parsers
from amicus.tools.files.file_list import list_files
from amicus.tools.files.html_text import html_text
from amicus.tools.files.parsers import Unreadable

ROWS = [
    ("", "2024", "2023"),
    ("Cash", "1,250", "980"),
    ("Loans", "", "(45)"),
    ("Total assets", "7,300", "935"),
]
CELLS = [(50 + 150 * x, y, text) for y, row in enumerate(ROWS) for x, text in enumerate(row) if text]
LEFT, RIGHT = (
    [f"The {side} column of prose has its line {n} here" for n in "abcd"] for side in ("left", "right")
)


def parse(path):
    return parsers.parse(*list_files([ItemFile.of(path)]))


def cells(text):
    return [re.split(r"  +", line.strip()) for line in text.split("\n") if line]


@pytest.fixture(scope="module")
def pdf(tmp_path_factory):
    pages = [
        drawn(*CELLS),
        drawn(*sorted(CELLS)),
        drawn(*CELLS[::-1]),
        "0 1 -1 0 800 0 cm\n" + drawn(*CELLS),
        "0 -1 1 0 -200 792 cm\n" + drawn(*CELLS),
        drawn(*[(x, y, line) for x, lines in ((40, LEFT), (320, RIGHT)) for y, line in enumerate(lines)]),
        drawn((50, 0, "Sales"), (200, 0, "$"), (260, 0, "1,200"), (300, 0, "$"), (360, 0, "(3)")),
        SCAN + "\n" + page_of("8"),
        "",
        "BT /F 10 Tf 50 700 Td (Sales 1,200) Tj /F 7 Tf 4 Ts (3) Tj ET",
    ]
    return parse(write_pdf(tmp_path_factory.mktemp("pdf") / "report.pdf", pages))


@pytest.mark.parametrize(
    "page", range(5), ids=["by row", "by column", "backwards", "turned left", "turned right"]
)
def test_a_table_keeps_its_rows_and_columns_however_it_is_drawn(pdf, page):
    assert cells(pdf.pages[page]) == [[cell for cell in row if cell] for row in ROWS]
    header, _, loans, _ = pdf.pages[page].split("\n")
    assert loans.index("(45)") == header.index("2023")


def test_columns_of_prose_are_read_one_after_the_other(pdf):
    assert cells(pdf.pages[5]) == [[line] for line in LEFT + RIGHT]


def test_a_currency_sign_stays_with_its_figure(pdf):
    assert cells(pdf.pages[6]) == [["Sales", "$1,200", "$(3)"]]


def test_a_scanned_page_is_told_from_a_blank_one(pdf):
    assert (pdf.length, pdf.unread) == (10, (8,))


def test_a_footnotes_mark_is_no_digit_of_the_figure(pdf):
    assert pdf.pages[9] == "Sales 1,200^3"


def test_docx_with_a_table_and_tracked_changes(tmp_path):
    def row(*texts):
        return f"<w:tr>{''.join(f'<w:tc><w:p><w:r><w:t>{t}</w:t></w:r></w:p></w:tc>' for t in texts)}</w:tr>"

    body = (
        '<w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r><w:t>Fees</w:t></w:r></w:p>'
        "<w:p><w:del><w:r><w:delText>Ten</w:delText></w:r></w:del>"
        "<w:ins><w:r><w:t>Two &lt;b&gt;</w:t></w:r></w:ins></w:p>"
        f"<w:tbl>{row('Plan', 'Setup', 'Price')}{row('Basic', '', '25')}</w:tbl>"
    )
    text = "# Fees\nTwo <b>\n| Plan | Setup | Price |\n| Basic |  | 25 |"
    assert parse(write_docx(tmp_path / "fees.docx", body)).pages == (text,)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (
            "<script>a()</script><p>The <b>war</b>ranty\nlasts &amp; ends<p>Next",
            "The warranty lasts & ends\nNext",
        ),
        ("<pre>if a:\n    b()</pre>", "if a:\n    b()"),
        ("<ol start=3><li>a<ul><li><p>b</ul><li>c</ol>", "3. a\n  - b\n4. c"),
        ("<table><tr><td rowspan=2>a<td>1<tr><td><p>2<p>3", "| a | 1 |\n|  | 2 3 |"),
        ("<table><tr><td colspan=2>a<td>b</table>c", "| a |  | b |\n\nc"),
        ("<table><tr><td><h2>T</h2><table><tr><td>a<td>1</table></table>", "## T\n| a | 1 |"),
        ("AT&T", "AT&T"),
        ("<![odd]>25<sup>1</sup></table></ul>", "25^1"),
    ],
)
def test_html(html, text):
    assert html_text(html) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Größe: 5 €", "cp1252"),
        ("Größe", "utf-16"),
        ("Größe", "utf-8-sig"),
        ("退货期限是三十天。", "gbk"),
        ("東京の倉庫から発送します。", "cp932"),
    ],
)
def test_encodings_and_line_ends(tmp_path, text, encoding):
    (path := tmp_path / "a.txt").write_bytes(f"{text}\r\n\tend\r\n".encode(encoding))
    assert parse(path).pages == (f"{text}\n\tend",)


@pytest.mark.parametrize(
    ("name", "write", "reason"),
    [
        ("a.pdf", lambda path: write_pdf(path, [SCAN]), "scanned"),
        ("a.pdf", lambda path: write_pdf(path, [page_of("a")], ENCRYPTED), "encrypted"),
        ("a.pdf", lambda path: write_pdf(path, [page_of("a")] * 4), "more than 3 pages"),
        ("a.pdf", lambda path: path.write_text("%PDF-1.4 and no more"), "damaged"),
        ("a.docx", lambda path: path.write_text("no archive"), "damaged"),
        ("a.docx", lambda path: write_docx(path, " " * 51 * 10**6), "unpacks to more than"),
        ("a.dat", lambda path: path.write_bytes(b"a\0b"), "not text"),
        ("a.txt", lambda path: path.write_text("a" * 101), "larger than"),
    ],
)
def test_unreadable_files(tmp_path, monkeypatch, name, write, reason):
    monkeypatch.setattr(parsers, "MAX_PAGES", 3)
    monkeypatch.setattr(parsers, "MAX_TEXT_BYTES", 100)
    write(tmp_path / name)
    with pytest.raises(Unreadable, match=reason):
        parse(tmp_path / name)


def test_a_parser_that_takes_too_long_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(parsers, "MAX_SECONDS", 0)
    with pytest.raises(Unreadable, match="too much time"):
        parse(write_pdf(tmp_path / "a.pdf", [page_of("a")]))


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>Now <del>$50 </del>$40, <s>is <b>free</b></s>.</p>", "Now ~~$50~~ $40, ~~is free~~."),
        ("<del><p>a</p><p>b</p></del>c", "~~a~~\n~~b~~\nc"),
        ('<ul><li style="text-decoration: line-through">a<li>b</ul>', "- ~~a~~\n- b"),
        ("<table><tr><td><strike>1</td><td>2</td></tr></table>", "| ~~1~~ | 2 |"),
    ],
)
def test_struck_out_text_is_marked(html, text):
    assert html_text(html) == text


def test_struck_out_text_in_a_docx_is_marked(tmp_path):
    styles = {"a": "<w:strike/>", "b": '<w:dstrike w:val="0"/>', "c": '<w:strike w:val="0"/><w:dstrike/>'}
    body = "".join(f"<w:p><w:r><w:rPr>{s}</w:rPr><w:t>{text}</w:t></w:r></w:p>" for text, s in styles.items())
    assert parse(write_docx(tmp_path / "a.docx", body)).pages == ("~~a~~\nb\n~~c~~",)
