from pathlib import Path

import pytest

from amicus import Judge, Rubric
from amicus.eval_runs.datasets.loader import records
from amicus.eval_runs.results.exports.files import WRITERS
from amicus.eval_runs.results.exports.records import flat, table_rows


@pytest.mark.parametrize("ending", WRITERS)
def test_an_export_is_what_its_name_says_and_replaces_only_an_export(ending, score, amicus):
    score([{"id": "a", "output": "Hi.", "status": "mine", "error": ""}])
    for _ in range(2):
        assert amicus("export", "run", "--out", f"out.{ending}").status == 0
    assert [(row["id"], row["status"]) for _, row in records(f"out.{ending}")] == [("a", "scored")]
    starts = {"jsonl": b"{", "json": b"[", "csv": b"id,", "tsv": b"id\t", "xlsx": b"PK", "parquet": b"PAR1"}
    assert Path(f"out.{ending}").read_bytes().startswith(starts[ending])
    mine = Path("items.jsonl").read_bytes()
    assert amicus("export", "run", "--format", ending, "--out", "items.jsonl").status == 2
    assert Path("items.jsonl").read_bytes() == mine


@pytest.mark.parametrize("ending", WRITERS)
def test_characters_that_xml_forbids_come_back_as_they_were(ending, score, amicus, endpoint):
    text = "a\uffff\ufffe\x00\x0b\x1b _x0041_ _x0041\uffff _x005F_x0041_ \x85\U0010ffff\r\nz"
    endpoint.script = lambda body: "A reason with \uffff.\nScore: 4"
    assert score([{"id": "a", "output": "Hi.", "system": text, text: "x"}]).status == 0
    assert amicus("export", "run", "--out", f"out.{ending}").status == 0
    ((_, row),) = records(f"out.{ending}")
    assert (row["system"], row["status"]) == (text, "scored")
    assert "A reason with" in str(row)


def test_checks_that_share_a_tool_each_have_their_evidence():
    criteria = [{"name": word, "check": {"tool": "match", "contains": word}} for word in ("tea", "jam")]
    criteria += [{"name": "valid", "check": {"tool": "format", "json": True}}]
    (row,) = table_rows(Judge(rubric=Rubric(criteria=criteria)).run([{"output": '"tea"'}], out="run"))
    evidence = {name: value for name, value in row.items() if "evidence" in name}
    assert evidence == {"tea.evidence": 1, "jam.evidence": 0, "valid.evidence": 1, "evidence.format": 1}


def test_results_of_one_tool_that_name_no_check_are_numbered():
    evidence = [{"tool": "calls", "value": value, "arguments": {}} for value in (1, 0.5)]
    row = flat({"id": "a", "status": "scored", "evidence": evidence}, {})
    assert (row["evidence.calls"], row["evidence.calls.2"]) == (1, 0.5)
