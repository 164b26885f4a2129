"""`amicus generate`, with a scripted writer."""

import json
import runpy
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
from support.endpoint import text_of
from support.question_writer import question_writer

from amicus import Run
from amicus.eval_runs.studies.generate.corpus import Corpus
from amicus.eval_runs.studies.generate.questions import Question, find_quote

EXAMPLE = Path(__file__).parents[3] / "examples" / "chatbot"
OUT = Path("questions.jsonl")


def write_page(name, sections):
    Path("docs").mkdir(exist_ok=True)
    facts = (
        f"# Part {n}\n\nThe {name}x{n} needs {n + 100}{name} screws today. Its colour is {n}y{name} or so."
        for n in range(sections)
    )
    Path(f"docs/{name}.md").write_text("\n\n".join(facts), encoding="utf-8")


def rows():
    return [json.loads(line) for line in OUT.read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def generate(amicus, endpoint):
    def run(count, *flags, folder=EXAMPLE / "help", script=None, **behaviour):
        endpoint.script = script or partial(question_writer, **behaviour)
        model = ["--judge", "scripted", "--base-url", endpoint.url]
        return amicus("generate", folder, "--count", count, *model, *flags)

    return run


def test_rows_of_each_type_are_spread_over_the_documents_and_quote_them(generate):
    result = generate(6)
    assert result.status == 0 and "Wrote 6 rows to questions.jsonl, from 5 of 5 documents." in result.out
    passages = Counter((row["question_type"], len(row["reference_passages"])) for row in rows())
    expected = {
        ("one_passage", 1): 3,
        ("two_passages", 2): 1,
        ("false_premise", 1): 1,
        ("unanswerable", 0): 1,
    }
    assert passages == expected
    for row in rows():
        assert row["generated"] is True and row["reference"] and "goal" not in row
        assert len({passage["file"] for passage in row["reference_passages"]}) == len(
            row["reference_passages"]
        )
        for passage in row["reference_passages"]:
            lines = (EXAMPLE / "help" / passage["file"]).read_text(encoding="utf-8").split("\n")
            assert passage["text"] == "\n".join(lines[passage["first_line"] - 1 : passage["last_line"]])
            assert passage["quote"] in passage["text"]


def test_every_document_comes_first_and_a_long_one_is_covered_from_end_to_end():
    for name, sections in ("long", 100), ("short", 1), ("brief", 2):
        write_page(name, sections)
    Path("docs/copy.md").write_bytes(Path("docs/short.md").read_bytes())
    spread = Corpus(Path("docs"), lambda path: False).spread
    assert len(spread) == 103 and len({source.file for source in spread[:3]}) == 3
    assert {s.excerpt.first_line // 80 for s in spread[:12] if s.file == "long.md"} == {0, 1, 2, 3, 4}


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        ({"change": lambda d: {"quotes": ["It is all made up."]}}, "its quotation is not in the passage"),
        ({"change": lambda d: {"quotes": [*d["quotes"], "And so is this."]}}, "its quotation is not in"),
        ({"change": lambda d: {"quotes": []}}, "its quotation is not in the passage"),
        ({"change": lambda d: {"answer": " "}}, "it came without its reference"),
        ({"change": lambda d: {"question": None}}, "the model found no such question"),
        ({"change": lambda d: {"goal": d["quotes"][0]}}, "the question or the goal gives the answer away"),
        ({"change": lambda d: {"number": 7}}, "scripted gave no usable answer"),
        ({"fault": lambda q, p: "unsupported"}, "the passage does not support the reference"),
        ({"fault": lambda q, p: "odd"}, "the check found another fault"),
    ],
)
def test_a_faulty_question_is_dropped_and_counted(generate, behaviour, cause):
    result = generate(1, "--goals", **behaviour)
    assert result.status == 3 and f"Dropped 2:\n  2  {cause}" in result.out and not OUT.exists()


def test_a_question_on_two_passages_must_quote_both(generate):
    result = generate(2, change=lambda draft: {"quotes": draft["quotes"][:1] * 2})
    assert [row["question_type"] for row in rows()] == ["one_passage"]
    assert "its quotation is not in the passage" in result.out and "fewer than the 2 wanted" in result.out


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ("a refund takes 30 days", "A **refund** takes\n30 days"),
        ("\"It's the buyer's right\"", "It’s the buyer’s right"),
        ("退货期限为三十天", "退货期限为三十天"),
        ("A refund takes 3 days", None),
        ("A refund ... 30 days", None),
        ("refund", None),
        ("", None),
    ],
)
def test_a_quotation_may_differ_only_in_how_it_is_typed(quote, found):
    assert (
        find_quote(quote, "A **refund** takes\n30 days. It’s the buyer’s right. 退货期限为三十天。") == found
    )


def test_near_repeats_are_dropped(generate):
    wordings = iter(["How long does a refund take?", *["how long do the REFUNDS take"] * 20])
    result = generate(3, change=lambda draft: {"question": next(wordings)})
    assert len(rows()) == 1 and "it nearly repeats another question" in result.out


def test_other_words_for_the_same_quotation_are_a_repeat_and_another_figure_is_not():
    def question(text, quote):
        passage = {"file": "a.md", "text": quote, "quote": quote}
        return Question(id=text, input=text, question_type="one_passage", reference_passages=[passage])

    first = question("What does the model 12 cost?", "The 12 costs €5.")
    assert question("Price, please?", "The 12 costs €5").repeats(first)
    assert not question("What does the model 14 cost?", "The 14 costs €5.").repeats(first)


