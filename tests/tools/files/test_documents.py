import asyncio

from support.documents import SCAN, item_with, page_of, write_pdf

from amicus.tools.actions.find import Find, Query
from amicus.tools.files import document_cache
from amicus.tools.files.documents import describe_documents


async def test_the_overview(tmp_path):
    (repo := tmp_path / "repo").mkdir()
    files = {"guide.md": "# Guide\n```\n# code\n```\n## Fees\n### Small\n", "a.csv": "a\n1", "talk.pptx": "x"}
    for name, text in (files | {"repo/app.py": "pass", "repo/bad.pdf": "x"}).items():
        (tmp_path / name).write_text(text)
    pdf = write_pdf(tmp_path / "a.pdf", [page_of("Annual Report"), SCAN, SCAN], title="Acme")
    overview = await describe_documents(item_with(pdf, repo, *(tmp_path / name for name in files)))
    assert overview.split("\n") == [
        "a.pdf: 3 pages. Cannot be read, as scanned or damaged: pages 2-3. "
        "Title: Acme. Starts: “Annual Report”.",
        "guide.md: 6 lines. Outline: Guide (line 1), Fees (line 5).",
        "talk.pptx: cannot be read, as it is not text, HTML, docx or PDF.",
        "repo/bad.pdf: cannot be read, as it is damaged, or is not a PDF.",
    ]
    assert await describe_documents(item_with(tmp_path / "a.csv")) == ""


async def test_a_file_is_parsed_and_indexed_once_until_it_changes(tmp_path, monkeypatch):
    calls = []
    for name in ("parse", "SearchIndex"):
        real = getattr(document_cache, name)
        monkeypatch.setattr(document_cache, name, lambda x, n=name, real=real: calls.append(n) or real(x))
    pdf = write_pdf(tmp_path / "a.pdf", [page_of("kettle")])
    searches = [Find().measure(item_with(pdf), Query(query="kettle")) for _ in range(8)]
    *found, _ = await asyncio.gather(*searches, describe_documents(item_with(pdf)))
    assert [evidence.excerpts[0].text for evidence in found] == ["kettle"] * 8
    assert calls == ["parse", "SearchIndex"]
    pdf.write_text("spoiled")
    assert "cannot be read" in await describe_documents(item_with(pdf))


async def test_the_cache_drops_what_was_used_least_recently(tmp_path, monkeypatch):
    parsed, parse = [], document_cache.parse
    monkeypatch.setattr(document_cache, "parse", lambda file: parsed.append(file.name) or parse(file))
    monkeypatch.setattr(document_cache, "MAX_CACHED_CHARACTERS", 20_700)
    for name in "abc":
        (tmp_path / name).write_text("x" * 10_000)
    for name in "abacab":
        await describe_documents(item_with(tmp_path / name))
    assert parsed == list("abcb")
