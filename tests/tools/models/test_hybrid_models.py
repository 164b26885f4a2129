"""Tiny random models whose caches hold more than keys and values, against a plain forward pass."""

import pytest
import tokenizers
import torch
import transformers

from amicus.tools.models.causal_scorer import CausalScorer
from amicus.tools.models.chat_model import LocalChatModel

WORDS = ["end", "unknown", *"abcdefgh"]
SIZES = {
    "vocab_size": len(WORDS),
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "initializer_range": 0.3,
    "pad_token_id": 0,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
KINDS = {
    "llama": {},
    "mistral": {"sliding_window": 4},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": {
        "layer_types": ["linear_attention", "full_attention"],
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 2,
    },
    "falcon_h1": {"mamba_d_ssm": 32, "mamba_n_heads": 4, "mamba_d_state": 4, "mamba_chunk_size": 8},
}


@pytest.fixture(scope="module", params=KINDS)
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(request.param, **SIZES, **KINDS[request.param])
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: i for i, w in enumerate(WORDS)}, "unknown"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="end")
    tokenizer.chat_template = "{{ messages[0].content }}"
    tokenizer.save_pretrained(folder)
    return str(folder)


def logits(model, text):
    return model.network(torch.tensor([[WORDS.index(word) for word in text.split()]])).logits[0]


def test_choices_hold_when_a_draft_goes_on_goes_back_or_shares_a_prefix(folder):
    writer = LocalChatModel(folder, "float32")
    for prompt in ("a b c d e f g h", "a b c d e f h h a"):
        draft = writer.begin([{"role": "user", "content": prompt}])
        for lead in ("", "c d e", "c f", "c f"):
            draft.text = lead
            expected = logits(writer, f"{prompt} {lead}")[-1, 2:4].softmax(0).tolist()
            assert writer.choose(draft, [" a", " b"]) == pytest.approx(expected, abs=1e-3)
        writer.finish(draft)


def test_targets_are_scored_after_one_reading_of_their_source(folder):
    predictor, source = CausalScorer(folder, "float32"), "a b c d e f g"
    for targets in (["h a b", "c d"], ["e e f"]):
        for target, scored in zip(targets, predictor._score([(source, t) for t in targets]), strict=True):
            rows = logits(predictor, f"end {source} {target}")[7:].log_softmax(-1)
            expected = [rows[at, WORDS.index(word)].item() for at, word in enumerate(target.split())]
            assert [token.logprob for token in scored] == pytest.approx(expected, abs=1e-3)
