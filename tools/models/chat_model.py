"""A local chat model with constrained decoding: forced text, a choice of options, or free text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
import transformers
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from amicus.errors import Unscorable
from amicus.tools.models.base import LocalModel

_KEPT_TOKENS = 8192
_CHUNK = 512
_ROOM_TO_REPLY = 256

Layers = list[tuple[torch.Tensor, torch.Tensor]]


@dataclass
class Generation:
    """A reply being generated. The model has processed the first `read` of its token `ids`."""

    ids: list[int]
    prompt_tokens: int
    cache: transformers.DynamicCache
    read: int = 0
    text: str = ""


def _common_prefix(first: Sequence[int], second: Sequence[int]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


class LocalChatModel(LocalModel):
    """A local chat model with a KV cache of recent prompts, so a shared prefix is processed once.

    A hybrid model's recurrent states cannot be taken back to an earlier token, so it reads each prompt anew.
    """

    def __init__(self, name: str, precision: str) -> None:
        super().__init__(name, precision, transformers.AutoModelForCausalLM)
        if not self.tokenizer.chat_template:
            raise ValueError("it is not a chat model (it has no chat template)")
        self._recent: list[tuple[list[int], Layers]] = []
        layers = transformers.DynamicCache(config=self.network.config).layers
        self._can_rewind = all(type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers)
        ends = self.network.generation_config.eos_token_id
        self._ends = {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}

    def begin(self, messages: list[dict[str, str]]) -> Generation:
        safe = [
            {**message, "content": self._escape_special_tokens(message["content"])} for message in messages
        ]
        prompt = self.tokenizer.apply_chat_template(safe, add_generation_prompt=True, tokenize=False)
        ids = self._encode(prompt)
        if len(ids) + _ROOM_TO_REPLY > self.window:
            raise Unscorable(f"the prompt has {len(ids):,} tokens, and {self.name} reads {self.window:,}")
        cache = self._empty_cache()
        known, layers = max(self._recent, key=lambda entry: _common_prefix(entry[0], ids), default=([], []))
        if reused := min(_common_prefix(known, ids), len(ids) - 1):
            for index, (keys, values) in enumerate(layers):
                cache.update(keys[:, :, :reused], values[:, :, :reused], index)
        return Generation(ids, len(ids), cache, reused)

    def finish(self, draft: Generation) -> None:
        if not self._can_rewind:
            return
        read = draft.ids[: draft.read]
        # A longer conversation replaces its own beginning.
        self._recent = [entry for entry in self._recent if _common_prefix(entry[0], read) < len(entry[0]) - 8]
        self._recent.append((read, [(layer.keys, layer.values) for layer in draft.cache.layers]))
        while len(self._recent) > 1 and sum(len(ids) for ids, _ in self._recent) > _KEPT_TOKENS:
            del self._recent[0]

    def choose(self, draft: Generation, options: Sequence[str]) -> list[float]:
        """Append the likeliest option. Returns each option's probability among the options.

        Decoding is greedy: options that lose at a shared token divide that token's probability.
        """
        paths = [[*self._encode(draft.text + option), self.tokenizer.eos_token_id] for option in options]
        odds, alive, mass = [0.0] * len(options), list(range(len(options))), 1.0
        while len(alive) > 1:
            depth = min(_common_prefix(paths[alive[0]], paths[other]) for other in alive)
            if depth == len(paths[alive[0]]):
                break
            logits = self._read(draft, draft.ids[: draft.prompt_tokens] + paths[alive[0]][:depth])
            branches = sorted({paths[i][depth] for i in alive})
            shares = dict(zip(branches, logits[branches].softmax(0).tolist(), strict=True))
            best = max(branches, key=shares.__getitem__)
            for i in alive:
                odds[i] = (
                    mass * shares[paths[i][depth]] / sum(paths[j][depth] == paths[i][depth] for j in alive)
                )
            alive, mass = [i for i in alive if paths[i][depth] == best], mass * shares[best]
        odds[alive[0]] = mass
        draft.text += options[alive[0]]
        return odds

    def write(self, draft: Generation, most_tokens: int) -> Iterator[str]:
        """Append free text, greedily, and yield it piece by piece."""
        written: list[int] = []
        start = draft.ids[: draft.prompt_tokens] + self._encode(draft.text)
        lead, shown = draft.text, ""
        for _ in range(min(most_tokens, self.window - len(start))):
            logits = self._read(draft, start + written).clone()
            # Small models loop; forbid a run of four tokens from coming twice.
            for i in range(len(written) - 3):
                if written[i : i + 3] == written[-3:]:
                    logits[written[i + 3]] = -torch.inf
            if (token := int(logits.argmax())) in self._ends:
                return
            written.append(token)
            if not (text := self.tokenizer.decode(written)).endswith("\ufffd"):
                draft.text = lead + text
                yield text[len(shown) :]
                shown = text

    @torch.inference_mode()
    def _read(self, draft: Generation, ids: list[int]) -> torch.Tensor:
        """The next token's logits after `ids`, reading only what the cache lacks."""
        start = min(_common_prefix(draft.ids[: draft.read], ids), len(ids) - 1)
        if start < draft.read and self._can_rewind:
            draft.cache.crop(start - draft.read)
        elif start < draft.read:
            draft.cache, start = self._empty_cache(), 0
        for offset in range(start, len(ids), _CHUNK):
            chunk = torch.tensor([ids[offset : offset + _CHUNK]], device=self.device)
            output = self.network(chunk, cache=draft.cache, use_cache=True, logits_to_keep=1)
        draft.ids, draft.read = ids, len(ids)
        return torch.as_tensor(output.logits[0, -1])

    def _empty_cache(self) -> transformers.DynamicCache:
        # Without the config, a sliding-window layer keeps all its keys, which rewinding needs.
        return transformers.DynamicCache(config=None if self._can_rewind else self.network.config)

    def _encode(self, text: str) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=False).input_ids)

    def _escape_special_tokens(self, text: str) -> str:
        """Escapes special tokens such as `<|im_end|>` in a text, so that it cannot end its own message."""
        for token in self.tokenizer.added_tokens_decoder.values():
            if token.special:
                text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
        return text
