"""`learned` with checkpoints that write their label. Flan-T5 stands in for SEAHORSE's, which is an mT5."""

import pytest
import torch
import transformers

from amicus import InputError
from amicus.tools.models.hub import fetch
from amicus.tools.registry import find_tool

T5 = "google/flan-t5-base"
SOURCE = "Ann Lee opened the museum in Oslo. Entry is free for children."
ASKED = {"template": "{source}\nDoes it follow that {output} Yes or no?", "labels": ["no", "yes"]}


@pytest.mark.models
def test_the_value_is_the_probability_of_1_as_against_0(measure):
    tokenizer = transformers.AutoTokenizer.from_pretrained(fetch(T5))
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(fetch(T5))
    prompt = tokenizer(f"premise: {SOURCE} hypothesis: It is in {{source}}.", return_tensors="pt")
    labels = [tokenizer(label, return_tensors="pt").input_ids for label in "01"]
    zero, one = torch.stack([-network(**prompt, labels=ids).loss * ids.numel() for ids in labels]).softmax(0)
    for options, expected in ({}, one), ({"label": "0"}, zero):
        evidence = measure(f"learned:{T5}", options=options, input=SOURCE, output="It is in {source}.")
        assert evidence.value == pytest.approx(expected.item(), abs=1e-4)


@pytest.mark.models
@pytest.mark.parametrize("shelves", [0, 90])
def test_a_template_and_labels_tell_true_from_false_past_the_window(measure, shelves):
    source = "".join(f"Shelf {n} holds old maps. " for n in range(shelves)) + SOURCE
    true, false = (
        measure(
            f"learned:{T5}",
            options=ASKED | {"against": "source"},
            context=source,
            reference="No.",
            output=claim,
        ).value
        for claim in ("the museum is in Oslo.", "the museum is in Rome.")
    )
    assert true > 0.5 > false


@pytest.mark.models
@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("learned", ASKED, "writes no text"),
        (f"learned:{T5}", {"label": "yes"}, "it has 0, 1"),
        (f"learned:{T5}", {"template": "word " * 600 + "{output}"}, "no room"),
    ],
)
def test_options_that_do_not_suit_the_model_are_refused(measure, spec, options, message):
    with pytest.raises(ValueError, match=message):
        measure(spec, options=options, input="a", output="b")


@pytest.mark.parametrize(
    "options",
    [
        {"template": "{source}"},
        {"template": "{premise} {output}"},
        {"template": "{output} {output}"},
        {"labels": ["1"]},
        {"labels": ["1", "1"]},
        {"labels": ["1", " "]},
    ],
)
def test_bad_options_are_explained(options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}` takes"):
        find_tool("learned", {"learned": options})
