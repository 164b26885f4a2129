"""The tools that use models, with the real models."""

import os
import subprocess
import sys

import pytest
import torch
import transformers

from amicus.tools.models.hub import fetch

pytestmark = pytest.mark.models
SOURCE = "Ann Lee opened the museum in Oslo on 3 March. It has 40 rooms. Entry is free for children."
FILLER = " ".join(f"Shelf {n} holds old maps." for n in range(190))


@pytest.mark.parametrize(("precision", "within"), [("float32", 1e-4), (None, 0.05)])
def test_bartscore_gives_the_published_value(measure, monkeypatch, precision, within):
    if precision:
        monkeypatch.setenv("AMICUS_PRECISION", precision)
    item = {"input": "This is interesting.", "output": "This is fun."}
    assert measure("likelihood", **item).value == pytest.approx(-2.5107, abs=within)


def test_likelihood_points_at_the_invented_word_and_reads_the_reference(measure):
    output = "Ann Lee opened the museum in Bergen on 3 March."
    evidence = measure("likelihood", input=SOURCE, output=output, reference=output)
    assert "Bergen" in evidence.findings[0].text
    assert evidence.details["reference"] > evidence.details["source"]


def test_likelihood_reads_past_its_window(measure):
    with_it, without = (
        measure("likelihood", input=f"{FILLER} {end}", output=SOURCE).value for end in (SOURCE, "")
    )
    assert with_it > without + 1


def test_bertscore_equals_the_bert_score_package(measure):
    from bert_score import score

    output, reference = "The museum has forty rooms.", "There are 40 rooms in the new museum."
    theirs = [
        float(x) for x in score([output], [reference], model_type="FacebookAI/roberta-base", num_layers=10)
    ]
    evidence = measure("similarity", output=output, reference=reference)
    assert [evidence.details["precision"], evidence.details["recall"], evidence.value] == pytest.approx(
        theirs, abs=1e-4
    )


def test_similarity_says_what_is_missed(measure):
    findings = measure("similarity", input=SOURCE, output="Kids get in for free.").findings
    assert [(finding.fault, finding.doubt) for finding in findings] == [(False, True)] * 2 + [(False, False)]


def test_fluency_equals_a_plain_forward_pass(measure):
    folder = fetch("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = torch.tensor([[tokenizer.eos_token_id, *tokenizer(SOURCE).input_ids]])
    loss = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)(
        ids, labels=ids
    ).loss
    assert measure("fluency", output=SOURCE).value == pytest.approx(-loss.item(), abs=1e-3)


def test_fluency_finds_the_garbled_sentence(measure):
    evidence = measure(
        "fluency", input="What is the weather like?", output="It is sunny. Of the rain purple went is."
    )
    assert evidence.findings[0].text.startswith("Of the") and "given_input" in evidence.details


def test_ask_answers_the_judges_question(measure):
    question = {"question": "Is the response about food?"}
    yes, no = (
        measure("ask", question, output=text).value
        for text in ("I love pizza and pasta.", "The train is late.")
    )
    assert yes > 2 * no


def test_qa_reports_the_answers_that_differ(measure):
    (finding,) = measure(
        "qa", input=SOURCE, output="Ann Lee opened the museum in Bergen. It has forty rooms."
    ).findings
    assert "'Bergen'" in finding.note and "'Oslo'" in finding.note


def test_learned_scores_with_any_checkpoint_from_a_folder(measure):
    """BLEURT is not on the hub that the tests use, so a reranker stands in."""
    spec = f"learned:{fetch('cross-encoder/ms-marco-MiniLM-L6-v2')}"
    good, bad = (
        measure(spec, input="Where is Oslo?", output=text).value
        for text in ("Oslo is in Norway.", "I like jam.")
    )
    assert good > 0 > bad


@pytest.mark.parametrize("name", ["likelihood", "similarity", "fluency", "ask", "qa", "learned"])
def test_empty_and_chinese_outputs(measure, name):
    assert measure(name, input=SOURCE, output="").value is None
    assert measure(name, input="今天下雨。我们不去了。", output="今天下雨。").model_dump_json()


@pytest.mark.parametrize("name", ["similarity", "fluency", "ask", "learned"])
def test_the_end_of_a_long_output_counts(measure, name):
    endings = (SOURCE, "Qzx vvk!")
    first, second = (measure(name, input=SOURCE, output=f"{FILLER[:3300]} {end}").value for end in endings)
    assert first != pytest.approx(second, abs=1e-5)


def test_a_model_without_the_trained_head_is_refused(measure):
    with pytest.raises(ValueError, match="not trained for this"):
        measure("learned:sentence-transformers/all-MiniLM-L6-v2", input="a", output="b")


def test_a_download_is_announced_with_its_size_and_shows_progress(write_items, tmp_path):
    code = "from amicus.app.cli import main; main()"
    command = [
        sys.executable,
        "-c",
        code,
        "measure",
        write_items([{"input": "a", "output": "b"}]),
        "--tools",
        "learned",
    ]
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub"), "TQDM_POSITION": "-1"}
    said = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=True).stderr
    assert "(92 MB)" in said and "100%" in said
