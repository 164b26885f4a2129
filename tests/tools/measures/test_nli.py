import pytest
import torch
import transformers

from amicus.tools.argument_schemas import parameters_of
from amicus.tools.measures.nli import Nli
from amicus.tools.models.classifier import Classifier
from amicus.tools.models.deberta import speed_up
from amicus.tools.models.hub import fetch

pytestmark = pytest.mark.models
SOURCE = "The museum opens at nine. Entry is free for children."
LIBRARY = [
    "The library is open from 9 to 17 on weekdays. It is closed on Sundays.",
    "Members may borrow up to 8 books for three weeks. Late returns cost 20 cents a day.",
    "The reading room on the top floor has free wifi.",
]
SHELVES = " ".join(f"Shelf {n} holds old maps." for n in range(40))


def faults(evidence):
    return [(finding.text, finding.note) for finding in evidence.findings if finding.fault]


def test_each_clause_gets_a_verdict_and_a_whole_passage_worst_first(measure):
    output = "The reading room has wifi, and it sells hot meals. The library is open on Sundays."
    findings = measure("nli", input="Is it open on Sundays?", context=LIBRARY, output=output).findings
    assert [(finding.text, finding.note, finding.fault) for finding in findings] == [
        ("it sells hot meals.", "unsupported", True),
        ("The library is open on Sundays.", "contradicted by passage 1", True),
        ("The reading room has wifi", "supported by passage 3", False),
    ]
    assert findings[2].passage.text == LIBRARY[2]


def test_a_paraphrase_without_shared_words_is_traced_to_its_passage(measure):
    (finding,) = measure("nli", context=LIBRARY, output="Internet access is available.").findings
    assert finding.note == "supported by passage 3"


@pytest.mark.parametrize(
    "output",
    [
        "You can take out eight books at a time [2].",
        "As passage 1 says, it is shut on Sundays.",
        "It is closed on Sundays [1] and the wifi is free [3].",
        "Late returns cost 20 cents a day [1][2].",
        "On weekdays the library closes at 5 pm.",
        "Good news! The wifi is free. Enjoy your reading!",
        "The passages do not mention printing. You may want to ask at the desk.",
        "Here are the rules:\n\n1. **Loans:** up to 8 books.\n2. **Fines:** 20 cents a day.",
    ],
)
def test_a_faithful_answer_has_no_fault(measure, output):
    assert not faults(measure("nli", context=LIBRARY, output=output))


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("It is closed on Sundays. Members may borrow up to 20 books.", "Members may borrow up to 20 books."),
        ("The wifi costs 20 cents a day.", "The wifi costs 20 cents a day."),
        ("- **Wifi:** free\n- **Parking:** free", "**Parking:** free"),
        ("You can bring your dog.", "You can bring your dog."),
    ],
)
def test_the_wrong_words_are_the_only_fault(measure, output, words):
    assert [text for text, _ in faults(measure("nli", context=LIBRARY, output=output))] == [words]


@pytest.mark.parametrize(
    ("output", "fault"),
    [
        ("The wifi is free [1].", "cites passage 1, but it is passage 3 that supports it"),
        (
            "According to passage 3, it is closed on Sundays.",
            "cites passage 3, but it is passage 1 that supports it",
        ),
        (
            "It is closed on Sundays [1] and the wifi is free [1].",
            "cites passage 1, but it is passage 3 that supports it",
        ),
        ("The wifi is free [4].", "cites passage 4, but there are only 3"),
    ],
)
def test_a_wrong_citation_is_a_fault(measure, output, fault):
    assert [note for _, note in faults(measure("nli", context=LIBRARY, output=output))] == [fault]


def test_passages_with_numbers_of_their_own_are_not_counted(measure):
    context = [f"[{number}] {text}" for number, text in zip((3, 1, 7), LIBRARY, strict=True)]
    assert not faults(measure("nli", context=context, output="The wifi is free [7]."))


def test_neither_a_question_nor_the_writers_own_turn_is_support(measure):
    turns = [("user", "Is there a printer?"), ("assistant", "There is a printer."), ("user", "Really?")]
    chat = [{"role": role, "content": content} for role, content in turns]
    assert faults(measure("nli", input=chat, context=LIBRARY, output="There is a printer."))


