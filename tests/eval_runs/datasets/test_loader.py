import csv
import gzip
import io
import json
from pathlib import Path

import openpyxl
import pandas
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amicus import InputError, Item, Mapped, Pair
from amicus.eval_runs.datasets.loader import read_rows

TABLE = [
    ["id", "input", "output", "context", "human.quality"],
    ["007", 'Café; "why", now?\nSecond line.', "NA", '["a", "b"]', "4.5"],
    ["8", "null", "007", "", ""],
]
ITEMS = [
    Item(id="007", input=TABLE[1][1], output="NA", context=["a", "b"], human={"quality": 4.5}),
    Item(id="8", input="null", output="007"),
]
DICTS = [item.model_dump(include={"id", "input", "output", "context", "human"}) for item in ITEMS]


def read(source, kind=Item):
    return [row for _, row in read_rows(source, kind)]


def saved(content, name="items"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def as_csv(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def as_xlsx(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in rows:
        sheet.append(row)
    book.save(file)
    return file.getvalue()


UNTIDY = [["Results, March"], [], [" ID", "Question ", "Actual Output", "retrievedContexts", "Human.quality"]]
UNTIDY += [[*TABLE[1][:4], "4,5"], [""] * 5, TABLE[2], []]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\r\n\r\n" for row in DICTS)
FILES = {
    **{f"separator {s!r}": as_csv(TABLE, s) for s in ",;\t|"},
    **{
        encoding: as_csv(TABLE).encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")
    },
    "untidy": as_csv(UNTIDY, ";"),
    "xlsx": as_xlsx(UNTIDY),
    "units and totals": as_csv(
        [TABLE[0], ["", "", "", "", "(1-5)"], *TABLE[1:], ["Total", "", "", "", "4.5"]]
    ),
    "jsonl": LINES,
    "gzip": gzip.compress(LINES.encode("utf-16")),
    "json": json.dumps(DICTS, indent=1),
    "wrapped": json.dumps({"data": DICTS}),
}


@pytest.mark.parametrize("form", FILES)
def test_every_form_of_a_file_reads_the_same(form):
    assert [item.model_dump() for item in read(saved(FILES[form]))] == [item.model_dump() for item in ITEMS]


def test_parquet_frames_and_standard_input(monkeypatch):
    pandas.DataFrame(DICTS).to_parquet("items.parquet")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(LINES.encode()), encoding="utf-8"))
    for source in "items.parquet", pandas.read_parquet("items.parquet"), "-", DICTS:
        assert [item.model_dump() for item in read(source)] == [item.model_dump() for item in ITEMS]


def test_a_conversation_with_tool_calls_and_a_preference_pair():
    asked = {"role": "assistant", "tool_calls": [{"function": {"name": "clock", "arguments": "{}"}}]}
    messages = [{"role": "user", "content": "Time?"}, asked, {"role": "tool", "content": "9"}]
    (item,) = read([{"messages": [*messages, {"role": "assistant", "content": "Nine."}]}])
    assert item.output == "Nine." and "[calls clock({})]" in item.input_text
    (pair,) = read([{"prompt": "Time?", "chosen": "Nine.", "rejected": "No."}], Pair)
    assert (pair.input, pair.output_a, pair.human) == ("Time?", "Nine.", "a")


def test_ambiguous_columns_are_named_and_can_be_mapped(caplog):
    rows = [{"answer": "gold", "response": "mine"}]
    with pytest.raises(InputError, match="'answer' or 'response'"):
        read(rows)
    (item,) = read(Mapped(rows, {"reference": "answer"}))
    assert (item.output, item.reference) == ("mine", ["gold"]) and "'response' as output" in caplog.text


def test_the_map_flag(score):
    assert "name it with --map" in score([{"reply": "Hi."}]).err
    assert score([{"reply": "Hi."}], "--map", "output=reply").status == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,output\n1,fine\n2,one, two\n", "line 3: 3 cells"),
        ("id,output\n1,fine\n2\n", "line 3: 1 cells"),
        ('id,output\n1,"open\n2,b\n', "line 2: this row is broken"),
        ("output,output\na,b\n", "two columns"),
        ('{"output": "a"}\n\n{"output": \n', "line 3: not valid JSON"),
        ('{"output": "é"}\n'.encode() + b'{"output": "\xe9"}\n', "line 2: this is neither"),
        ('{"output": "a", "x": ' + "[" * 60 + "]" * 60 + "}", "nested"),
        ('{"output": "a", "x": ' + "[" * 100_000 + "}", "nested"),
        (gzip.compress(LINES.encode())[:-20], "cannot be read"),
        ("", "no rows"),
    ],
    ids=range(10),
)
def test_a_broken_file_is_refused_with_its_line(content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


def test_a_huge_row_is_refused():
    with pytest.raises(InputError, match="20,000,000 characters"):
        read([{"output": "x" * 20_000_001}])


texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=30).filter(
    lambda t: t[:1] != " "
)


