import json
import pickle
from pathlib import Path

import pytest
from support.endpoint import call, text_of

from amicus import InputError
from amicus.tools.actions import documents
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
        ("refunded", "[policy.md, lines 5-7]\n# Refunds\nWe refund within 30 days."),
        ("warranty", "[page.html, line 2]\nThe warranty lasts two years & a day."),
        ('kettle" NOT (a* OR col:', "product: kettle; price: 25"),
        ("creme", "crème brûlée"),
        ("退货多少天", "[zh.txt"),
        ("倉庫", "[ja.txt"),
        ("zebra", "The zebra is striped."),
        ("lantern", "No passage"),
        ("?!", "No passage"),
    ],
)
def test_queries(folder, ask, query, expected):
    assert expected in ask(choose_tools(folder)[0], {"query": query})


def test_its_identity_follows_the_files(folder):
    before = identity(choose_tools("kb")[0])
    assert identity(pickle.loads(pickle.dumps(choose_tools("kb/")[0]))) == before
    (folder / "zh.txt").write_text("new", encoding="utf-8")
    assert identity(choose_tools("kb")[0]) != before


def test_refusals(folder, monkeypatch):
    monkeypatch.setattr(documents, "MOST_BYTES", 100)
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
