import json
import pickle
from pathlib import Path

import pytest
from support.documents import SCAN, consult, drawn, page_of, write_pdf
from support.endpoint import call, text_of

from amicus import InputError
from amicus.agent.weights.fitted import rebuild_tool
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.replay import replay
from amicus.event_loop import run
from amicus.tools.actions import document_tool
from amicus.tools.actions.find import Find
from amicus.tools.base import identity
from amicus.tools.selection import choose_tools

FILES = {
    "policy.md": "# Shipping\n\nParcels leave on Monday.\n\n# Refunds\n\nWe refund within 30 days.\n",
    "page.html": "<script>lantern()</script>\n<p>The <b>warranty</b>\nlasts two years &amp; a day.</p>",
    "prices.csv": "product,price\nkettle,25\n",
    "menu.json": json.dumps({"dish": "crème brûlée"}),
    "zh.txt": "退货期限是三十天。",
    "ja.txt": "東京の倉庫から発送します。",
    "long.txt": "Filler goes here. " * 500 + "The zebra is striped.",
    ".env": "lantern",
    ".git/config": "lantern",
}


def places(evidence):
    return [(e.file, e.first_line, e.last_line, e.text) for e in evidence.excerpts]


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (path := tmp_path / "kb" / name).parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
    (tmp_path / "outside.txt").write_text("lantern", encoding="utf-8")
    for name, target in {"out.txt": "outside.txt", "up": ".", "env.txt": "kb/.env"}.items():
        (tmp_path / "kb" / name).symlink_to(tmp_path / target)
    return tmp_path / "kb"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("refunded", ("kb/policy.md", 5, 7, "# Refunds\n\nWe refund within 30 days.")),
        ("warranty", ("kb/page.html", 1, 1, "The warranty lasts two years & a day.")),
        ('kettle" NOT (a* OR col:', ("kb/prices.csv", 1, 2, "product,price\nkettle,25")),
        ("creme", ("kb/menu.json", 1, 1, '{"dish": "crème brûlée"}')),
        ("退货多少天", ("kb/zh.txt", 1, 1, FILES["zh.txt"])),
        ("倉庫", ("kb/ja.txt", 1, 1, FILES["ja.txt"])),
    ],
)
def test_queries(folder, query, expected):
    for evidence in consult(Find(), folder, query=query), consult(choose_tools(folder)[0], query=query):
        assert places(evidence)[0] == expected


@pytest.mark.parametrize("query", ["lantern", "?!"])
def test_what_is_hidden_or_outside_is_not_found(folder, query):
    evidence = consult(choose_tools(folder)[0], query=query)
    assert (evidence.note, places(evidence)) == ("No passage has any of these words.", [])


def test_a_long_line_is_searched_in_parts(folder):
    ((*_, text),) = places(consult(Find(), folder, query="zebra"))
    assert text.endswith("The zebra is striped.") and len(text) <= 900


def test_a_row_comes_with_its_heading_and_header(tmp_path):
    rows = "".join(f"| part{number} | 5 |\n" for number in range(200))
    (path := tmp_path / "a.md").write_text(f"Intro\n# Prices\n| name | euros |\n{rows}| kettle | 25 |")
    heading, header, passage = places(consult(Find(), path, query="kettle"))
    assert (heading, header) == (("a.md", 2, 2, "# Prices"), ("a.md", 3, 3, "| name | euros |"))
    assert (passage[2], passage[3].split("\n")[-1]) == (204, "| kettle | 25 |")


def test_a_definition_comes_before_its_uses(tmp_path):
    code = "class Cart:\n    def total_price(self):\n        return sum(self.lines) * (1 + self.tax)"
    (repo := tmp_path / "repo" / "node_modules").mkdir(parents=True)
    for name, text in {"a.py": "print(cart.total_price())", "b.py": code, "node_modules/c.py": code}.items():
        (repo.parent / name).write_text(text)
    evidence = consult(Find(), repo.parent, query="total_price")
    assert [place[0] for place in places(evidence)] == ["repo/b.py", "repo/a.py"]
    assert evidence.excerpts[0].text == code and "installed packages" in evidence.note
    installed = consult(Find(), repo.parent, query="total_price", path="node_modules")
    assert [place[0] for place in places(installed)] == ["repo/node_modules/c.py"]