@given(outputs=st.lists(texts, min_size=1, max_size=4), separator=st.sampled_from(",;\t"))
def test_any_text_survives_a_table(tmp_path_factory, outputs, separator):
    path = tmp_path_factory.getbasetemp() / "table"
    path.write_bytes(as_csv([["id", "output"], *enumerate(outputs)], separator).encode())
    assert [item.output for item in read(path)] == outputs


def test_exports_keep_a_formula_as_text(score, amicus):
    score([{"output": "a", "remark": "=1+1\x07"}])
    assert (
        next(csv.DictReader(io.StringIO(amicus("export", "run", "--format", "csv").out)))["remark"]
        == "'=1+1\x07"
    )
    for suffix in ("xlsx", "parquet"):
        assert amicus("export", "run", "--out", f"out.{suffix}").status == 0
    names, cells = openpyxl.load_workbook("out.xlsx").active.iter_rows()
    row = {name.value: cell for name, cell in zip(names, cells, strict=True)}
    assert (row["remark"].data_type, row["remark"].value[:4], row["quality"].value) == ("s", "=1+1", 4)
    assert pyarrow.parquet.read_table("out.parquet").to_pylist()[0]["quality"] == 4


def test_labels_are_matched_to_the_criteria_however_they_are_typed(score, amicus):
    score([{"output": "a", "human": {"QUALITY": "４,５", "other": "n/a"}}])
    assert amicus("export", "run").lines[0]["human"] == {"quality": 4.5}


def test_only_a_true_row_of_totals_is_left_out_and_it_is_named(caplog):
    rows = [
        ["id", "input", "output", "score"],
        ["a", "", "-"],
        ["sum", "2", "2", "2"],
        ["b", "Total", ""],
        ["Mean", "", "", "3,5"],
    ]
    assert [item.id for item in read(saved(as_csv(rows)))] == ["a", "sum", "b"]
    assert "line 5 holds totals" in caplog.text


def test_a_hugging_face_dataset():
    import datasets

    rows = [{"question": "Why?", "answer": "007", "contexts": ["a", "b"], "human": {"quality": 4.0}}]
    rows.append({"question": None, "answer": "", "contexts": None, "human": {"quality": None}})
    expected = [Item(id="1", input="Why?", output="007", context=["a", "b"], human={"quality": 4})]
    expected.append(Item(id="2", output=""))
    split = datasets.Dataset.from_list(rows)
    for source in split, split.to_iterable_dataset(), split.with_format("numpy"):
        assert [item.model_dump() for item in read(source)] == [item.model_dump() for item in expected]
    with pytest.raises(InputError, match="one split"):
        read(datasets.DatasetDict(train=split))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_only_windows_1252_is_read_with_a_warning(encoding, caplog):
    (item,) = read(saved("output\nCafé\n".encode(encoding)))
    assert item.output == "Café" and ("read as Windows-1252" in caplog.text) == (encoding == "cp1252")


@pytest.mark.parametrize(("row", "outputs"), [(",,-", ["Yes"]), (",-,", ["-", "Yes"])])
def test_a_row_of_dashes_is_an_item_only_if_one_is_its_text(row, outputs):
    items = read(saved(f"id,output,human.quality\n{row}\nq,Yes,4\n"))
    assert [item.output for item in items] == outputs


def test_a_short_row_is_quoted():
    with pytest.raises(InputError, match=r"line 4: 1 cells.* begins '```'"):
        read(saved("```csv\nid,output\nq,Yes\n```\n"))
