"""Which models run in 8 bits on a CPU."""

import os
from pathlib import Path

from amicus.errors import unknown

# Only where 8 bits were measured against people; docs/benchmarks.md has what they cost.
_INT8_BY_DEFAULT = {"facebook/bart-large-cnn", "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"}
_PRECISIONS = ("int8", "float32", "bfloat16")


def precision_of(model: str) -> str:
    chosen = os.environ.get("AMICUS_PRECISION") or ("int8" if model in _INT8_BY_DEFAULT else "float32")
    if chosen not in _PRECISIONS:
        raise unknown("AMICUS_PRECISION", chosen, _PRECISIONS)
    return chosen


def model_stamp(model: str) -> str:
    """A model's part of a cache key. It changes with the precision, or when the model's folder does."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        return precision_of(model)
    written = max((file.stat().st_mtime for file in folder.iterdir()), default=0)
    return f"{precision_of(model)} {folder.resolve()} {written}"
