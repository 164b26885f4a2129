"""Instruction-tuned sequence-to-sequence models, such as Flan-T5 and UniEval."""

import torch
import transformers

from amicus.tools.models.base import LocalModel
from amicus.tools.models.batcher import Batcher


class InstructionModel(LocalModel):
    """A sequence-to-sequence model that follows short instructions."""

    def __init__(self, name: str, precision: str) -> None:
        super().__init__(name, precision, transformers.AutoModelForSeq2SeqLM)
        self.agree = Batcher(self._agree, len, room=8000)
        self.write = Batcher(self._write, len, room=6000)
        self._yes, self._no = ([self.tokens(w)[0] for w in (word, word.title())] for word in ("yes", "no"))

    def _prompts(self, prompts: list[str]) -> dict[str, torch.Tensor]:
        return self.pad(self.tokenizer(prompts, split_special_tokens=True).input_ids)

    @torch.inference_mode()
    def _agree(self, prompts: list[str]) -> list[float]:
        """The probability of "yes", normalised over "yes" and "no"."""
        start = torch.full((len(prompts), 1), self.network.config.decoder_start_token_id, device=self.device)
        logits = self.network(**self._prompts(prompts), decoder_input_ids=start).logits[:, 0].float()
        return list((logits[:, self._yes].logsumexp(1) - logits[:, self._no].logsumexp(1)).sigmoid().tolist())

    @torch.inference_mode()
    def _write(self, prompts: list[str]) -> list[str]:
        written = self.network.generate(
            **self._prompts(prompts), max_new_tokens=32, do_sample=False, num_beams=1
        )
        return list(self.tokenizer.batch_decode(written, skip_special_tokens=True))
