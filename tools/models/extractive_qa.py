"""Models that answer a question with a span of a text."""

import torch
import transformers

from amicus.tools.models.base import LocalModel
from amicus.tools.models.batcher import Batcher

_LONGEST_ANSWER = 15


class ExtractiveQa(LocalModel):
    """An extractive question answering model."""

    def __init__(self, name: str, precision: str) -> None:
        super().__init__(name, precision, transformers.AutoModelForQuestionAnswering)
        self.answer = Batcher(self._answer, lambda job: len(job[0]) + len(job[1]), room=8000)

    @torch.inference_mode()
    def _answer(self, jobs: list[tuple[str, str]]) -> list[str]:
        """The likeliest answer to each (question, text), over all windows of the text."""
        rows = [
            (owner, question, window)
            for owner, (question, text) in enumerate(jobs)
            for window in self.windows(text, self.window - len(self.tokens(question)) - 12)
        ]
        encoded = self.tokenizer(
            [question for _, question, _ in rows],
            [window for _, _, window in rows],
            padding=True,
            split_special_tokens=True,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        offsets = encoded.pop("offset_mapping").tolist()
        output = self.network(**encoded.to(self.device))
        best = [(-torch.inf, "")] * len(jobs)
        for i, (owner, _, window) in enumerate(rows):
            inside = torch.tensor([part == 1 for part in encoded.sequence_ids(i)], device=self.device)
            allowed = (inside[:, None] & inside).triu().tril(_LONGEST_ANSWER)
            spans = (output.start_logits[i, :, None] + output.end_logits[i]).masked_fill(~allowed, -torch.inf)
            first, last = divmod(int(spans.argmax()), len(inside))
            best[owner] = max(
                best[owner], (float(spans.max()), window[offsets[i][first][0] : offsets[i][last][1]])
            )
        return [answer for _, answer in best]