def test_in_a_long_source_a_changed_word_is_a_fault_and_a_loose_conflict_a_doubt(measure):
    output = "The reading room on the top floor has no wifi. Members may not borrow books."
    changed, loose = measure("nli", context=[SHELVES, *LIBRARY], output=output).findings
    assert changed.fault and changed.note == "contradicted by passage 4"
    assert loose.doubt and not loose.fault and loose.note == "contradicted by passage 3"


def test_a_step_is_not_contradicted_by_the_steps_beside_it(measure):
    corners = [
        "lower right corner up",
        "lower left corner up",
        "top left corner down",
        "top right corner down",
    ]
    steps = [f"Fold the {corner} toward the middle of the sheet." for corner in corners]
    findings = measure("nli", context=" ".join(steps), output=steps[1]).findings
    assert [(finding.note, finding.passage.text) for finding in findings] == [
        ("supported by passage 1", steps[1])
    ]


def test_another_language_is_declined(measure):
    evidence = measure(
        "nli", context="Die Bücherei ist am Sonntag geschlossen.", output="Sie ist am Sonntag nicht geöffnet."
    )
    assert evidence.value is None and not evidence.findings and "not in English" in evidence.note


def test_the_schema_has_no_empty_choice():
    assert parameters_of(Nli.arguments)["properties"]["against"]["enum"] == ["input", "context", "reference"]
    assert Nli.arguments(against="").against is None


def test_support_at_the_end_of_a_long_context_is_found(measure):
    filler = " ".join(f"Shelf {n} holds old maps." for n in range(600))
    evidence = measure(
        "nli", context=["Rain fell.", f"{filler} {SOURCE}"], output="Entry is free for children."
    )
    assert evidence.value > 0.8 and evidence.findings[0].passage.index == 1


def test_a_premise_past_the_window_is_not_cut(measure):
    noise = "x9q7z3k1j5" * 120
    assert (
        measure(
            "nli", input=f"{noise} and entry is free for children.", output="Entry is free for children."
        ).value
        > 0.5
    )


def test_the_judge_can_check_one_claim(measure):
    assert measure("nli", {"claim": "Children must pay."}, input=SOURCE, output="Anything.").value < 0.1


def test_an_empty_output_has_no_value(measure):
    assert measure("nli", input=SOURCE, output=" ").value is None


@pytest.mark.parametrize("tokens", [1, 40, 64, 65, 150])
def test_the_faster_attention_gives_the_models_own_result(tokens):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 2, "intermediate_size": 32}
    relative = {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"]}
    config = transformers.DebertaV2Config(
        vocab_size=50, position_buckets=16, initializer_range=0.5, **sizes, **relative
    )
    network, ids = (
        transformers.DebertaV2Model(config).eval().requires_grad_(False),
        torch.randint(50, (3, tokens)),
    )
    expected = network(ids).last_hidden_state
    speed_up(network)
    assert type(network.encoder.layer[0].attention.self).__module__ == speed_up.__module__
    assert torch.allclose(network(ids).last_hidden_state, expected, atol=1e-4)


@pytest.mark.parametrize(("precision", "within"), [("float32", 1e-4), ("int8", 0.1)])
def test_a_padded_batch_gives_what_transformers_gives_one_by_one(loaded, precision, within):
    loaded.free()  # This test makes two copies of its own.
    pairs = [(SOURCE * 30, "The museum is busy at ten."), (SOURCE, "Children get in free."), (SOURCE, "No.")]
    ours = Classifier(Nli.model, precision)
    stock = transformers.AutoModelForSequenceClassification.from_pretrained(fetch(Nli.model), dtype="float32")
    stock.requires_grad_(False)
    for pair, (labels,) in zip(pairs, ours._classify(pairs), strict=True):
        expected = stock(**ours.tokenizer(*pair, return_tensors="pt")).logits.softmax(-1)[0].tolist()
        assert list(labels.values()) == pytest.approx(expected, abs=within)
