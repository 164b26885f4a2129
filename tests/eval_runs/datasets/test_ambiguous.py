"""An input that can be read in two ways is refused with its place, and no item is dropped."""

from pathlib import Path

import openpyxl
import pytest

from amicus import InputError, Item, Judge, Mapped, Rubric
from amicus.eval_runs.datasets.loader import read_rows


def read(text, **columns):
    Path("items").write_text(text, encoding="utf-8")
    return [item for _, item in read_rows(Mapped("items", columns), Item)]


def read_workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("items.xlsx")
    return [item.output for _, item in read_rows("items.xlsx", Item)]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('output,signals.ms\nYes.,"1,200"', r"line 2.*1,200 could be 1200 or 1\.200"),
        ('{"output": "a"}\n{"output": "b", "output": "c"}', "line 2: the key 'output' appears twice"),
        ('[\n{"output": "}\\""},\n{"output": "b",\n"x": {},\n"output": "c"}]', "line 5: the key 'output'"),
        ('output,human\nYes.,"{""a"": 1, ""a"": 5}"', "line 2.*human"),
        ('{"data": [{"output": "a"}], "rows": [{"output": "b"}]}', "could be in 'data' or 'rows'"),
        ("input,output,reference\nWhy?,No.,\nSum,42,", "line 3.*could be an item, or totals"),
        ("input,output,reference\n,[refused],\nWhy?,No.,", "line 2.*could be an item, or units"),
    ],
)
def test_two_readings_are_an_error(text, error):
    with pytest.raises(InputError, match=error):
        read(text)


def test_a_plain_decimal_comma_is_read():
    (item,) = read("output;human.a;human.b\nYes.;4,5;0,125")
    assert item.human == {"a": 4.5, "b": 0.125}


def test_rows_without_text_are_left_out_and_a_dash_is_an_answer():
    assert [i.output for i in read("input,output,human.a\n-,-,(1-5)\nWhy?,No.,4\nMean,,4")] == ["No."]
    assert [i.output for i in read("input,output\n,-\nWhy?,No.")] == ["-", "No."]
    with pytest.raises(InputError, match="or totals"):
        read("q,reply,note\nWhy?,No.,x\nSum,42,", input="q", output="reply")


def test_a_workbook_has_one_sheet_of_items():
    table = [["input", "output"], ["Why?", "No."]]
    assert read_workbook(Means=[["system", "id"], ["a", 1]], Blank=table[:1], May=table) == ["No."]
    with pytest.raises(InputError, match="'May' and 'June' each hold items"):
        read_workbook(May=table, June=table)


def test_text_that_was_saved_as_a_formula_is_kept():
    assert read_workbook(Items=[["input", "output"], ["Add them.", "=A1+B1"]]) == ["=A1+B1"]


@pytest.mark.parametrize(
    ("retrieved", "relevant", "mrr"),
    [("d1|d2", "d2", 0.5), (["a|b", "b"], "a|b", 1), ("d1 d2", "d2", None), ("a|1, b|2", "b|2", None)],
)
def test_ids_are_split_only_where_it_is_clear(retrieved, relevant, mrr):
    rubric = Rubric(criteria=[{"name": "mrr", "check": {"tool": "ranks", "detail": "mrr"}, "scale": "0-1"}])
    verdict = Judge(rubric=rubric).score({"output": "", "retrieved_ids": retrieved, "relevant_ids": relevant})
    assert "write a JSON list" in verdict.error if mrr is None else verdict.scores["mrr"].value == mrr
