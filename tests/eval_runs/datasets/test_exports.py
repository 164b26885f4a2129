"""Exports in which a part is kept in an unusual place."""

import pandas
import pytest

from amicus import InputError, Item, Mapped
from amicus.eval_runs.datasets.loader import read_rows
from amicus.messages.transcript import transcript

ASKED = {"role": "user", "content": "Open?"}
PNG, URL = b"\x89PNG\r\n", "data:image/png;base64,iVBORw0K"


def one(source):
    [(_, item)] = read_rows([source] if isinstance(source, dict) else source, Item)
    return item


def shown(source):
    return transcript(one(source).messages)


def test_a_bedrock_invocation_log_is_read_without_its_thinking():
    parts = [{"reasoningContent": {"reasoningText": {"text": "Hm."}}}, {"text": "Yes."}]
    answer = {"output": {"message": {"role": "assistant", "content": parts}}}
    record = {
        "input": {"inputBodyJson": {"messages": [ASKED]}, "inputTokenCount": 5},
        "output": {"outputBodyJson": answer, "outputTokenCount": 3},
    }
    assert shown(record) == "user: Open?\nassistant: Yes."


@pytest.mark.parametrize("name", ["body", "params"])
def test_a_batch_request_is_the_input(name):
    assert shown({name: {"messages": [ASKED]}, "response": "Yes."}) == "user: Open?\nassistant: Yes."


def test_other_params_stay_a_field():
    item = one({"params": {"model": "m", "seed": 1}, "input": "Open?", "output": "Yes."})
    assert (item.input, item.model_extra) == ("Open?", {"params": {"model": "m", "seed": 1}})


def test_the_error_of_a_hosted_call_is_shown():
    call = {"type": "mcp_call", "id": "m", "name": "ask", "arguments": "{}", "output": None, "error": "Down"}
    assert "an error] Down" in shown({"input": "Open?", "output": [call]})


@pytest.mark.parametrize(("kind", "key"), [("text", "citations"), ("output_text", "annotations")])
def test_a_cited_sentence_is_whole_and_keeps_its_source(kind, key):
    parts = [{"type": kind, "text": text} for text in ("It is ", "open", ".")]
    parts[1][key] = [{"title": "Hours", "encrypted_index": "Eo8B"}]
    text = shown({"messages": [ASKED, {"role": "assistant", "content": parts}]})
    assert text.endswith('It is open.\n{"citations": [{"title": "Hours"}]}')


def test_the_calls_of_a_deepeval_turn_come_before_its_answer():
    turn = {"role": "assistant", "content": "Yes.", "tools_called": [{"name": "look", "output": "9 to 5"}]}
    assert shown({"turns": [ASKED, turn]}).endswith("9 to 5\nYes.")


@pytest.mark.parametrize("image", [PNG, {"bytes": PNG, "path": "a.png"}, [{"bytes": PNG, "path": None}], URL])
def test_an_image_column_joins_the_input(image, tmp_path):
    path = tmp_path / "items.parquet"
    pandas.DataFrame([{"image": image, "question": "Open?", "answer": "Yes."}]).to_parquet(path)
    picture, question = one(path).messages[0].parts
    assert (picture.url, question.text) == (URL, "Open?")


def test_images_fill_their_places():
    asked = {"role": "user", "content": [{"type": "text", "text": "Open?"}, {"type": "image"}]}
    _, picture = one({"images": [PNG], "prompt": [asked], "answer": "Yes."}).messages[0].parts
    assert picture.url == URL


def test_an_address_is_an_image_only_on_request():
    record = {"image": "https://example.com/a.png", "input": "Open?", "output": "Yes."}
    assert one(record).input == "Open?"
    assert one(Mapped([record], {"input_images": "image"})).messages[0].parts[0].url == record["image"]


def test_bytes_that_are_no_image_are_refused():
    with pytest.raises(InputError, match="PNG, JPEG"):
        one({"image": b"\x00", "output": "Yes."})