@pytest.mark.parametrize("sections", [5, 400])
def test_an_unanswerable_question_is_checked_against_the_other_documents(generate, endpoint, sections):
    write_page("parts", sections)
    Path("docs/other.txt").write_text("Canines are welcome.", encoding="utf-8")

    def change(draft):
        is_unanswerable = '"search":' in text_of(endpoint.requests[-1])
        return {"question": "Can I bring my dog?", "search": "canine pets"} if is_unanswerable else {}

    def fault(question, prompt):
        return "answered" if "dog" in question and "Canines are welcome." in prompt else "none"

    result = generate(4, folder="docs", change=change, fault=fault)
    assert "it was meant to have no answer, and the documents have one" in result.out
    assert len(rows()) == 3 and "dog" not in str(rows())
    assert max(len(text_of(body)) for body in endpoint.requests) < 5000


def test_a_budget_stops_it_and_the_same_file_is_filled_up_with_edits_kept(generate, endpoint):
    write_page("parts", 40)
    stopped = generate(24, "--budget", "9k tokens", "--concurrency", "1", folder="docs")
    assert stopped.status == 3 and "budget" in stopped.err and 0 < len(rows()) < 24
    edited = OUT.read_text(encoding="utf-8").replace("The pages say", "Edited") + '{"input": "Mine?", "x": 1}'
    OUT.write_text(edited, encoding="utf-8")
    assert generate(24, folder="docs").status == 0
    assert OUT.read_text(encoding="utf-8").startswith(edited + "\n")
    assert len({row["input"] for row in rows()}) == len(rows()) == 24
    endpoint.requests.clear()
    assert "Wrote 0 rows" in generate(24, folder="docs").out and not endpoint.requests


def test_rows_whose_documents_changed_and_files_that_are_not_used_are_named(generate):
    write_page("parts", 1)
    generate(1, "--out", "docs/q.jsonl", folder="docs")
    first = json.loads(Path("docs/q.jsonl").read_text(encoding="utf-8"))
    Path("docs/parts.md").write_text("Nothing here needs any screws at all.", encoding="utf-8")
    Path("docs/logo.png").write_bytes(b"\x89PNG")
    result = generate(2, "--out", "docs/q.jsonl", folder="docs")
    assert f"not in the documents: {first['id']}." in result.out and "from 1 of 1 documents" in result.out
    assert "Not used, as it is not a document: logo.png." in result.out


def test_bad_input_is_refused_before_any_request(generate, amicus, endpoint):
    Path("empty").mkdir()
    Path("mine.jsonl").write_text('{"input": "Mine?"}', encoding="utf-8")
    Path("broken.jsonl").write_text('{"generated": true}\n{"input', encoding="utf-8")
    OUT.write_text('{"generated": true, "input": "Why?"}', encoding="utf-8")
    for result, message in [
        (generate(3, folder="absent"), "absent does not exist"),
        (generate(3, folder="empty"), "empty has no text to ask about"),
        (generate(3, "--out", "mine.jsonl"), "is not a file of generated questions"),
        (generate(3, "--out", "broken.jsonl"), "broken.jsonl, line 2"),
        (generate(3, "--out", "q.csv"), "Name a .jsonl file"),
        (generate(3, "--goals"), "have no goals"),
        (amicus("generate", EXAMPLE / "help"), "takes a language model"),
    ]:
        assert result.status == 2 and message in result.err
    assert not endpoint.requests


def test_rows_go_straight_into_a_suite_whose_target_gets_only_the_question(generate, amicus, endpoint):
    generate(6)
    model = {"model": "scripted", "base_url": endpoint.url}
    suite = {"version": 1, "data": str(OUT), "targets": {"bot": model}, "by": ["question_type"]}
    suite |= {
        "judge": model | {"tools": "none"},
        "rubric": {"criteria": [{"name": "right", "definition": "Is."}]},
    }
    Path("suite.yaml").write_text(json.dumps(suite), encoding="utf-8")
    endpoint.requests.clear()
    endpoint.script = lambda body: "Score[right]: 4" if "<reference>" in text_of(body) else "Yes."
    result = amicus("run", "suite.yaml", "--out", "run")
    assert result.status == 0, result.out
    assert "goes to no judge" not in result.err and "false_premise" in result.out
    asked = [text_of(body) for body in endpoint.requests if "<reference>" not in text_of(body)]
    assert sorted(asked) == sorted(row["input"] for row in rows())
    assert all(item.reference and not item.context for item, _ in Run("run"))


def test_the_example_bot_has_its_three_faults():
    reply = runpy.run_path(EXAMPLE / "bot.py")["reply"]
    assert "€14 a month" in reply("What does the City plan cost?")
    assert "Mill Quay" not in (cut := reply("Where is the workshop?")) and "Repairs of wear" in cut
    again = [{"role": "user", "content": "My bicycle was stolen."}, {"role": "user", "content": "And now?"}]
    assert "within 24 hours" in reply(again[:1]) and "month free" not in reply(again[:1])
    assert "month free" in reply(again) and reply("") == reply("你好") == "I do not know that."