def test_a_statement_comes_before_the_pages_that_mention_it(tmp_path):
    rows = [(x, y, text) for y in range(1, 30) for x, text in ((50, f"Item {y}"), (300, f"{y},250"))]
    pages = [
        drawn((50, 0, "Consolidated Balance Sheets"), (400, 0, "3")),
        page_of("Leases are on the consolidated balance sheet.", "See the consolidated balance sheet."),
        drawn((50, 0, "CONSOLIDATED BALANCE SHEETS"), *rows),
        SCAN,
    ]
    (bad := tmp_path / "bad.pdf").write_text("x")
    evidence = consult(Find(), write_pdf(tmp_path / "a.pdf", pages), bad, query="consolidated balance sheet")
    assert evidence.excerpts[0].page == 3 and evidence.excerpts[0].text.endswith("29,250")
    assert "a.pdf (page 4)" in evidence.note and "is not a PDF: bad.pdf" in evidence.note
    assert consult(Find(), bad, query="balance").failed


def test_the_judges_folder_is_searched_with_the_items_files(folder, tmp_path):
    (own := tmp_path / "item" / "kb").mkdir(parents=True)
    (own / "policy.md").write_text("No refund.")
    find, read = choose_tools(folder)
    assert {e.file for e in consult(find, own, query="refund").excerpts} == {"kb/policy.md", "kb_/policy.md"}
    assert "30 days" in consult(read, own, path="kb_/policy.md").excerpts[0].text


def test_a_stored_run_does_not_bring_its_folder_back(folder):
    with pytest.raises(InputError, match="folder"):
        rebuild_tool("find", identity(choose_tools(folder)[0]))


def test_its_identity_follows_the_files(folder):
    before = identity(choose_tools("kb")[0])
    assert identity(pickle.loads(pickle.dumps(choose_tools("kb/")[0]))) == before
    (folder / "zh.txt").write_text("new", encoding="utf-8")
    assert identity(choose_tools("kb")[0]) != before


def test_refusals(folder, monkeypatch):
    monkeypatch.setattr(document_tool, "MAX_SEARCHED", 100)
    Path("empty").mkdir()
    for wanted, message in {"kb": "too large", "empty": "no text files", "./absent": "no folder"}.items():
        with pytest.raises(InputError, match=message):
            choose_tools(wanted)


def test_from_the_command_line(folder, amicus, endpoint, write_items):
    endpoint.replies(call(("find", '{"query": "refund"}')), "Score: 3")
    judge = ["--criterion", "good: it is", "--judge", "m", "--base-url", endpoint.url]
    assert amicus("score", write_items([{"output": "x"}]), *judge, "--tools", "kb,overlap").status == 0
    assert endpoint.requests[0]["tools"][0]["function"]["parameters"]["required"] == ["query"]
    assert "within 30 days" in text_of(endpoint.requests[1])


def test_the_data_file_in_the_folder_is_not_searched(folder, amicus, endpoint):
    (folder / "items.jsonl").write_text('{"output": "refund", "system": "secret-name"}', encoding="utf-8")
    endpoint.replies(call(("find", '{"query": "refund system"}')), "Score: 3")
    judge = ["--criterion", "good: it is", "--judge", "m", "--base-url", endpoint.url]
    assert amicus("score", "kb/items.jsonl", *judge, "--tools", "kb").status == 0
    told = text_of(endpoint.requests[1])
    assert "within 30 days" in told and "secret-name" not in told


def test_an_items_pdf_brings_its_overview_and_tools(tmp_path, amicus, endpoint, write_items):
    write_pdf(tmp_path / "report.pdf", [page_of("Annual Report"), page_of("Total assets 36,500")])
    endpoint.replies(call(("find", '{"query": "36500"}'), ("read", '{"page": 1}')), "Score: 3")
    judge = ["--criterion", "good: it is", "--judge", "m", "--base-url", endpoint.url]
    items = write_items([{"output": "x"}])
    assert amicus("score", items, *judge, "--files", str(tmp_path / "report.pdf")).status == 0
    assert "report.pdf: 2 pages" in text_of(endpoint.requests[0])
    told = text_of(endpoint.requests[1])
    assert "[report.pdf, page 2]\nTotal assets 36,500" in told and "[report.pdf, page 1]" in told


@pytest.mark.parametrize("later", ["replay", "chat on the item", "paste in a chat"])
def test_a_runs_data_file_is_not_searched_later(folder, endpoint, make_judge, later):
    row = {"id": "a", "output": "refund", "system": "secret-name"}
    (folder / "items.jsonl").write_text(json.dumps(row), encoding="utf-8")
    endpoint.replies("Score: 3", call(("find", '{"query": "refund system"}')), "Score: 3")
    make_judge(tools="kb").batch("kb/items.jsonl", out="run")
    if later == "replay":
        run(replay(StoredRun("run"), "a", live=True, tools="kb"))
    elif later == "chat on the item":
        make_judge(tools="kb").session(run="run", item="a").ask("Why?")
    else:
        make_judge(tools="kb").session(run="run").ask("Question: q\nAnswer: refund")
    told = text_of(endpoint.requests[-1])
    assert "within 30 days" in told and "secret-name" not in told
