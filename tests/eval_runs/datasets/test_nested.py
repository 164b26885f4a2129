import json

import numpy
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document

from amicus import InputError, Item, Mapped, Pair
from amicus.eval_runs.datasets.cells import parse_literal
from amicus.eval_runs.datasets.loader import read_rows

ASKED, SAID, PAGE = "Is the pier open?", "Until dusk.", "The pier shuts at dusk."
LONG = "Customers of the gold tier may keep their boats at the pier overnight, and need no permit to do so."


def read(source, kind=Item):
    return [row for _, row in read_rows(source, kind)]


def texts(item):
    return item.input, item.output, item.context


@pytest.mark.parametrize(
    "record",
    [
        {
            "inputs": {"question": ASKED},
            "outputs": {"question": ASKED, "answer": SAID, "context": [Document(PAGE)]},
        },
        {"inputs": {"input": ASKED, "docs": [{"text": PAGE, "score": 0.9}]}, "outputs": {"result": SAID}},
        {"input": {"query": ASKED}, "output": {"answer": SAID, "contexts": [PAGE]}},
        {"inputs.question": ASKED, "outputs.output": SAID, "outputs.documents": [{"node": {"text": PAGE}}]},
        {"input": ASKED, "actual_output": SAID, "context": [PAGE], "retrieval_context": None},
        {"input": ASKED, "actual_output": SAID, "context": ["Ideal."], "retrieval_context": [PAGE]},
        {"instruction": ASKED, "input": "", "output": SAID, "context": PAGE},
    ],
)
def test_a_plain_shape_needs_no_map(record):
    assert texts(*read([record])) == (ASKED, SAID, [PAGE])


def test_paths_reach_into_lists_and_cells(write_items):
    record = {"log": {"turns": [{"q": ASKED}], "reply": SAID, "hits": [{"chunk": {"raw": PAGE}}]}}
    paths = {"input": "log.turns[0].q", "output": "log.reply", "context": "log.hits.*.chunk.raw"}
    pandas.DataFrame([record]).to_csv("log.csv", index=False)

    for file in write_items([record]), "log.csv":
        assert texts(*read(Mapped(file, paths))) == (ASKED, SAID, [PAGE])
    with pytest.raises(InputError, match=r"names 'log\.answer'"):
        read(Mapped("log.csv", {"output": "log.answer"}))


def test_one_of_several_choices_can_be_named():
    choices = [{"message": {"role": "assistant", "content": text}} for text in ("No.", SAID)]
    source = Mapped([{"response": {"choices": choices}}], {"output": "response.choices.1.message"})
    assert read(source)[0].output == SAID


def test_no_part_of_a_structured_prompt_is_dropped():
    (item,) = read(
        [{"inputs": {"question": ASKED, "language": "fr"}, "outputs": {"answer": SAID, "sure": True}}]
    )
    assert json.loads(item.input) == {"question": ASKED, "language": "fr"} and json.loads(item.output)["sure"]


def test_a_rows_own_results_are_not_taken_for_the_rows(write_items):
    (item,) = read(write_items([{"question": ASKED, "answer": SAID, "results": [{"output": "Other."}]}]))
    assert item.output == SAID


def test_earlier_turns_and_the_system_prompt_join_the_input():
    (item,) = read(
        [{"system_prompt": "Be brief.", "history": [["Hi.", "Hello."]], "input": ASKED, "output": SAID}]
    )
    assert item.input_text == f"system: Be brief.\nuser: Hi.\nassistant: Hello.\nuser: {ASKED}"


@pytest.mark.parametrize(
    ("system", "name"), [("gpt-4.1", "gpt-4.1"), ("Claude 3 Opus", "Claude 3 Opus"), ("Be brief.", None)]
)
def test_a_system_beside_messages_is_a_name_or_a_prompt(system, name, caplog):
    (item,) = read([{"system": system, "messages": [("user", ASKED), ("assistant", SAID)]}])
    assert item.system == name
    assert (system in item.input_text) == ("as the system prompt" in caplog.text) == (name is None)


def test_preference_conversations_share_their_opening():
    def talk(answer):
        return [{"role": "user", "content": ASKED}, {"role": "assistant", "content": answer}]

    (pair,) = read(
        [{"prompt": ASKED, "chosen": talk(SAID), "rejected": talk("No."), "messages": talk(SAID)}], Pair
    )
    assert (pair.input_text, pair.output_a, pair.output_b) == (f"user: {ASKED}", SAID, "No.")


def test_long_text_that_nothing_reads_is_named_once(caplog):
    read([{"output": SAID, "policy": LONG, "region": "north", "trace": "f" * 200}] * 3)
    assert [message.split()[0] for message in caplog.messages] == ["'policy'"]


@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1), min_size=1, max_size=6
    )
)
def test_a_list_in_a_cell_reads_the_same_however_it_was_printed(passages):
    array = numpy.array(passages, dtype=object)
    for cell in json.dumps(passages), repr(passages), str(array), repr(array), repr(list(array.astype(str))):
        assert parse_literal(cell) == passages


@pytest.mark.parametrize(
    "cell", ["['a' ... 'z']", "[__import__('os').getpid()]", "['a'] # and more", "[1] Smith"]
)
def test_a_cell_that_is_no_whole_list_stays_text(cell):
    assert parse_literal(cell) is None
