"""Loads a transformers checkpoint on the best available device."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from huggingface_hub import constants
from huggingface_hub.utils.tqdm import enable_progress_bars

from amicus.tools.models.deberta import speed_up
from amicus.tools.models.hub import fetch
from amicus.tools.models.int8 import quantise

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
# That also switched off the progress of downloads, which is wanted.
if not constants.HF_HUB_DISABLE_PROGRESS_BARS:
    enable_progress_bars()


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


class LocalModel:
    """A loaded checkpoint and its tokenizer. `window` is the most tokens that it reads at once."""

    def __init__(self, name: str, precision: str, auto_class: Any) -> None:
        folder = fetch(name)
        self.name = name
        self.device = best_device()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.network, report = auto_class.from_pretrained(
            folder,
            dtype=torch.bfloat16 if precision == "bfloat16" else torch.float32,
            output_loading_info=True,
        )
        # Transformers fills a missing head with random numbers, which would pass for scores.
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise ValueError(f"it was not trained for this work (it has no {missing[0]})")
        self.network.eval().requires_grad_(False).to(self.device)
        speed_up(self.network)
        if precision == "int8" and self.device.type == "cpu":
            # The decoders of BART and T5 have outliers that 8 bits cannot hold.
            quantise(self.network.get_encoder() if self.network.config.is_encoder_decoder else self.network)
        positions = getattr(self.network.config, "max_position_embeddings", None) or 10**9
        window = min(self.tokenizer.model_max_length, positions)
        self.window: int = window if window < 10**9 else 512

    def tokens(self, text: str) -> list[int]:
        """Tokenizes a text without treating strings such as `</s>` in it as special tokens."""
        return list(self.tokenizer(text, add_special_tokens=False, split_special_tokens=True).input_ids)

    def pad(self, rows: Sequence[Sequence[int]]) -> dict[str, torch.Tensor]:
        width, filler = max(map(len, rows)), self.tokenizer.pad_token_id or 0
        ids = [[*row, *[filler] * (width - len(row))] for row in rows]
        mask = [[1] * len(row) + [0] * (width - len(row)) for row in rows]
        return {
            "input_ids": torch.tensor(ids, device=self.device),
            "attention_mask": torch.tensor(mask, device=self.device),
        }

    def windows(self, text: str, room: int) -> list[str]:
        """The text in even pieces of at most about `room` tokens. Nothing is left out."""
        encoded = self.tokenizer(
            text, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
        )
        starts = [start for start, _ in encoded.offset_mapping]
        if len(starts) <= room:
            return [text]
        count = -(-len(starts) // room)
        cuts = [0, *(starts[len(starts) * i // count] for i in range(1, count)), len(text)]
        return [text[cuts[i] : cuts[i + 1]] for i in range(count)]

    def paired_windows(self, first: str, second: str, room: int) -> list[list[tuple[str, str]]]:
        """For each window of `second`, its pairs with each window of `first`. Each fits `room` tokens."""
        seconds = self.windows(second, max(room // 2, room - len(self.tokens(first))))
        return [[(a, b) for a in self.windows(first, max(room - len(self.tokens(b)), 1))] for b in seconds]
